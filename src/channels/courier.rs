//! Empties the outbox: each chat by priority and then in order, and no chat waiting for another.

mod previews;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};

use self::previews::Previews;
use super::{Channel, ChannelError, Envelope, Part, Private, SendError, intake};
use crate::{
    access,
    app::App,
    bus,
    bus::{Lane, Lanes},
    capacity,
    config::redact,
    domain::{Address, Chat, DeliveryId, MessageBody, Platform, Preview},
    status,
    store::{Attempt, Claim, Delivery, DeliveryState, PiecePosition, Priority, StoredFile, Topic},
    sync::lock,
    text,
    text::{Dialect, Format, Piece},
    time,
    time::Millis,
};

/// How often a send with an unknown outcome is tried. Each try may deliver a duplicate.
const UNSURE_TRIES: i64 = 5;

/// A longer reply goes as its opening and a file.
const MOST_PIECES: usize = 6;

pub struct Courier {
    app: Arc<App>,
    previews: Previews,
    /// A channel whose token is refused leaves this list, and its messages wait for a restart.
    channels: Mutex<Vec<Arc<dyn Channel>>>,
}

impl Courier {
    pub fn new(app: Arc<App>) -> Arc<Self> {
        Arc::new(Self { app, previews: Previews::new(), channels: Mutex::default() })
    }

    /// Receives and sends on a channel, as soon as no other node does.
    pub async fn hold(self: Arc<Self>, channel: Arc<dyn Channel>) {
        let platform = channel.platform();
        let lane = channel.platform() as i64;
        while platform != Platform::Terminal
            && !matches!(self.app.store.claim(Claim::Channel, lane, lane).await, Ok(true))
        {
            if !self.app.pause(Duration::from_millis(500)).await {
                return;
            }
        }
        {
            let mut held = lock(&self.channels);
            held.retain(|known| known.platform() != platform);
            held.push(channel.clone());
        }
        self.app.store.notify(Topic::Outbox);
        channel.listen().await;
    }

    pub async fn serve(self: Arc<Self>, poll: Duration) {
        let list = || async {
            let platforms: Vec<Platform> =
                lock(&self.channels).iter().map(|on| on.platform()).collect();
            let heads = self.app.store.read().await?.outbox_lanes(&platforms).await?;
            Ok(heads.into_iter().map(|(chat, head)| Lane::new(chat.into(), head)).collect())
        };
        // A chat keeps its lane while it waits out a rate limit, so the number of lanes has no cap.
        let grace = Duration::from_secs(8);
        let lanes =
            Lanes { at_once: usize::MAX, grace, poll, ..Lanes::of(Topic::Outbox, Claim::Delivery) };
        lanes.run(&self.app, list, |id| self.clone().deliver_or_park(id)).await;
    }

    async fn deliver_or_park(self: Arc<Self>, id: DeliveryId) -> Result<()> {
        let Some(why) = bus::persist(|| self.deliver(id)).await? else { return Ok(()) };
        let text = format!(
            "Message {id} could not be sent: {why}. It is parked; `lapwing outbox drop {id}` gives it up."
        );
        let mut tx = self.app.store.write().await?;
        tx.park(id, &why).await?;
        access::notify_owner(&self.app, &mut tx, &why, &text, None).await?;
        tx.commit().await
    }

