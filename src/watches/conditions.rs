//! The rules. Each rule's name, value, input, test and wording are here. This module judges one
//! check, and `state` decides what a series of checks means.

use std::fmt;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::reading::{Item, Reading};
use crate::{errors::bail, text, time, time::Millis};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(rename_all = "snake_case")]
#[strum_discriminants(
    name(RuleName),
    derive(strum::Display, strum::EnumString, strum::VariantNames)
)]
#[strum_discriminants(strum(serialize_all = "snake_case", ascii_case_insensitive))]
pub enum Rule {
    #[default]
    Changes,
    Down,
    Slower(Millis),
    Contains(String),
    Lacks(String),
    Above(f64),
    Below(f64),
}

/// What a rule needs of a check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// Only whether it succeeded. To such a rule a failure is the news, and not a broken watch.
    Success,
    Duration,
    Words,
    Number,
}

impl Input {
    pub fn is_content(self) -> bool {
        match self {
            Self::Words | Self::Number => true,
            Self::Success | Self::Duration => false,
        }
    }
}

/// One check's findings.
#[derive(Clone, Debug)]
pub struct Check {
    pub at: Millis,
    pub took: Millis,
    pub seen: Seen,
    pub certified_until: Option<Millis>,
}

#[derive(Clone, Debug)]
pub enum Seen {
    Content(Reading),
    /// It answered, and its content is as before or does not matter.
    Same,
    Failed(String),
    /// It could not be reached, but nor could anything else.
    Unknown,
}

pub enum Finding<'a> {
    /// Whether the rule's condition holds.
    Holds(bool),
    /// A text whose every change is news.
    Text(&'a str),
    /// A feed, whose new items are news if they contain the given words.
    Items(&'a [Item], Option<&'a str>),
}

pub struct Evaluation<'a> {
    pub finding: Finding<'a>,
    /// What was seen, in a line for people.
    pub shown: String,
    /// A number worth a chart.
    pub value: Option<f64>,
}

impl Rule {
    /// The rule that a spec's `when` and `value` make of this one.
    pub fn updated(&self, when: Option<&str>, value: Option<&str>) -> Result<Self> {
        let name = match when.map(str::trim) {
            Some(when) => when.parse().map_err(|_| {
                anyhow!("`{when}` is not a rule; use one of {}", RuleName::VARIANTS.join(", "))
            })?,
            None => RuleName::from(self),
        };
        let value = value.map(str::trim).filter(|value| !value.is_empty());
        if name == RuleName::from(self) && value.is_none() {
            return Ok(self.clone());
        }
        let needs = |example| format!("when {name} needs a value, such as {example}");
        let words = || value.map(str::to_owned).with_context(|| needs("\"in stock\""));
        let number = || value.and_then(text::read_number).with_context(|| needs("40 or 1.299,00"));
        Ok(match name {
            RuleName::Changes if value.is_some() => {
                bail!("value needs a rule to go with, as in when below")
            }
            RuleName::Changes => Self::Changes,
            RuleName::Down => Self::Down,
            RuleName::Slower => {
                Self::Slower(value.and_then(slowness).with_context(|| needs("2s or 500ms"))?)
            }
            RuleName::Contains => Self::Contains(words()?),
            RuleName::Lacks => Self::Lacks(words()?),
            RuleName::Above => Self::Above(number()?),
            RuleName::Below => Self::Below(number()?),
        })
    }

    pub fn input(&self) -> Input {
        match self {
            Self::Down => Input::Success,
            Self::Slower(_) => Input::Duration,
            Self::Changes | Self::Contains(_) | Self::Lacks(_) => Input::Words,
            Self::Above(_) | Self::Below(_) => Input::Number,
        }
    }

    pub fn is_about_outages(&self) -> bool {
        self.input() == Input::Success
    }

    /// `None` if the content is as before. The error is why the rule could not be applied.
    pub fn evaluate<'a>(&'a self, check: &'a Check) -> Result<Option<Evaluation<'a>>, String> {
        let timed = |holds| Evaluation {
            finding: Finding::Holds(holds),
            shown: check
                .failure()
                .map_or_else(|| format!("it answered in {} ms", check.took), str::to_owned),
            value: Some(check.took as f64),
        };
        let reading = match &check.seen {
            Seen::Content(reading) => Some(reading),
            Seen::Same | Seen::Failed(_) | Seen::Unknown => None,
        };
        let evaluation = match (self, check.failure(), reading) {
            (Self::Down, Some(_), _) => Evaluation { value: None, ..timed(true) },
            (Self::Down, None, _) => timed(false),
            (Self::Slower(limit), ..) if check.took > *limit => timed(true),
            (_, Some(why), _) => return Err(why.to_owned()),
            (Self::Slower(_), None, _) => timed(false),
            (_, None, None) => return Ok(None),
            (Self::Changes, None, Some(Reading::Items(items))) => of_feed(items, None),
            (Self::Contains(words), None, Some(Reading::Items(items))) => {
                of_feed(items, Some(words))
            }
            (_, None, Some(Reading::Items(_))) => {
                return Err("it is a feed, which only `changes` and `contains` can read".to_owned());
            }
            (Self::Changes, None, Some(Reading::Text(text))) => of_text(text, Finding::Text(text)),
            (Self::Contains(words), None, Some(Reading::Text(text))) => {
                of_words(text, words, contains(text, words))
            }
            (Self::Lacks(words), None, Some(Reading::Text(text))) => {
                of_words(text, words, !contains(text, words))
            }
            (Self::Above(limit), None, Some(Reading::Text(text))) => {
                of_number(text, |it| it > *limit)?
            }
            (Self::Below(limit), None, Some(Reading::Text(text))) => {
                of_number(text, |it| it < *limit)?
            }
        };
        Ok(Some(evaluation))
    }

