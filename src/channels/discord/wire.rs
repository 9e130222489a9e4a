//! What Discord sends, reduced to the fields that are used. Discord adds and loosens fields faster
//! than serenity learns them, so an odd one must spoil only the part that it is in.

use std::collections::HashMap;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
use serenity::all::{
    ApplicationId, ChannelId, GuildId, InteractionId, MessageId, Permissions, RoleId, TargetId,
    UserId,
};

/// A field that is absent, one thing or a list, where each thing is parsed by itself.
#[derive(Clone)]
pub struct Lenient<T> {
    pub items: Vec<T>,
    /// How many more there were.
    pub unreadable: usize,
}

impl<T> Default for Lenient<T> {
    fn default() -> Self {
        Self { items: Vec::new(), unreadable: 0 }
    }
}

impl<T> Lenient<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }

    pub fn first(&self) -> Option<&T> {
        self.items.first()
    }

    pub fn is_absent(&self) -> bool {
        self.items.is_empty() && self.unreadable == 0
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = match Value::deserialize(deserializer)? {
            Value::Null => Vec::new(),
            Value::Array(all) => all,
            one => vec![one],
        };
        let count = all.len();
        let items: Vec<T> = all.into_iter().filter_map(|raw| T::deserialize(raw).ok()).collect();
        Ok(Self { unreadable: count - items.len(), items })
    }
}

pub enum Event {
    Ready(Ready),
    Resumed,
    Message(Box<Message>),
    Interaction(Box<Interaction>),
    Server(Server),
    Role(Option<GuildId>, Role),
    Channel(Channel),
    /// Someone's roles in a server have changed.
    Member(GuildId, Member),
    /// A server, a channel or a role, by its id.
    Gone(i64),
}

impl Event {
    /// `None` for an event that is of no use here. serenity hands over as raw JSON the events that
    /// it cannot parse, and the others are turned back into that, so that both are read one way.
    pub fn read(event: &serenity::all::Event) -> anyhow::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Dispatch {
            t: String,
            d: Value,
        }
        #[derive(Deserialize)]
        struct OfRole {
            guild_id: Option<GuildId>,
            role: Role,
        }
        #[derive(Deserialize)]
        struct OfMember {
            guild_id: GuildId,
            #[serde(flatten)]
            member: Member,
        }
        #[derive(Deserialize)]
        struct Deleted {
            #[serde(alias = "role_id")]
            id: ChannelId,
        }
        let Dispatch { t: kind, d: mut data } =
            serde_json::from_value(serde_json::to_value(event)?)?;
        // serenity writes these as it does a finished command.
        if let serenity::all::Event::InteractionCreate(made) = event
            && made.interaction.as_autocomplete().is_some()
        {
            data["type"] = Interaction::TYPING.into();
        }
        let event = match kind.as_str() {
            "READY" => Ready::deserialize(data).map(Self::Ready),
            "RESUMED" => Ok(Self::Resumed),
            "MESSAGE_CREATE" => Box::deserialize(data).map(Self::Message),
            // A link's preview and a pin come as updates too.
            "MESSAGE_UPDATE"
                if data["edited_timestamp"].is_string() && data["author"].is_object() =>
            {
                let edit = |message| Box::new(Message { is_edit: true, ..message });
                Message::deserialize(data).map(edit).map(Self::Message)
            }
            "INTERACTION_CREATE" => Box::deserialize(data).map(Self::Interaction),
            "GUILD_CREATE" => Server::deserialize(data).map(Self::Server),
            "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE" => OfRole::deserialize(data)
                .map(|it| Self::Role(it.guild_id.or(it.role.guild_id), it.role)),
            "GUILD_MEMBER_UPDATE" => {
                OfMember::deserialize(data).map(|it| Self::Member(it.guild_id, it.member))
            }
            // That is an outage, and the bot is still in the server.
            "GUILD_DELETE" if data["unavailable"] == true => return Ok(None),
            "GUILD_DELETE" | "CHANNEL_DELETE" | "THREAD_DELETE" | "GUILD_ROLE_DELETE" => {
                Deleted::deserialize(data).map(|it| Self::Gone(it.id.into()))
            }
            "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE" => {
                Channel::deserialize(data).map(Self::Channel)
            }
            _ => return Ok(None),
        };
        event.map(Some).map_err(|error| anyhow::anyhow!("{kind}: {error}"))
    }
}

