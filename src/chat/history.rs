//! What a conversation is made of. These types are stored as JSON, so they only ever gain fields.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One line of a conversation's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Entry {
    User {
        text: String,
    },
    Reply(Reply),
    /// A call that changes the world is about to run. With no result after it, it was interrupted.
    Started {
        call: String,
    },
    Result {
        call: String,
        text: String,
        failed: bool,
    },
    /// This turn crashed the process, so its entries are left out of every later request.
    SetAside,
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

/// Reasoning and signatures, opaque to everything but the provider that made them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vendor {
    pub source: String,
    pub message: Map<String, Value>,
    /// One for each of the reply's calls.
    pub calls: Vec<Map<String, Value>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// The start of every request in a conversation. It is stored because providers cache on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub prompt: String,
    pub tools: Vec<ToolSpec>,
}
