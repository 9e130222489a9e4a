//! What an inbox row asks for. Stored as JSON, so it only ever gains variants and fields.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    /// A person wrote to the bot.
    Message {
        from: String,
        text: String,
        /// What others said before it, and the message that it replies to.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        context: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<Attachment>,
        /// Messages with the same one were sent together.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        album: Option<String>,
    },
    /// A slash command, which needs no model and waits for no turn.
    Command {
        name: String,
        rest: String,
    },
    /// Joins the history between turns, with no model call.
    Note {
        text: String,
    },
    /// News for the model to pass on. `fallback` is sent if it cannot.
    Wakeup {
        text: String,
        fallback: String,
    },
    Subagent {
        task: String,
        label: String,
        announce: bool,
    },
    /// `/compact`, which has to wait its turn.
    Compact,
    /// One run of a scheduled task.
    Task {
        run: i64,
        text: String,
        late: Option<String>,
    },
    /// A watch's news, for the model to judge. `fallback` is sent if it cannot.
    Then {
        run: i64,
        text: String,
        fallback: String,
    },
}

/// A file that is still with its platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: Media,
    /// As the sender named it, so not to be trusted.
    pub name: String,
    pub bytes: u64,
    pub reference: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    Picture,
    Voice,
    File,
}

impl Media {
    /// A picture if its name says that it is one that models and platforms can show.
    pub fn by_name(name: &str) -> Self {
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        match ["jpg", "jpeg", "png", "gif", "webp"].contains(&&*extension) {
            true => Self::Picture,
            false => Self::File,
        }
    }
}
