//! The rules. Each rule's name, value, input, test and wording are here. This module judges one
//! check, and `state` decides what a series of checks means.

use std::fmt;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::reading::{Item, Reading, Text};
use crate::{
    errors::bail,
    text,
    text::number::{self, Unit},
    time,
    time::Millis,
};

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

/// Whether it is good or bad for the user that a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    /// Only the user knows.
    #[default]
    Neutral,
}

/// One check's findings.
#[derive(Clone, Debug)]
pub struct Check {
    pub at: Millis,
    pub took: Millis,
    pub seen: Seen,
    pub certified_until: Option<Millis>,
    /// The site asked not to be asked again before then.
    pub not_before: Option<Millis>,
}

#[derive(Clone, Debug)]
pub enum Seen {
    Content(Reading),
    /// It answered, and its content is as before or does not matter.
    Same,
    /// A push call that is not for this watch, and why.
    Ignored(String),
    Failed(String),
    /// The check could not be made, for a cause on this machine.
    Fault(String),
    /// It could not be reached, but nor could anything else.
    Unknown,
}

pub enum Finding<'a> {
    /// Whether the rule's condition holds.
    Holds(bool),
    /// A text whose every change is news.
    Text(&'a Text),
    /// A feed, whose new items are news if they contain the given words.
    Items(&'a [Item], Option<&'a str>),
}

pub struct Evaluation<'a> {
    pub finding: Finding<'a>,
    /// What was seen, in a line for people.
    pub shown: String,
    /// A number worth a chart.
    pub value: Option<f64>,
    /// Of a number that the rule compares.
    pub unit: Option<Unit>,
}

impl RuleName {
    /// Whether it cannot do without a value that may be any text.
    pub fn needs_words(self) -> bool {
        matches!(self, Self::Contains | Self::Lacks)
    }

    pub fn needs_a_value(self) -> bool {
        self.needs_words() || matches!(self, Self::Slower | Self::Above | Self::Below)
    }
}

