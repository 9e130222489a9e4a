//! Language models. Only this module knows a provider's wire format.
//!
//! `chain` picks a model and retries, `link` adapts a request to what that model refuses, and one of
//! `chat_completions`, `responses` and `messages` writes it and reads the answer.

mod catalog;
mod chain;
mod chat_completions;
mod concessions;
mod fault;
mod http;
mod link;
mod messages;
mod meter;
mod ollama;
mod quirks;
mod refusal;
mod reply;
mod responses;
mod services;
mod text_calls;

use std::time::Duration;

pub use catalog::chat_models;
pub use chain::{Chain, Models, Trial};
pub use fault::{Fault, FaultKind};
pub use reply::{MOST_CALLS, preview_of};
pub use services::{embed, transcribe};

use crate::{
    domain::{Entry, Prefix, Usage},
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

/// One try at a request, as a wire format is to write it.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    server: &'a http::Server,
    request: Request<'a>,
    quirks: quirks::Quirks,
    max_tokens: Option<usize>,
    sampling: Option<ollama::Sampling>,
    meter: &'a meter::Meter,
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

pub fn tokens_of_request(prefix: &Prefix, history: &[Entry]) -> usize {
    tokens_of_prefix(prefix) + tokens_of(history)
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
