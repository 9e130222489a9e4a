//! The progress of a turn that someone is waiting for.

use std::{convert::Infallible, fmt, str::FromStr};

use super::{ChatId, TurnId};

/// Opens a preview's last line while a tool runs.
pub const TOOL_MARK: &str = "⚙️ `";

/// The current progress of a turn that someone is waiting for.
#[derive(Clone, Debug)]
pub struct Live {
    pub turn: TurnId,
    pub chat: ChatId,
    /// Markdown; empty while there is only "typing" to show.
    pub preview: String,
    /// It came from another node.
    pub is_relayed: bool,
}

impl Live {
    /// Whether a tool is running. It is read from the preview, which is all that nodes pass on.
    pub fn is_at_a_tool(&self) -> bool {
        self.preview.lines().last().is_some_and(|line| line.starts_with(TOOL_MARK))
    }
}

/// What the store knows of the message that shows a turn's progress.
#[derive(Clone, Debug, PartialEq)]
pub enum Preview {
    /// It may have been sent. Sending again with this nonce finds it.
    Unconfirmed {
        nonce: String,
    },
    Sent(PreviewMessage),
}

#[derive(Clone, Debug, PartialEq)]
pub enum PreviewMessage {
    /// By the platform's id.
    Ordinary(String),
    /// The "thinking" message that answers a slash command on Discord, by its API path.
    Placeholder(String),
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unconfirmed { nonce } => write!(f, "?{nonce}"),
            Self::Sent(PreviewMessage::Ordinary(it) | PreviewMessage::Placeholder(it)) => {
                f.write_str(it)
            }
        }
    }
}

impl FromStr for Preview {
    type Err = Infallible;

    fn from_str(stored: &str) -> Result<Self, Infallible> {
        Ok(match stored.strip_prefix('?') {
            Some(nonce) => Self::Unconfirmed { nonce: nonce.to_owned() },
            None if stored.contains('/') => {
                Self::Sent(PreviewMessage::Placeholder(stored.to_owned()))
            }
            None => Self::Sent(PreviewMessage::Ordinary(stored.to_owned())),
        })
    }
}
