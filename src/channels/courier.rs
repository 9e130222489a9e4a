//! Empties the outbox: each chat in order, and no chat waiting for another.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};

use super::{Channel, SendError};
use crate::{
    bus::{self, Bus, Lanes, lock},
    chat::{Chat, Platform},
    store::{Bell, Delivery, DeliveryState},
    text, time,
};

/// A duplicate is better than a loss, but not without end.
const UNSURE_TRIES: i64 = 5;

pub struct Courier {
    bus: Arc<Bus>,
    /// A channel whose token is refused leaves this list, and its messages wait for a restart.
    channels: Mutex<Vec<Arc<dyn Channel>>>,
}

impl Courier {
    pub fn new(bus: Arc<Bus>, channels: Vec<Arc<dyn Channel>>) -> Arc<Self> {
        Arc::new(Self { bus, channels: Mutex::new(channels) })
    }

    pub async fn serve(self: Arc<Self>, poll: Duration) {
        let list = || async {
            let platforms: Vec<Platform> =
                lock(&self.channels).iter().map(|on| on.platform()).collect();
            self.bus.store.read().await?.outbox_lanes(&platforms).await
        };
        // A chat that waits out a limit holds its lane, so lanes must not run out.
        let grace = Duration::from_secs(8);
        let lanes = Lanes { at_once: usize::MAX, grace, poll, ..Lanes::of(Bell::Outbox) };
        lanes.run(&self.bus, list, |id| self.clone().deliver(id)).await;
    }

    async fn deliver(self: Arc<Self>, id: i64) -> Result<()> {
        let mut db = self.bus.store.read().await?;
        let row = db.delivery(id).await?.filter(|row| row.state == DeliveryState::Queued);
        let Some(mut row) = row else { return Ok(()) };
        let chat = db.chat(row.chat).await?;
        drop(db);
        let to = chat.place.address;
        let channel =
            lock(&self.channels).iter().find(|on| on.platform() == to.platform()).cloned();
        let channel = channel.context("its channel has stopped")?;
        let pieces = text::pieces(&row.speech.text, row.speech.markdown, channel.dialect());
        if pieces.len() <= row.pieces_sent {
            return self.park(&row, &chat, "there is no text to send").await;
        }
        for (number, piece) in pieces.iter().enumerate().skip(row.pieces_sent) {
            // Shutdown may cut a wait short, but never a send.
            let ready = async {
                if let wait @ 1.. = row.not_before - time::now() {
                    tokio::time::sleep(time::to_std(wait)).await;
                }
                channel.pace(to).await;
            };
            if self.bus.shutdown.run_until_cancelled(ready).await.is_none() {
                return Ok(());
            }
            let began = time::now();
            // The time tells this database's rows from those of an earlier one with the same ids.
            let nonce = format!("{:x}-{:x}-{number:x}", row.created_at, row.id);
            let message_id = match channel.send(to, piece, &nonce).await {
                Ok(message_id) => message_id,
                Err(error) => return self.failed(&row, &chat, began, error).await,
            };
            let record = || async {
                let mut tx = self.bus.store.write().await?;
                bus::record_piece(&mut tx, &row, &message_id, number + 1 == pieces.len()).await?;
                tx.commit().await
            };
            self.bus.until_stored(record).await?;
            (row.attempts, row.unsure) = (0, 0);
        }
        tracing::info!("delivered message {id} to {to}");
        Ok(())
    }

    async fn failed(
        &self,
        row: &Delivery,
        chat: &Chat,
        began: i64,
        error: SendError,
    ) -> Result<()> {
        let (from, why) = (chat.place.address, error.to_string());
        let until = match &error {
            SendError::Permanent(_) => return self.park(row, chat, &why).await,
            SendError::Unsure(_) if row.unsure + 1 >= UNSURE_TRIES => {
                let why =
                    format!("{UNSURE_TRIES} tries got no answer, so it may have arrived ({why})");
                return self.park(row, chat, &why).await;
            }
            SendError::BadToken(_) => {
                lock(&self.channels).retain(|channel| channel.platform() != from.platform());
                self.bus.stop_channel(from.platform(), &why).await;
                return Ok(());
            }
            SendError::Moved(to) => return self.bus.follow(from, *to).await,
            SendError::Wait(wait) => time::now().saturating_add(time::from_std(*wait)) + 1,
            // Counted from the try's start, since a try can itself take many seconds.
            SendError::Retry(_) | SendError::Unsure(_) => {
                began + time::from_std(time::backoff(row.attempts + 1))
            }
        };
        if row.error.as_ref() != Some(&why) {
            tracing::warn!("message {} to {from} will be tried again: {why}", row.id);
        }
        let postpone = || async {
            let mut tx = self.bus.store.write().await?;
            tx.postpone(row.id, until, &why, matches!(error, SendError::Unsure(_))).await?;
            tx.commit().await
        };
        self.bus.until_stored(postpone).await
    }

    async fn park(&self, row: &Delivery, chat: &Chat, why: &str) -> Result<()> {
        let (id, place) = (row.id, &chat.place);
        let text = format!(
            "Message {id} to {} ({}) could not be delivered: {why}. It is parked; `lapwing outbox` \
             lists such messages and `lapwing outbox retry {id}` sends it again.",
            place.name, place.address
        );
        tracing::error!("{text}");
        let park = || async {
            let mut tx = self.bus.store.write().await?;
            tx.park(id, why).await?;
            let topic = format!("parked {} {why}", chat.id);
            self.bus.tell_an_owner(&mut tx, &topic, &text, Some(chat.id)).await?;
            tx.commit().await
        };
        self.bus.until_stored(park).await
    }
}
