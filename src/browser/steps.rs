//! What is done on a page before it is read.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

/// Each names a CSS selector.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    /// `text` is a secret.
    Fill {
        fill: String,
        text: String,
    },
    Click {
        click: String,
    },
    Wait {
        wait: String,
    },
}

impl Step {
    pub fn selector(&self) -> &str {
        match self {
            Self::Fill { fill: selector, .. }
            | Self::Click { click: selector }
            | Self::Wait { wait: selector } => selector,
        }
    }
}

/// The steps at which a visit that has cookies may begin. A form is filled in whole or not at all,
/// since its button's selector may match something else once one is signed in.
pub fn entrances(steps: &[Step]) -> impl Iterator<Item = (usize, &Step)> {
    let follows_a_fill = |at: usize| at > 0 && matches!(steps[at - 1], Step::Fill { .. });
    steps.iter().enumerate().filter(move |(at, _)| !follows_a_fill(*at))
}

/// Blanks what was typed into `fields` where the page repeats it. A short text could be an ordinary word.
pub fn blank_passwords(steps: &[Step], fields: &BTreeSet<String>, html: String) -> String {
    steps.iter().fold(html, |html, step| match step {
        Step::Fill { fill, text } if fields.contains(fill) && text.len() >= 8 => {
            html.replace(&*html_escape::encode_text(text), "[secret]")
        }
        _ => html,
    })
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fill { fill, .. } => write!(f, "fill {fill} with [secret]"),
            Self::Click { click } => write!(f, "click {click}"),
            Self::Wait { wait } => write!(f, "wait for {wait}"),
        }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
