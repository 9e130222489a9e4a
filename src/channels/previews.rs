//! Typing and streaming. All of it is a courtesy: whatever is late, refused or in the way of a real
//! message is skipped.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use tokio::{task::JoinSet, time::timeout};

use super::{Channel, Courier, Part, SendError};
use crate::{
    bus::Lines,
    chat::{Address, ChatId, TurnId},
    sync::lock,
    text::{self, Piece},
    time::{self, MINUTE, Millis, SECOND},
};

const TYPING_LASTS: Millis = 4 * SECOND;
/// Telegram drops a draft after 30 s.
const REFRESH: Millis = 20 * SECOND;
/// The answer waits for a call in flight, so one that leaves nothing behind is cut short.
const BRIEF: Duration = Duration::from_secs(2);

pub struct Previews {
    /// Held while a turn's preview is written or replaced.
    pub lines: Lines<TurnId>,
    shown: Mutex<HashMap<TurnId, Shown>>,
    /// Chats for which a preview met a rate limit, and until when.
    muted: Mutex<HashMap<ChatId, Millis>>,
}

#[derive(Clone, Default)]
struct Shown {
    text: String,
    at: Millis,
    typed_at: Millis,
}

impl Previews {
    pub fn new() -> Self {
        Self { lines: Lines::new(1), shown: <_>::default(), muted: <_>::default() }
    }

    pub fn muted_until(&self, chat: ChatId) -> Millis {
        lock(&self.muted).get(&chat).copied().unwrap_or(0)
    }
}

impl Courier {
    pub async fn show_progress(self: Arc<Self>) {
        let (mut signs, mut calls) = (self.bus.live.subscribe(), JoinSet::new());
        let mut sweep = tokio::time::interval(Duration::from_secs(1));
        sweep.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                sign = signs.recv() => if let Ok(live) = sign {
                    calls.spawn(self.clone().courteously(live.turn, live.chat, Some(live.preview)));
                },
                _ = sweep.tick() => for (turn, chat) in self.stale().await.unwrap_or_default() {
                    calls.spawn(self.clone().courteously(turn, chat, None));
                },
                Some(_) = calls.join_next() => {}
                () = self.bus.shutdown.cancelled() => break,
            }
        }
        // A preview that has been sent must still be recorded.
        let _ = timeout(BRIEF, calls.join_all()).await;
    }

    async fn stale(&self) -> Result<Vec<(TurnId, ChatId)>> {
        let now = time::now();
        lock(&self.previews.shown).retain(|_, shown| now - shown.at.max(shown.typed_at) < MINUTE);
        lock(&self.previews.muted).retain(|_, until| *until > now);
        self.bus.store.read().await?.stale_previews().await
    }

    /// Shows a preview, or with `None` removes the turn's.
    async fn courteously(self: Arc<Self>, turn: TurnId, chat: ChatId, preview: Option<String>) {
        let Ok(_alone) = self.previews.lines.of(turn).try_acquire_owned() else { return };
        let attempt = async {
            let to = self.bus.store.read().await?.chat(chat).await?.place.address;
            let may_call =
                self.previews.muted_until(chat) <= time::now() && self.bus.store.has_lease();
            let channel = self.channel(to).filter(|_| may_call);
            let Some(channel) = channel else { return Ok(()) };
            match preview {
                Some(preview) => self.show(&*channel, turn, (chat, to), preview).await,
                None => self.remove_preview(&*channel, turn, (chat, to)).await,
            }
        };
        if let Err(error) = attempt.await {
            tracing::debug!("no preview for turn {turn}: {error:#}");
            if let Some(SendError::Wait(wait)) = error.downcast_ref() {
                lock(&self.previews.muted)
                    .insert(chat, time::now().saturating_add(time::from_std(*wait)));
            }
        }
    }

    async fn show(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        at: (ChatId, Address),
        preview: String,
    ) -> Result<()> {
        let (now, last) =
            (time::now(), lock(&self.previews.shown).entry(turn).or_default().clone());
        let note = |change: &dyn Fn(&mut Shown)| {
            change(lock(&self.previews.shown).entry(turn).or_default())
        };
        let is_news = preview != last.text || now - last.at > REFRESH;
        let piece = text::pieces(&preview, true, channel.dialect()).pop().filter(|_| is_news);
        if (piece.is_none() && now - last.typed_at < TYPING_LASTS)
            || !self.bus.store.read().await?.may_preview(turn).await?
        {
            return Ok(());
        }
        let Some(piece) = piece else {
            note(&|shown| shown.typed_at = now);
            return Ok(timeout(BRIEF, channel.typing(at.1)).await??);
        };
        if timeout(BRIEF, channel.draft(at.1, turn, &piece)).await??
            || self.write(channel, turn, at, &piece).await?
        {
            note(&|shown| (shown.text, shown.at) = (preview.clone(), now));
        }
        Ok(())
    }

    /// Puts a preview in a real message. Returns false if the platform's limits had no room.
    async fn write(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        (chat, to): (ChatId, Address),
        piece: &Piece,
    ) -> Result<bool> {
        if !channel.spare_room(to) {
            return Ok(false);
        }
        if let Some(id) = self.preview_of(channel, turn, (chat, to)).await? {
            return Ok(channel.change(to, &id, Some(piece)).await.map(|()| true)?);
        }
        // The nonce is recorded first. After a crash, sending with it again finds the message.
        let nonce = format!("{:x}", fastrand::u64(..));
        self.record_preview(turn, chat, &format!("?{nonce}")).await?;
        let id = channel.send(to, Part::Text(piece, &[]), &nonce).await?;
        self.record_preview(turn, chat, &id).await.map(|()| true)
    }

    async fn record_preview(&self, turn: TurnId, chat: ChatId, id: &str) -> Result<()> {
        let record = || async {
            let mut tx = self.bus.store.write().await?;
            tx.add_preview(turn, chat, id).await?;
            tx.commit().await
        };
        self.bus.until_stored(record).await
    }

    /// The id of the message that the turn's preview is in.
    pub(super) async fn preview_of(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        (chat, to): (ChatId, Address),
    ) -> Result<Option<String>> {
        let stored = self.bus.store.read().await?.preview(turn, chat).await?;
        let Some(nonce) = stored.as_ref().and_then(|id| id.strip_prefix('?')) else {
            return Ok(stored);
        };
        let dots = Piece { markup: "…".to_owned(), plain: "…".to_owned() };
        match channel.send(to, Part::Text(&dots, &[]), nonce).await {
            Ok(id) => self.record_preview(turn, chat, &id).await.map(|()| Some(id)),
            Err(SendError::Permanent(_) | SendError::Moved(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn remove_preview(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        (chat, to): (ChatId, Address),
    ) -> Result<()> {
        if let Some(id) = self.preview_of(channel, turn, (chat, to)).await?
            && let Err(error) = channel.change(to, &id, None).await
            && !matches!(error, SendError::Permanent(_) | SendError::Moved(_))
        {
            return Err(error.into());
        }
        let mut tx = self.bus.store.write().await?;
        tx.forget_preview(turn).await?;
        tx.commit().await
    }
}
