//! What a watch looks at, and what counts as news.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::time::Millis;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub source: Source,
    /// A CSS selector, or a JSONPath if it starts with `$`.
    pub select: Option<String>,
    pub rule: Rule,
    /// Lines that match this regex are dropped.
    pub ignore: Option<String>,
    confirm: Option<u32>,
    urgent: Option<bool>,
    /// What the model is to do with the news.
    pub then: Option<String>,
    /// A command to run when the condition starts.
    pub fix: Option<String>,
    /// Its commands run outside the sandbox.
    pub host: bool,
    /// An owner vouched for its address, so its requests have that owner's reach.
    pub vouched: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Url(url::Url),
    Tcp {
        host: String,
        port: u16,
    },
    Command(String),
    /// It is called, at an address with this secret in it.
    Push(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Changes,
    Down,
    Slower(Millis),
    Contains(String),
    Lacks(String),
    Above(f64),
    Below(f64),
}

impl Watch {
    pub fn new(source: Source) -> Self {
        let rule = if matches!(source, Source::Tcp { .. }) { Rule::Down } else { Rule::Changes };
        let (select, ignore, confirm, urgent, then, fix, host, vouched) = <_>::default();
        Self { source, select, rule, ignore, confirm, urgent, then, fix, host, vouched }
    }

    /// Sets what is given. What was never set follows the rule, even when that changes.
    pub fn tune(&mut self, confirm: Option<u32>, urgent: Option<bool>) {
        self.confirm = confirm.or(self.confirm);
        self.urgent = urgent.or(self.urgent);
    }

    /// How many checks in a row must agree before anything is said.
    pub fn confirm(&self) -> u32 {
        self.confirm.unwrap_or(if self.rule.reads_content() || self.is_pushed() { 1 } else { 2 })
    }

    pub fn is_pushed(&self) -> bool {
        matches!(self.source, Source::Push(_))
    }

    /// Whether it speaks during quiet hours.
    pub fn is_urgent(&self) -> bool {
        self.urgent.unwrap_or(self.rule == Rule::Down)
    }

    /// The shell commands that it runs.
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        let check = match &self.source {
            Source::Command(command) => Some(command),
            _ => None,
        };
        check.into_iter().chain(&self.fix)
    }

    /// Whether what one has seen is of any use to the other.
    pub fn looks_like(&self, other: &Self) -> bool {
        (&self.source, &self.select, &self.rule, &self.ignore)
            == (&other.source, &other.select, &other.rule, &other.ignore)
    }
}

impl Rule {
    pub fn reads_words(&self) -> bool {
        matches!(self, Self::Changes | Self::Contains(_) | Self::Lacks(_))
    }

    pub fn reads_content(&self) -> bool {
        !matches!(self, Self::Down | Self::Slower(_))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => {
                let mut shown = url.clone();
                let _ = shown.set_password(None);
                shown.fmt(f)
            }
            Self::Tcp { host, port } => write!(f, "tcp://{host}:{port}"),
            Self::Command(command) => f.write_str(command),
            Self::Push(_) => f.write_str("push"),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changes => f.write_str("changes"),
            Self::Down => f.write_str("down"),
            Self::Slower(limit) => write!(f, "slower than {limit} ms"),
            Self::Contains(text) => write!(f, "contains \"{text}\""),
            Self::Lacks(text) => write!(f, "lacks \"{text}\""),
            Self::Above(limit) => write!(f, "above {limit}"),
            Self::Below(limit) => write!(f, "below {limit}"),
        }
    }
}
