//! The progress of a turn that someone is waiting for.

use super::{ChatId, TurnId};

/// Opens a preview's last line while a tool runs.
pub const TOOL_MARK: &str = "⚙️ `";

/// A sign of life from a turn that someone is waiting for.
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
