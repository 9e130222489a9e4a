//! What is done on a page before it is read.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use url::{Url, form_urlencoded};

/// Each names a CSS selector.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    /// `text` is a secret. A line break at its end is the Enter key.
    Fill {
        fill: String,
        text: String,
    },
    Click {
        click: String,
        #[serde(default)]
        optional: bool,
    },
    Wait {
        wait: String,
    },
}

impl Step {
    pub fn selector(&self) -> &str {
        match self {
            Self::Fill { fill: selector, .. }
            | Self::Click { click: selector, .. }
            | Self::Wait { wait: selector } => selector,
        }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Click { optional: true, .. })
    }

    /// Whether it may send a form, or lead to another page.
    pub fn submits(&self) -> bool {
        match self {
            Self::Fill { text, .. } => text.ends_with('\n'),
            Self::Click { .. } => true,
            Self::Wait { .. } => false,
        }
    }
}

/// The steps at which a visit that has cookies may begin. A form is filled in whole or not at all,
/// since its button's selector may match something else once one is signed in.
pub fn entrances(steps: &[Step]) -> impl Iterator<Item = (usize, &Step)> {
    let follows_a_fill = |at: usize| {
        at > 0 && matches!(steps[at - 1], Step::Fill { .. }) && !steps[at - 1].submits()
    };
    steps.iter().enumerate().filter(move |(at, _)| !follows_a_fill(*at))
}

/// What the steps have typed into `fields`.
fn passwords<'a>(steps: &'a [Step], fields: &BTreeSet<String>) -> impl Iterator<Item = &'a str> {
    steps.iter().filter_map(|step| match step {
        Step::Fill { fill, text } if fields.contains(fill) => Some(text.trim_end_matches('\n')),
        _ => None,
    })
}

/// Blanks the passwords where a page repeats them. A short one could be an ordinary word.
pub fn blank_passwords(steps: &[Step], fields: &BTreeSet<String>, html: String) -> String {
    passwords(steps, fields).filter(|it| it.len() >= 8).fold(html, |html, password| {
        let in_a_link: String = form_urlencoded::byte_serialize(password.as_bytes()).collect();
        html.replace(&*html_escape::encode_text(password), "[secret]")
            .replace(&in_a_link, "[secret]")
    })
}

/// A form that is sent by GET leaves its fields in the address.
pub fn without_passwords(steps: &[Step], fields: &BTreeSet<String>, mut url: Url) -> Url {
    if url.query_pairs().any(|(_, value)| passwords(steps, fields).any(|it| it == value)) {
        url.set_query(None);
    }
    url
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fill { fill, .. } => write!(f, "fill {fill} with [secret]"),
            Self::Click { click, optional: false } => write!(f, "click {click}"),
            Self::Click { click, optional: true } => write!(f, "click {click} if it is there"),
            Self::Wait { wait } => write!(f, "wait for {wait}"),
        }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
