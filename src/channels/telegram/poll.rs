//! Long polling: store a batch, then confirm it by asking for the next.

use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;
use teloxide::{
    Bot, RequestError,
    requests::{JsonRequest, Payload, Requester},
    types::{CallbackQueryId, ChatId, Me, MessageId},
};
use tokio::time::Instant;

use super::{errors, updates, wire};
use crate::{
    app::App,
    channels::{ChannelError, SendError, intake, intake::Incoming, is_an_answer},
    config::Secret,
    domain::{ChannelStatus, Platform, Role},
    status, time,
};

const HOLD_SECONDS: u32 = 20;
/// A poll that takes longer has stalled, as behind a proxy that swallows packets.
const DEADLINE: Duration = Duration::from_secs(HOLD_SECONDS as u64 + 8);

#[derive(serde::Serialize)]
struct GetUpdates {
    offset: i32,
    timeout: u32,
    allowed_updates: &'static [&'static str],
}

impl Payload for GetUpdates {
    type Output = Vec<wire::Update>;
    const NAME: &str = "GetUpdates";
}

/// `sender` makes the calls that are not polls.
pub async fn poll(app: &App, token: &Secret, sender: &Bot) {
    app.health.set(Platform::Telegram, ChannelStatus::Starting);
    // Never stored: after a quiet week Telegram may number updates lower than before.
    let mut offset = 0;
    let mut failures = 0;
    loop {
        let mut began = Instant::now();
        let Err(error) = session(app, token, sender, &mut offset, &mut || {
            failures = 0;
            began = Instant::now();
            app.health.set(Platform::Telegram, ChannelStatus::Healthy);
        })
        .await;
        failures += 1;
        let why = format!("{error:#}");
        let retry_at = match error {
            ChannelError::Platform(SendError::BadToken(_)) => {
                return status::stop_channel(app, Platform::Telegram, &why).await;
            }
            ChannelError::Platform(SendError::Wait(wait)) => Instant::now() + wait,
            _ if why.starts_with("Conflict") => Instant::now() + time::backoff(failures + 2),
            _ => began + time::backoff(failures),
        };
        app.health.set(Platform::Telegram, ChannelStatus::Failing(explained(why)));
        tokio::time::sleep_until(retry_at).await;
    }
}

/// Polls over fresh connections until something fails.
async fn session(
    app: &App,
    token: &Secret,
    sender: &Bot,
    offset: &mut i32,
    on_progress: &mut (dyn FnMut() + Send),
) -> Result<std::convert::Infallible, ChannelError> {
    let bot = super::connect(&app.config(), token, DEADLINE)?;
    let me = bot.get_me().await.map_err(|error| errors::sort(&error));
    app.health.set_reachable(Platform::Telegram, !me.as_ref().is_err_and(SendError::is_outage));
    let me = me?;
    // The first poll does not wait, so that the channel's state is known at once.
    let mut hold = 0;
    loop {
        for press in take_batch(app, &bot, &me, offset, hold).await? {
            tokio::spawn(press.acknowledge(sender.clone()));
        }
        on_progress();
        hold = HOLD_SECONDS;
    }
}

async fn take_batch(
    app: &App,
    bot: &Bot,
    me: &Me,
    offset: &mut i32,
    hold: u32,
) -> Result<Vec<Pressed>, ChannelError> {
    let allowed_updates =
        &["message", "edited_message", "callback_query", "stopped_message_generation"];
    let request = GetUpdates { offset: *offset, timeout: hold, allowed_updates };
    let batch = match JsonRequest::new(bot.clone(), request).await {
        Err(RequestError::Api(refusal)) if refusal.to_string().contains("webhook is active") => {
            tracing::warn!("removing the Telegram bot's webhook, which blocks polling (409)");
            bot.delete_webhook().await?;
            return Err(RequestError::Api(refusal).into());
        }
        batch => batch?,
    };
    let Some(next) = batch.last().map(|update| update.update_id.saturating_add(1)) else {
        return Ok(Vec::new());
    };
    let mut incoming = Vec::new();
    let mut pressed = Vec::new();
    for update in batch {
        let id = update.update_id;
        if let Some(message) = parse(id, update.message) {
            if let Some((from, to)) = updates::migration(&message) {
                intake::follow_chat(&app.store, from, to).await?;
            }
            incoming.extend(updates::incoming(&message, me));
        }
        if let Some(message) = parse(id, update.edited_message) {
            incoming
                .extend(updates::incoming(&message, me).map(|it| Incoming { is_edit: true, ..it }));
        }
        if let Some(query) = parse(id, update.callback_query) {
            let press = updates::press(&query);
            let is_final = is_an_answer(&press.text)
                && intake::role_of(app, &press).await? == Some(Role::Owner);
            let on = (ChatId(query.message.chat.id), MessageId(query.message.message_id));
            pressed.push(Pressed { id: CallbackQueryId(query.id), spent: is_final.then_some(on) });
            incoming.push(press);
        }
        if let Some(stopped) = parse(id, update.stopped_message_generation) {
            incoming.extend(stop(app, &stopped, id).await?);
        }
    }
    intake::accept(app, &incoming).await?;
    *offset = next;
    Ok(pressed)
}

/// A part that does not even say who wrote where cannot be answered, so the log is told.
fn parse<T: DeserializeOwned>(update_id: i32, part: Option<Value>) -> Option<T> {
    let mut part = part?;
    drop_nulls(&mut part);
    serde_path_to_error::deserialize(part)
        .inspect_err(|error| tracing::warn!("cannot read Telegram's update {update_id}: {error}"))
        .ok()
}

/// Telegram leaves an absent field out, but a server that stands in for it may write `null`.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

/// The press may not name its topic, so it goes to where the draft's turn is running.
async fn stop(
    app: &App,
    stopped: &wire::GenerationStopped,
    update_id: i32,
) -> Result<Option<Incoming>> {
    let Some(mut press) = updates::stop(stopped, update_id) else { return Ok(None) };
    let mut db = app.store.read().await?;
    if let Some(turn) = stopped.turn()
        && let Some(row) = db.queued(turn).await?
    {
        let place = db.chat(row.chat).await?.place;
        if place.direct == Some(press.person) {
            press.place = place;
        }
    }
    Ok(Some(press))
}

struct Pressed {
    id: CallbackQueryId,
    /// The message whose buttons have no more use.
    spent: Option<(ChatId, MessageId)>,
}

impl Pressed {
    /// Stops the button's spinner. The press is stored already, so a failure here costs nothing.
    async fn acknowledge(self, bot: Bot) {
        let _ = bot.answer_callback_query(self.id).await;
        if let Some((chat, message)) = self.spent {
            let _ = bot.edit_message_reply_markup(chat, message).await;
        }
    }
}

fn explained(why: String) -> String {
    if !why.starts_with("Conflict") || why.contains("webhook is active") {
        return why;
    }
    "another program is using this bot's token (409 Conflict), and only one can receive its \
     messages; stop the other instance, or make a second bot with @BotFather"
        .to_owned()
}
