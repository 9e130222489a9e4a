//! Takes in Discord's messages, in order for each channel.
//!
//! Discord keeps nothing for a bot that is offline. After each new session, every known channel's
//! history is read from its cursor first, and that channel's live messages wait behind it.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::mpsc::UnboundedReceiver, time::Instant};

use super::{
    directory::{self, Directory},
    rest::Rest,
    threads,
    wire::{Channel, Message},
    words,
};
use crate::{
    app::App,
    channels::{ChannelError, SendError, intake, intake::Incoming},
    domain::Address,
    time,
};

const PAGE: usize = 100;
/// More than this many waiting messages are dropped, and read from the history later.
const MOST_WAITING: usize = 1000;
/// The servers' roles arrive just after READY, and mentions of the bot's role need them.
const SETTLE: Duration = Duration::from_millis(500);
const DISCORD_EPOCH: time::Millis = 1_420_070_400_000;

pub enum Notice {
    Ready,
    Message(Box<Message>),
}

pub struct Intake<'a> {
    app: &'a App,
    rest: &'a Rest,
    directory: &'a Directory,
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

impl<'a> Intake<'a> {
    pub fn new(app: &'a App, rest: &'a Rest, directory: &'a Directory) -> Self {
        Self { app, rest, directory, backlogs: HashMap::new() }
    }

    pub async fn run(mut self, mut notices: UnboundedReceiver<Notice>) {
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
                notice = notices.recv() => match notice {
                    Some(Notice::Ready) => while let Err(error) = self.plan_catch_up().await {
                        tracing::error!("cannot list Discord's known chats: {error:#}");
                        tokio::time::sleep(Duration::from_secs(2)).await;
                    },
                    Some(Notice::Message(message)) => self.note(*message),
                    None => return,
                },
                () = wait => if let Some((channel, _)) = next { self.work_on(channel).await },
            }
        }
    }

    fn note(&mut self, message: Message) {
        if message.is_from_a_person() {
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
        let mut db = self.app.store.read().await?;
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
            let wait = match &error {
                ChannelError::Platform(SendError::Wait(wait)) => *wait,
                // Repeating refused requests gets the machine's address banned.
                ChannelError::Platform(SendError::BadToken(_)) => return,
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
    async fn advance(&self, channel: i64, backlog: &mut Backlog) -> Result<(), ChannelError> {
        let Some(after) = backlog.missed_after else {
            return self.take_live(&mut backlog.live).await;
        };
        let page = self.history(channel, after, PAGE).await?;
        let newest = page.iter().filter_map(|raw| raw["id"].as_str()?.parse().ok()).max();
        let more_after = newest.filter(|newest| page.len() >= PAGE && *newest > after);
        let mut messages: Vec<_> = page.into_iter().filter_map(parse).collect();
        messages.retain(Message::is_from_a_person);
        messages.sort_by_key(|message| message.id);
        let mut incoming = Vec::new();
        for message in &messages {
            incoming.push(threads::moved(self.app, self.rest, self.read(message).await?).await?);
        }
        intake::accept(self.app, &incoming).await?;
        backlog.missed_after = more_after;
        Ok(())
    }

    /// What has been read before a failure is stored, so that a rate limit does not undo it.
    async fn take_live(&self, live: &mut VecDeque<Message>) -> Result<(), ChannelError> {
        let mut incoming = Vec::new();
        let read_all = async {
            for message in &*live {
                let message = self.read_live(message).await?;
                incoming.push(threads::moved(self.app, self.rest, message).await?);
            }
            Ok(())
        };
        let outcome = read_all.await;
        intake::accept(self.app, &incoming).await?;
        live.drain(..incoming.len());
        outcome
    }

    /// The messages nearest after one. There are none if the bot may not read the history.
    async fn history(
        &self,
        channel: i64,
        after: i64,
        limit: usize,
    ) -> Result<Vec<Value>, ChannelError> {
        let request = self.rest.request(Method::GET, &format!("channels/{channel}/messages"));
        let request = request.query(&[("after", after.to_string()), ("limit", limit.to_string())]);
        match self.rest.call(request).await {
            Err(SendError::Permanent(why)) => {
                tracing::warn!("cannot read the history of discord:{channel}: {why}");
                Ok(Vec::new())
            }
            page => Ok(page?),
        }
    }

    /// Where serenity may have dropped some of a message, the history has all of it. No stranger
    /// can cause that request.
    async fn read_live(&self, message: &Message) -> Result<Incoming, ChannelError> {
        let incoming = self.read(message).await?;
        if !message.may_have_lost_parts() || intake::role_of(self.app, &incoming).await?.is_none() {
            return Ok(incoming);
        }
        let page = self.history(message.channel_id.into(), i64::from(message.id) - 1, 1).await?;
        Ok(match page.into_iter().filter_map(parse).find(|whole| whole.id == message.id) {
            Some(whole) => Incoming {
                is_edit: message.is_edit,
                ..words::incoming(&whole, incoming.place, self.directory)
            },
            None => incoming,
        })
    }

    async fn read(&self, message: &Message) -> Result<Incoming, ChannelError> {
        // A message from the history does not even say whether it was written in a server.
        let channel = self.directory.channel(self.rest, message.channel_id).await?;
        let channel = channel.unwrap_or(Channel {
            id: message.channel_id,
            guild_id: message.guild_id,
            kind: None,
            name: None,
            parent_id: None,
            permission_overwrites: <_>::default(),
        });
        let category = self.directory.category_of_thread(self.rest, &channel).await?;
        let place = directory::place(&channel, category, &message.author);
        Ok(words::incoming(message, place, self.directory))
    }
}

fn parse(raw: Value) -> Option<Message> {
    let parsed = Message::deserialize(raw);
    parsed.inspect_err(|error| tracing::warn!("cannot read a Discord message: {error}")).ok()
}
