//! Takes in Discord's messages, in order for each channel.
//!
//! Discord keeps nothing for a bot that is offline. After each new session, every known channel's
//! history is read from its cursor first, and that channel's live messages wait behind it.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Duration,
};

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use serenity::all::{ChannelId, Event, GuildId, Message, MessageType, RoleId, User, UserId};
use tokio::{sync::mpsc::UnboundedReceiver, time::Instant};

use super::rest::Rest;
use crate::{
    bus::{Bus, Incoming, Quote, Via},
    channels::SendError,
    chat::{Address, Attachment, Media, Person, Place},
    text, time,
};

const PAGE: usize = 100;
/// More than this many waiting messages are dropped, and read from the history later.
const MOST_WAITING: usize = 1000;
/// The servers' roles arrive just after READY, and mentions of the bot's role need them.
const SETTLE: Duration = Duration::from_millis(500);
const DISCORD_EPOCH: time::Millis = 1_420_070_400_000;

pub struct Intake<'a> {
    bus: &'a Bus,
    rest: &'a Rest,
    me: Option<UserId>,
    /// Autocomplete offers the bot's own role under the bot's name.
    own_roles: HashSet<RoleId>,
    rooms: HashMap<i64, Room>,
    /// Channels with something still to take in.
    backlogs: HashMap<i64, Backlog>,
}

struct Backlog {
    /// The history after this message is still to be read.
    missed_after: Option<i64>,
    live: VecDeque<Message>,
    due: Instant,
    failures: u32,
}

impl Backlog {
    fn due_at(due: Instant) -> Self {
        Self { missed_after: None, live: VecDeque::new(), due, failures: 0 }
    }
}

#[derive(Clone, Default, Deserialize)]
pub struct Room {
    pub name: Option<String>,
    pub guild_id: Option<GuildId>,
    pub parent_id: Option<ChannelId>,
}

impl Room {
    pub fn place(&self, channel: ChannelId, writer: &User) -> Place {
        let within = [self.guild_id.map(i64::from), self.parent_id.map(i64::from)];
        Place {
            address: Address::Discord { channel: channel.into() },
            name: self
                .name
                .as_ref()
                .map_or(writer.display_name().to_owned(), |name| format!("#{name}")),
            direct: self.guild_id.is_none().then_some(Person::Discord(writer.id.into())),
            within: within.into_iter().flatten().collect(),
        }
    }
}

impl<'a> Intake<'a> {
    pub fn new(bus: &'a Bus, rest: &'a Rest) -> Self {
        let (own_roles, rooms, backlogs) = <_>::default();
        Self { bus, rest, me: None, own_roles, rooms, backlogs }
    }

