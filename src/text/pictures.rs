//! The pictures that Markdown embeds.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

/// Models write a file's name with its spaces, which Markdown does not allow in a target.
static BARE_TARGET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\]\(([^()<>"\s][^()<>"\n]*\.(?:png|jpe?g|gif|webp|svg))\)"#)
        .expect("a valid regex")
});

pub struct Embedded {
    /// The bytes of the whole `![caption](target)`.
    pub span: Range<usize>,
    pub target: String,
    pub caption: String,
}

/// In order. One inside code is no picture.
pub fn embedded_pictures(markdown: &str) -> Vec<Embedded> {
    let mut found: Vec<Embedded> = Vec::new();
    let mut depth = 0_usize;
    let unspaced = BARE_TARGET.replace_all(markdown, |found: &Captures| found[0].replace(' ', "_"));
    for (event, span) in Parser::new(&unspaced).into_offset_iter() {
        match (event, found.last_mut()) {
            (Event::Start(Tag::Image { dest_url, .. }), _) => {
                depth += 1;
                if depth == 1 {
                    let written =
                        markdown.get(span.clone()).and_then(|it| BARE_TARGET.captures(it));
                    let spaced = written.map(|it| it[1].to_owned()).filter(|it| it.contains(' '));
                    let target = spaced.unwrap_or(dest_url.into_string());
                    found.push(Embedded { span, target, caption: String::new() });
                }
            }
            (Event::End(TagEnd::Image), _) => depth = depth.saturating_sub(1),
            (Event::Text(words) | Event::Code(words), Some(open)) if depth > 0 => {
                open.caption += &words
            }
            _ => {}
        }
    }
    found
}
