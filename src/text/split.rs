//! Cuts a message into pieces that each fit a platform and are valid markup by themselves.

use super::{
    markdown::{self, Mark, Styled},
    render::{Dialect, render},
    trim::{self, Trim},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub markup: String,
    /// The same words with no formatting, for when the platform refuses the markup.
    pub plain: String,
}

const TELEGRAM_UNITS: usize = 4096;
/// Telegram drops formatting past this many entities, without an error.
const TELEGRAM_TAGS: usize = 100;
const TELEGRAM_BYTES: usize = 32_000;
const DISCORD_CHARS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Plain,
    Markdown,
}

pub fn pieces(text: &str, format: Format, dialect: Dialect) -> Vec<Piece> {
    pieces_with(text, format, dialect, Trim::default())
}

pub fn pieces_with(text: &str, format: Format, dialect: Dialect, trim: Trim<'_>) -> Vec<Piece> {
    // Control characters would reach a terminal as commands.
    let text = text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
    let mut styled = if format == Format::Markdown { markdown::parse(&text) } else { Vec::new() };
    // Markdown can read a whole message as markup, such as a lone link definition.
    if styled.iter().all(|(c, _)| c.is_whitespace()) {
        styled = markdown::plain(&text);
    }
    if format == Format::Markdown {
        trim::unmark(&mut styled);
    }
    trim.apply(&mut styled);
    let mut pieces = Vec::new();
    let mut rest = trimmed(&styled);
    while !rest.is_empty() {
        let (head, tail) = rest.split_at(cut(rest, dialect));
        let head = trimmed(head);
        if !head.is_empty() {
            pieces.push(Piece { markup: render(head, dialect).0, plain: trim.bare(head) });
        }
        rest = trimmed(tail);
    }
    pieces
}

/// Without white space at either end, except for the indentation of code.
fn trimmed(text: &[Styled]) -> &[Styled] {
    let blank = |(c, _): &&Styled| c.is_whitespace();
    let indent = |(c, marks): &&Styled| *c != '\n' && matches!(marks.first(), Some(Mark::Block(_)));
    let start = text.iter().take_while(|styled| blank(styled) && !indent(styled)).count();
    let text = &text[start..];
    &text[..text.len() - text.iter().rev().take_while(blank).count()]
}

fn fits(text: &[Styled], dialect: Dialect) -> bool {
    let (markup, tags) = render(trimmed(text), dialect);
    match dialect {
        Dialect::Telegram => {
            let units: usize = text.iter().map(|(c, _)| c.len_utf16()).sum();
            units <= TELEGRAM_UNITS && tags <= TELEGRAM_TAGS && markup.len() <= TELEGRAM_BYTES
        }
        Dialect::Discord => markup.chars().count() <= DISCORD_CHARS,
        Dialect::Terminal => true,
    }
}

/// Where the first piece ends: as late as fits, at a paragraph, line or word if one is near.
fn cut(text: &[Styled], dialect: Dialect) -> usize {
    let most = match dialect {
        Dialect::Telegram => TELEGRAM_UNITS,
        Dialect::Discord => DISCORD_CHARS,
        Dialect::Terminal => return text.len(),
    };
    if text.len() <= most && fits(text, dialect) {
        return text.len();
    }
    let mut fitting = 1;
    let mut too_long = text.len().min(most + 1);
    while fitting + 1 < too_long {
        let middle = fitting.midpoint(too_long);
        *(if fits(&text[..middle], dialect) { &mut fitting } else { &mut too_long }) = middle;
    }
    let char_at = |at: usize| text.get(at).map(|(c, _)| *c);
    let boundaries: [&dyn Fn(usize) -> bool; 3] = [
        &|at| char_at(at) == Some('\n') && char_at(at + 1) == Some('\n'),
        &|at| char_at(at) == Some('\n'),
        &|at| char_at(at).is_some_and(char::is_whitespace),
    ];
    let late = (fitting / 2).max(1)..=fitting;
    boundaries
        .iter()
        .filter_map(|is_boundary| late.clone().rev().find(|at| is_boundary(*at)))
        .find(|at| fits(&text[..*at], dialect))
        .unwrap_or(fitting)
}

#[cfg(test)]
mod tests;