    pub async fn run(mut self, mut events: UnboundedReceiver<Event>) {
        loop {
            // A channel where someone is waiting goes before those that are only catching up.
            let now = Instant::now();
            let next =
                self.backlogs.iter().min_by_key(|(_, it)| (it.due.max(now), it.live.is_empty()));
            let next = next.map(|(channel, backlog)| (*channel, backlog.due));
            let wait = async {
                match next {
                    Some((_, due)) if due <= now => {}
                    Some((_, due)) => tokio::time::sleep_until(due).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                event = events.recv() => match event {
                    Some(event) => self.note(event).await,
                    None => return,
                },
                () = wait => if let Some((channel, _)) = next { self.work_on(channel).await },
            }
        }
    }

    async fn note(&mut self, event: Event) {
        let message = match event {
            Event::Ready(ready) => {
                self.me = Some(ready.ready.user.id);
                while let Err(error) = self.plan_catch_up().await {
                    tracing::error!("cannot list Discord's known chats: {error:#}");
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
                None
            }
            Event::GuildCreate(created) => {
                let own = created.guild.roles.values().filter(|role| role.tags.bot_id == self.me);
                self.own_roles.extend(own.map(|role| role.id));
                None
            }
            Event::ChannelUpdate(update) => {
                self.rooms.remove(&update.channel.id.into());
                None
            }
            Event::MessageCreate(created) => Some(created.message),
            Event::Unknown(unknown) if unknown.kind == "MESSAGE_CREATE" => salvage(unknown.value),
            _ => None,
        };
        if let Some(message) = message.filter(is_from_a_person) {
            let backlog = self.backlogs.entry(message.channel_id.into());
            let backlog = backlog.or_insert_with(|| Backlog::due_at(Instant::now()));
            if backlog.live.len() >= MOST_WAITING {
                let before_first = backlog.live.front().map(|first| i64::from(first.id) - 1);
                backlog.missed_after = backlog.missed_after.or(before_first);
                backlog.live.clear();
            }
            backlog.live.push_back(message);
        }
    }

    async fn plan_catch_up(&mut self) -> Result<()> {
        let mut db = self.bus.store.read().await?;
        for chat in db.chats().await? {
            let Address::Discord { channel } = chat.place.address else { continue };
            let (cursor, known_since) = db.cursor(chat.id).await?;
            let backlog = self.backlogs.entry(channel);
            let backlog = backlog.or_insert_with(|| Backlog::due_at(Instant::now() + SETTLE));
            backlog
                .missed_after
                .get_or_insert(cursor.unwrap_or((known_since - DISCORD_EPOCH) << 22));
        }
        Ok(())
    }

    async fn work_on(&mut self, channel: i64) {
        let Some(mut backlog) = self.backlogs.remove(&channel) else { return };
        if let Err(error) = self.advance(channel, &mut backlog).await {
            backlog.failures += 1;
            let wait = match error.downcast_ref() {
                Some(SendError::Wait(wait)) => *wait,
                // Repeating refused requests gets the machine's address banned.
                Some(SendError::BadToken(_)) => return,
                _ => time::backoff(backlog.failures),
            };
            backlog.due = Instant::now() + wait;
            tracing::warn!("messages in discord:{channel} will be read later: {error:#}");
        }
        if backlog.missed_after.is_some() || !backlog.live.is_empty() {
            self.backlogs.insert(channel, backlog);
        }
    }

    /// Takes one page of the history or, once that is read, the live messages.
    async fn advance(&mut self, channel: i64, backlog: &mut Backlog) -> Result<()> {
        let Some(after) = backlog.missed_after else {
            self.accept(channel, backlog.live.make_contiguous()).await?;
            backlog.live.clear();
            return Ok(());
        };
        let request = self.rest.request(Method::GET, &format!("channels/{channel}/messages"));
        let request = request.query(&[("after", after.to_string()), ("limit", PAGE.to_string())]);
        let page: Vec<Value> = match self.rest.call(request).await {
            Err(SendError::Permanent(why)) => {
                tracing::warn!("cannot look for missed messages in discord:{channel}: {why}");
                Vec::new()
            }
            page => page?,
        };
        let newest = page.iter().filter_map(|raw| raw["id"].as_str()?.parse().ok()).max();
        let more_after = newest.filter(|newest| page.len() >= PAGE && *newest > after);
        let mut messages: Vec<_> =
            page.into_iter().filter_map(salvage).filter(is_from_a_person).collect();
        messages.sort_by_key(|message| message.id);
        self.accept(channel, &messages).await?;
        backlog.missed_after = more_after;
        Ok(())
    }

    async fn accept(&mut self, channel: i64, messages: &[Message]) -> Result<()> {
        let Some(first) = messages.first() else { return Ok(()) };
        let room = self.room(channel, first).await?;
        let incoming: Vec<_> =
            messages.iter().map(|message| self.incoming(message, &room)).collect();
        self.bus.accept(&incoming).await
    }

    /// A message from the history does not even say whether it was written in a server.
    async fn room(&mut self, channel: i64, sample: &Message) -> Result<Room> {
        if let Some(room) = self.rooms.get(&channel) {
            return Ok(room.clone());
        }
        let room: Room = match self.rest.get(&format!("channels/{channel}")).await {
            // The channel is gone or hidden by now. Without proof that it is direct, it is shared.
            Err(SendError::Permanent(_)) => {
                return Ok(Room {
                    guild_id: sample.guild_id.or(Some(GuildId::new(1))),
                    ..Room::default()
                });
            }
            room => room?,
        };
        Ok(self.rooms.entry(channel).or_insert(room).clone())
    }

    fn incoming(&self, message: &Message, room: &Room) -> Incoming {
        let (author, parent) = (&message.author, message.referenced_message.as_deref());
        let is_me = |user: UserId| Some(user) == self.me;
        let own_names = self.me.iter().flat_map(|me| [format!("<@{me}>"), format!("<@!{me}>")]);
        let own_names = own_names.chain(self.own_roles.iter().map(|role| format!("<@&{role}>")));
        let mut text =
            own_names.fold(message.content.clone(), |text, name| text.replace(&name, ""));
        text.extend(
            message.sticker_items.iter().map(|sticker| format!("\n[sticker {}]", sticker.name)),
        );
        let mut files: Vec<_> = message.attachments.iter().map(attachment).collect();
        for forwarded in &message.message_snapshots {
            text += &format!("\nForwarded:\n{}", text::as_data(&forwarded.content));
            files.extend(forwarded.attachments.iter().map(attachment));
        }
        // A reply to a picture or a file is most likely about it.
        if let Some(parent) = parent.filter(|_| files.is_empty()) {
            files.extend(
                parent.attachments.iter().map(attachment).filter(|it| it.kind != Media::Voice),
            );
        }
        let (place, via) =
            (room.place(message.channel_id, author), Via::Message(message.id.into()));
        Incoming {
            addressed: message.mentions.iter().any(|user| is_me(user.id))
                || message.mention_roles.iter().any(|role| self.own_roles.contains(role))
                || parent.is_some_and(|parent| is_me(parent.author.id)),
            sent_at: message.timestamp.timestamp_millis(),
            quote: parent.map(|parent| Quote {
                person: is_from_a_person(parent)
                    .then_some(Person::Discord(parent.author.id.into())),
                name: parent.author.display_name().to_owned(),
                text: parent.content.clone(),
            }),
            files,
            ..Incoming::new(
                place,
                via,
                Person::Discord(author.id.into()),
                author.display_name().to_owned(),
                text,
            )
        }
    }
}

fn attachment(file: &serenity::all::Attachment) -> Attachment {
    let is_voice = file.duration_secs.is_some() || file.filename == "voice-message.ogg";
    Attachment {
        kind: if is_voice { Media::Voice } else { Media::by_name(&file.filename) },
        name: file.filename.clone(),
        bytes: file.size.into(),
        reference: file.url.clone(),
    }
}

fn is_from_a_person(message: &Message) -> bool {
    let is_written = matches!(message.kind, MessageType::Regular | MessageType::InlineReply);
    is_written && !message.author.bot && message.webhook_id.is_none()
}

/// Parses a message, if need be without the parts that Discord changes most often.
fn salvage(mut raw: Value) -> Option<Message> {
    Message::deserialize(&raw).ok().or_else(|| {
        let fields = raw.as_object_mut()?;
        let optional = ["components", "poll", "sticker_items", "reactions", "message_snapshots"];
        let nested = ["referenced_message", "message_reference", "member", "thread", "activity"];
        fields
            .retain(|key, _| !optional.contains(&key.as_str()) && !nested.contains(&key.as_str()));
        fields.insert("embeds".to_owned(), Value::Array(Vec::new()));
        let parsed = Message::deserialize(&raw);
        parsed.inspect_err(|error| tracing::warn!("cannot read a Discord message: {error}")).ok()
    })
}
