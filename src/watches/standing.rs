//! How a watch stands after its last check.

use anyhow::Result;

use super::{Watch, checkpoint::Checkpoint, rule::Tone};
use crate::time::Millis;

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

impl Standing {
    /// `checkpoint` is the job's memory, as it is stored.
    pub fn of(watch: &Watch, checkpoint: &str) -> Result<Self> {
        let Checkpoint { state, .. } = serde_json::from_str(checkpoint)?;
        Ok(match state.since {
            _ if state.faults > 0 => Self::Failing { since: state.faulty_since },
            _ if let Some(behind) = &state.behind => Self::Behind { since: behind.since },
            _ if state.unstable => Self::Unstable,
            Some(since) if watch.rule.is_about_outages() || state.failures == 0 => {
                Self::Holding { since, tone: state.tone(&watch.rule) }
            }
            _ if state.failures > 0 => Self::Failing { since: state.failing_since },
            _ => Self::Calm,
        })
    }
}
