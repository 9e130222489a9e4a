//! The value of `drops` and `rises`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::number::{self, Unit};

/// How far a number has to move.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Any,
    Amount(f64),
    Percent(f64),
}

impl Step {
    pub fn read(text: &str) -> Option<Self> {
        let text = text.trim_start_matches("by ").replace("percent", "%").replace("per cent", "%");
        let amount = number::parse_number(&text).filter(|it| it.value > 0.0)?;
        let step = if amount.unit == Unit::Percent { Self::Percent } else { Self::Amount };
        Some(step(amount.value))
    }

    pub fn is_covered_by(self, distance: f64, from: f64) -> bool {
        let needed = match self {
            Self::Any => 0.0,
            Self::Amount(amount) => amount,
            Self::Percent(share) => from.abs() * share / 100.0,
        };
        // Cents have no exact binary form.
        distance > 0.0 && distance >= needed * (1.0 - 1e-9)
    }
}

/// As it follows `drops`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => Ok(()),
            Self::Amount(amount) => write!(f, " by {amount} or more"),
            Self::Percent(share) => write!(f, " by {share}% or more"),
        }
    }
}
