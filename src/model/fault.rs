//! A model's failures, sorted once by what the caller should do next.

use std::time::Duration;

use crate::config::redact;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{sentence}")]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause and the remedy, for the chat.
    pub sentence: String,
    /// The server's own words, in lower case.
    pub(super) said: String,
    pub(super) status: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// Worth trying again, after this long if the server said so.
    Passing(Option<Duration>),
    Stalled,
    Empty,
    /// Nothing will work here until a person fixes the key, the account or a setting.
    Unusable,
    /// The server has no model of that name.
    Gone,
    /// This request will never be accepted.
    Rejected,
    /// The conversation has outgrown its model. It has the model's window if the server named it.
    Overflow(Option<usize>),
    /// This one request is too large, in bytes or for a fallback. The conversation itself is not.
    TooLarge,
    /// It holds reasoning that the server no longer accepts.
    StaleThinking,
}

impl Fault {
    pub fn new(kind: FaultKind, sentence: impl AsRef<str>) -> Self {
        Self { kind, sentence: redact(sentence.as_ref()), said: String::new(), status: None }
    }

    pub fn broken_off(why: &str) -> Self {
        let sentence = format!("The model's answer broke off ({why}), so please try again.");
        Self::new(FaultKind::Passing(None), sentence)
    }

    /// Whether a shorter request could succeed.
    pub fn is_about_size(&self) -> bool {
        matches!(self.kind, FaultKind::Overflow(_) | FaultKind::TooLarge)
    }

    /// Whether the server's words include any of `signs`, which are in lower case.
    pub(super) fn mentions(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.said.contains(sign))
    }
}
