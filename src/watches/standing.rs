//! How a watch stands after its last check.

use anyhow::Result;

use super::{Watch, checkpoint::Checkpoint, history::Ledger, rule::Tone, state::State};
use crate::{text::number::Notation, time::Millis};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    #[default]
    Calm,
    /// Its condition holds.
    Holding {
        since: Millis,
        tone: Tone,
    },
    /// Its checks fail, or cannot be made.
    Failing {
        since: Millis,
    },
    Unstable,
    /// Its checks fail while the watch that it depends on is down.
    Behind {
        since: Millis,
    },
}

/// What the last check has left, as far as it is shown.
#[derive(Clone, Debug, Default)]
pub struct Latest {
    pub standing: Standing,
    /// `None` while that is not known.
    pub is_up: Option<bool>,
    pub value: Option<f64>,
    pub notation: Notation,
    pub ledger: Ledger,
    pub uses_the_browser: bool,
    pub checked_at: Option<Millis>,
    /// What the last check that could be read has seen.
    pub seen: String,
    /// When that was.
    pub read_at: Option<Millis>,
}

impl Latest {
    /// `checkpoint` is the job's memory, as it is stored.
    pub fn of(watch: &Watch, checkpoint: &str) -> Result<Self> {
        let Checkpoint { state, ledger, checked_at, read_at, browsing, .. } =
            serde_json::from_str(checkpoint)?;
        let is_known = state.faults == 0 && state.behind.is_none() && checked_at > 0;
        Ok(Self {
            standing: Standing::of(watch, &state),
            is_up: is_known.then_some(!state.has_told_of_failing(&watch.rule)),
            value: state.value.filter(|_| is_known && state.failures == 0),
            notation: state.figures.notation,
            ledger,
            uses_the_browser: browsing.is_on(watch),
            checked_at: (checked_at > 0).then_some(checked_at),
            seen: state.shown,
            read_at,
        })
    }
}

impl Standing {
    fn of(watch: &Watch, state: &State) -> Self {
        match state.since {
            _ if state.faults > 0 => Self::Failing { since: state.faulty_since },
            _ if let Some(behind) = &state.behind => Self::Behind { since: behind.since },
            _ if state.unstable => Self::Unstable,
            Some(since) if watch.rule.is_about_outages() || state.failures == 0 => {
                Self::Holding { since, tone: state.tone(&watch.rule) }
            }
            _ if state.failures > 0 => Self::Failing { since: state.failing_since },
            _ => Self::Calm,
        }
    }
}
