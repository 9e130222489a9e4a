//! Why a tool call has no result.

use super::Output;
use crate::domain::{ApprovalId, MessageBody};

pub type ToolResult<T = Output> = Result<T, ToolError>;

pub enum ToolError {
    /// It has done nothing yet, and is to be run again if an owner allows it.
    NeedsApproval(Question),
    /// The person has lost their role since the turn began.
    Revoked,
    /// The model is given this as the call's result.
    Failed(anyhow::Error),
}

impl ToolError {
    /// Puts `what` in front of a failure's message.
    pub fn context(self, what: String) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(error.context(what)),
            Self::NeedsApproval(_) | Self::Revoked => self,
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// What an owner is asked to allow.
#[derive(Clone, Debug)]
pub struct Question {
    pub(super) text: String,
    /// What "always" would allow.
    pub commands: Vec<String>,
    pub(super) duration: Permission,
}

/// How long a permission has to last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    Once,
    /// A watch runs its commands again and again.
    Standing,
}

impl Question {
    pub fn body(&self, id: ApprovalId) -> MessageBody {
        // What cannot be seen, or turns the text around, must not hide part of a command.
        let is_hidden = |c: char| {
            (c.is_control() && c != '\n')
                || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
        };
        let shown = self
            .text
            .chars()
            .map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.into() });
        let mut body = MessageBody::plain(shown.collect::<String>());
        for (label, command, is_offered) in [
            ("Allow", "approve", self.duration == Permission::Once),
            ("Deny", "deny", true),
            ("Always allow", "always", !self.commands.is_empty()),
        ] {
            if is_offered {
                body = body.with_button(label, format!("/{command} {id}"));
            }
        }
        body
    }
}
