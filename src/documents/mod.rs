//! Reading PDF, Word, Excel, CSV, HTML, text and calendars, and cutting the result into passages.

mod calendar;
mod convert;
mod rows;
mod tables;
mod word;

pub use calendar::{EventsOf, is_calendar};
pub use convert::Convert;
pub use rows::{is_table, page_of_rows};
use serde::{Deserialize, Serialize};

use crate::text;

/// Short enough for the smallest embeddings models.
const PASSAGE_CHARS: usize = 900;

/// A page, a sheet, or all of a document that has neither.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Section {
    pub place: String,
    /// A table's row of column names, without which no passage of it makes sense.
    pub header: String,
    pub text: String,
}

pub fn whole(sections: &[Section]) -> String {
    let shown = |it: &Section| {
        if it.place.is_empty() { it.text.clone() } else { format!("[{}]\n{}", it.place, it.text) }
    };
    sections.iter().map(shown).collect::<Vec<_>>().join("\n\n")
}

/// Each with its place. They end where a line or a sentence does, if one does.
pub fn passages(sections: &[Section]) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for Section { place, header, text } in sections {
        let mut passage = String::new();
        let mut length = 0;
        let mut close = |passage: &mut String| {
            let body = std::mem::take(passage);
            let top =
                if body.contains(header) { String::new() } else { text::clip(header, 300) + "\n" };
            all.extend((!body.trim().is_empty()).then(|| (place.clone(), top + body.trim())));
        };
        for unit in text.split_inclusive('\n').flat_map(units) {
            let more = unit.chars().count();
            if length + more > PASSAGE_CHARS {
                close(&mut passage);
                length = 0;
            }
            passage += &unit;
            length += more;
        }
        close(&mut passage);
    }
    all
}

fn units(line: &str) -> Vec<String> {
    if line.chars().nth(PASSAGE_CHARS).is_none() {
        return vec![line.to_owned()];
    }
    let sentences =
        line.split_inclusive(['.', '。', '!', '?']).map(|it| it.chars().collect::<Vec<_>>());
    sentences
        .flat_map(|chars| chars.chunks(PASSAGE_CHARS).map(String::from_iter).collect::<Vec<_>>())
        .collect()
}
