//! Whether a watch uses the browser. It finds that out by itself, and remembers.

use serde::{Deserialize, Serialize};

use super::{
    Watch,
    conditions::Seen,
    news::{News, NewsKind, news},
    probe::Probed,
    sources::Way,
    state::{FAILURES_TO_BREAK, State},
};
use crate::{
    browser, time,
    time::{HOUR, MINUTE, Millis},
};

/// The time between two checks in the browser, unless the watch names one.
pub const INTERVAL: Millis = 15 * MINUTE;
/// A broken watch asks the browser for a second opinion no more often than this.
const SECOND_OPINIONS: Millis = HOUR;

/// It is stored in the checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Browsing {
    /// What the last good visit left. While there is none, pages are fetched plainly.
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<browser::Memory>,
    /// When the browser was last asked in vain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tried_at: Option<Millis>,
}

impl Browsing {
    pub fn after(first: &Probed) -> Self {
        Self { memory: first.memory.clone(), tried_at: None }
    }

    pub fn is_on(&self, watch: &Watch) -> bool {
        self.memory.is_some() || watch.options.needs_the_browser()
    }

    pub fn way(&self, watch: &Watch, state: &State) -> Way<'_> {
        let is_time = state.failures < FAILURES_TO_BREAK
            || self.tried_at.is_none_or(|at| (time::now() - at).abs() > SECOND_OPINIONS);
        if self.is_on(watch) {
            Way::Browser(self.memory.as_ref())
        // What a service lacks is an outage, and telling of that does not wait for the browser.
        } else if is_time && watch.rule.input().is_content() {
            Way::PlainFirst
        } else {
            Way::Plain
        }
    }

    /// Returns news if the watch uses the browser from now on.
    pub fn learn(&mut self, watch: &Watch, probed: &Probed) -> Option<News> {
        let has_worked = matches!(probed.check.seen, Seen::Content(_) | Seen::Same);
        let Some(memory) = probed.memory.as_ref().filter(|_| has_worked) else {
            self.tried_at = probed.tried_the_browser.then_some(probed.check.at).or(self.tried_at);
            return None;
        };
        let is_new = !self.is_on(watch);
        *self = Self { memory: Some(memory.clone()), tried_at: None };
        let detail = "Its page now needs JavaScript. Each check in the browser takes a few seconds, so consider checking less often.";
        is_new.then(|| news(NewsKind::Mended, "is read with the browser from now on", detail))
    }
}
