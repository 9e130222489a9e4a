//! What Lapwing adds to a message on its way out, and what it keeps the message from doing.

use std::{rc::Rc, sync::LazyLock};

use regex::Regex;

use super::markdown::{self, Mark, Styled};

/// Begins each line of a receipt, and no line that the model writes.
pub const RECEIPT_MARK: char = '🧾';

const WORD_JOINER: char = '\u{2060}';
const LONGEST_ADDRESS: usize = 500;
static WEB_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\(?https?://[a-z0-9.-]+\.[a-z]{2,6}/[a-zA-Z0-9/._=?&%-]*$")
        .expect("a valid regex")
});

/// A mention as its platform writes it.
pub struct Ping {
    pub text: String,
    pub link: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Trim<'a> {
    pub receipts: &'a [String],
    pub pings: &'a [Ping],
    /// For a group on Telegram, which makes a ping of any `@name`.
    pub hushes_names: bool,
}

impl Trim<'_> {
    /// The lines are added after the Markdown is read, so that an open code block cannot hold them.
    pub(super) fn apply(&self, text: &mut Vec<Styled>) {
        if !self.receipts.is_empty() {
            text.extend(markdown::plain(&format!("\n\n{}", self.receipts.join("\n"))));
        }
        if self.hushes_names {
            *text = hushed(text);
        }
        // They come last, so that a reminder still starts with its own words.
        for (at, Ping { text: name, link }) in self.pings.iter().enumerate() {
            text.push((if at == 0 { '\n' } else { ' ' }, Rc::default()));
            let marks: Rc<[Mark]> = link.iter().cloned().map(Mark::Link).collect();
            text.extend(name.chars().map(|c| (c, marks.clone())));
        }
    }

    /// The words with no formatting, in which code is no shelter for a name.
    pub(super) fn bare(&self, text: &[Styled]) -> String {
        let words = |text: &[Styled]| text.iter().map(|(c, _)| c).collect::<String>();
        if self.hushes_names { words(&hushed(&markdown::plain(&words(text)))) } else { words(text) }
    }
}

/// With an invisible character after each `@` that begins a name. Telegram finds no name in code or
/// in a web address, so those stay fit to be copied.
fn hushed(text: &[Styled]) -> Vec<Styled> {
    let is_in_a_name = |(c, _): &Styled| c.is_ascii_alphanumeric() || *c == '_';
    let mut out = Vec::with_capacity(text.len());
    for word in text.split_inclusive(|(c, _)| c.is_whitespace()) {
        for (at, (c, marks)) in word.iter().enumerate() {
            out.push((*c, marks.clone()));
            if *c == '@'
                && word.get(at + 1).is_some_and(is_in_a_name)
                && !word[..at].last().is_some_and(is_in_a_name)
                && !marks.iter().any(|mark| matches!(mark, Mark::Code | Mark::Block(_)))
                && !ends_in_a_web_address(&word[..at])
            {
                out.push((WORD_JOINER, marks.clone()));
            }
        }
    }
    out
}

fn ends_in_a_web_address(start: &[Styled]) -> bool {
    start.len() <= LONGEST_ADDRESS
        && WEB_ADDRESS.is_match(&start.iter().map(|(c, _)| c).collect::<String>())
}

/// Takes the mark off lines that would pass for receipts.
pub(super) fn unmark(text: &mut Vec<Styled>) {
    let mut has_words = false;
    text.retain(|(c, _)| {
        has_words = *c != '\n' && (has_words || c.is_alphanumeric());
        has_words || *c != RECEIPT_MARK
    });
}

/// A message that someone quotes, as the model may read it.
pub fn without_receipts(text: &str) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with(RECEIPT_MARK)).collect();
    lines.join("\n").trim_end().to_owned()
}
