//! From a document to the part that a watch reads. The steps, in their order:
//!
//! 1. Parse it as JSON, a feed, XML, a page or plain text, whichever its content is.
//! 2. Take out what `remove` matches, and keep what `select` does.
//! 3. Tidy the spaces in each line.
//! 4. Drop the lines or items that `ignore` matches.
//! 5. Keep what `extract` matches.
//! 6. On a page, find what the rule needs: the price, the stock or the items of a list.
//!
//! All of that runs in a child process, so that a hostile document cannot bring the gateway down.

mod expect;
mod extract;
mod feed;
mod linked_data;
mod list;
mod mend;
mod page;
mod price;
mod repeats;
mod select;
mod suggest;
mod webhook;
mod xml;
mod xpath;

use std::{borrow::Cow, sync::LazyLock};

use anyhow::{Context, Result, anyhow};
pub use feed::{Item, ItemsOf};
pub use mend::{Likeness, Offer};
pub use page::NEEDS_JAVASCRIPT;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use url::Url;

use self::select::Selector;
use super::Options;
use crate::{
    capacity::Workload, errors::AtKey, sandbox, sandbox::ParseError, text, text::number::Unit,
    web::Scripting,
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
    pub origin: Origin,
    /// Of what `select` found when it last did.
    pub likeness: Option<Likeness>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    Fetch,
    /// With the kind of event, if the caller is GitHub.
    Call {
        event: Option<String>,
    },
}

impl Document {
    pub fn plain(text: String) -> Self {
        Self {
            text,
            is_html: false,
            url: None,
            was_redirected: false,
            origin: Origin::Fetch,
            likeness: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Text(Text),
    Number(Figure),
    Items(Vec<Item>),
    Stock(Stock),
}

/// Whether a product can be bought.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stock {
    pub is_available: bool,
    /// With what says so.
    pub shown: String,
    pub price: Option<Figure>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub plain: String,
    /// The same lines, with the address after each link.
    pub linked: Option<String>,
    /// A well-known webhook's body, as a few lines for people.
    pub summary: Option<String>,
    /// A baseline that is not `State::is_current` holds another text for the same document.
    pub was_read_otherwise: bool,
}

impl Reading {
    /// In a line for people.
    fn shown(&self) -> String {
        let text = match self {
            Self::Text(text) => &text.plain,
            Self::Number(figure) => &figure.shown,
            Self::Stock(stock) => &stock.shown,
            Self::Items(items) => {
                let first = items.first().map_or("", |item| &item.title);
                &format!("{}, such as {first}", text::counted(items.len(), "item"))
            }
        };
        text::one_line(text, 200)
    }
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
    List,
    Stock,
}

impl Wanted {
    fn is_a_number(self) -> bool {
        matches!(self, Self::Number | Self::AnyNumber)
    }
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
    /// The watch's `say`, filled in from the document.
    pub said: Option<String>,
    /// Of what `select` has found.
    pub likeness: Option<Likeness>,
    /// The page's scripts may have more to show. This is looked into only along with the hints.
    pub may_be_unfinished: bool,
}

/// The document was read, and lacks what is wanted of it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Missed {
    pub why: String,
    pub offer: Option<Offer>,
    pub scripting: Scripting,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}", .0.why)]
    Miss(Missed),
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
    let Document { text, is_html, url, was_redirected, origin, likeness } = document;
    let options = Options { headers: None, body: None, steps: None, ..options.clone() };
    let job = Extract { options, is_html, url, was_redirected, origin, likeness, wanted, hints };
    sandbox::isolated(&job, text.as_bytes(), workload).await?.map_err(ReadError::Miss)
}

/// For items that come with no document to parse.
pub fn of_items(mut items: Vec<Item>, options: &Options) -> Result<Reading> {
    if let Some(ignore) = &options.ignore {
        let ignore = pattern("ignore", ignore)?;
        items.retain(|item| !ignore.is_match(&item.title));
    }
    Ok(Reading::Items(items))
}

/// Refuses a selector or regex that could never work.
pub fn validate(options: &Options) -> Result<()> {
    for (key, regex) in [("ignore", &options.ignore), ("extract", &options.extract)] {
        regex.as_deref().map(|regex| pattern(key, regex)).transpose().at_key(key)?;
    }
    for (key, selector) in [("select", &options.select), ("remove", &options.remove)] {
        selector.as_deref().map(Selector::parse).transpose().context(key).at_key(key)?;
    }
    Ok(())
}

/// Someone's regex, in which `^` and `$` are the ends of a line. `key` is what it was given for.
pub fn pattern(key: &str, regex: &str) -> Result<Regex> {
    let flagged = regex.strip_prefix('/').and_then(|rest| rest.strip_suffix("/i"));
    RegexBuilder::new(flagged.unwrap_or(regex))
        .case_insensitive(flagged.is_some())
        .multi_line(true)
        .size_limit(1 << 20)
        .build()
        .map_err(|error| {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default();
            anyhow!("{key} is not a valid regex ({why}); write one like `^Updated|\\d+ views`")
        })
}

/// The query is left out, since it often holds a token.
pub fn login_needed(url: &Url) -> String {
    format!("it redirects to a login page, {}{}", url.origin().ascii_serialization(), url.path())
}

/// The child process's job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extract {
    options: Options,
    is_html: bool,
    url: Option<Url>,
    was_redirected: bool,
    origin: Origin,
    likeness: Option<Likeness>,
    wanted: Wanted,
    hints: Hints,
}

impl Text {
    fn new(text: &str, keeps: Keeps) -> Self {
        Self::with_links(text, None, keeps)
    }

    fn with_links(text: &str, linked: Option<&str>, keeps: Keeps) -> Self {
        let lines = tidy_lines(text);
        let kept = |these: &[Cow<str>]| {
            let these = these.iter().zip(&lines).filter(|(_, plain)| keeps(plain));
            these.map(|(line, _)| &**line).collect::<Vec<_>>().join("\n")
        };
        let plain = kept(&lines);
        Self {
            linked: linked.map(tidy_lines).filter(|it| it.len() == lines.len()).map(|it| kept(&it)),
            was_read_otherwise: plain.chars().count() > FORMERLY_COMPARED,
            summary: None,
            plain,
        }
    }
}

/// Those that are not blank, each with single spaces between its words.
fn tidy_lines(text: &str) -> Vec<Cow<'_, str>> {
    static UNTIDY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[^\S ]|  ").expect("a valid pattern"));
    let tidy = |line| {
        if UNTIDY.is_match(line) { text::one_line(line, usize::MAX).into() } else { line.into() }
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(tidy).collect()
}

impl From<Reading> for Extracted {
    fn from(reading: Reading) -> Self {
        Self { reading, hints: String::new(), said: None, likeness: None, may_be_unfinished: false }
    }
}
