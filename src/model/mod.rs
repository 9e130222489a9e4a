//! Language models. Only this module knows a provider's wire format.

mod anthropic;
mod chain;
mod fault;
mod http;
mod openai;
mod quirks;
mod reply;
mod services;

pub use chain::{Chain, Models};
pub use fault::{Fault, FaultKind};
pub use services::{embed, names, transcribe};

use std::time::Duration;

use crate::{
    chat::{Entry, Prefix, Usage},
    text,
};

const IMAGE_TOKENS: usize = 1600;

pub const HOW_TO_ADD_ONE: &str = "No model is set up, so I can only follow commands such as \
    /remind and /watch.\nTo add one, run `lapwing init`, or set OPENAI_API_KEY (or ANTHROPIC_, \
    OPENROUTER_, GEMINI_, …) and restart.";

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub prefix: &'a Prefix,
    /// Every call in it has its result.
    pub history: &'a [Entry],
    /// Gives up sooner than the model's own deadline if the answer has not begun.
    pub begin_within: Option<Duration>,
    pub listener: &'a dyn Listener,
}

/// Hears of each try at a request as it happens.
pub trait Listener: Sync {
    fn begins(&self);

    /// More of the answer's text, which may include think tags.
    fn writes(&self, more: &str);

    fn spends(&self, usage: Usage);
}

impl Listener for () {
    fn begins(&self) {}

    fn writes(&self, _: &str) {}

    fn spends(&self, _: Usage) {}
}

pub fn tokens_of_prefix(prefix: &Prefix) -> usize {
    text::tokens(&serde_json::to_string(prefix).unwrap_or_default())
}

pub fn tokens_of(entries: &[Entry]) -> usize {
    let one = |entry: &Entry| match entry {
        Entry::User { text, images } | Entry::Result { text, images, .. } => {
            text::tokens(text) + images.len() * IMAGE_TOKENS
        }
        Entry::Reply(reply) => text::tokens(&serde_json::to_string(reply).unwrap_or_default()),
        _ => 0,
    };
    entries.iter().map(|entry| one(entry) + 10).sum()
}
