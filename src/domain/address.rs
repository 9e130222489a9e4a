//! Addresses of chats and ids of people, and how they are written.

use std::{fmt, str::FromStr};

use anyhow::{Context, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display)]
pub enum Platform {
    Telegram,
    Discord,
    Terminal,
}

impl Platform {
    /// The most that a bot may upload in one file.
    pub fn largest_file(self) -> u64 {
        match self {
            Self::Discord => 10 << 20,
            Self::Telegram | Self::Terminal => 50 << 20,
        }
    }

    /// The name used in addresses and as the config section.
    pub fn key(self) -> &'static str {
        match self {
            Self::Telegram => "telegram",
            Self::Discord => "discord",
            Self::Terminal => "terminal",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Telegram { chat: i64, topic: Option<i32> },
    Discord { channel: i64 },
    Terminal,
}

impl Address {
    pub fn platform(self) -> Platform {
        match self {
            Self::Telegram { .. } => Platform::Telegram,
            Self::Discord { .. } => Platform::Discord,
            Self::Terminal => Platform::Terminal,
        }
    }

    /// The platform's id for the chat, which all of a forum's topics share. The terminal's one chat
    /// is number 0.
    pub fn id(self) -> i64 {
        match self {
            Self::Telegram { chat, .. } => chat,
            Self::Discord { channel } => channel,
            Self::Terminal => 0,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Telegram { chat, topic: None } => write!(f, "telegram:{chat}"),
            Self::Telegram { chat, topic: Some(topic) } => write!(f, "telegram:{chat}:{topic}"),
            Self::Discord { channel } => write!(f, "discord:{channel}"),
            Self::Terminal => f.write_str("terminal"),
        }
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let parts: Vec<&str> = lower.split(':').collect();
        let parse = || match parts[..] {
            ["terminal"] => Some(Self::Terminal),
            ["telegram", chat] => Some(Self::Telegram { chat: chat.parse().ok()?, topic: None }),
            ["telegram", chat, topic] => {
                // Topic 1 is General, which Telegram refuses when it is named.
                let topic = Some(topic.parse().ok()?).filter(|topic| *topic != 1);
                Some(Self::Telegram { chat: chat.parse().ok()?, topic })
            }
            ["discord", channel] => {
                Some(Self::Discord { channel: channel.parse().ok().filter(|id| *id > 0)? })
            }
            _ => None,
        };
        parse().with_context(|| {
            format!(
                "`{text}` is not an address; write telegram:CHAT[:TOPIC], discord:CHANNEL or \
                 terminal"
            )
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Person {
    Telegram(i64),
    Discord(i64),
    /// Whoever runs the program, who can already read its home.
    Terminal,
    /// A program that called `/api/wake`. It is a member, since it may pass on anyone's text.
    Api,
    /// Lapwing itself, as the author of a note. It has no role.
    System,
}

impl Person {
    pub fn platform(self) -> Platform {
        match self {
            Self::Telegram(_) => Platform::Telegram,
            Self::Discord(_) => Platform::Discord,
            Self::Terminal | Self::Api | Self::System => Platform::Terminal,
        }
    }

    /// The platform's id for the person, if they are on one.
    pub fn id(self) -> Option<i64> {
        match self {
            Self::Telegram(id) | Self::Discord(id) => Some(id),
            Self::Terminal | Self::Api | Self::System => None,
        }
    }
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Terminal => f.write_str("terminal"),
            Self::Api => f.write_str("api"),
            Self::System => f.write_str("system"),
            Self::Telegram(id) | Self::Discord(id) => write!(f, "{}:{id}", self.platform().key()),
        }
    }
}

impl FromStr for Person {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(Address::Telegram { chat, topic: None }) => Ok(Self::Telegram(chat)),
            Ok(Address::Discord { channel }) => Ok(Self::Discord(channel)),
            Ok(Address::Terminal) => Ok(Self::Terminal),
            Err(_) if text == "api" => Ok(Self::Api),
            Err(_) if text == "system" => Ok(Self::System),
            Ok(Address::Telegram { topic: Some(_), .. }) | Err(_) => {
                anyhow::bail!("`{text}` is not a person; write telegram:ID or discord:ID")
            }
        }
    }
}
