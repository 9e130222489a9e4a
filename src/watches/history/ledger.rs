//! Turning checks into samples and incidents.
//!
//! What a check finds stands until the next one is due. Time beyond that, as when Lapwing is down or
//! the watch is paused, is neither up nor down.

use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{
    domain::Job,
    store::{Sample, Tx},
    text,
    time::{HOUR, MINUTE, Millis, SECOND},
    watches::{
        Watch,
        conditions::{Check, Seen},
        state::State,
    },
};

/// What the history is waiting to hear the end of.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    stretch: Option<Stretch>,
    /// When the open incident began.
    incident: Option<Millis>,
    /// The hour in which old samples were last summed up.
    hour: i64,
}

/// The time from the last check to the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Stretch {
    from: Millis,
    due_at: Millis,
    is_down: bool,
}

impl Stretch {
    /// When it stopped being watched, as seen at `now`. A check that is a little late leaves no gap.
    fn end(self, now: Millis) -> Millis {
        let slack = ((self.due_at - self.from) / 2).clamp(SECOND, 5 * MINUTE);
        if now <= self.due_at + slack { now } else { self.due_at }
    }

    fn sample(self, period: Range<Millis>) -> Sample {
        let watched = (self.end(period.end) - self.from.max(period.start)).max(0);
        Sample {
            at: period.end,
            watched,
            down: if self.is_down { watched } else { 0 },
            value: None,
        }
    }
}

impl Ledger {
    /// The part of `period` since the last check, which is in no stored sample yet.
    pub fn unrecorded(&self, period: Range<Millis>) -> Sample {
        self.stretch.map(|stretch| stretch.sample(period)).unwrap_or_default()
    }

    /// For a heartbeat that is resumed, which stands as it did until a call is due.
    pub fn reopen(&mut self, now: Millis, due_at: Millis, is_down: bool) {
        self.stretch.get_or_insert(Stretch { from: now, due_at, is_down });
    }

    /// Ends the time that the last check stands for, and returns it.
    pub fn close(&mut self, now: Millis) -> Option<Sample> {
        Some(self.stretch.take()?.sample(Millis::MIN..now))
    }

    /// `state` is the one after the check, and `job` has the time of the next.
    pub async fn enter(
        &mut self,
        tx: &mut Tx,
        job: &Job,
        watch: &Watch,
        state: &State,
        check: &Check,
    ) -> Result<()> {
        let now = check.at;
        let is_made = matches!(check.seen, Seen::Content(_) | Seen::Same | Seen::Failed(_));
        let value = state.value.filter(|_| is_made && state.failures == 0);
        let sample = Sample { at: now, value, ..self.unrecorded(Millis::MIN..now) };
        if sample.watched > 0 || value.is_some() {
            tx.add_sample(job.id, &sample).await?;
        }
        let is_a_webhook = watch.is_pushed() && !watch.rule.is_about_outages();
        let due_at = job.next_at.filter(|_| is_made && !is_a_webhook);
        self.stretch =
            due_at.map(|due_at| Stretch { from: now, due_at, is_down: state.is_down(&watch.rule) });
        let incident = state.incident(&watch.rule);
        if incident != self.incident {
            if let Some(began_at) = std::mem::replace(&mut self.incident, incident) {
                tx.close_incident(job.id, began_at, state.recovered_at(&watch.rule, now)).await?;
            }
            if let Some(began_at) = incident {
                let cause = check.failure().unwrap_or(&state.shown);
                tx.open_incident(job.id, began_at, &text::one_line(cause, 200)).await?;
            }
        }
        if std::mem::replace(&mut self.hour, now / HOUR) != now / HOUR {
            tx.roll_up(job.id, now).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_stands_until_the_next_is_due_and_no_longer() {
        let stretch = Stretch { from: 0, due_at: 10 * MINUTE, is_down: true };
        let down = |period: Range<i64>| {
            stretch.sample(period.start * MINUTE..period.end * MINUTE).down / MINUTE
        };
        assert_eq!([0..4, 0..12, 0..600, 7..9, 300..600, -9..-1].map(down), [4, 12, 10, 2, 0, 0]);
    }
}
