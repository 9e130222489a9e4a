//! The text without which a check has failed. Case and spacing do not count.

use anyhow::{Result, bail, ensure};
use regex::Regex;

use super::{Reading, select::HIDDEN};
use crate::text;

/// `ok` is in neither `broken` nor `not ok`.
fn has(text: &str, expected: &str) -> bool {
    let plain = |text: &str| text::straight(text).to_lowercase();
    let (text, expected) = (plain(text), plain(expected));
    let letters = expected.chars().filter(|c| !c.is_whitespace());
    let letters: Vec<String> = letters.map(|c| regex::escape(&c.to_string())).collect();
    let Ok(pattern) = Regex::new(&letters.join(r"\s*")) else { return text.contains(&expected) };
    let is_in_a_word = |c: char| c.is_ascii_alphanumeric();
    pattern.find_iter(&text).any(|found| {
        let before = text.get(..found.start()).unwrap_or_default();
        let after = text.get(found.end()..).unwrap_or_default();
        let runs_on = (expected.starts_with(is_in_a_word) && before.ends_with(is_in_a_word))
            || (expected.ends_with(is_in_a_word) && after.starts_with(is_in_a_word));
        !runs_on && !["not ", "not_", "not-"].iter().any(|it| before.ends_with(it))
    })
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
    let page = lapwing_html::parse(document);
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
    fn only_whole_words_count() {
        assert_eq!(
            ["OK.", "broken", "not ok", "not ok, ok"].map(|it| has(it, "ok")),
            [true, false, false, true]
        );
        assert!(!has("127.0.0.12", "127.0.0.1") && has("It's up", "It’s"));
    }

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
