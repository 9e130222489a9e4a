//! Writes out what formatting hides or means: a link's address, a person's name, a struck word.

use std::cmp::Reverse;

use chrono::DateTime;
use serde::Deserialize;

use super::{Found, Mention};
use crate::channels::telegram::{lenient::Lenient, names::User};

/// A text with its entities.
#[derive(Deserialize)]
pub struct Formatted {
    #[serde(alias = "question", alias = "title")]
    pub(super) text: String,
    #[serde(default)]
    #[serde(alias = "text_entities", alias = "question_entities", alias = "title_entities")]
    entities: Vec<Lenient<Entity>>,
}

impl Formatted {
    pub fn read(&self, found: &mut Found) -> String {
        spell_out(&self.text, &self.entities, found)
    }
}

/// A stretch of a text, measured in UTF-16 units.
#[derive(Deserialize)]
pub struct Entity {
    offset: usize,
    length: usize,
    #[serde(flatten)]
    style: Style,
}

/// What an entity or a node of rich text says about its words.
#[derive(Deserialize)]
pub struct Style {
    #[serde(default, rename = "type")]
    pub kind: String,
    #[serde(alias = "email_address", alias = "phone_number")]
    url: Option<String>,
    user: Option<User>,
    username: Option<String>,
    unix_time: Option<i64>,
    language: Option<String>,
}

impl Style {
    /// What goes before and after `label`. Emphasis changes no meaning, so it gets nothing.
    pub fn around(&self, label: &str) -> (String, String) {
        let (before, after) = match self.kind.as_str() {
            "strikethrough" => ("~~".to_owned(), "~~"),
            "code" => ("`".to_owned(), "`"),
            "pre" => (format!("```{}\n", self.language.as_deref().unwrap_or_default()), "\n```"),
            "superscript" => ("^(".to_owned(), ")"),
            "subscript" => ("_(".to_owned(), ")"),
            _ => (String::new(), ""),
        };
        let name = self.user.as_ref().map(|user| user.names.full()).filter(|name| name != label);
        let time = self.unix_time.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
        let time = time.map(|time| time.format("%Y-%m-%d %H:%M UTC").to_string());
        let hidden: String = name.into_iter().chain(time).map(|it| format!(" ({it})")).collect();
        (before, format!("{after}{hidden}{}", self.address_behind(label)))
    }

    fn address_behind(&self, label: &str) -> String {
        let url = self.url.as_ref().filter(|url| bare_address(url) != bare_address(label));
        url.map(|url| format!(" ({url})")).unwrap_or_default()
    }

    pub fn mention(&self, label: &str) -> Option<Mention> {
        if let Some(user) = &self.user {
            return Some(Mention::Id(user.id));
        }
        let username = self.username.as_deref().unwrap_or(label).trim_start_matches('@');
        (self.kind == "mention").then(|| Mention::Username(username.to_owned()))
    }
}

/// An address as a person might write it.
pub fn bare_address(url: &str) -> &str {
    url.trim().trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/')
}

/// A command's arguments are read by a parser, which added marks would confuse.
pub fn is_command(text: &str) -> bool {
    text.starts_with('/')
}

pub fn spell_out(text: &str, entities: &[Lenient<Entity>], found: &mut Found) -> String {
    let units: Vec<u16> = text.encode_utf16().collect();
    let mut entities: Vec<&Entity> = entities.iter().filter_map(Lenient::known).collect();
    entities.sort_by_key(|entity| (entity.offset, Reverse(entity.length)));
    let mut openings = Vec::new();
    let mut closings = Vec::new();
    for Entity { offset, length, style } in entities {
        let end = offset.saturating_add(*length).min(units.len());
        let start = end.min(*offset);
        let label = String::from_utf16_lossy(&units[start..end]);
        found.mentions.extend(style.mention(&label));
        if is_command(text) {
            closings.push((end, style.address_behind(&label)));
        } else if style.kind.ends_with("blockquote") {
            let lines = (start..end).filter(|at| *at == start || units[at - 1] == u16::from(b'\n'));
            openings.extend(lines.map(|at| (at, "> ".to_owned())));
        } else {
            let (before, after) = style.around(&label);
            openings.push((start, before));
            closings.push((end, after));
        }
    }
    // The sort is stable, so at one place inner entities close first and then outer ones open.
    let mut marks: Vec<(usize, String)> = closings.into_iter().rev().chain(openings).collect();
    marks.sort_by_key(|(at, _)| *at);
    with_marks(text, marks)
}

/// Inserts each mark at its offset, or after the character that the offset falls within.
fn with_marks(text: &str, marks: Vec<(usize, String)>) -> String {
    let mut marks = marks.into_iter().peekable();
    let mut out = String::new();
    let mut offset = 0;
    for c in text.chars() {
        while let Some((_, mark)) = marks.next_if(|(at, _)| *at <= offset) {
            out += &mark;
        }
        out.push(c);
        offset += c.len_utf16();
    }
    out.extend(marks.map(|(_, mark)| mark));
    out
}