    async fn deliver(&self, id: DeliveryId) -> Result<()> {
        let mut db = self.app.store.read().await?;
        let row = db.delivery(id).await?.filter(|row| row.state == DeliveryState::Queued);
        let Some(mut row) = row else { return Ok(()) };
        let chat = db.chat(row.chat).await?;
        drop(db);
        let to = chat.place.address;
        let Some(channel) = self.channel(to) else { return Ok(()) };
        bus::merge_backlog(&self.app.store, &row).await?;
        let parts = capacity::off_thread_if_large(row.body.text.len(), || {
            plan(&row, channel.dialect(), to)
        });
        if parts.len() <= row.pieces_sent {
            return self.park(&row, &chat, "there is no text to send").await;
        }
        // No preview of this turn is written while its real words go out.
        let line = row.turn.map(|turn| self.previews.lines.of(turn));
        let _alone = match &line {
            Some(line) => Some(line.acquire().await?),
            None => None,
        };
        for number in row.pieces_sent..parts.len() {
            // Shutdown may cut a wait short, but never a send.
            let ready = async {
                time::sleep_until(row.not_before).await;
                channel.pace(to).await;
            };
            if self.app.shutdown.run_until_cancelled(ready).await.is_none()
                || !bus::wait_for_lease(&self.app).await
            {
                return Ok(());
            }
            let began = time::now();
            let sent = match self.send(&*channel, &row, &chat, &parts, number).await {
                Ok(sent) => sent,
                Err(ChannelError::Platform(error)) => {
                    return self.failed(&row, &chat, began, error).await;
                }
                Err(ChannelError::Other(error)) => return Err(error),
            };
            let record = || async {
                let mut tx = self.app.store.write().await?;
                if let Some(turn) = row.turn.filter(|_| sent.replaced_preview) {
                    tx.forget_preview(turn).await?;
                }
                let is_last = number + 1 == parts.len();
                let position = if is_last { PiecePosition::Last } else { PiecePosition::NotLast };
                let spent = bus::record_piece(&mut tx, &row, &sent.message_id, position).await?;
                tx.commit().await.map(|()| spent)
            };
            let spent = self.app.until_stored(record).await?;
            self.app.store.remove_files(&spent).await?;
            // A reply may pass between the parts of anything else.
            if row.priority != Priority::Reply && number + 1 < parts.len() {
                return Ok(());
            }
            row.attempts = 0;
            row.unsure = 0;
        }
        tracing::info!("delivered message {id} to {to}");
        Ok(())
    }

    /// Sends a short text once, without the outbox, for when the store cannot be relied on.
    pub async fn send_unrecorded(&self, to: Address, text: &str) -> Result<()> {
        let channel = self.channel(to).context("its channel is not connected here")?;
        for piece in text::pieces(&redact(text), Format::Plain, channel.dialect()) {
            channel.pace(to).await;
            let nonce = format!("{:x}", text::digest(text));
            channel.send(to, Part::Text(&piece, &[]), Envelope::new(&nonce)).await?;
        }
        Ok(())
    }

    pub fn holds_a_channel(&self) -> bool {
        !lock(&self.channels).is_empty()
    }

    fn channel(&self, to: Address) -> Option<Arc<dyn Channel>> {
        lock(&self.channels).iter().find(|on| on.platform() == to.platform()).cloned()
    }

    async fn send(
        &self,
        channel: &dyn Channel,
        row: &Delivery,
        chat: &Chat,
        parts: &[Planned],
        number: usize,
    ) -> Result<Sent, ChannelError> {
        let to = chat.place.address;
        let file;
        let part = match &parts[number] {
            Planned::Text(piece) if matches!(parts.get(number + 1), Some(Planned::Text(_))) => {
                Part::Text(piece, &[])
            }
            Planned::Text(piece) => Part::Text(piece, &row.body.buttons),
            Planned::WholeText(name) => {
                file = StoredFile::of_text(&self.app.store, &row.body.text);
                Part::File { name, file: &file }
            }
            Planned::File(position, name) => {
                file = self.app.store.outbox_file(row.id, *position).await?;
                Part::File { name, file: &file }
            }
        };
        // The creation time keeps nonces unique even if the database is replaced and ids start
        // again.
        let nonce = format!("{:x}-{:x}-{number:x}", row.created_at, row.id.0);
        if let Some((person, turn)) = row.body.only_for.zip(row.turn) {
            let stored = self.app.store.read().await?.preview(turn, row.chat).await?;
            let placeholder = stored.map(|it| it.to_string());
            let to = Private { person, placeholder: placeholder.as_deref(), is_first: number == 0 };
            let message_id = channel.send_privately(to, part, &nonce).await?;
            return Ok(Sent { message_id, replaced_preview: number + 1 == parts.len() });
        }
        if let Some(turn) = row.turn.filter(|_| number == 0)
            && let Some(preview) = self.preview_of(channel, turn, (row.chat, to)).await?
        {
            // A question comes as a new message, since an edit notifies no one.
            if let Part::Text(piece, []) = part
                && !self.previews.is_limited(turn)
            {
                match channel.change(to, &preview, Some(piece)).await {
                    Err(SendError::Permanent(_)) => {}
                    // A limit on edits need not be one on new messages.
                    Err(SendError::Wait(_)) if self.previews.is_streaming(turn) => {}
                    Err(error) => return Err(error.into()),
                    Ok(()) => {
                        let message_id = Preview::Sent(preview).to_string();
                        return Ok(Sent { message_id, replaced_preview: true });
                    }
                }
            }
            // A preview that cannot be removed now is swept up after the turn.
            if let Err(error) = self.remove_preview(channel, turn, (row.chat, to)).await {
                tracing::debug!("the preview of turn {turn} stays for now: {error:#}");
            }
        }
        let reply_to = match row.turn.filter(|_| number == 0 && chat.place.is_shared()) {
            Some(turn) => self.app.store.read().await?.question_of(turn, row.chat).await?,
            None => None,
        };
        let how = Envelope { nonce: &nonce, reply_to, mentions: row.body.mentions.all() };
        Ok(Sent { message_id: channel.send(to, part, how).await?, replaced_preview: false })
    }

