//! Applying a CSS selector, an XPath or a JSONPath.

use anyhow::{Result, anyhow};
use dom_query::{Document, Matcher, NodeRef};
use jsonpath_rust::JsonPath;
use serde_json::Value;
use xpath_eval::Expr;

use super::xpath;
pub use super::xpath::Found;
pub use crate::web::HIDDEN;
use crate::{errors::ensure, text};

/// The document was read, and the selector matches nothing in it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Miss(pub String);

pub enum Selector<'a> {
    Markup(Query),
    JsonPath(&'a str),
}

/// A selector for HTML or XML.
pub enum Query {
    Css(Matcher),
    XPath(Box<Expr>),
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        // The parsers recurse into brackets.
        ensure!(
            text.len() <= 500 && text.matches(['(', '[', '!']).count() <= 12,
            "the selector is too long or too deeply nested; write one like `.price` or `$.a.b`"
        );
        if text.starts_with('$') {
            return in_json(&Value::Null, text).map(|_| Self::JsonPath(text));
        }
        let path = text.strip_prefix("xpath:").unwrap_or(text);
        let after_a_name = path.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '-');
        if !path.starts_with('/') && !after_a_name.starts_with('(') {
            return Ok(Self::Markup(Query::Css(matcher(text)?)));
        }
        let parse = || {
            let parsed =
                xpath_eval::parse(path).or_else(|_| xpath_eval::parse(&text::straight(path)));
            let query = Query::XPath(Box::new(parsed?));
            query.find(&Document::from("")).map(drop).map(|()| Self::Markup(query))
        };
        parse().map_err(|why| {
            anyhow!("`{text}` is not an XPath ({why}); write one like `//div[@id=\"price\"]`")
        })
    }
}

impl Query {
    pub fn find<'a>(&self, page: &'a Document) -> Result<Found<'a>> {
        match self {
            Self::Css(matcher) => {
                Ok(Found::Elements(page.select_matcher(matcher).nodes().to_vec()))
            }
            Self::XPath(expression) => xpath::find(expression, page),
        }
    }
}

impl Found<'_> {
    pub fn text(&self) -> String {
        match self {
            Self::Elements(elements) => text_of(elements),
            Self::Values(values) => values.join("\n").trim().to_owned(),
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

pub fn values_in<'a>(json: &'a Value, path: &str) -> Result<Vec<&'a Value>> {
    json.query(path).map_err(|_| {
        anyhow!("`{path}` is not a JSONPath; write one like `$.release.version` or `$[0].name`")
    })
}

pub fn in_json(json: &Value, path: &str) -> Result<Vec<String>> {
    let found = values_in(json, path)?;
    let show = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
    Ok(found.into_iter().map(show).collect())
}
