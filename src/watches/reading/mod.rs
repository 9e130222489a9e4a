//! From a document to the part that a watch reads. The steps, in their order:
//!
//! 1. Parse it as JSON, a feed, XML, a page or plain text, whichever its content is.
//! 2. Keep what `select` matches.
//! 3. Tidy the spaces in each line.
//! 4. Drop the lines or items that `ignore` matches.
//! 5. On a page, find the price if the rule compares a number.
//!
//! All of that runs in a child process, so that a hostile document cannot bring the gateway down.

mod expect;
mod feed;
mod linked_data;
mod page;
mod price;
mod select;
mod suggest;
mod xml;

use anyhow::{Context, Result, anyhow};
pub use feed::Item;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use self::select::{Miss, Selector, in_json, matcher, text_of};
use super::Options;
use crate::{
    capacity::Workload,
    errors::ensure,
    sandbox,
    sandbox::{Isolated, ParseError},
    text,
    text::number::{self, Unit, Writer},
};

/// Format 1 of a watch compared only this many characters.
const FORMERLY_COMPARED: usize = 500_000;

pub struct Document {
    pub text: String,
    /// Its server calls it HTML.
    pub is_html: bool,
    /// Where it came from, which its links are relative to.
    pub url: Option<Url>,
    /// That is another page than the one that was asked for.
    pub was_redirected: bool,
}

