//! XML as it is really served, which is often not well formed.

use std::sync::LazyLock;

use dom_query::Document;
use regex::{Captures, Regex};
use xml5ever::{driver, tendril::TendrilSink};

/// Markup that is sound, and after it the `<` and `&` that start none.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let tag = r"</?[\pL_][\w:.-]*(?:\s[^<>]*)?/?>";
    Regex::new(&format!(r"(?s)<!\[CDATA\[.*?\]\]>|<!--.*?-->|<[!?]|({tag})|&#?\w+;|[<&]"))
        .expect("a valid pattern")
});
static AMPERSAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"&(?:#?\w+;)?").expect("a valid pattern"));

/// A stray `<` or `&` is text, and an element that is left open ends with its parent.
pub fn parse(xml: &str) -> Document {
    let escape = |found: &Captures| match &found[0] {
        "<" => "&lt;".to_owned(),
        "&" => "&amp;".to_owned(),
        sound => sound.to_owned(),
    };
    let mended = MARKUP.replace_all(xml, |found: &Captures| match found.get(1) {
        Some(tag) => AMPERSAND.replace_all(tag.as_str(), escape).into_owned(),
        None => escape(found),
    });
    let mended = mended.replace(|c: char| c.is_control() && !c.is_whitespace(), "");
    driver::parse_document(Document::default(), driver::XmlParseOpts::default()).one(mended)
}
