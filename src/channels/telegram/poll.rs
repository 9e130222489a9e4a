//! Long polling: store a batch, then confirm it by asking for the next.

use std::time::Duration;

use anyhow::Result;
use teloxide::{
    Bot, RequestError,
    payloads::{GetUpdates, GetUpdatesSetters},
    requests::{JsonRequest, Payload, Requester},
    types::{AllowedUpdate, BotCommand, CallbackQueryId, ChatId, Me, MessageId},
};
use tokio::time::Instant;

use super::{errors, updates};
use crate::{
    bus::{Bus, Status},
    channels::{SendError, is_an_answer},
    chat::{Platform, Role},
    commands::COMMANDS,
    config::Secret,
    time,
};

const HOLD_SECONDS: u32 = 20;
/// A poll that takes longer has stalled, as behind a proxy that swallows packets.
const DEADLINE: Duration = Duration::from_secs(HOLD_SECONDS as u64 + 8);

#[derive(serde::Serialize)]
struct Unparsed(GetUpdates);

impl Payload for Unparsed {
    type Output = Vec<updates::Update>;
    const NAME: &str = GetUpdates::NAME;
}

/// Fills the menu. Commands work without it, so a failure only means another try.
pub async fn offer_commands(bot: &Bot) {
    let menu = || COMMANDS.iter().map(|command| BotCommand::new(command.name, command.about));
    for _ in 0..10 {
        if bot.set_my_commands(menu()).await.is_ok() {
            return;
        }
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
}

/// `sender` makes the calls that are not polls.
pub async fn poll(bus: &Bus, token: &Secret, sender: &Bot) {
    bus.health.set(Platform::Telegram, Status::Starting);
    // Never stored: after a quiet week Telegram may number updates lower than before.
    let mut offset = 0;
    let mut failures = 0;
    loop {
        let mut began = Instant::now();
        let Err(error) = session(bus, token, sender, &mut offset, &mut || {
            (failures, began) = (0, Instant::now());
            bus.health.set(Platform::Telegram, Status::Healthy);
        })
        .await;
        failures += 1;
        let sorted = error.downcast_ref().map(errors::sort);
        let why = sorted.as_ref().map_or_else(|| format!("{error:#}"), ToString::to_string);
        let retry_at = match sorted {
            Some(SendError::BadToken(_)) => {
                return bus.stop_channel(Platform::Telegram, &why).await;
            }
            Some(SendError::Wait(wait)) => Instant::now() + wait,
            _ if why.starts_with("Conflict") => Instant::now() + time::backoff(failures + 2),
            _ => began + time::backoff(failures),
        };
        bus.health.set(Platform::Telegram, Status::Failing(explained(why)));
        tokio::time::sleep_until(retry_at).await;
    }
}

/// Polls over fresh connections until something fails.
async fn session(
    bus: &Bus,
    token: &Secret,
    sender: &Bot,
    offset: &mut i32,
    on_progress: &mut (dyn FnMut() + Send),
) -> Result<std::convert::Infallible> {
    let bot = super::connect(&bus.config(), token, DEADLINE)?;
    let me = bot.get_me().await?;
    // The first poll does not wait, so that the channel's state is known at once.
    let mut hold = 0;
    loop {
        for press in take_batch(bus, &bot, &me, offset, hold).await? {
            tokio::spawn(press.acknowledge(sender.clone()));
        }
        on_progress();
        hold = HOLD_SECONDS;
    }
}

async fn take_batch(
    bus: &Bus,
    bot: &Bot,
    me: &Me,
    offset: &mut i32,
    hold: u32,
) -> Result<Vec<Pressed>> {
    let request = GetUpdates::new()
        .offset(*offset)
        .timeout(hold)
        .allowed_updates([AllowedUpdate::Message, AllowedUpdate::CallbackQuery]);
    let batch = match JsonRequest::new(bot.clone(), Unparsed(request)).await {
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
    let (mut incoming, mut pressed) = (Vec::new(), Vec::new());
    for update in batch {
        if let Some(raw) = update.message
            && let Some(message) = updates::message(&raw)
        {
            if let Some((from, to)) = updates::migration(&message) {
                bus.follow(from, to).await?;
            }
            incoming.extend(updates::incoming(&message, &raw, me));
        }
        if let Some((press, id, on)) = update.callback_query.as_ref().and_then(updates::press) {
            let is_final =
                is_an_answer(&press.text) && bus.role_of(&press).await? == Some(Role::Owner);
            pressed.push(Pressed { id, spent: is_final.then_some(on) });
            incoming.push(press);
        }
    }
    bus.accept(&incoming).await?;
    *offset = next;
    Ok(pressed)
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
