//! The pictures that Markdown embeds.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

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
    for (event, span) in Parser::new(markdown).into_offset_iter() {
        match (event, found.last_mut()) {
            (Event::Start(Tag::Image { dest_url, .. }), _) => {
                depth += 1;
                if depth == 1 {
                    found.push(Embedded {
                        span,
                        target: dest_url.into_string(),
                        caption: String::new(),
                    });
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