impl Rule {
    /// The rule that a spec's `when` and `value` make of this one.
    pub fn updated(&self, when: Option<&str>, value: Option<&str>) -> Result<Self> {
        let name = match when.map(str::trim) {
            Some(when) => when.parse().map_err(|_| {
                let names = RuleName::VARIANTS.iter().copied();
                let meant = text::nearest(&when.to_lowercase(), names)
                    .map(|it| format!(" (did you mean {it}?)"));
                let all = RuleName::VARIANTS.join(", ");
                anyhow!("`{when}` is not a rule{}; use one of {all}", meant.unwrap_or_default())
            })?,
            None => RuleName::from(self),
        };
        let value = value.map(str::trim).filter(|value| !value.is_empty());
        if name == RuleName::from(self) && value.is_none() {
            return Ok(self.clone());
        }
        let needs = |example| format!("when {name} needs a value, such as {example}");
        let words = || value.map(str::to_owned).with_context(|| needs("\"in stock\""));
        let number = || {
            let value = value.with_context(|| needs("40 or 1.299,00"))?;
            let read = number::parse_number(value).map(|it| it.value);
            read.with_context(|| format!("`{value}` is not one plain number; write when {name} 40"))
        };
        Ok(match name {
            RuleName::Changes | RuleName::Down if let Some(value) = value => {
                bail!(
                    "`{value}` has no effect with when {name}; leave it out, or give it a rule to go \
                     with, as in when below 40 or when contains \"in stock\""
                )
            }
            RuleName::Changes => Self::Changes,
            RuleName::Down => Self::Down,
            RuleName::Slower => {
                let value = value.with_context(|| needs("2s or 500ms"))?;
                Self::Slower(slowness(value).with_context(|| {
                    format!("`{value}` is not a time; write when slower 2s or 500ms")
                })?)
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

    /// `unit` is that of the number that it compares.
    pub fn tone(&self, unit: Option<Unit>) -> Tone {
        match self {
            Self::Down | Self::Slower(_) => Tone::Bad,
            Self::Below(_) if unit == Some(Unit::Money) => Tone::Good,
            Self::Changes
            | Self::Contains(_)
            | Self::Lacks(_)
            | Self::Above(_)
            | Self::Below(_) => Tone::Neutral,
        }
    }

    /// `None` if the content is as before. The error is why the rule could not be applied.
    pub fn evaluate<'a>(&'a self, check: &'a Check) -> Result<Option<Evaluation<'a>>, String> {
        let timed = |holds| Evaluation {
            finding: Finding::Holds(holds),
            shown: check
                .failure()
                .map_or_else(|| format!("it answered in {} ms", check.took), str::to_owned),
            value: Some(check.took as f64),
            unit: None,
        };
        let reading = match &check.seen {
            Seen::Content(reading) => Some(reading),
            Seen::Fault(why) => return Err(why.clone()),
            Seen::Same | Seen::Ignored(_) | Seen::Failed(_) | Seen::Unknown => None,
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
            (Self::Changes, None, Some(Reading::Text(text))) => {
                of_text(&text.plain, Finding::Text(text))
            }
            (Self::Contains(words), None, Some(Reading::Text(Text { plain, .. }))) => {
                of_words(plain, words, contains(plain, words))
            }
            (Self::Lacks(words), None, Some(Reading::Text(Text { plain, .. }))) => {
                of_words(plain, words, !contains(plain, words))
            }
            (Self::Above(limit), None, Some(reading)) => of_number(reading, |it| it > *limit)?,
            (Self::Below(limit), None, Some(reading)) => of_number(reading, |it| it < *limit)?,
            (_, None, Some(Reading::Number(_))) => {
                return Err("it is a number, which only `above` and `below` can read".to_owned());
            }
        };
        Ok(Some(evaluation))
    }

    /// What is said after `when it`.
    pub fn as_awaited(&self) -> String {
        match self {
            Self::Changes | Self::Contains(_) | Self::Lacks(_) => self.to_string(),
            Self::Slower(_) => format!("is {self}"),
            Self::Down | Self::Above(_) | Self::Below(_) => format!("goes {self}"),
        }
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
    /// About how many bytes were read.
    pub fn size(&self) -> usize {
        match &self.seen {
            Seen::Content(Reading::Text(text)) => text.plain.len(),
            Seen::Content(Reading::Items(items)) => items.iter().map(|it| it.text.len()).sum(),
            _ => 0,
        }
    }

    /// For a check that made no request of its own.
    pub fn untimed(seen: Seen) -> Self {
        Self { at: time::now(), took: 0, seen, certified_until: None, not_before: None }
    }

    pub fn failure(&self) -> Option<&str> {
        match &self.seen {
            Seen::Failed(why) => Some(why),
            Seen::Content(_) | Seen::Same | Seen::Ignored(_) | Seen::Fault(_) | Seen::Unknown => {
                None
            }
        }
    }
}

fn of_feed<'a>(items: &'a [Item], words: Option<&'a str>) -> Evaluation<'a> {
    let first =
        items.first().map(|item| format!("; the first is: {}", text::clip(&item.title, 200)));
    let shown =
        format!("a feed of {}{}", text::counted(items.len(), "item"), first.unwrap_or_default());
    Evaluation { finding: Finding::Items(items, words), shown, value: None, unit: None }
}

fn of_text<'a>(text: &str, finding: Finding<'a>) -> Evaluation<'a> {
    // A short text is worth a chart, unless its digits are a time or a date.
    let numbers = || text.split([':', '/', '-']).filter(|part| part.contains(char::is_numeric));
    let is_a_figure = text.len() < 20 && numbers().count() == 1;
    let value = is_a_figure.then(|| number::read_number(text)).flatten().map(|it| it.value);
    Evaluation { finding, shown: text::one_line(text, 300), value, unit: None }
}

fn of_words(text: &str, words: &str, holds: bool) -> Evaluation<'static> {
    let mut evaluation = of_text(text, Finding::Holds(holds));
    if let Some(line) = text.lines().find(|line| contains(line, words)) {
        evaluation.shown = text::clip(line, 300);
    }
    evaluation
}

fn of_number(
    reading: &Reading,
    holds: impl Fn(f64) -> bool,
) -> Result<Evaluation<'static>, String> {
    let (value, unit, shown) = match reading {
        Reading::Number(figure) => (figure.value, figure.unit, &figure.shown),
        Reading::Text(Text { plain, .. }) => {
            let none = || format!("there is no number in: {}", text::one_line(plain, 100));
            let amount = number::read_number(plain).ok_or_else(none)?;
            (amount.value, amount.unit, plain)
        }
        Reading::Items(_) => return Err("it is a feed, and has no number".to_owned()),
    };
    let finding = Finding::Holds(holds(value));
    Ok(Evaluation {
        finding,
        shown: text::one_line(shown, 300),
        value: Some(value),
        unit: Some(unit),
    })
}

/// Ignores case and spacing.
pub fn contains(text: &str, wanted: &str) -> bool {
    let plain = |text: &str| text::one_line(text, usize::MAX).to_lowercase();
    plain(text).contains(&plain(wanted))
}

/// A bare number is seconds unless it is too large for that, since no request takes over 30.
fn slowness(text: &str) -> Option<time::Millis> {
    let text = text.trim_start_matches("than").trim();
    let seconds = text.trim_end_matches(['s', ' ']).parse::<f64>().ok().filter(|it| it.is_finite());
    let millis = match seconds {
        Some(number) if number > 30.0 && !text.ends_with('s') => number as i64,
        Some(seconds) => (seconds * 1000.0) as i64,
        None => time::parse_duration(text).ok()?,
    };
    Some(millis).filter(|millis| *millis > 0)
}
