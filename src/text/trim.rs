//! What Lapwing adds to a message on its way out, and what it keeps the message from doing.

use super::markdown::{self, Styled};

/// Begins each line of a receipt, and no line that the model writes.
pub const RECEIPT_MARK: char = '🧾';

#[derive(Clone, Copy, Default)]
pub struct Trim<'a> {
    pub receipts: &'a [String],
}

impl Trim<'_> {
    /// The lines are added after the Markdown is read, so that an open code block cannot hold them.
    pub(super) fn apply(&self, text: &mut Vec<Styled>) {
        if !self.receipts.is_empty() {
            text.extend(markdown::plain(&format!("\n\n{}", self.receipts.join("\n"))));
        }
    }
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
