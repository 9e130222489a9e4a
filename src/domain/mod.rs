//! The vocabulary of chats: where, who, and what was said.

mod address;
mod callback;
mod channel_status;
mod history;
mod ids;
mod job;
mod live;
mod mention;
mod problem;
mod receipts;
mod work;

pub use address::{Address, Person, Platform};
pub use callback::Callback;
pub use channel_status::ChannelStatus;
pub use history::{
    Call, Cut, Entry, Fold, Image, NOTICE_MARK, Prefix, Reply, Schema, StoredEntry, ToolSpec,
    Usage, Vendor,
};
pub use ids::{
    AlertId, ApprovalId, ChatId, ConversationId, DeliveryId, EntryId, FileId, GrantId, JobId,
    RunId, TurnId,
};
pub use job::{Action, Job, JobState, JobVerb, WatchJson};
pub use live::{Live, Preview, PreviewMessage, TOOL_MARK};
pub use mention::{Mention, Mentions};
pub use problem::{Problem, ProblemKind};
pub use receipts::{Receipt, Receipts};
use serde::{Deserialize, Serialize};
pub use work::{Attachment, CommandLane, Form, Media, Part, Process, Work};

use crate::{
    text::{self, Dialect, Format, Piece, Trim},
    time::{Hours, Zone},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Owner,
    Member,
}

/// A chat as its platform describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub address: Address,
    pub name: String,
    /// The one person in a direct chat; `None` in a shared one.
    pub direct: Option<Person>,
    /// Ids of what contains the chat: a Discord server, a thread's parent channel.
    pub within: Vec<i64>,
    /// The Discord channel that it is a public thread of. A private thread stands alone, since not
    /// everyone in its channel may read it.
    pub thread_of: Option<i64>,
}

impl Place {
    /// What can be told about a chat from its address alone.
    pub fn at(address: Address) -> Self {
        let direct = match address {
            Address::Telegram { chat, .. } if chat > 0 => Some(Person::Telegram(chat)),
            Address::Terminal => Some(Person::Terminal),
            Address::Telegram { .. } | Address::Discord { .. } => None,
        };
        Self { address, name: address.to_string(), direct, within: Vec::new(), thread_of: None }
    }

    /// The Discord server that it is in.
    pub fn server(&self) -> Option<i64> {
        self.within.first().copied()
    }

    pub fn is_shared(&self) -> bool {
        self.direct.is_none()
    }
}

/// A chat that the store knows.
#[derive(Clone, Debug)]
pub struct Chat {
    pub id: ChatId,
    pub place: Place,
    /// Platforms can change a chat's id. Its folder and its line in the config keep the first.
    pub first_address: Address,
    pub conversation: ConversationId,
    pub zone: Option<Zone>,
    pub quiet: Option<Hours>,
    pub listening: Listening,
    /// The model that `/model` picked.
    pub model: Option<String>,
}

/// What the bot answers in a shared chat. A column holds 0 if no one has chosen.
#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[repr(i64)]
#[sqlx(no_pg_array)]
pub enum Listening {
    All = 1,
    /// What is addressed to it.
    Mentions = 2,
    /// The same, each question in a thread of its own.
    Threads = 3,
}

impl Chat {
    /// Whether the bot answers even what is not addressed to it.
    pub fn listens(&self) -> bool {
        self.listening == Listening::All
    }
}

/// Who a piece of work acts for and where it came from, with their role as of now.
#[derive(Clone, Debug)]
pub struct Origin {
    pub chat: Chat,
    pub person: Person,
    pub role: Role,
    /// The person's own time zone, where the chat is shared and they have one.
    pub own_zone: Option<Zone>,
}

impl Origin {
    pub fn is_owner(&self) -> bool {
        self.role == Role::Owner
    }

    /// What came from a file, the API or the dashboard counts as every owner's.
    pub fn has_made<Id>(&self, job: &Job<Id>) -> bool {
        job.person == self.person || (job.person == Person::Terminal && self.is_owner())
    }
}

/// Something to say in a chat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageBody {
    pub text: String,
    /// Only the model writes Markdown. Everything else is shown exactly as it is.
    #[serde(default)]
    pub markdown: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<Button>,
    /// The names of files to send after the text. Their content is stored beside it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Lines for under the text, which no history keeps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receipts: Vec<String>,
    #[serde(default, skip_serializing_if = "Mentions::is_empty")]
    pub mentions: Mentions,
    /// The Discord id of the one person in a shared chat who is to see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only_for: Option<i64>,
}

/// Pressing one is the same as typing its command, so a forged press gains nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    pub command: String,
}

impl MessageBody {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn format(&self) -> Format {
        if self.markdown { Format::Markdown } else { Format::Plain }
    }

    /// What the platform of `to` is sent.
    pub fn pieces(&self, dialect: Dialect, to: Address) -> Vec<Piece> {
        let hushes_names = matches!(to, Address::Telegram { chat: ..0, .. });
        let pings: Vec<_> = self.mentions.all().iter().map(|it| it.ping(to.platform())).collect();
        let trim = Trim { receipts: &self.receipts, pings: &pings, hushes_names };
        text::pieces_with(&self.text, self.format(), dialect, trim)
    }

    /// Adds a button that does `verb` to a job.
    pub fn with_job_button(self, label: &str, verb: JobVerb, job: JobId) -> Self {
        self.with_button(label, format!("/jobs {verb} {job}"))
    }

    pub fn with_button(mut self, label: &str, command: String) -> Self {
        self.buttons.push(Button { label: label.to_owned(), command });
        self
    }

    pub fn markdown(text: impl Into<String>) -> Self {
        Self { markdown: true, ..Self::plain(text) }
    }
}
