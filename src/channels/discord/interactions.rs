//! Slash commands and buttons. Both become the command that could have been typed.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use serenity::all::{
    ApplicationId, CommandOptionType, CreateCommand, CreateCommandOption, InstallationContext,
    InteractionContext, Permissions,
};
use tokio::{sync::mpsc::UnboundedReceiver, time::timeout};

use super::{
    directory::{self, Directory},
    rest::Rest,
    wire::{Channel, Interaction, InteractionData},
};
use crate::{
    access,
    app::App,
    channels::{
        SendError, intake,
        intake::{Incoming, Via},
        is_an_answer,
    },
    commands::{COMMANDS, PRIVATE, complete, complete::COMPLETED},
    domain::{Person, Role, Work},
    time,
};

/// The kinds of first response.
const MESSAGE: u8 = 4;
const THINKING: u8 = 5;
const NOTHING: u8 = 6;
const UPDATE: u8 = 7;
const CHOICES: u8 = 8;
const ONLY_FOR_THEM: u8 = 64;

/// How the path of a slash command's first response ends.
pub const ORIGINAL: &str = "/messages/@original";

/// The context of an interaction in a direct chat with the bot.
const BOT_DM: u32 = 1;
/// The first response is due within three seconds.
const LOOKUP_DEADLINE: Duration = Duration::from_millis(1500);

pub enum Notice {
    Ready(ApplicationId),
    Interaction(Box<Interaction>),
}

pub async fn serve(
    app: &App,
    rest: &Rest,
    directory: &Directory,
    mut notices: UnboundedReceiver<Notice>,
) {
    let is_registering_or_done = &AtomicBool::new(false);
    let notices = futures_util::stream::poll_fn(|context| notices.poll_recv(context));
    let handle = |notice| async move {
        match notice {
            Notice::Ready(_) if is_registering_or_done.swap(true, Relaxed) => {}
            Notice::Ready(application) => {
                if let Err(refusal) = register(rest, application).await {
                    tracing::warn!("Discord refused the slash commands, so type them: {refusal}");
                    is_registering_or_done.store(false, Relaxed);
                }
            }
            Notice::Interaction(interaction) => {
                if let Err(error) = take(app, rest, directory, &interaction).await {
                    tracing::warn!("a Discord slash command or button failed: {error:#}");
                }
            }
        }
    };
    notices.for_each_concurrent(16, handle).await;
}

/// Tries until Discord accepts the commands or refuses them outright.
async fn register(rest: &Rest, application: ApplicationId) -> Result<(), SendError> {
    let commands = COMMANDS.iter().map(|command| {
        let words = command.takes.map(|hint| {
            CreateCommandOption::new(CommandOptionType::String, "text", hint)
                .set_autocomplete(COMPLETED.contains(&command.name))
        });
        let described = CreateCommand::new(command.name)
            .description(command.about)
            .set_options(words.into_iter().collect())
            .integration_types(vec![InstallationContext::Guild])
            .contexts(vec![InteractionContext::Guild, InteractionContext::BotDm]);
        // Discord knows nothing of our roles, and those who manage a server are the nearest thing.
        if command.is_owners {
            described.default_member_permissions(Permissions::MANAGE_GUILD)
        } else {
            described
        }
    });
    let commands: Vec<_> = commands.collect();
    let mut failures = 0;
    loop {
        let request = rest.request(Method::PUT, &format!("applications/{application}/commands"));
        let Err(error) = rest.call::<IgnoredAny>(request.json(&commands)).await else {
            return Ok(());
        };
        failures += 1;
        let wait = match error {
            SendError::Wait(wait) => wait.max(time::backoff(failures)),
            SendError::Retry(_) => time::backoff(failures),
            _ => return Err(error),
        };
        if failures == 1 {
            tracing::warn!("Discord's slash commands will be registered later: {error}");
        }
        tokio::time::sleep(wait).await;
    }
}

