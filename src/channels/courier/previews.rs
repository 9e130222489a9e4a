//! The typing sign and streamed previews. They are optional, so one that is late, refused or in the
//! way of a real message is skipped.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{task::JoinSet, time::timeout};

use super::{Channel, Courier, Envelope, Part, SendError};
use crate::{
    channels::ChannelError,
    domain::{Address, ChatId, Live, MessageBody, Platform, Preview, PreviewMessage, TurnId},
    sync::{KeyedSemaphore, lock},
    text::Piece,
    time,
    time::{MINUTE, Millis, SECOND},
};

const TYPING_LASTS: Millis = 4 * SECOND;
/// Telegram drops a draft after 30 s.
const REFRESH: Millis = 20 * SECOND;
/// The answer has to wait for a preview call in flight. Drafts and typing leave no message to clean
/// up, so those calls get a short deadline.
const BRIEF: Duration = Duration::from_secs(2);

pub struct Previews {
    /// Held while a turn's preview is written or replaced.
    pub lines: KeyedSemaphore<TurnId>,
    shown: Mutex<HashMap<TurnId, Shown>>,
    /// The calls that met a rate limit in a chat, whichever its topic, and until when.
    muted: Mutex<HashMap<(Platform, i64, Call), Millis>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Call {
    Show,
    Remove,
}

/// How a turn's words are shown. A refusal moves the turn down this list for good.
#[derive(Clone, Copy, Default, PartialEq)]
enum Medium {
    #[default]
    Draft,
    Message,
    Nothing,
}

#[derive(Clone, Default)]
struct Shown {
    medium: Medium,
    text: String,
    at: Millis,
    typed_at: Millis,
    is_typing_refused: bool,
    edits_limited_until: Millis,
    /// When the turn last gave a sign of life.
    heard_at: Millis,
}

impl Previews {
    pub fn new() -> Self {
        Self { lines: KeyedSemaphore::new(1), shown: <_>::default(), muted: <_>::default() }
    }

    /// Whether the turn's preview was told to wait before its next edit, and still must.
    pub fn is_limited(&self, turn: TurnId) -> bool {
        lock(&self.shown).get(&turn).is_some_and(|shown| shown.edits_limited_until > time::now())
    }

    /// Whether the turn streams. A command does not, and its placeholder is the place to answer.
    pub fn is_streaming(&self, turn: TurnId) -> bool {
        lock(&self.shown).contains_key(&turn)
    }

