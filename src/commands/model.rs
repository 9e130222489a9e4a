//! `/model`, `/usage`, `/compact` and `/memory`.

use anyhow::{Context, Result, bail};

use super::{Answer, Invocation};
use crate::{
    access, budget,
    capacity::off_thread,
    config::Purpose,
    domain::{Chat, Work},
    memory,
    memory::Facts,
    model::HOW_TO_ADD_ONE,
    store::NewWork,
};

pub async fn model(call: &Invocation<'_>) -> Result<Answer> {
    let config = call.app.config();
    let chat = &call.origin.chat;
    let Some(main) = config.models.first() else { return call.says(HOW_TO_ADD_ONE).await };
    let current =
        config.models.iter().find(|it| Some(&it.name) == chat.model.as_ref()).unwrap_or(main);
    let lines = config.models.iter().zip(1..).map(|(model, number)| {
        let purpose = match model.purpose {
            Purpose::Main => " (default)",
            Purpose::Fallback => " (fallback)",
            Purpose::Cheap => " (for background work)",
            Purpose::Choice => "",
        };
        format!("\n{number}. {}{purpose}", model.name)
    });
    let list = lines.collect::<String>();
    if call.rest.is_empty() {
        return call
            .says(format!(
                "This chat uses {}.{list}\n\n/model NAME or NUMBER switches.",
                current.name
            ))
            .await;
    }
    call.may_change_settings()?;
    let wanted = if call.rest == "default" { "1" } else { call.rest };
    let mut all = config.models.iter().zip(1..);
    let found = all.find(|(model, number)| {
        model.name.eq_ignore_ascii_case(wanted) || wanted.parse() == Ok(*number)
    });
    let (picked, number) =
        found.with_context(|| format!("`{wanted}` is not one of the configured models:{list}"))?;
    let mut tx = call.app.store.write().await?;
    tx.set_model(chat.id, Some(&*picked.name).filter(|_| number > 1)).await?;
    tx.set_prefix(chat.conversation, None).await?;
    Ok(Answer::new(tx, format!("This chat now uses {}.", picked.name)))
}

pub async fn usage(call: &Invocation<'_>) -> Result<Answer> {
    let chat = &call.origin.chat;
    let only = Some(chat.id).filter(|_| !call.origin.is_owner() || chat.place.is_shared());
    let report =
        budget::report(&call.app.config(), &mut call.app.store.read().await?, only).await?;
    call.says(report).await
}

pub async fn compact(call: &Invocation<'_>) -> Result<Answer> {
    call.may_change_settings()?;
    let mut tx = call.app.store.write().await?;
    let work = NewWork::new(&call.origin.chat, call.origin.person, &Work::Compact);
    tx.enqueue_work(NewWork { parent: Some(call.id), ..work }).await?;
    Ok(Answer::new(tx, ""))
}

pub async fn memory(call: &Invocation<'_>) -> Result<Answer> {
    const USAGE: &str = "/memory save FACT, /memory forget WORDS or /memory search WORDS";
    let workspace = access::workspace(call.app, &call.origin)?;
    let memory = Facts(&workspace);
    let name = call.app.store.read().await?.shown_name(call.origin.person).await?;
    let (verb, words) = call.rest.split_once(char::is_whitespace).unwrap_or((call.rest, ""));
    let done = match verb.to_lowercase().as_str() {
        "" | "list" | "show" => {
            let facts = Some(memory.read()?).filter(|facts| !facts.trim().is_empty());
            return call
                .says(format!(
                    "{}\n\n{USAGE}",
                    facts.as_deref().unwrap_or("Nothing is saved yet.").trim()
                ))
                .await;
        }
        "search" => return call.says(memory::recall(call.app, &call.origin, words).await?).await,
        "save" | "add" => off_thread(|| memory.save(words, &name))?,
        "forget" | "remove" => off_thread(|| memory.forget(words, &name))?,
        _ => bail!("write {USAGE}"),
    };
    // The model did not see this happen, so it gets the new file.
    let mut tx = call.app.store.write().await?;
    let Chat { conversation, place, .. } = &call.origin.chat;
    tx.set_prefix(*conversation, None).await?;
    if place.server().is_some() {
        tx.forget_prefixes_around(place.thread_of.unwrap_or(place.address.id())).await?;
    }
    Ok(Answer::new(tx, done))
}