impl Document {
    pub fn plain(text: String) -> Self {
        Self { text, is_html: false, url: None, was_redirected: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Text(Text),
    Number(Figure),
    Items(Vec<Item>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub plain: String,
    /// The same lines, with the address after each link.
    pub linked: Option<String>,
    /// A baseline that is not `State::is_current` holds another text for the same document.
    pub was_read_otherwise: bool,
}

/// A number from a page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub value: f64,
    pub unit: Unit,
    /// As the page has it.
    pub shown: String,
    /// Where on the page it was found.
    pub origin: String,
}

/// What the watch's rule needs from a page.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Wanted {
    /// Only that it has what is expected.
    Nothing,
    Words,
    Number,
    /// Where no price stands out, the text, whose first number is then taken.
    AnyNumber,
}

/// Whether to look for selectors that might suit better.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Hints {
    Wanted,
    NotWanted,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Extracted {
    pub reading: Reading,
    pub hints: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The selector matches nothing.
    #[error("{0}")]
    Miss(String),
    #[error(transparent)]
    Unread(#[from] ParseError),
}

/// Whether `ignore` leaves a line in.
type Keeps<'a> = &'a dyn Fn(&str) -> bool;

pub async fn read(
    document: Document,
    options: &Options,
    wanted: Wanted,
    hints: Hints,
    workload: Workload,
) -> Result<Extracted, ReadError> {
    let Document { text, is_html, url, was_redirected } = document;
    let options = Options { headers: None, body: None, ..options.clone() };
    let job = Extract { options, is_html, url, was_redirected, wanted, hints };
    sandbox::isolated(&job, text.as_bytes(), workload).await?.map_err(ReadError::Miss)
}

/// Refuses a selector or regex that could never work.
pub fn validate(options: &Options) -> Result<()> {
    options.ignore.as_deref().map(ignored).transpose()?;
    options.select.as_deref().map(Selector::parse).transpose()?;
    Ok(())
}

/// The query is left out, since it often holds a token.
pub fn login_needed(url: &Url) -> String {
    format!("it redirects to a login page, {}{}", url.origin().ascii_serialization(), url.path())
}

#[derive(Serialize, Deserialize)]
pub struct Extract {
    options: Options,
    is_html: bool,
    url: Option<Url>,
    was_redirected: bool,
    wanted: Wanted,
    hints: Hints,
}

impl Isolated for Extract {
    const NAME: &str = "watch";
    /// The error is a miss.
    type Output = Result<Extracted, String>;

    fn run(self, document: Vec<u8>) -> Result<Self::Output> {
        match self.extract(&String::from_utf8(document)?) {
            Ok(extracted) => Ok(Ok(extracted)),
            Err(error) => error.downcast().map(|Miss(why)| Err(why)),
        }
    }
}

impl Extract {
    fn extract(&self, document: &str) -> Result<Extracted> {
        let Some(expected) = &self.options.expect else { return self.read(document) };
        if self.options.select.is_none() {
            expect::in_document(expected, document, self.is_html)?;
            if self.wanted == Wanted::Nothing {
                return Ok(Reading::Text(Text::default()).into());
            }
            return self.read(document);
        }
        let extracted = self.read(document)?;
        expect::in_selection(expected, &extracted.reading).map(|()| extracted)
    }

    fn read(&self, document: &str) -> Result<Extracted> {
        let selector = self.options.select.as_deref().map(Selector::parse).transpose()?;
        let ignore = self.options.ignore.as_deref().map(ignored).transpose()?;
        let keeps = |line: &str| !ignore.as_ref().is_some_and(|it| it.is_match(line));
        let json = serde_json::from_str::<Value>(document);
        let is_structured = json.as_ref().is_ok_and(|json| json.is_object() || json.is_array());
        let feed = match (&selector, &json) {
            (Some(_), _) => None,
            (None, Ok(json)) => feed::in_json(json),
            (None, Err(_)) => feed::in_xml(document, self.url.as_ref())?,
        };
        if let Some(mut items) = feed {
            items.retain(|item| keeps(&item.title));
            return Ok(Reading::Items(items).into());
        }
        match &selector {
            Some(Selector::JsonPath(path)) if is_structured || !self.is_html => {
                self.read_json(&json.context("it is not JSON")?, Some(path), &keeps)
            }
            None if is_structured => self.read_json(&json?, None, &keeps),
            None if !self.is_html => Ok(Reading::Text(Text::new(document, &keeps)).into()),
            Some(Selector::Css(css)) if is_structured && !document.contains('<') => {
                Err(Miss(format!(
                    "it is JSON, so select with a JSONPath such as `$.{}`",
                    css.trim_start_matches(['.', '#'])
                ))
                .into())
            }
            Some(Selector::Css(css)) if !self.is_html => match in_xml(document, css, &keeps)? {
                Some(text) => Ok(Reading::Text(text).into()),
                // As HTML, names match in any case and with their prefix, as in `dc\:date`.
                None => self.read_page(document, selector.as_ref(), &keeps),
            },
            Some(_) | None => self.read_page(document, selector.as_ref(), &keeps),
        }
    }

    fn read_json(&self, json: &Value, path: Option<&str>, keeps: Keeps) -> Result<Extracted> {
        let paths = || match self.hints {
            Hints::Wanted => suggest::paths(json),
            Hints::NotWanted => String::new(),
        };
        let (selected, hints) = match path {
            Some(path) => match &in_json(json, path)?[..] {
                [] => return Err(Miss(format!("`{path}` matches nothing{}", paths())).into()),
                found => (found.join("\n"), String::new()),
            },
            None => (format!("{json:#}"), paths()),
        };
        let mut text = Text::new(&selected, keeps);
        let is_unclear = path.is_none()
            && self.wanted == Wanted::Number
            && number::amounts(&text.plain, Writer::Program).nth(1).is_some();
        ensure!(!is_unclear, "it has several numbers, so name the one with `select`{hints}");
        text.was_read_otherwise |= self.is_html;
        Ok(Extracted { reading: Reading::Text(text), hints })
    }
}

/// `None` if the selector finds no text.
fn in_xml(document: &str, css: &str, keeps: Keeps) -> Result<Option<Text>> {
    let start = document.find("<?xml").or(document.find('<')).unwrap_or_default();
    let tree = xml::parse(document.get(start..).unwrap_or_default());
    if tree.root().first_element_child().is_none_or(|root| root.has_name("html")) {
        return Ok(None);
    }
    let matcher = matcher(css)?;
    let selected = text_of(tree.select_matcher(&matcher).nodes());
    let as_html = text_of(dom_query::Document::from(document).select_matcher(&matcher).nodes());
    let mut text = Text::new(&selected, keeps);
    text.was_read_otherwise |= selected != as_html;
    Ok((!selected.is_empty()).then_some(text))
}

impl Text {
    fn new(text: &str, keeps: Keeps) -> Self {
        Self::with_links(text, None, keeps)
    }

    fn with_links(text: &str, linked: Option<&str>, keeps: Keeps) -> Self {
        let tidy = |text: &str| -> Vec<String> {
            let lines = text.lines().map(|line| text::one_line(line, usize::MAX));
            lines.filter(|line| !line.is_empty()).collect()
        };
        let lines = tidy(text);
        let kept = |these: &[String]| {
            let these = these.iter().zip(&lines).filter(|(_, plain)| keeps(plain));
            these.map(|(line, _)| line.as_str()).collect::<Vec<_>>().join("\n")
        };
        let plain = kept(&lines);
        Self {
            linked: linked.map(tidy).filter(|it| it.len() == lines.len()).map(|it| kept(&it)),
            was_read_otherwise: plain.chars().nth(FORMERLY_COMPARED).is_some(),
            plain,
        }
    }
}

impl From<Reading> for Extracted {
    fn from(reading: Reading) -> Self {
        Self { reading, hints: String::new() }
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
        let is_html = document.starts_with("<body") || document.starts_with("<meta");
        let job = Extract {
            options,
            is_html,
            url: None,
            was_redirected: false,
            wanted: Wanted::Words,
            hints: Hints::NotWanted,
        };
        Ok(job.extract(document)?.reading)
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
            (
                "<body><p>3 left<script>n(7)</script><style>b {}</style></p>",
                Some("p"),
                None,
                "3 left",
            ),
            (
                "<r><link>https://a.org</link><Date><![CDATA[May]]></Date></r>",
                Some("link, Date"),
                None,
                "https://a.org\nMay",
            ),
            ("<r><dc:Date>May</dc:Date></r>", Some(r"dc\:date"), None, "May"),
            ("one\r\n\r\n  two  ", None, None, "one\ntwo"),
        ] {
            let Reading::Text(read) = extract(document, select, ignore).unwrap() else { panic!() };
            assert_eq!(read.plain, text);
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
            ("<meta http-equiv=Refresh content='0; url=/new'>Moved", Some("p"), "forwards to /new"),
            (r#"{"stock": 7}"#, Some("stock"), "such as `$.stock`"),
            ("plain words", Some("$.a"), "not JSON"),
        ] {
            let error = extract(document, select, None).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
