//! `/listen` and `/timezone`.

use anyhow::{Result, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    domain::{Listening, Platform},
    time::{self, Zone},
};

pub async fn listen(call: &Invocation<'_>) -> Result<Answer> {
    let chat = &call.origin.chat;
    ensure!(chat.place.is_shared(), "in a direct chat I always answer; use this in a group");
    let listening = match call.rest.to_lowercase().as_str() {
        "" => chat.listening,
        "all" | "on" => Listening::All,
        "mention" | "mentions" | "off" => Listening::Mentions,
        "thread" | "threads" => {
            let is_discord = chat.place.address.platform() == Platform::Discord;
            ensure!(is_discord, "only Discord has threads; write /listen all or /listen mentions");
            ensure!(chat.place.thread_of.is_none(), "this is a thread; write it in the channel");
            Listening::Threads
        }
        _ => bail!("write /listen all, /listen mentions or, on Discord, /listen threads"),
    };
    let mut tx = call.app.store.write().await?;
    if !call.rest.is_empty() {
        tx.set_listening(chat.id, listening).await?;
    }
    let text = match listening {
        Listening::All => {
            "I answer every message here from people who are let in. /listen mentions undoes that."
        }
        Listening::Threads if chat.place.thread_of.is_none() => {
            "When I am mentioned or replied to here, I open a thread and answer everything in it. \
             /listen mentions undoes that."
        }
        Listening::Mentions | Listening::Threads => {
            "I answer here when mentioned, replied to or commanded. /listen all makes it everything."
        }
    };
    Ok(Answer::new(tx, text))
}

pub async fn timezone(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { app, origin, .. } = call;
    let chat = &origin.chat;
    let in_words = |zone: Zone| {
        format!("{zone}, where it is {}", time::local(time::now(), zone).format("%H:%M"))
    };
    let chats = app.config().zone_of(chat);
    let (first, rest) = call.rest.split_once(char::is_whitespace).unwrap_or((call.rest, ""));
    let is_their_own = first.eq_ignore_ascii_case("me");
    let name = if is_their_own { rest.trim() } else { call.rest };
    if name.is_empty() {
        let own = origin.own_zone.map(|zone| format!(" Your own is {}.", in_words(zone)));
        let hint = if chat.place.is_shared() {
            "Set your own with, say, /timezone me"
        } else {
            "Change it with, say, /timezone"
        };
        let own = own.unwrap_or_default();
        return call
            .says(format!("This chat uses {}.{own} {hint} Europe/Berlin", in_words(chats)))
            .await;
    }
    let zone = name.parse()?;
    let has_no_jobs = app.store.read().await?.jobs(Some(chat.id)).await?.is_empty();
    let kept = if has_no_jobs { "" } else { " Existing jobs keep their own." };
    let mut tx = app.store.write().await?;
    let is_for_the_chat = !chat.place.is_shared() || (origin.is_owner() && !is_their_own);
    if !is_for_the_chat || !chat.place.is_shared() {
        tx.set_own_zone(origin.person, zone).await?;
    }
    if !is_for_the_chat {
        let text = format!(
            "Your own times are now read in {}.{kept} This chat keeps {chats}, which only an owner \
             can change.",
            in_words(zone)
        );
        return Ok(Answer::new(tx, text));
    }
    tx.set_zone(chat.id, zone).await?;
    let own = origin.own_zone.filter(|own| *own != zone);
    let own = own.map(|own| {
        format!(" Your own times are still read in {own}; /timezone me ZONE changes that.")
    });
    let text = format!("This chat now uses {}.{kept}{}", in_words(zone), own.unwrap_or_default());
    Ok(Answer::new(tx, text))
}
