//! When a page is ready to be read.

use std::time::Duration;

use serde::Deserialize;

/// A page on which nothing has happened for this long is quiet.
const QUIET: Duration = Duration::from_millis(500);
/// Some pages never are. After this long their timers and changing text are not waited for.
const RESTLESS: Duration = Duration::from_secs(6);
/// One that lacks what is wanted, and has nothing left that could bring it, gets this long anyway.
const HOPELESS: Duration = Duration::from_millis(1500);

/// What `page.js` tells of a page.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub is_parsed: bool,
    pub is_loaded: bool,
    /// Of the text that is wanted.
    pub digest: i32,
    /// That text is missing, or is a placeholder.
    pub is_lacking: bool,
    /// One of its lines is.
    pub has_placeholder: bool,
    /// Milliseconds until the first of its timers fires.
    pub next_timer: Option<f64>,
    /// It has an interval, a socket or a worker, which may bring more at any time.
    pub has_live_source: bool,
}

#[derive(Clone, Copy)]
pub struct Look {
    pub state: State,
    pub awaits_a_request: bool,
    /// Since its text changed or a request began or ended.
    pub still_for: Duration,
    pub waited: Duration,
    pub left: Duration,
}

impl Look {
    /// Whether nothing more is on its way, as far as can be told.
    pub fn has_settled(&self) -> bool {
        let patience = RESTLESS.min((self.waited + self.left) / 2).saturating_sub(self.waited);
        let is_quiet =
            self.state.is_loaded && self.still_for >= QUIET && !self.has_timer_within(patience);
        self.state.is_parsed && !self.awaits_a_request && (is_quiet || patience.is_zero())
    }

    /// Whether what it lacks will not come in time.
    pub fn is_hopeless(&self) -> bool {
        let may_go_on = self.state.has_live_source || self.has_timer_within(self.left);
        self.has_settled() && (self.left.is_zero() || (!may_go_on && self.still_for >= HOPELESS))
    }

    /// A page that stays without what is wanted is read too, so that the reader can say what it has.
    pub fn is_ready(&self) -> bool {
        if self.state.is_lacking { self.is_hopeless() } else { self.has_settled() }
    }

    fn has_timer_within(&self, time: Duration) -> bool {
        self.state.next_timer.is_some_and(|millis| millis < time.as_secs_f64() * 1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u64, state: State) -> Look {
        let waited = Duration::from_secs(second);
        let state = State { is_parsed: true, is_loaded: true, ..state };
        Look {
            state,
            awaits_a_request: false,
            still_for: waited,
            waited,
            left: Duration::from_secs(30) - waited,
        }
    }

    /// The first second at which it is ready.
    fn ready_at(look: impl Fn(u64) -> Look) -> Option<u64> {
        (0..=30).find(|second| look(*second).is_ready())
    }

    #[test]
    fn a_page_is_waited_for_as_long_as_it_has_cause() {
        let whole = State::default();
        let lacking = State { is_lacking: true, ..whole };
        assert_eq!(ready_at(|it| at(it, whole)), Some(1));
        assert_eq!(ready_at(|it| at(it, State { next_timer: Some(300.0), ..whole })), Some(6));
        assert_eq!(ready_at(|it| at(it, State { next_timer: Some(60_000.0), ..whole })), Some(1));
        assert_eq!(ready_at(|it| Look { still_for: Duration::ZERO, ..at(it, whole) }), Some(6));
        assert_eq!(ready_at(|it| at(it, lacking)), Some(2));
        assert_eq!(ready_at(|it| at(it, State { has_live_source: true, ..lacking })), Some(30));
        assert_eq!(ready_at(|it| Look { awaits_a_request: true, ..at(it, whole) }), None);
    }
}
