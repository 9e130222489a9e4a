//! What a server turns out to refuse or to insist on. It is learnt from the refusal, whatever the
//! host's name, and kept until a restart or a reload, since the model behind a name can change.

use super::{Fault, Request};
use crate::{chat::Entry, config::Provider};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quirks {
    pub no_images: bool,
    /// Tools work only with `reasoning_effort: none`.
    pub no_reasoning: bool,
    pub no_vendor_fields: bool,
    pub no_stream_options: bool,
    /// Every assistant message needs `reasoning_content`, if only an empty one.
    pub needs_reasoning: bool,
    /// Every call needs a thought signature, if only a dummy.
    pub needs_signatures: bool,
    /// Call ids are nine characters, and a tool's result cannot be followed by the user.
    pub strict_turns: bool,
    /// Its template opens the think tag, so an answer begins inside one.
    pub begins_thinking: bool,
}

impl Quirks {
    pub fn of(provider: Provider) -> Self {
        Self {
            no_vendor_fields: provider == Provider::Groq,
            no_stream_options: provider == Provider::Mistral,
            needs_reasoning: provider == Provider::DeepSeek,
            needs_signatures: provider == Provider::Gemini,
            strict_turns: provider == Provider::Mistral,
            ..Self::default()
        }
    }

    pub fn after(mut self, fault: &Fault, request: Request<'_>) -> Self {
        let says = |signs: &[&str]| signs.iter().any(|sign| fault.said.contains(sign));
        let has_images = request.history.iter().any(|entry| {
            matches!(entry, Entry::User { images, .. } | Entry::Result { images, .. } if !images.is_empty())
        });
        let is_unknown = says(&["unsupported", "not permitted", "unknown field", "unrecognized"]);
        self.no_images |=
            has_images && says(&["image", "multimodal", "vision", "content must be a string"]);
        self.no_reasoning |= says(&["tools with reasoning"]);
        self.no_vendor_fields |= is_unknown
            && says(&["reasoning_content", "reasoning_details", "extra_content", "'reasoning'"]);
        self.no_stream_options |= says(&["stream_options"]);
        self.needs_reasoning |=
            says(&["reasoning_content"]) && says(&["must be passed back", "missing"]);
        self.needs_signatures |= says(&["thought_signature", "thought signature"]);
        self.strict_turns |= says(&["length of 9", "role 'user' after role 'tool'"]);
        self
    }
}

/// What stands in for pictures, for a model that cannot see them.
pub fn unseen(text: &str, images: usize) -> String {
    match images {
        0 => text.to_owned(),
        _ => format!(
            "{text}\n[{images} image(s) left out: you cannot see images. Tell the user so.]"
        ),
    }
}
