//! Writes formatted characters in a platform's markup.

use super::markdown::{Mark, Styled};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Telegram's subset of HTML.
    Telegram,
    /// Discord's kind of Markdown.
    Discord,
    /// ANSI escape codes.
    Terminal,
}

const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// The markup for `text`, and the number of tags that it opens.
pub fn render(text: &[Styled], dialect: Dialect) -> (String, usize) {
    let mut out = String::new();
    let mut open: Vec<&Mark> = Vec::new();
    let mut tags = 0;
    for run in text.chunk_by(|a, b| a.1 == b.1) {
        let content: String = run.iter().map(|(c, _)| c).collect();
        let mut marks: Vec<&Mark> = run.iter().take(1).flat_map(|(_, marks)| &**marks).collect();
        if dialect != Dialect::Telegram {
            // These show a bare address as a link, and Discord refuses to mask one with another.
            marks.retain(|mark| !matches!(mark, Mark::Link(_)) || !content.contains("://"));
        }
        let kept = open.iter().take_while(|mark| marks.contains(mark)).count();
        for mark in open.drain(kept..).rev() {
            close(&mut out, mark, dialect);
        }
        for mark in &marks {
            if !open.contains(mark) {
                start(&mut out, mark, &content, dialect);
                open.push(mark);
                tags += 1;
            }
        }
        write(&mut out, &content, &marks, dialect);
    }
    for mark in open.into_iter().rev() {
        close(&mut out, mark, dialect);
    }
    (out, tags)
}

fn start(out: &mut String, mark: &Mark, content: &str, dialect: Dialect) {
    use Dialect::{Discord, Telegram, Terminal};
    let tag = match (dialect, mark) {
        (Telegram, Mark::Quote) => "<blockquote>",
        (Telegram, Mark::Block(language)) if language.is_empty() => "<pre><code>",
        (Telegram, Mark::Block(language)) => &format!("<pre><code class=\"language-{language}\">"),
        (Telegram, Mark::Link(url)) => {
            &format!("<a href=\"{}\">", html_escape::encode_double_quoted_attribute(url))
        }
        (Telegram, Mark::Bold) => "<b>",
        (Telegram, Mark::Italic) => "<i>",
        (Telegram, Mark::Strike) => "<s>",
        (Telegram, Mark::Code) => "<code>",
        (Discord, Mark::Quote) => "> ",
        (Discord, Mark::Block(language)) => &format!("```{language}\n"),
        (Discord, Mark::Link(_)) => "[",
        (Discord, Mark::Bold) => "**",
        (Discord, Mark::Italic) => "*",
        (Discord, Mark::Strike) => "~~",
        // Code that holds a backtick needs two around it, which `write` adds.
        (Discord, Mark::Code) if content.contains('`') => "``",
        (Discord, Mark::Code) => "`",
        (Terminal, Mark::Quote) => "│ ",
        (Terminal, Mark::Block(_) | Mark::Code) => "\x1b[36m",
        (Terminal, Mark::Link(_)) => "\x1b[4m",
        (Terminal, Mark::Bold) => "\x1b[1m",
        (Terminal, Mark::Italic) => "\x1b[3m",
        (Terminal, Mark::Strike) => "\x1b[9m",
    };
    out.push_str(tag);
}

fn close(out: &mut String, mark: &Mark, dialect: Dialect) {
    use Dialect::{Discord, Telegram, Terminal};
    let tag = match (dialect, mark) {
        (Telegram, Mark::Quote) => "</blockquote>",
        (Telegram, Mark::Block(_)) => "</code></pre>",
        (Telegram, Mark::Link(_)) => "</a>",
        (Telegram, Mark::Bold) => "</b>",
        (Telegram, Mark::Italic) => "</i>",
        (Telegram, Mark::Strike) => "</s>",
        (Telegram, Mark::Code) => "</code>",
        (Discord | Terminal, Mark::Quote) => "",
        (Discord, Mark::Block(_)) => "\n```",
        (Discord, Mark::Link(url)) => &format!("]({})", url.replace(')', "%29")),
        (Discord, Mark::Bold) => "**",
        (Discord, Mark::Italic) => "*",
        (Discord, Mark::Strike) => "~~",
        (Discord, Mark::Code) => "`",
        (Terminal, Mark::Block(_) | Mark::Code) => "\x1b[39m",
        (Terminal, Mark::Link(url)) => &format!("\x1b[24m ({url})"),
        (Terminal, Mark::Bold) => "\x1b[22m",
        (Terminal, Mark::Italic) => "\x1b[23m",
        (Terminal, Mark::Strike) => "\x1b[29m",
    };
    out.push_str(tag);
}

fn write(out: &mut String, content: &str, marks: &[&Mark], dialect: Dialect) {
    let quoted = |text: String, margin: &str| match marks.first() {
        Some(Mark::Quote) => text.replace('\n', &format!("\n{margin}")),
        _ => text,
    };
    let unfenced = || content.replace("``", &format!("`{ZERO_WIDTH_SPACE}`{ZERO_WIDTH_SPACE}"));
    *out += &match (dialect, marks.last()) {
        (Dialect::Telegram, _) => html_escape::encode_text(content).into_owned(),
        (Dialect::Discord, Some(Mark::Block(_))) => unfenced(),
        (Dialect::Discord, Some(Mark::Code)) if content.contains('`') => {
            format!(" {} `", unfenced())
        }
        (Dialect::Discord, Some(Mark::Code)) => content.to_owned(),
        (Dialect::Discord, _) => {
            let at_line_start = out.is_empty() || out.ends_with('\n');
            quoted(escape_discord(content, at_line_start), "> ")
        }
        (Dialect::Terminal, _) => quoted(content.to_owned(), "│ "),
    };
}

/// Escapes only what Discord would read as formatting, so that addresses and names stay whole.
fn escape_discord(text: &str, mut at_line_start: bool) -> String {
    let mut out = String::with_capacity(text.len());
    for word in text.split_inclusive(char::is_whitespace) {
        let chars: Vec<char> = word.chars().collect();
        let is_address = word.trim_start_matches(['(', '<']).starts_with("http")
            && word.contains("://")
            && !word.contains('`');
        for (at, &c) in chars.iter().enumerate() {
            let before = at.checked_sub(1).and_then(|at| chars.get(at));
            let after = chars.get(at + 1);
            let special = match c {
                '\\' | '*' | '`' => true,
                '_' => ![before, after].iter().all(|c| c.is_some_and(char::is_ascii_alphanumeric)),
                '~' | '|' => before == Some(&c) || after == Some(&c),
                ']' => after == Some(&'('),
                '>' | '#' => at == 0 && at_line_start,
                '-' => at == 0 && at_line_start && after == Some(&'#'),
                _ => false,
            };
            if special && !is_address {
                out.push('\\');
            }
            out.push(c);
        }
        at_line_start = word.ends_with('\n') || (at_line_start && word.trim().is_empty());
    }
    out
}
