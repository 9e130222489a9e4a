//! Slash commands and buttons. Both become the command that could have been typed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use futures_util::StreamExt;
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use serenity::all::{
    ApplicationId, ChannelId, CommandOptionType, CreateCommand, CreateCommandOption, Event,
    GuildId, Interaction, PartialChannel, User,
};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{intake::Room, rest::Rest};
use crate::{
    bus::{Bus, Incoming, Via},
    channels::is_an_answer,
    chat::{Person, Role},
    commands::COMMANDS,
};

/// The kinds of first response.
const MESSAGE: u8 = 4;
const THINKING: u8 = 5;
const NOTHING: u8 = 6;
const UPDATE: u8 = 7;
const ONLY_FOR_THEM: u8 = 64;

pub async fn serve(bus: &Bus, rest: &Rest, mut events: UnboundedReceiver<Event>) {
    let registered = &AtomicBool::new(false);
    let events = futures_util::stream::poll_fn(|context| events.poll_recv(context));
    let handle = |event| async move {
        let done = match event {
            Event::Ready(ready) if !registered.load(Relaxed) => {
                register(rest, ready.ready.application.id)
                    .await
                    .map(|()| registered.store(true, Relaxed))
            }
            Event::InteractionCreate(made) => take(bus, rest, &made.interaction).await,
            _ => Ok(()),
        };
        if let Err(error) = done {
            tracing::warn!("a Discord slash command or button failed: {error:#}");
        }
    };
    events.for_each_concurrent(16, handle).await;
}

async fn register(rest: &Rest, application: ApplicationId) -> Result<()> {
    let commands = COMMANDS.iter().map(|command| {
        let made = CreateCommand::new(command.name).description(command.about);
        let words = command
            .takes
            .map(|hint| CreateCommandOption::new(CommandOptionType::String, "text", hint));
        made.set_options(words.into_iter().collect())
    });
    let request = rest.request(Method::PUT, &format!("applications/{application}/commands"));
    Ok(rest.call::<IgnoredAny>(request.json(&commands.collect::<Vec<_>>())).await.map(drop)?)
}

async fn take(bus: &Bus, rest: &Rest, interaction: &Interaction) -> Result<()> {
    let (id, token) = (interaction.id(), interaction.token());
    let read = |user: &User,
                at: ChannelId,
                guild_id: Option<GuildId>,
                channel: &Option<PartialChannel>,
                text| {
        let (name, parent_id) =
            channel.clone().map(|it| (it.name, it.parent_id)).unwrap_or_default();
        let (place, name) =
            (Room { name, guild_id, parent_id }.place(at, user), user.display_name().to_owned());
        let via = Via::Gesture { id: id.to_string(), placeholder: None };
        Incoming::new(place, via, Person::Discord(user.id.into()), name, text)
    };
    let mut message = match interaction {
        Interaction::Command(it) => {
            let words = it.data.options.iter().filter_map(|option| option.value.as_str());
            let text = format!("/{} {}", it.data.name, words.collect::<Vec<_>>().join(" "));
            read(&it.user, it.channel_id, it.guild_id, &it.channel, text)
        }
        Interaction::Component(it) => {
            read(&it.user, it.channel_id, it.guild_id, &it.channel, it.data.custom_id.clone())
        }
        _ => return Ok(()),
    };
    let respond = async |kind: u8, data: Value| {
        let request = rest.request(Method::POST, &format!("interactions/{id}/{token}/callback"));
        rest.call::<IgnoredAny>(request.json(&json!({ "type": kind, "data": data }))).await
    };
    let role = bus.role_of(&message).await?;
    // The placeholder has to exist before the command's answer can come to replace it.
    if let (Interaction::Command(_), Some(_)) = (interaction, role) {
        let path = format!("webhooks/{}/{token}/messages/@original", interaction.application_id());
        let placeholder = respond(THINKING, json!({})).await.ok().map(|_| path);
        message.via = Via::Gesture { id: id.to_string(), placeholder };
        return bus.until_stored(|| bus.accept(std::slice::from_ref(&message))).await;
    }
    bus.accept(std::slice::from_ref(&message)).await?;
    let (kind, data) = match role {
        None => {
            (MESSAGE, json!({ "content": "My owner has not let you in.", "flags": ONLY_FOR_THEM }))
        }
        Some(Role::Owner) if is_an_answer(&message.text) => (UPDATE, json!({ "components": [] })),
        Some(_) => (NOTHING, json!({})),
    };
    Ok(respond(kind, data).await.map(drop)?)
}