    /// What is said after the watch's name when the condition starts.
    pub fn as_started(&self) -> String {
        match self {
            Self::Contains(_) | Self::Lacks(_) => format!("now {self}"),
            Self::Changes | Self::Down | Self::Slower(_) | Self::Above(_) | Self::Below(_) => {
                format!("is {self}")
            }
        }
    }

    /// What is said after the watch's name when the condition ends.
    pub fn as_ended(&self) -> String {
        match self {
            Self::Down => "is up".to_owned(),
            Self::Contains(words) => format!("no longer contains \"{words}\""),
            Self::Lacks(words) => format!("contains \"{words}\""),
            Self::Changes | Self::Slower(_) | Self::Above(_) | Self::Below(_) => {
                format!("is no longer {self}")
            }
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changes => f.write_str("changes"),
            Self::Down => f.write_str("down"),
            Self::Slower(limit) => write!(f, "slower than {limit} ms"),
            Self::Contains(words) => write!(f, "contains \"{words}\""),
            Self::Lacks(words) => write!(f, "lacks \"{words}\""),
            Self::Above(limit) => write!(f, "above {limit}"),
            Self::Below(limit) => write!(f, "below {limit}"),
        }
    }
}

impl Check {
    /// For a check that made no request of its own.
    pub fn untimed(seen: Seen) -> Self {
        Self { at: time::now(), took: 0, seen, certified_until: None }
    }

    pub fn failure(&self) -> Option<&str> {
        match &self.seen {
            Seen::Failed(why) => Some(why),
            Seen::Content(_) | Seen::Same | Seen::Unknown => None,
        }
    }
}

fn of_feed<'a>(items: &'a [Item], words: Option<&'a str>) -> Evaluation<'a> {
    let first = items.first().map_or("none", |item| &item.title);
    let shown = format!("a feed of {} items; the first is: {first}", items.len());
    Evaluation { finding: Finding::Items(items, words), shown, value: None }
}

fn of_text<'a>(text: &str, finding: Finding<'a>) -> Evaluation<'a> {
    // A short text is worth a chart, unless its digits are a time or a date.
    let numbers = || text.split([':', '/', '-']).filter(|part| part.contains(char::is_numeric));
    let is_a_figure = text.len() < 20 && numbers().count() == 1;
    let value = is_a_figure.then(|| text::read_number(text)).flatten();
    Evaluation { finding, shown: text::one_line(text, 300), value }
}

fn of_words(text: &str, words: &str, holds: bool) -> Evaluation<'static> {
    let mut evaluation = of_text(text, Finding::Holds(holds));
    if let Some(line) = text.lines().find(|line| contains(line, words)) {
        evaluation.shown = text::clip(line, 300);
    }
    evaluation
}

fn of_number(text: &str, holds: impl Fn(f64) -> bool) -> Result<Evaluation<'static>, String> {
    let shown = text::one_line(text, 300);
    let Some(number) = text::read_number(text) else {
        return Err(format!("there is no number in: {}", text::clip(&shown, 100)));
    };
    Ok(Evaluation { finding: Finding::Holds(holds(number)), shown, value: Some(number) })
}

/// Ignores case and spacing.
pub fn contains(text: &str, wanted: &str) -> bool {
    let plain = |text: &str| text::one_line(text, usize::MAX).to_lowercase();
    plain(text).contains(&plain(wanted))
}

/// A bare number is seconds unless it is too large for that, since no request takes over 30.
fn slowness(text: &str) -> Option<time::Millis> {
    let text = text.trim_start_matches("than").trim();
    let seconds = text.trim_end_matches(['s', ' ']).parse::<f64>().ok();
    let millis = match seconds {
        Some(number) if number > 30.0 && !text.ends_with('s') => number as i64,
        Some(seconds) => (seconds * 1000.0) as i64,
        None => time::parse_duration(text).ok()?,
    };
    Some(millis).filter(|millis| *millis > 0)
}
