//! The text without which a check has failed. Case and spacing do not count.

use anyhow::{Result, bail, ensure};
use dom_query::Document;

use super::{Reading, select::HIDDEN};
use crate::text;

fn has(text: &str, expected: &str) -> bool {
    let bare = |text: &str| text::straight(text).replace(char::is_whitespace, "").to_lowercase();
    bare(text).contains(&bare(expected))
}

fn in_text(expected: &str, text: &str) -> Result<()> {
    let start = text::one_line(text, 100);
    ensure!(has(text, expected), "it lacks \"{expected}\", and reads: {start}");
    Ok(())
}

/// On a page only the title and the visible text count, since scripts hold the words for every
/// state. Expected text with a tag or an attribute in it is looked for in the markup.
pub fn in_document(expected: &str, document: &str, is_html: bool) -> Result<()> {
    if !is_html || (expected.contains(['<', '"']) && has(document, expected)) {
        return in_text(expected, document);
    }
    let page = Document::from(document);
    let title = page.select("title").text();
    page.select(HIDDEN).remove();
    let visible = format!("{title}\n{}", page.formatted_text());
    if !has(&visible, expected) && has(document, expected) {
        bail!("it lacks \"{expected}\", except in its scripts or markup");
    }
    in_text(expected, &visible)
}

pub fn in_selection(expected: &str, reading: &Reading) -> Result<()> {
    match reading {
        Reading::Text(text) => in_text(expected, &text.plain),
        Reading::Number(figure) => in_text(expected, &figure.shown),
        Reading::Stock(stock) => in_text(expected, &stock.shown),
        Reading::Items(items) => {
            let all: Vec<_> = items.iter().flat_map(|it| [&*it.title, &it.text]).collect();
            in_text(expected, &all.join("\n"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_page_shows_counts() {
        let page =
            "<title>Wiki</title><p id=\"app\">Welcome <b>home</b><script>s('All good')</script>";
        let found = ["wiki", "Welcome home", "id=\"app\"", "All good", "gone"]
            .map(|expected| in_document(expected, page, true).is_ok());
        assert_eq!(found, [true, true, true, false, false]);
        assert!(in_document("\"status\": \"ok\"", r#"{"status":"ok"}"#, false).is_ok());
    }
}
