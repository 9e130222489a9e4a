//! The bot's own id, and the channels and roles that the gateway has described.

mod listings;

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use serenity::all::{ChannelId, GuildId, RoleId, UserId};
use tokio::sync::Notify;

use super::{
    rest::Rest,
    wire::{Channel, Event, Member, Role, User},
};
use crate::{
    channels::SendError,
    domain::{Address, Person, Place},
    sync::lock,
};

#[derive(Default)]
pub struct Directory {
    known: Mutex<Known>,
    changed: Notify,
}

#[derive(Default)]
struct Known {
    me: Option<UserId>,
    channels: HashMap<ChannelId, Channel>,
    /// Those that Discord refused to describe. Asking again would count toward a ban.
    hidden: HashSet<ChannelId>,
    roles: HashMap<RoleId, KnownRole>,
    /// The roles that the bot has been given in each server.
    my_roles: HashMap<GuildId, Vec<RoleId>>,
}

struct KnownRole {
    name: String,
    /// The bot that it was made for.
    bot: Option<UserId>,
    server: Option<GuildId>,
    is_administrator: bool,
}

impl Known {
    fn add_role(&mut self, server: Option<GuildId>, role: &Role) {
        let bot = role.tags.as_ref().and_then(|tags| tags.bot_id);
        let is_administrator = role.permissions.is_some_and(|it| it.administrator());
        let known = KnownRole { name: role.name.clone(), bot, server, is_administrator };
        self.roles.insert(role.id, known);
    }

    fn add_member(&mut self, server: GuildId, member: &Member) {
        if member.user.as_ref().is_some_and(|user| Some(user.id) == self.me) {
            self.my_roles.insert(server, member.roles.items.clone());
        }
    }

    fn remove(&mut self, id: i64) {
        let is_in_it = |server: Option<GuildId>| server.map(i64::from) == Some(id);
        self.channels.retain(|own, it| i64::from(*own) != id && !is_in_it(it.guild_id));
        self.roles.retain(|own, it| i64::from(*own) != id && !is_in_it(it.server));
    }
}

impl Directory {
    pub fn learn(&self, event: &Event) {
        let mut known = lock(&self.known);
        match event {
            Event::Ready(ready) => {
                known.me = Some(ready.user.id);
                // Any of them may have been moved or renamed between the sessions.
                known.channels.clear();
                known.hidden.clear();
                return;
            }
            Event::Server(server) => {
                server.roles.iter().for_each(|role| known.add_role(Some(server.id), role));
                server.members.iter().for_each(|member| known.add_member(server.id, member));
                for channel in server.channels.iter().chain(server.threads.iter()) {
                    let channel = Channel { guild_id: Some(server.id), ..channel.clone() };
                    known.channels.insert(channel.id, channel);
                }
            }
            Event::Role(server, role) => known.add_role(*server, role),
            Event::Member(server, member) => known.add_member(*server, member),
            Event::Gone(id) => known.remove(*id),
            Event::Channel(channel) => drop(known.channels.insert(channel.id, channel.clone())),
            // The gateway sends messages only from channels that the bot can see.
            Event::Message(message) => {
                known.hidden.remove(&message.channel_id);
                return;
            }
            Event::Resumed | Event::Interaction(_) => return,
        }
        self.changed.notify_one();
    }

    pub fn is_me(&self, user: UserId) -> bool {
        lock(&self.known).me == Some(user)
    }

    /// Autocomplete offers the bot's own role under the bot's name.
    pub fn is_my_role(&self, role: RoleId) -> bool {
        let known = lock(&self.known);
        known.roles.get(&role).is_some_and(|role| role.bot.is_some() && role.bot == known.me)
    }

    pub fn role_name(&self, role: RoleId) -> Option<String> {
        Some(lock(&self.known).roles.get(&role)?.name.clone())
    }

    pub fn channel_name(&self, channel: ChannelId) -> Option<String> {
        lock(&self.known).channels.get(&channel)?.name.clone()
    }

    /// `None` if the channel is gone or hidden.
    pub async fn channel(&self, rest: &Rest, id: ChannelId) -> Result<Option<Channel>, SendError> {
        if let Some(channel) = lock(&self.known).channels.get(&id) {
            return Ok(Some(channel.clone()));
        }
        if lock(&self.known).hidden.contains(&id) {
            return Ok(None);
        }
        match rest.get(&format!("channels/{id}")).await {
            Ok(channel) => {
                Ok(Some(lock(&self.known).channels.entry(id).or_insert(channel).clone()))
            }
            Err(SendError::Permanent(_)) => {
                lock(&self.known).hidden.insert(id);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The category that a thread is in by way of its parent. `None` for any other channel.
    pub async fn category_of_thread(
        &self,
        rest: &Rest,
        channel: &Channel,
    ) -> Result<Option<ChannelId>, SendError> {
        let Some(parent) = channel.parent_id.filter(|_| channel.is_thread()) else {
            return Ok(None);
        };
        Ok(self.channel(rest, parent).await?.and_then(|parent| parent.parent_id))
    }
}

/// Without proof that a channel is direct, it is shared.
pub fn place(channel: &Channel, category: Option<ChannelId>, writer: &User) -> Place {
    let server = channel.guild_id.map(i64::from);
    let within = [server, channel.parent_id.map(i64::from), category.map(i64::from)];
    Place {
        address: Address::Discord { channel: channel.id.into() },
        name: channel.name.as_ref().map_or_else(|| writer.name(), |name| format!("#{name}")),
        direct: channel.is_direct().then_some(Person::Discord(writer.id.into())),
        within: within.into_iter().flatten().collect(),
        thread_of: channel.parent_id.filter(|_| channel.is_public_thread()).map(i64::from),
    }
}
