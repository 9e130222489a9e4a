//! The rules: each one's name, value, input and wording. `conditions` tests them.

use std::fmt;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::{reading, step::Step};
use crate::{
    errors::{AtKey, bail},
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
    /// With the words that an item must contain.
    New(Option<String>),
    Drops(Step),
    Rises(Step),
    Lowest,
    Available,
    Matches(String),
    Unchanged(Millis),
    Called,
}

/// What a rule needs of a check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// Only whether it succeeded. To such a rule a failure is the news, and not a broken watch.
    Success,
    Duration,
    Words,
    Number,
    List,
    Stock,
}

impl Input {
    pub fn is_content(self) -> bool {
        match self {
            Self::Words | Self::Number | Self::List | Self::Stock => true,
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

impl RuleName {
    /// Whether it cannot do without a value that may be any text.
    pub fn needs_words(self) -> bool {
        matches!(self, Self::Contains | Self::Lacks | Self::Matches)
    }

    /// Whether it can do with a value or without.
    pub fn takes_any(self) -> bool {
        matches!(self, Self::New | Self::Drops | Self::Rises)
    }

    pub fn needs_a_number(self) -> bool {
        matches!(self, Self::Slower | Self::Above | Self::Below)
    }

    fn read(word: &str) -> Result<Self> {
        word.parse().map_err(|_| {
            let meant = match word.to_lowercase().as_str() {
                "back" | "in" | "stock" | "instock" | "restocked" => Some("available"),
                "cheaper" | "falls" => Some("drops"),
                word => text::nearest(word, Self::VARIANTS.iter().copied()),
            };
            let meant = meant.map(|it| format!(" (did you mean {it}?)")).unwrap_or_default();
            anyhow!(
                "`{word}` is not a rule{meant}; after when, use one of {}",
                Self::VARIANTS.join(", ")
            )
        })
    }
}

impl Rule {
    /// The rule that a spec's `when` and `value` make of this one.
    pub fn updated(&self, when: Option<&str>, value: Option<&str>) -> Result<Self> {
        let name = when.map_or(Ok(self.into()), |when| RuleName::read(when.trim()));
        self.renamed(name.at_key("when")?, value).at_key("value")
    }

    /// The `value` that reads back as this rule's.
    pub fn value(&self) -> Option<String> {
        let length = |length| humantime::format_duration(time::to_std(length)).to_string();
        match self {
            Self::Slower(limit) | Self::Unchanged(limit) => Some(length(*limit)),
            Self::Contains(words) | Self::Lacks(words) | Self::Matches(words) => {
                Some(words.clone())
            }
            Self::Above(number)
            | Self::Below(number)
            | Self::Drops(Step::Amount(number))
            | Self::Rises(Step::Amount(number)) => Some(unambiguous(*number)),
            Self::Drops(Step::Percent(share)) | Self::Rises(Step::Percent(share)) => {
                Some(unambiguous(*share) + "%")
            }
            Self::New(Some(words)) => {
                let again = self.renamed(RuleName::New, Some(words));
                let reads_back = again.is_ok_and(|again| again == *self);
                Some(if reads_back { words.clone() } else { format!("with {words}") })
            }
            Self::Drops(Step::Any)
            | Self::Rises(Step::Any)
            | Self::New(None)
            | Self::Changes
            | Self::Down
            | Self::Lowest
            | Self::Available
            | Self::Called => None,
        }
    }

    fn renamed(&self, name: RuleName, value: Option<&str>) -> Result<Self> {
        let value = value.map(str::trim).filter(|value| !value.is_empty());
        if name == RuleName::from(self) && value.is_none() {
            return Ok(self.clone());
        }
        let needs = |example| format!("when {name} needs a value, such as {example}");
        let words = |example| value.map(str::to_owned).with_context(|| needs(example));
        let number = || {
            let value = value.with_context(|| needs("40 or 1.299,00"))?;
            let read = number::parse_number(value).map(|it| it.value);
            read.with_context(|| format!("`{value}` is not one plain number; write when {name} 40"))
        };
        let bare = |rule| {
            let Some(value) = value else { return Ok(rule) };
            bail!(
                "`{value}` has no effect with when {name}; leave it out, or give it a rule to go \
                 with, as in when below 40 or when contains \"in stock\""
            )
        };
        let limit = value.filter(|value| !value.eq_ignore_ascii_case("any"));
        let step = || {
            limit.map_or(Ok(Step::Any), |value| {
                Step::read(value).with_context(|| {
                    let limit = if name == RuleName::Drops { "below" } else { "above" };
                    format!("`{value}` is not a step; write when {name} 10%, or for a limit when {limit} 40")
                })
            })
        };
        match name {
            RuleName::Changes => bare(Self::Changes),
            RuleName::Down => bare(Self::Down),
            RuleName::Lowest => bare(Self::Lowest),
            RuleName::Available => bare(Self::Available),
            RuleName::Called => bare(Self::Called),
            RuleName::Slower => {
                let value = value.with_context(|| needs("2s or 500ms"))?;
                let wrong = || format!("`{value}` is not a time; write when slower 2s or 500ms");
                slowness(value).map(Self::Slower).with_context(wrong)
            }
            RuleName::Unchanged => {
                let value = value.with_context(|| needs("2d"))?;
                let wrong =
                    || format!("`{value}` is not a length of time; write when unchanged 2d");
                let length = time::parse_duration(value.trim_start_matches("for "));
                length.ok().map(Self::Unchanged).with_context(wrong)
            }
            RuleName::Contains => words("\"in stock\"").map(Self::Contains),
            RuleName::Lacks => words("\"in stock\"").map(Self::Lacks),
            RuleName::Matches => {
                let regex = words(r"v2\.\d+")?;
                reading::pattern("the value of when matches", &regex).map(|_| Self::Matches(regex))
            }
            RuleName::Above => number().map(Self::Above),
            RuleName::Below => number().map(Self::Below),
            RuleName::New => limit.map(filter).transpose().map(Self::New),
            RuleName::Drops => step().map(Self::Drops),
            RuleName::Rises => step().map(Self::Rises),
        }
    }

    pub fn input(&self) -> Input {
        match self {
            Self::Down => Input::Success,
            Self::Slower(_) => Input::Duration,
            Self::Changes
            | Self::Contains(_)
            | Self::Lacks(_)
            | Self::Matches(_)
            | Self::Unchanged(_)
            | Self::Called => Input::Words,
            Self::Above(_) | Self::Below(_) | Self::Drops(_) | Self::Rises(_) | Self::Lowest => {
                Input::Number
            }
            Self::New(_) => Input::List,
            Self::Available => Input::Stock,
        }
    }

    pub fn is_about_outages(&self) -> bool {
        self.input() == Input::Success
    }

    /// Whether it finds a condition, which starts and ends, and not single events.
    pub fn can_hold(&self) -> bool {
        match self {
            Self::Down
            | Self::Slower(_)
            | Self::Contains(_)
            | Self::Lacks(_)
            | Self::Above(_)
            | Self::Below(_)
            | Self::Available
            | Self::Matches(_)
            | Self::Unchanged(_) => true,
            Self::Changes
            | Self::New(_)
            | Self::Drops(_)
            | Self::Rises(_)
            | Self::Lowest
            | Self::Called => false,
        }
    }

    /// Whether its value is a share of the number that it reads, and not such a number itself.
    pub fn is_relative(&self) -> bool {
        matches!(self, Self::Drops(Step::Percent(_)) | Self::Rises(Step::Percent(_)))
    }

    /// `unit` is that of the number that it compares.
    pub fn tone(&self, unit: Option<Unit>) -> Tone {
        match self {
            Self::Down | Self::Slower(_) => Tone::Bad,
            Self::Below(_) | Self::Drops(_) | Self::Lowest if unit == Some(Unit::Money) => {
                Tone::Good
            }
            Self::Available => Tone::Good,
            _ => Tone::Neutral,
        }
    }

    /// What is said after `when it`.
    pub fn as_awaited(&self) -> String {
        match self {
            Self::Down | Self::Above(_) | Self::Below(_) => format!("goes {self}"),
            _ if self.is_a_verb() => self.to_string(),
            _ => format!("is {self}"),
        }
    }

    /// What is said after the watch's name when the condition starts.
    pub fn as_started(&self) -> String {
        format!("{} {self}", if self.is_a_verb() { "now" } else { "is" })
    }

    /// What is said after the watch's name while the condition goes on.
    pub fn as_lasting(&self) -> String {
        format!("{} {self}", if self.is_a_verb() { "still" } else { "is still" })
    }

    /// What is said after the watch's name when the condition ends.
    pub fn as_ended(&self) -> String {
        match self {
            Self::Down => "is up".to_owned(),
            Self::Lacks(words) => format!("contains \"{words}\""),
            Self::Unchanged(_) => "has changed".to_owned(),
            _ if self.is_a_verb() => format!("no longer {self}"),
            _ => format!("is no longer {self}"),
        }
    }

    /// Whether its words follow a watch's name with no `is`.
    fn is_a_verb(&self) -> bool {
        match self {
            Self::Changes
            | Self::Contains(_)
            | Self::Lacks(_)
            | Self::Matches(_)
            | Self::New(_)
            | Self::Drops(_)
            | Self::Rises(_) => true,
            Self::Down
            | Self::Slower(_)
            | Self::Above(_)
            | Self::Below(_)
            | Self::Lowest
            | Self::Available
            | Self::Unchanged(_)
            | Self::Called => false,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changes | Self::Down | Self::Available | Self::Called => {
                RuleName::from(self).fmt(f)
            }
            Self::Slower(limit) => write!(f, "slower than {limit} ms"),
            Self::Contains(words) => write!(f, "contains \"{words}\""),
            Self::Lacks(words) => write!(f, "lacks \"{words}\""),
            Self::Above(limit) => write!(f, "above {limit}"),
            Self::Below(limit) => write!(f, "below {limit}"),
            Self::New(None) => f.write_str("has a new item"),
            Self::New(Some(words)) => {
                let all: Vec<&str> = alternatives(words).collect();
                write!(f, "has a new item with \"{}\"", all.join("\" or \""))
            }
            Self::Drops(step) => write!(f, "drops{step}"),
            Self::Rises(step) => write!(f, "rises{step}"),
            Self::Lowest => f.write_str("lower than ever"),
            Self::Matches(regex) => write!(f, "matches {regex}"),
            Self::Unchanged(length) => write!(f, "unchanged for {}", time::show_duration(*length)),
        }
    }
}

/// With three decimals, its point could be taken for a thousands mark.
fn unambiguous(number: f64) -> String {
    let text = number.to_string();
    let has_three = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
    if has_three { text + "0" } else { text }
}

/// The texts of which a new item must contain one.
pub fn alternatives(words: &str) -> impl Iterator<Item = &str> {
    let parts = words.split('|').flat_map(|it| it.split(" or ")).flat_map(|it| it.split(", "));
    parts.map(|it| it.trim_matches([' ', '"', '“', '”'])).filter(|it| !it.is_empty())
}

/// The value of `new`.
fn filter(value: &str) -> Result<String> {
    let (first, rest) = value.split_once(' ').unwrap_or(("", value));
    let first = first.to_lowercase();
    let is_a_limit = ["below", "under", "above", "over"].contains(&&*first);
    if (is_a_limit && number::parse_number(rest).is_some()) || alternatives(value).next().is_none()
    {
        bail!("when new picks items by their words, and not by `{value}`; write when new balcony");
    }
    let is_a_lead = ["contains", "containing", "with"].contains(&&*first);
    Ok(if is_a_lead { rest } else { value }.to_owned())
}

/// A bare number is seconds unless it is too large for that, since few requests take over 30.
fn slowness(text: &str) -> Option<Millis> {
    let text = text.trim_start_matches("than").trim();
    let seconds = text.trim_end_matches(['s', ' ']).parse::<f64>().ok().filter(|it| it.is_finite());
    let millis = match seconds {
        Some(number) if number > 30.0 && !text.ends_with('s') => number as i64,
        Some(seconds) => (seconds * 1000.0) as i64,
        None => time::parse_duration(text).ok()?,
    };
    Some(millis).filter(|millis| *millis > 0)
}