#[derive(Deserialize)]
pub struct Ready {
    pub user: Identified<UserId>,
    pub application: Identified<ApplicationId>,
    pub resume_gateway_url: String,
}

#[derive(Deserialize)]
pub struct Identified<Id> {
    pub id: Id,
}

#[derive(Deserialize)]
pub struct Server {
    pub id: GuildId,
    #[serde(default)]
    pub roles: Lenient<Role>,
    #[serde(default)]
    pub channels: Lenient<Channel>,
    #[serde(default)]
    pub threads: Lenient<Channel>,
    #[serde(default)]
    pub members: Lenient<Member>,
}

#[derive(Deserialize)]
pub struct Role {
    pub id: RoleId,
    pub name: String,
    pub tags: Option<RoleTags>,
    pub permissions: Option<Permissions>,
    /// serenity moves it here from the event.
    guild_id: Option<GuildId>,
}

#[derive(Deserialize)]
pub struct RoleTags {
    pub bot_id: Option<UserId>,
}

#[derive(Clone, Deserialize)]
pub struct Channel {
    pub id: ChannelId,
    #[serde(rename = "type")]
    pub kind: Option<u32>,
    pub name: Option<String>,
    pub guild_id: Option<GuildId>,
    pub parent_id: Option<ChannelId>,
    #[serde(default)]
    pub permission_overwrites: Lenient<Overwrite>,
}

/// What a channel allows or denies to a role or a person.
#[derive(Clone, Deserialize)]
pub struct Overwrite {
    pub id: TargetId,
    pub allow: Permissions,
    pub deny: Permissions,
}

impl Channel {
    pub const DIRECT: u32 = 1;

    pub fn is_direct(&self) -> bool {
        self.kind == Some(Self::DIRECT)
    }

    /// A text or announcement channel, or a thread.
    pub fn is_for_writing(&self) -> bool {
        matches!(self.kind, Some(0 | 5)) || self.is_thread()
    }

    pub fn is_public_thread(&self) -> bool {
        matches!(self.kind, Some(10 | 11))
    }

    pub fn is_thread(&self) -> bool {
        matches!(self.kind, Some(10..=12))
    }
}

#[derive(Clone, Deserialize)]
pub struct User {
    pub id: UserId,
    username: Option<String>,
    global_name: Option<String>,
    bot: Option<bool>,
    /// Among a message's mentions in a server.
    #[serde(default)]
    pub member: Lenient<Member>,
}

impl User {
    pub fn name(&self) -> String {
        let name = self.global_name.as_ref().or(self.username.as_ref());
        name.map_or_else(|| self.id.to_string(), String::clone)
    }
}

#[derive(Clone, Deserialize)]
pub struct Member {
    pub nick: Option<String>,
    /// In an interaction in a server.
    pub user: Option<User>,
    #[serde(default)]
    pub roles: Lenient<RoleId>,
}

#[derive(Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub channel_id: ChannelId,
    pub guild_id: Option<GuildId>,
    pub author: User,
    #[serde(rename = "type", default)]
    kind: u32,
    webhook_id: Option<IgnoredAny>,
    #[serde(default)]
    pub referenced_message: Lenient<Message>,
    #[serde(flatten)]
    pub body: Body,
    #[serde(skip)]
    pub is_edit: bool,
}

impl Message {
    pub fn is_reply(&self) -> bool {
        self.kind == 19
    }

    /// Other kinds are the notices that Discord writes in a person's name, such as for a pin.
    pub fn is_from_a_person(&self) -> bool {
        let is_written = self.kind == 0 || self.is_reply();
        is_written && self.author.bot != Some(true) && self.webhook_id.is_none()
    }

    /// Whether serenity may have left some of it out of an event, which it does without a trace.
    /// It drops layout components, whose messages have no other words, and keeps only some fields
    /// of a forward.
    pub fn may_have_lost_parts(&self) -> bool {
        let is_persons_upload = self.is_from_a_person() && !self.body.attachments.is_absent();
        (self.body.has_no_words() && !is_persons_upload)
            || !self.body.message_snapshots.is_absent()
            || self.referenced_message.iter().any(Self::may_have_lost_parts)
    }
}

