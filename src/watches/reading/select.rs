//! Applying a CSS selector or a JSONPath.

use anyhow::{Result, anyhow};
use dom_query::{Matcher, NodeRef};
use jsonpath_rust::JsonPath;
use serde_json::Value;

use crate::errors::ensure;

/// The document was read, and the selector matches nothing in it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Miss(pub String);

pub enum Selector<'a> {
    Css(&'a str),
    JsonPath(&'a str),
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        // Both parsers recurse into brackets.
        ensure!(
            text.len() <= 500 && text.matches(['(', '[', '!']).count() <= 12,
            "the selector is too long or too deeply nested; write one like `.price` or `$.a.b`"
        );
        if text.starts_with('$') {
            in_json(&Value::Null, text).map(|_| Self::JsonPath(text))
        } else {
            matcher(text).map(|_| Self::Css(text))
        }
    }
}

pub fn matcher(select: &str) -> Result<Matcher> {
    Matcher::new(select)
        .map_err(|_| anyhow!("`{select}` is not a CSS selector; write one like `.price` or `h1 a`"))
}

pub fn text_of(elements: &[NodeRef]) -> String {
    elements.iter().map(words).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n")
}

/// What an element shows or, for one such as `<meta>` or `<img>`, what it stands for.
pub fn words(element: &NodeRef) -> String {
    let shown = element.formatted_text();
    let attribute =
        || ["content", "value", "href", "src"].iter().find_map(|name| element.attr(name));
    let words = Some(shown).filter(|text| !text.trim().is_empty()).or_else(attribute);
    words.unwrap_or_default().trim().to_owned()
}

pub fn in_json(json: &Value, path: &str) -> Result<Vec<String>> {
    let found = json.query(path).map_err(|_| {
        anyhow!("`{path}` is not a JSONPath; write one like `$.release.version` or `$[0].name`")
    })?;
    let show = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
    Ok(found.into_iter().map(show).collect())
}
