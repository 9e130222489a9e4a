//! Counting the checks that fail or cannot be made, until the watch is broken.

use super::{FAILURES_TO_BREAK, State, is_final};
use crate::{
    time::show_duration,
    watches::{
        conditions::{Check, Seen},
        news::{News, NewsKind, news},
        rule::Rule,
    },
};

impl State {
    pub(super) fn count_faults(&mut self, check: &Check) -> Option<News> {
        let Seen::Fault(why) = &check.seen else {
            let was_broken = std::mem::take(&mut self.faults) >= FAILURES_TO_BREAK;
            let lasted = show_duration(check.at - self.faulty_since);
            return was_broken
                .then(|| news(NewsKind::Mended, format!("is checked again after {lasted}"), ""));
        };
        if self.faults == 0 {
            self.faulty_since = check.at;
        }
        self.faults = self.faults.saturating_add(1);
        let headline = "is broken: it cannot be checked from this machine";
        (self.faults == FAILURES_TO_BREAK).then(|| news(NewsKind::Broken, headline, why))
    }

    pub(super) fn count_failures(
        &mut self,
        rule: &Rule,
        check: &Check,
        why: Option<&String>,
    ) -> Option<News> {
        let was_broken = self.failures >= FAILURES_TO_BREAK && !rule.is_about_outages();
        let has_failed = matches!(check.seen, Seen::Failed(_));
        // `slower` takes a timeout as its finding. That neither breaks the watch nor mends it.
        if why.is_none() && has_failed && !rule.is_about_outages() {
            self.failures = if was_broken { self.failures } else { 0 };
            return None;
        }
        if why.is_none() && !has_failed {
            self.failures = 0;
            let lasted = show_duration(check.at - self.failing_since);
            return was_broken
                .then(|| news(NewsKind::Mended, format!("works again after {lasted}"), ""));
        }
        if self.failures == 0 {
            self.failing_since = check.at;
        }
        self.failures = self.failures.saturating_add(1);
        let why = why?;
        // A failure breaks the run of checks that would confirm anything.
        self.pending = 0;
        if is_final(check) && !was_broken {
            self.failures = FAILURES_TO_BREAK;
            return Some(news(NewsKind::Broken, "is broken for now", why));
        }
        let headline = format!("is broken: {FAILURES_TO_BREAK} checks in a row failed");
        (self.failures == FAILURES_TO_BREAK).then(|| news(NewsKind::Broken, headline, why))
    }
}