/// `None` in a place that the bot has not joined, such as a chat between other people. Someone who
/// has added the app to their own account can give its commands there.
fn joined_channel(interaction: &Interaction) -> Option<Channel> {
    let described = interaction.channel.first();
    let channel = Channel {
        id: interaction.channel_id,
        guild_id: interaction.guild_id,
        kind: described.and_then(|it| it.kind),
        name: described.and_then(|it| it.name.clone()),
        parent_id: described.and_then(|it| it.parent_id),
        permission_overwrites: <_>::default(),
    };
    if interaction.guild_id.is_some() {
        let installations = interaction.authorizing_integration_owners.as_ref();
        let is_joined = installations.is_none_or(|all| all.is_empty() || all.contains_key("0"));
        return is_joined.then_some(channel);
    }
    let is_direct = interaction.context.map_or(channel.is_direct(), |context| context == BOT_DM);
    is_direct.then_some(Channel { kind: Some(Channel::DIRECT), ..channel })
}

fn command(data: &InteractionData) -> String {
    match data {
        InteractionData::Button { custom_id } => custom_id.clone(),
        InteractionData::Command { name, options } => {
            let words: Vec<_> = options.iter().flatten().map(|it| it.value.as_str()).collect();
            format!("/{name} {}", words.join(" "))
        }
    }
}

async fn choices(app: &App, typed: &Incoming) -> Result<Vec<Value>> {
    let Work::Command { name, rest } = Work::from_text("", &typed.text) else {
        return Ok(Vec::new());
    };
    let mut db = app.store.read().await?;
    let origin = match db.chat_at(typed.place.address).await? {
        Some(chat) => access::origin(&app.config(), &mut db, chat.id, typed.person).await?,
        None => None,
    };
    drop(db);
    let choices = complete::choices(app, origin.as_ref(), &name, &rest).await?;
    Ok(choices.into_iter().map(|it| json!({ "name": it.label, "value": it.value })).collect())
}

async fn take(
    app: &App,
    rest: &Rest,
    directory: &Directory,
    interaction: &Interaction,
) -> Result<()> {
    let Interaction { id, token, application_id, data, .. } = interaction;
    let respond = async |kind: u8, data: Value| {
        let request = rest.request(Method::POST, &format!("interactions/{id}/{token}/callback"));
        let request = request.json(&json!({ "type": kind, "data": data }));
        anyhow::Ok(rest.call::<IgnoredAny>(request).await.map(drop)?)
    };
    let refuse = |why: &str| respond(MESSAGE, json!({ "content": why, "flags": ONLY_FOR_THEM }));
    let Some(channel) = joined_channel(interaction) else {
        return refuse("I work only in a direct chat with me, and in servers that have added me.")
            .await;
    };
    let member = interaction.member.as_ref().and_then(|member| member.user.as_ref());
    let user = interaction.user.as_ref().or(member).context("it names no user")?;
    // Without the category, only those who are admitted by nothing else are affected.
    let category = timeout(LOOKUP_DEADLINE, directory.category_of_thread(rest, &channel)).await;
    let is_place_known = matches!(category, Ok(Ok(_)));
    let place = directory::place(&channel, category.ok().and_then(Result::ok).flatten(), user);
    let via = Via::Gesture { id: id.to_string(), placeholder: None };
    let mut message =
        Incoming::new(place, via, Person::Discord(user.id.into()), user.name(), command(data));
    let role = intake::role_of(app, &message).await?;
    if interaction.kind == Some(Interaction::TYPING) {
        let choices = if role.is_some() { choices(app, &message).await? } else { Vec::new() };
        return respond(CHOICES, json!({ "choices": choices })).await;
    }
    // The placeholder has to exist before the command's answer can come to replace it.
    if let (InteractionData::Command { name, .. }, Some(_)) = (data, role) {
        let path = format!("webhooks/{application_id}/{token}{ORIGINAL}");
        let is_private = message.place.is_shared() && PRIVATE.contains(&&**name);
        let data = if is_private { json!({ "flags": ONLY_FOR_THEM }) } else { json!({}) };
        let placeholder = respond(THINKING, data).await.ok().map(|()| path);
        message.via = Via::Gesture { id: id.to_string(), placeholder };
        return app.until_stored(|| intake::accept(app, std::slice::from_ref(&message))).await;
    }
    intake::accept(app, std::slice::from_ref(&message)).await?;
    match role {
        None if is_place_known => refuse("My owner has not let you in.").await,
        None => refuse("Discord did not tell me in time where this thread is. Try again.").await,
        Some(Role::Owner) if is_an_answer(&message.text) => {
            respond(UPDATE, json!({ "components": [] })).await
        }
        Some(_) => respond(NOTHING, json!({})).await,
    }
}
