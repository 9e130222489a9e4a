//! From a document to the part that a watch reads. The steps, in their order:
//!
//! 1. Parse it as a feed, a page, JSON or plain text.
//! 2. Keep what `select` matches.
//! 3. Tidy the spaces in each line.
//! 4. Drop the lines or items that `ignore` matches.
//!
//! All of that runs in a child process, so that a hostile document cannot bring the gateway down.

mod feed;
mod page;
mod select;
mod suggest;

use anyhow::{Context, Result, anyhow};
pub use feed::Item;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::select::{Selector, in_json};
use super::Options;
use crate::{errors::ensure, sandbox, sandbox::Isolated, text};

const MOST_CHARS: usize = 500_000;

pub struct Document {
    pub bytes: Vec<u8>,
    pub is_html: bool,
    /// Where it came from, which a feed's links are relative to.
    pub url: Option<String>,
}

impl Document {
    pub fn plain(text: String) -> Self {
        Self { bytes: text.into_bytes(), is_html: false, url: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Text(String),
    Items(Vec<Item>),
}

/// Whether to look for selectors that might suit better.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Hints {
    Wanted,
    NotWanted,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Extracted {
    pub reading: Reading,
    pub hints: String,
}

pub async fn read(document: Document, options: &Options, hints: Hints) -> Result<Extracted> {
    let Document { bytes, is_html, url } = document;
    sandbox::isolated(&Extract { options: options.clone(), is_html, url, hints }, &bytes).await
}

/// Refuses a selector or regex that could never work.
pub fn validate(options: &Options) -> Result<()> {
    options.ignore.as_deref().map(ignored).transpose()?;
    options.select.as_deref().map(Selector::parse).transpose()?;
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub struct Extract {
    options: Options,
    is_html: bool,
    url: Option<String>,
    hints: Hints,
}

impl Isolated for Extract {
    const NAME: &str = "watch";
    type Output = Extracted;

    fn run(self, document: Vec<u8>) -> Result<Extracted> {
        let selector = self.options.select.as_deref().map(Selector::parse).transpose()?;
        let ignore = self.options.ignore.as_deref().map(ignored).transpose()?;
        let is_kept = |line: &str| !ignore.as_ref().is_some_and(|it| it.is_match(line));
        if selector.is_none()
            && let Some(mut items) = feed::items(&document, self.url.as_deref())
        {
            items.retain(|item| is_kept(&item.title));
            return Ok(Extracted { reading: Reading::Items(items), hints: String::new() });
        }
        let (selected, hints) = self.select(text::decode(&document), selector.as_ref())?;
        let lines = selected.lines().map(|line| text::one_line(line, MOST_CHARS));
        let lines: Vec<_> = lines.filter(|line| !line.is_empty() && is_kept(line)).collect();
        Ok(Extracted { reading: Reading::Text(text::clip(&lines.join("\n"), MOST_CHARS)), hints })
    }
}

impl Extract {
    /// The selected text, and hints.
    fn select(
        &self,
        document: String,
        selector: Option<&Selector<'_>>,
    ) -> Result<(String, String)> {
        let paths_in = |json: &Value| match self.hints {
            Hints::Wanted => suggest::paths(json),
            Hints::NotWanted => String::new(),
        };
        match selector {
            Some(Selector::JsonPath(path)) if !self.is_html => {
                let json = serde_json::from_str(&document).context("it is not JSON")?;
                let found = in_json(&json, path)?;
                ensure!(!found.is_empty(), "`{path}` matches nothing{}", paths_in(&json));
                Ok((found.join("\n"), String::new()))
            }
            None if !self.is_html => Ok(match serde_json::from_str::<Value>(&document) {
                Ok(json) if json.is_object() || json.is_array() => {
                    (format!("{json:#}"), paths_in(&json))
                }
                _ => (document, String::new()),
            }),
            Some(_) | None => page::text(&document, selector, self.hints),
        }
    }
}

fn ignored(pattern: &str) -> Result<Regex> {
    RegexBuilder::new(pattern).size_limit(1 << 20).build().map_err(|error| {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default();
        anyhow!("ignore is not a valid regex ({why}); write one like `^Updated|\\d+ views`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extract(document: &str, select: Option<&str>, ignore: Option<&str>) -> Result<Reading> {
        let options = Options {
            select: select.map(str::to_owned),
            ignore: ignore.map(str::to_owned),
            ..Options::default()
        };
        let is_html = document.starts_with("<body");
        let job = Extract { options, is_html, url: None, hints: Hints::NotWanted };
        Ok(job.run(document.into())?.reading)
    }

    #[test]
    fn selecting_comes_before_tidying_and_ignoring() {
        let page = r#"<body><h1>Shop</h1><p>Kettle   £40</p><p> Updated now</p><i hidden>x</i>
            <img src="k.png"><script type="application/ld+json">{"price": 40}</script>"#;
        for (document, select, ignore, text) in [
            (page, None, None, "Shop\nKettle £40\nUpdated now"),
            (page, Some("p"), Some("^Updated"), "Kettle £40"),
            (page, Some("img"), None, "k.png"),
            (page, Some("$.price"), None, "40"),
            (r#"{"a": [{"b": "x"}, {"b": 2}]}"#, Some("$.a[*].b"), None, "x\n2"),
            ("one\r\n\r\n  two  ", None, None, "one\ntwo"),
        ] {
            assert_eq!(extract(document, select, ignore).unwrap(), Reading::Text(text.to_owned()));
        }
    }

    #[test]
    fn a_feed_is_read_as_items_and_ignore_applies_to_their_titles() {
        let feed = "<rss version='2.0'><channel><item><title>Heron</title></item>\
            <item><title>Ad: nets</title></item></channel></rss>";
        let Reading::Items(items) = extract(feed, None, Some("^Ad")).unwrap() else { panic!() };
        assert_eq!(items.iter().map(|item| &item.title).collect::<Vec<_>>(), ["Heron"]);
    }

    #[test]
    fn what_is_not_content_is_a_failure() {
        for (document, select, cause) in [
            ("<body><p>Shop</p>", Some(".price"), "matches nothing"),
            ("<body>Just a moment...", Some(".price"), "bot challenge"),
            ("<body><div></div><script></script>", None, "needs JavaScript"),
            ("<body> ", None, "empty"),
            ("plain words", Some("$.a"), "not JSON"),
        ] {
            let error = extract(document, select, None).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
