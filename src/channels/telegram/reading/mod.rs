//! Puts all that a person can see in a message into words and files for the model.

mod entities;
mod parts;

mod unknown;

pub use entities::Formatted;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::{
    entities::{Entity, spell_out},
    parts::{Part, rich, rich::Inline},
};
use super::lenient::Lenient;
use crate::domain::Attachment;

/// What a reading comes across besides words.
#[derive(Default)]
pub struct Found {
    pub files: Vec<Attachment>,
    pub mentions: Vec<Mention>,
}

pub enum Mention {
    /// Without its `@`.
    Username(String),
    Id(i64),
}

/// The fields of a message that are shown in its bubble.
#[derive(Deserialize)]
pub struct Content {
    text: Option<String>,
    #[serde(default)]
    entities: Vec<Lenient<Entity>>,
    caption: Option<String>,
    #[serde(default)]
    caption_entities: Vec<Lenient<Entity>>,
    link_preview_options: Option<Lenient<LinkPreview>>,
    reply_markup: Option<Lenient<Keyboard>>,
    /// Each kind of message has a field of its own, so this is where new kinds appear.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct LinkPreview {
    url: String,
    #[serde(default)]
    is_disabled: bool,
}

#[derive(Deserialize)]
struct Keyboard {
    inline_keyboard: Vec<Vec<Inline>>,
}

impl Content {
    /// The words, which are empty if there are only files. Those go to `found`.
    pub fn read(&self, found: &mut Found) -> String {
        let words = self.body(found);
        self.with_preview_and_buttons(words, found)
    }

    /// Like `read`, for the sender's own message. A command must stay as it was typed.
    pub fn read_own(&self, found: &mut Found) -> String {
        let words = self.body(found);
        if entities::is_command(&words) {
            return words;
        }
        self.with_preview_and_buttons(words, found)
    }

    fn body(&self, found: &mut Found) -> String {
        let written = match (&self.text, &self.caption) {
            (Some(text), _) => spell_out(text, &self.entities, found),
            (None, Some(caption)) => spell_out(caption, &self.caption_entities, found),
            (None, None) => String::new(),
        };
        let parts = parts::known(&self.rest);
        let mut lines = vec![written];
        lines.extend(parts.iter().map(|part| part.read(found)));
        // Beside text or a known kind, an unknown field only says more about that.
        if self.text.is_none() && parts.is_empty() {
            lines.extend(unknown::kinds(&self.rest));
        }
        joined(lines, "\n")
    }

    fn with_preview_and_buttons(&self, words: String, found: &mut Found) -> String {
        let preview = self.link_preview(&words);
        let keyboard = self.reply_markup.as_ref().and_then(Lenient::known);
        let rows = keyboard.into_iter().flat_map(|keyboard| &keyboard.inline_keyboard);
        let buttons = rows.map(|row| rich::buttons(row, found));
        joined([words].into_iter().chain(preview).chain(buttons), "\n")
    }

    /// The name of the event, if this is a service message such as a join or a pin.
    pub fn event(&self) -> Option<&str> {
        let is_bare =
            self.text.is_none() && self.caption.is_none() && parts::known(&self.rest).is_empty();
        unknown::event(&self.rest).filter(|_| is_bare)
    }

    /// The text of a checklist's task or a poll's option.
    pub fn entry(&self, id: &str) -> Option<String> {
        parts::known(&self.rest).iter().find_map(|part| Part::entry(part, id))
    }

    /// A preview can be of an address that is nowhere in the text.
    fn link_preview(&self, words: &str) -> Option<String> {
        let LinkPreview { url, is_disabled } = self.link_preview_options.as_ref()?.known()?;
        let is_news = !is_disabled && !words.contains(entities::bare_address(url));
        is_news.then(|| format!("[link preview: {url}]"))
    }
}

/// Joins those of `parts` that are not empty.
pub fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests;
