//! Whom a message pings. Nothing in its text can add to them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Platform;
use crate::text::Ping;

/// Its id is on the platform of the chat that the message is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mention {
    Person {
        id: i64,
        name: String,
    },
    /// On Discord.
    Role {
        id: i64,
        name: String,
    },
    /// On Telegram, without its `@`.
    Username(String),
}

impl Mention {
    /// As the `mention` key takes it.
    pub fn written(&self) -> String {
        match self {
            Self::Person { id, .. } => id.to_string(),
            Self::Role { id, .. } => format!("<@&{id}>"),
            Self::Username(name) => format!("@{name}"),
        }
    }

    pub fn ping(&self, platform: Platform) -> Ping {
        let (text, link) = match (self, platform) {
            (Self::Person { id, .. }, Platform::Discord) => (format!("<@{id}>"), None),
            (Self::Person { id, name }, _) => (name.clone(), Some(format!("tg://user?id={id}"))),
            (Self::Role { id, .. }, _) => (format!("<@&{id}>"), None),
            (Self::Username(name), _) => (format!("@{name}"), None),
        };
        Ping { text, link }
    }
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person { name, .. } => f.write_str(name),
            Self::Role { name, .. } => write!(f, "the role {name}"),
            Self::Username(name) => write!(f, "@{name}"),
        }
    }
}

/// Each only once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mentions(Vec<Mention>);

impl Mentions {
    /// Discord allows a message no more.
    const MOST: usize = 100;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> &[Mention] {
        &self.0
    }
}

impl FromIterator<Mention> for Mentions {
    fn from_iter<T: IntoIterator<Item = Mention>>(all: T) -> Self {
        let mut once = Vec::new();
        for mention in all {
            if once.len() < Self::MOST && !once.contains(&mention) {
                once.push(mention);
            }
        }
        Self(once)
    }
}

impl fmt::Display for Mentions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Mention::to_string).collect::<Vec<_>>().join(" and "))
    }
}