/// What a message shows. A forwarded one has only this.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Body {
    pub content: Lenient<String>,
    pub flags: Lenient<u64>,
    pub mentions: Lenient<User>,
    pub mention_roles: Lenient<RoleId>,
    pub mention_channels: Lenient<Channel>,
    pub attachments: Lenient<File>,
    pub embeds: Lenient<Embed>,
    pub components: Lenient<Component>,
    pub sticker_items: Lenient<Named>,
    pub poll: Lenient<Poll>,
    pub message_snapshots: Lenient<Snapshot>,
}

impl Body {
    fn has_no_words(&self) -> bool {
        self.content.iter().all(String::is_empty)
            && self.embeds.is_absent()
            && self.poll.is_absent()
            && self.sticker_items.is_absent()
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Snapshot {
    Wrapped {
        message: Body,
    },
    /// As serenity writes one that it has parsed.
    Bare(Body),
}

impl Snapshot {
    pub fn body(&self) -> &Body {
        let (Self::Wrapped { message: body } | Self::Bare(body)) = self;
        body
    }
}

#[derive(Deserialize)]
pub struct File {
    pub filename: String,
    pub url: String,
    pub size: Option<u64>,
    pub content_type: Option<String>,
    pub waveform: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Named {
    pub name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Embed {
    pub provider: Lenient<Label>,
    pub author: Lenient<Label>,
    pub title: Lenient<String>,
    pub url: Lenient<String>,
    pub description: Lenient<String>,
    pub fields: Lenient<Field>,
    pub image: Lenient<Link>,
    pub thumbnail: Lenient<Link>,
    pub video: Lenient<Link>,
    pub footer: Lenient<Label>,
    pub timestamp: Lenient<String>,
}

/// An embed's author, provider or footer, or a poll's question or answer.
#[derive(Deserialize)]
pub struct Label {
    #[serde(alias = "name")]
    pub text: Option<String>,
    pub url: Option<String>,
    pub emoji: Option<Named>,
}

#[derive(Deserialize)]
pub struct Field {
    pub name: String,
    pub value: String,
}

#[derive(Deserialize)]
pub struct Link {
    pub url: String,
}

/// A component of any type, or an option or a gallery's item inside one. They share field names,
/// so the words of a type that is newer than this are still found.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Component {
    #[serde(rename = "type")]
    pub kind: Option<u32>,
    pub content: Option<String>,
    pub label: Option<String>,
    pub placeholder: Option<String>,
    pub description: Option<String>,
    pub url: Option<String>,
    pub emoji: Option<Named>,
    #[serde(alias = "file")]
    pub media: Option<Link>,
    #[serde(alias = "items", alias = "options")]
    pub components: Lenient<Component>,
    pub accessory: Lenient<Component>,
}

#[derive(Deserialize)]
pub struct Poll {
    pub question: Label,
    #[serde(default)]
    pub answers: Lenient<Answer>,
    pub results: Option<Results>,
}

#[derive(Deserialize)]
pub struct Answer {
    pub answer_id: Option<u64>,
    pub poll_media: Label,
}

#[derive(Deserialize)]
pub struct Results {
    pub answer_counts: Vec<Votes>,
}

#[derive(Deserialize)]
pub struct Votes {
    pub id: u64,
    pub count: u64,
}

#[derive(Deserialize)]
pub struct Interaction {
    pub id: InteractionId,
    pub application_id: ApplicationId,
    pub token: String,
    #[serde(rename = "type")]
    pub kind: Option<u8>,
    pub data: InteractionData,
    pub channel_id: ChannelId,
    pub guild_id: Option<GuildId>,
    #[serde(default)]
    pub channel: Lenient<Channel>,
    pub user: Option<User>,
    pub member: Option<Member>,
    pub context: Option<u32>,
    /// By the kind of installation: `0` for a server's, and `1` for a person's own.
    pub authorizing_integration_owners: Option<HashMap<String, IgnoredAny>>,
}

impl Interaction {
    /// The kind that asks for choices while a command is still being typed.
    pub const TYPING: u8 = 4;
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum InteractionData {
    Button { custom_id: String },
    Command { name: String, options: Option<Vec<CommandOption>> },
}

#[derive(Deserialize)]
pub struct CommandOption {
    pub value: String,
}
