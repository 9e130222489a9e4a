//! What an inbox row asks for. Stored as JSON, so it only ever gains variants and fields.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    /// A person wrote to the bot.
    Message {
        from: String,
        text: String,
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