    fn note(&self, turn: TurnId, change: impl FnOnce(&mut Shown)) -> Shown {
        let mut all = lock(&self.shown);
        let shown = all.entry(turn).or_default();
        change(shown);
        shown.clone()
    }
}

fn after(wait: Duration) -> Millis {
    time::now().saturating_add(time::from_std(wait))
}

/// Whether the same call would only be refused again.
fn is_refusal(error: &SendError) -> bool {
    matches!(error, SendError::Permanent(_) | SendError::Moved(_) | SendError::BadToken(_))
}

impl Courier {
    pub async fn show_progress(self: Arc<Self>) {
        let mut signs = self.app.live.subscribe();
        let mut calls = JoinSet::new();
        let mut sweep = tokio::time::interval(Duration::from_secs(1));
        sweep.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                sign = signs.recv() => if let Ok(live) = sign {
                    self.previews.note(live.turn, |shown| shown.heard_at = time::now());
                    calls.spawn(self.clone().update_preview(live.turn, live.chat, Some(live)));
                },
                _ = sweep.tick() => for (turn, chat) in self.stale().await.unwrap_or_default() {
                    calls.spawn(self.clone().update_preview(turn, chat, None));
                },
                Some(_) = calls.join_next() => {}
                () = self.app.shutdown.cancelled() => break,
            }
        }
        // A preview that has been sent must still be recorded.
        let _ = timeout(BRIEF, calls.join_all()).await;
    }

    async fn stale(&self) -> Result<Vec<(TurnId, ChatId)>> {
        let now = time::now();
        lock(&self.previews.shown).retain(|_, shown| now - shown.heard_at < MINUTE);
        lock(&self.previews.muted).retain(|_, until| *until > now);
        self.app.store.read().await?.stale_previews().await
    }

    /// Shows a preview, or with `None` removes the turn's.
    async fn update_preview(self: Arc<Self>, turn: TurnId, chat: ChatId, live: Option<Live>) {
        let Ok(_alone) = self.previews.lines.of(turn).try_acquire_owned() else { return };
        let attempt = async {
            let to = self.app.store.read().await?.chat(chat).await?.place.address;
            let call = if live.is_some() { Call::Show } else { Call::Remove };
            let key = (to.platform(), to.id(), call);
            let is_muted = lock(&self.previews.muted).get(&key).is_some_and(|it| *it > time::now());
            let channel = self.channel(to).filter(|_| !is_muted && self.app.store.has_lease());
            let Some(channel) = channel else { return Ok(()) };
            let called = match &live {
                Some(live) => self.show(&*channel, live, to).await,
                None => self.remove_preview(&*channel, turn, (chat, to)).await,
            };
            if let Err(ChannelError::Platform(SendError::Wait(wait))) = &called {
                lock(&self.previews.muted).insert(key, after(*wait));
            }
            called
        };
        if let Err(error) = attempt.await {
            tracing::debug!("no preview for turn {turn}: {error:#}");
        }
    }

    async fn show(
        &self,
        channel: &dyn Channel,
        live: &Live,
        to: Address,
    ) -> Result<(), ChannelError> {
        let now = time::now();
        let last = self.previews.note(live.turn, |_| {});
        let shows_words = match last.medium {
            Medium::Draft => !(live.is_at_a_tool() && channel.drafts_block_input(to)),
            Medium::Message => true,
            Medium::Nothing => false,
        };
        let is_news = shows_words && (live.preview != last.text || now - last.at > REFRESH);
        let last_piece =
            || MessageBody::markdown(&live.preview).pieces(channel.dialect(), to).pop();
        let piece = is_news.then(last_piece).flatten();
        let is_typing_due = !last.is_typing_refused && now - last.typed_at >= TYPING_LASTS;
        if (piece.is_none() && !is_typing_due)
            || !self.app.store.read().await?.may_preview(live.turn).await?
        {
            return Ok(());
        }
        let Some(piece) = piece else { return self.show_typing(channel, live.turn, to).await };
        if (last.medium == Medium::Draft && self.draft(channel, live.turn, to, &piece).await?)
            || self.write(channel, live, to, &piece).await?
        {
            self.previews.note(live.turn, |shown| {
                shown.text.clone_from(&live.preview);
                shown.at = now;
            });
        }
        Ok(())
    }

    async fn show_typing(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        to: Address,
    ) -> Result<(), ChannelError> {
        self.previews.note(turn, |shown| shown.typed_at = time::now());
        let typed = timeout(BRIEF, channel.typing(to)).await.context("no answer in time")?;
        if typed.as_ref().is_err_and(is_refusal) {
            self.previews.note(turn, |shown| shown.is_typing_refused = true);
        }
        Ok(typed?)
    }

    /// Returns false if the turn must do without drafts.
    async fn draft(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        to: Address,
        piece: &Piece,
    ) -> Result<bool, ChannelError> {
        match timeout(BRIEF, channel.draft(to, turn, piece)).await.context("no answer in time")? {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(error) if is_refusal(&error) => tracing::debug!("no draft for {to}: {error}"),
            Err(error) => return Err(error.into()),
        }
        self.previews.note(turn, |shown| shown.medium = Medium::Message);
        Ok(false)
    }

    /// Puts a preview in a real message. Returns false if the platform's limits had no room.
    async fn write(
        &self,
        channel: &dyn Channel,
        &Live { turn, chat, .. }: &Live,
        to: Address,
        piece: &Piece,
    ) -> Result<bool, ChannelError> {
        if !channel.spare_room(to) {
            return Ok(false);
        }
        let written = match self.preview_of(channel, turn, (chat, to)).await? {
            Some(id) => channel.change(to, &id, Some(piece)).await.map_err(Into::into),
            None => self.send_preview(channel, turn, (chat, to), piece).await,
        };
        match &written {
            Err(ChannelError::Platform(SendError::Wait(wait))) => {
                self.previews.note(turn, |shown| shown.edits_limited_until = after(*wait));
            }
            Err(ChannelError::Platform(error)) if is_refusal(error) => {
                self.previews.note(turn, |shown| shown.medium = Medium::Nothing);
            }
            _ => {}
        }
        written.map(|()| true)
    }

    async fn send_preview(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        (chat, to): (ChatId, Address),
        piece: &Piece,
    ) -> Result<(), ChannelError> {
        let reply_to = self.app.store.read().await?.question_of(turn, chat).await?;
        // The nonce is recorded first. After a crash, sending with it again finds the message.
        let nonce = format!("{:x}", fastrand::u64(..));
        self.record_preview(turn, chat, Preview::Unconfirmed { nonce: nonce.clone() }).await?;
        match channel
            .send(to, Part::Text(piece, &[]), Envelope { reply_to, ..Envelope::new(&nonce) })
            .await
        {
            Ok(id) => Ok(self
                .record_preview(turn, chat, Preview::Sent(PreviewMessage::Ordinary(id)))
                .await?),
            Err(error) => {
                // Nothing was sent, so the answer need not look for it.
                if is_refusal(&error) || matches!(error, SendError::Wait(_)) {
                    self.forget_preview(turn).await?;
                }
                Err(error.into())
            }
        }
    }

    async fn forget_preview(&self, turn: TurnId) -> Result<()> {
        let mut tx = self.app.store.write().await?;
        tx.forget_preview(turn).await?;
        tx.commit().await
    }

    async fn record_preview(&self, turn: TurnId, chat: ChatId, preview: Preview) -> Result<()> {
        let record = || async {
            let mut tx = self.app.store.write().await?;
            tx.set_preview(turn, chat, &preview).await?;
            tx.commit().await
        };
        self.app.until_stored(record).await
    }

    /// The message that the turn's preview is in.
    pub(super) async fn preview_of(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        (chat, to): (ChatId, Address),
    ) -> Result<Option<PreviewMessage>, ChannelError> {
        let stored = self.app.store.read().await?.preview(turn, chat).await?;
        let nonce = match stored {
            None => return Ok(None),
            Some(Preview::Sent(message)) => return Ok(Some(message)),
            Some(Preview::Unconfirmed { nonce }) => nonce,
        };
        let dots = Piece { markup: "…".to_owned(), plain: "…".to_owned() };
        let reply_to = self.app.store.read().await?.question_of(turn, chat).await?;
        match channel
            .send(to, Part::Text(&dots, &[]), Envelope { reply_to, ..Envelope::new(&nonce) })
            .await
        {
            Ok(id) => {
                let message = PreviewMessage::Ordinary(id);
                self.record_preview(turn, chat, Preview::Sent(message.clone())).await?;
                Ok(Some(message))
            }
            Err(SendError::Permanent(_) | SendError::Moved(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn remove_preview(
        &self,
        channel: &dyn Channel,
        turn: TurnId,
        (chat, to): (ChatId, Address),
    ) -> Result<(), ChannelError> {
        if let Some(id) = self.preview_of(channel, turn, (chat, to)).await?
            && let Err(error) = channel.change(to, &id, None).await
            && !matches!(error, SendError::Permanent(_) | SendError::Moved(_))
        {
            return Err(error.into());
        }
        Ok(self.forget_preview(turn).await?)
    }
}
