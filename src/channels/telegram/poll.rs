//! Long polling: store a batch, then confirm it by asking for the next.

use std::time::Duration;

use anyhow::Result;
use teloxide::{
    Bot, RequestError,
    payloads::{GetUpdates, GetUpdatesSetters},
    requests::{JsonRequest, Payload, Requester},
    types::{AllowedUpdate, Me},
};
use tokio::time::Instant;

use super::{errors, updates};
use crate::{
    bus::{Bus, Status},
    channels::SendError,
    chat::Platform,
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

pub async fn poll(bus: &Bus, token: &Secret) {
    bus.health.set(Platform::Telegram, Status::Starting);
    // Never stored: after a quiet week Telegram may number updates lower than before.
    let mut offset = 0;
    let mut failures = 0;
    loop {
        let mut began = Instant::now();
        let Err(error) = session(bus, token, &mut offset, &mut || {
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
    offset: &mut i32,
    on_progress: &mut (dyn FnMut() + Send),
) -> Result<std::convert::Infallible> {
    let bot = super::connect(bus, token, DEADLINE)?;
    let me = bot.get_me().await?;
    // The first poll does not wait, so that the channel's state is known at once.
    let mut hold = 0;
    loop {
        take_batch(bus, &bot, &me, offset, hold).await?;
        on_progress();
        hold = HOLD_SECONDS;
    }
}

async fn take_batch(bus: &Bus, bot: &Bot, me: &Me, offset: &mut i32, hold: u32) -> Result<()> {
    let request =
        GetUpdates::new().offset(*offset).timeout(hold).allowed_updates([AllowedUpdate::Message]);
    let batch = match JsonRequest::new(bot.clone(), Unparsed(request)).await {
        Err(RequestError::Api(refusal)) if refusal.to_string().contains("webhook is active") => {
            tracing::warn!("removing the Telegram bot's webhook, which blocks polling (409)");
            bot.delete_webhook().await?;
            return Err(RequestError::Api(refusal).into());
        }
        batch => batch?,
    };
    let Some(next) = batch.last().map(|update| update.update_id.saturating_add(1)) else {
        return Ok(());
    };
    let messages: Vec<_> =
        batch.into_iter().filter_map(|update| updates::message(update.message?)).collect();
    for (from, to) in messages.iter().filter_map(updates::migration) {
        bus.follow(from, to).await?;
    }
    let incoming: Vec<_> =
        messages.iter().filter_map(|message| updates::incoming(message, me)).collect();
    bus.accept(&incoming).await?;
    *offset = next;
    Ok(())
}

fn explained(why: String) -> String {
    if !why.starts_with("Conflict") || why.contains("webhook is active") {
        return why;
    }
    "another program is using this bot's token (409 Conflict), and only one can receive its \
     messages; stop the other instance, or make a second bot with @BotFather"
        .to_owned()
}
