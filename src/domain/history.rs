//! What a conversation is made of. These types are stored as JSON, so they only ever gain fields.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use sqlx::FromRow;

use super::{ApprovalId, EntryId, TurnId};
use crate::text;

/// The line under the heading of an entry that only records a notice.
pub const NOTICE_MARK: &str = "You sent this to the chat:";

/// One step in a conversation's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Entry {
    User {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    Reply(Reply),
    /// A call that changes the world is about to run. With no result after it, it was interrupted.
    Started {
        call: String,
    },
    /// The call waits for an owner's answer. It has done nothing so far.
    Asked {
        call: String,
        approval: ApprovalId,
    },
    Result {
        call: String,
        text: String,
        failed: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// This turn crashed the process, so its entries are left out of every later request.
    SetAside,
    /// `/undo` or `/retry` has done the same to this turn.
    Undone,
}

impl Entry {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }

    /// Whether it takes its turn out of the model's view.
    pub fn hides_its_turn(&self) -> bool {
        matches!(self, Self::SetAside | Self::Undone)
    }

    /// Whether it only records that a notice was sent.
    pub fn is_notice(&self) -> bool {
        matches!(self, Self::User { text, .. } if text.lines().nth(1) == Some(NOTICE_MARK))
    }

    pub fn drop_pictures(&mut self) {
        if let Self::User { text, images } | Self::Result { text, images, .. } = self
            && !std::mem::take(images).is_empty()
        {
            *text += "\n[The pictures are no longer shown]";
        }
    }

    pub fn result(call: &Call, text: impl Into<String>) -> Self {
        Self::Result { call: call.id.clone(), text: text.into(), failed: false, images: Vec::new() }
    }

    pub fn failure(call: &Call, text: impl Into<String>) -> Self {
        Self::Result { call: call.id.clone(), text: text.into(), failed: true, images: Vec::new() }
    }
}

/// A picture that has been scaled to what models accept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Image {
    pub fn url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// What the model said in one step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// The output limit ended the reply, so its calls may be incomplete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vendor: Option<Vendor>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Unique within its reply.
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be valid JSON.
    pub arguments: String,
}

impl Call {
    /// The tool and what it was used on, in one short line. `blank` takes out secrets before the
    /// line is cut, which could leave half of one.
    pub fn summary(&self, blank: fn(&str) -> String) -> String {
        const SUBJECTS: [&str; 9] =
            ["command", "url", "query", "path", "pattern", "label", "task", "content", "text"];
        // Arguments that cannot be read name no subject.
        let arguments: Value = serde_json::from_str(&self.arguments).unwrap_or_default();
        let subject = SUBJECTS.iter().find_map(|key| arguments[key].as_str());
        text::one_line(&format!("{} {}", self.name, blank(subject.unwrap_or_default())), 80)
    }
}

/// Reasoning and signatures, opaque to everything but the provider that made them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vendor {
    pub source: String,
    pub message: Map<String, Value>,
    /// One for each of the reply's calls.
    pub calls: Vec<Map<String, Value>>,
    /// The serial of the prefix that it was made under. Some reasoning is valid under no other.
    #[serde(default)]
    pub serial: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Schema,
}

/// A JSON schema, kept as its text: every turn copies, compares and sends some twenty of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema(Box<RawValue>);

impl Schema {
    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }
}

impl From<Value> for Schema {
    fn from(value: Value) -> Self {
        Self(serde_json::value::to_raw_value(&value).unwrap_or_default())
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// The start of every request in a conversation. It is stored because providers cache on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub prompt: String,
    pub tools: Vec<ToolSpec>,
    /// Differs whenever the prefix or any earlier message does.
    #[serde(default)]
    pub serial: u32,
}

/// How the model's view of a conversation has been shortened. The entries themselves stay whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fold {
    /// Entries up to this one are out of view, and `summary` stands for them.
    pub after: Option<EntryId>,
    pub summary: String,
    /// Limits tool results, and leaves out pictures.
    pub shrunk: Option<Cut>,
    /// Limits every kind of entry.
    pub capped: Option<Cut>,
}

/// A limit of `chars` characters on the entries up to and including `up_to`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub up_to: EntryId,
    pub chars: usize,
}

/// An entry where it stands in its conversation.
#[derive(Clone, Debug, FromRow)]
pub struct StoredEntry {
    pub id: EntryId,
    #[sqlx(rename = "turn_id")]
    pub turn: TurnId,
    #[sqlx(rename = "body")]
    pub entry: Entry,
}

/// What one model call cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, FromRow)]
pub struct Usage {
    #[serde(skip)]
    pub model: String,
    /// Not counting what was read from the provider's cache.
    pub input: i64,
    /// The part of `input` that was written to that cache, which costs more. It is not stored.
    #[serde(skip)]
    #[sqlx(skip)]
    pub cache_written: i64,
    pub cached: i64,
    pub output: i64,
    pub cost: Option<f64>,
}

impl Usage {
    pub fn add(&mut self, more: &Self) {
        self.input += more.input;
        self.cached += more.cached;
        self.output += more.output;
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|a, b| a + b);
    }

    /// As the budget counts it.
    pub fn weight(&self) -> i64 {
        self.input + self.cached / 10 + self.output
    }
}

impl ToolSpec {
    /// Built-in tools and groups whose names a config's MCP server or an added tool may have too,
    /// since earlier releases left those names free.
    pub const SHARED_NAMES: [&str; 3] = ["notes", "subagents", "tasks"];
}