    async fn failed(
        &self,
        row: &Delivery,
        chat: &Chat,
        began: Millis,
        error: SendError,
    ) -> Result<()> {
        let from = chat.place.address;
        let why = error.to_string();
        let until = match &error {
            SendError::Permanent(_) => return self.park(row, chat, &why).await,
            SendError::Unsure(_) if row.unsure + 1 >= UNSURE_TRIES => {
                let why =
                    format!("{UNSURE_TRIES} tries got no answer, so it may have arrived ({why})");
                return self.park(row, chat, &why).await;
            }
            SendError::BadToken(_) => {
                lock(&self.channels).retain(|channel| channel.platform() != from.platform());
                status::stop_channel(&self.app, from.platform(), &why).await;
                return Ok(());
            }
            SendError::Moved(to) => return intake::follow_chat(&self.app.store, from, *to).await,
            SendError::Wait(wait) => time::now().saturating_add(time::from_std(*wait)) + 1,
            // Counted from the try's start, since a try can itself take many seconds.
            SendError::Retry(_) | SendError::Unsure(_) => {
                began + time::from_std(time::backoff(row.attempts + 1))
            }
        };
        if row.error.as_ref() != Some(&why) {
            tracing::warn!("message {} to {from} will be tried again: {why}", row.id);
        }
        let attempt = if let SendError::Unsure(_) = error {
            Attempt::MaybeDelivered
        } else {
            Attempt::NotDelivered
        };
        let postpone = || async {
            let mut tx = self.app.store.write().await?;
            tx.postpone(row.id, until, &why, attempt).await?;
            tx.commit().await
        };
        self.app.until_stored(postpone).await
    }

    async fn park(&self, row: &Delivery, chat: &Chat, why: &str) -> Result<()> {
        let id = row.id;
        let place = &chat.place;
        let text = format!(
            "Message {id} to {} ({}) could not be delivered: {why}. It is parked; `lapwing outbox` \
             lists such messages and `lapwing outbox retry {id}` sends it again.",
            place.name, place.address
        );
        tracing::error!("{text}");
        let park = || async {
            let mut tx = self.app.store.write().await?;
            tx.park(id, why).await?;
            let topic = format!("parked {} {why}", chat.id);
            access::notify_owner(&self.app, &mut tx, &topic, &text, Some(chat.id)).await?;
            tx.commit().await
        };
        self.app.until_stored(park).await
    }
}

struct Sent {
    message_id: String,
    replaced_preview: bool,
}

enum Planned {
    Text(Piece),
    WholeText(&'static str),
    File(usize, String),
}

/// The same for every try, so that a count of parts sent says where to go on.
fn plan(row: &Delivery, dialect: Dialect, to: Address) -> Vec<Planned> {
    let body = &row.body;
    let pieces = body.pieces(dialect, to);
    let mut parts: Vec<Planned> = pieces.into_iter().map(Planned::Text).collect();
    // An owner must see the whole of what they are asked to allow.
    if parts.len() > MOST_PIECES && body.buttons.is_empty() {
        parts.truncate(1);
        let below = MessageBody { text: String::new(), ..body.clone() };
        parts.extend(below.pieces(dialect, to).into_iter().map(Planned::Text));
        parts.push(Planned::WholeText(if body.markdown {
            "whole-reply.md"
        } else {
            "whole-message.txt"
        }));
    }
    parts.extend(
        body.files.iter().enumerate().map(|(position, name)| Planned::File(position, name.clone())),
    );
    parts
}
