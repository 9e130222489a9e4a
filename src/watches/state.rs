//! What a watch remembers from check to check, and the news that each check brings. It is a pure
//! function of the state, the check and the time.
//!
//! Three small machines run side by side. The news that a move brings is in brackets.
//!
//! ```text
//! The condition, or a text's change
//!
//!            differs               `confirm` checks in a row
//!   clear ───────────► pending ─────────────────────────────► holding   [Started, or Changed]
//!     ▲                   │                                      │
//!     ├───────────────────┘ agrees again, or a check fails       │
//!     └──────────────────────────────────────────────────────────┘      [Ended]
//!                           `confirm` checks in a row
//!
//! Flapping
//!
//!            4 flips in the last 10 checks
//!   stable ─────────────────────────────────► unstable                  [Unstable]
//!          ◄─────────────────────────────────                           [Settled, or how things are]
//!            5 calm checks
//!
//! Failures, which `down` takes as its condition instead
//!
//!             3 failed checks in a row
//!   working ────────────────────────────────► broken                    [Broken]
//!           ◄────────────────────────────────                           [Mended]
//!             1 good check
//! ```
//!
//! A check made while this machine is offline moves none of them. The next real one brings `Online`.
//! Nor does one that fails while the watch that it depends on is down.
//! Nor does one that a fault on this machine prevented, but three of those bring `Broken`.
//! Whether news is sent is for `alerts::policy` to say.

mod failures;
mod findings;

use serde::{Deserialize, Serialize};

use super::{
    Watch,
    baseline::Baseline,
    conditions::{Check, Finding, Seen},
    diff::{self, Changes},
    movement::Figures,
    news::{News, NewsKind, changed, news},
    reading::{Reading, Text},
    rule::{Rule, Tone},
};
use crate::{
    text,
    text::number::Unit,
    time::{DAY, MINUTE, Millis, show_duration},
};

pub const FAILURES_TO_BREAK: u32 = 3;
/// If a failing site asks for a longer wait than this, no second check is awaited to confirm it.
const LONG_WAIT: Millis = 5 * MINUTE;
const CERTIFICATE_DAYS: [Millis; 3] = [1, 7, 14];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// When the condition started, while it holds.
    pub since: Option<Millis>,
    /// Checks in a row that disagree with what was last confirmed, and when the first was.
    pending: u32,
    pending_since: Millis,
    /// One bit for each of the last checks, the newest lowest: set if it flipped.
    flips: u16,
    pub unstable: bool,
    /// Digests of the last texts, the newest last.
    recent: Vec<u64>,
    /// Failed checks in a row, and when the first was.
    pub failures: u32,
    pub failing_since: Millis,
    /// Checks in a row that could not be made, and when the first was.
    pub faults: u32,
    pub faulty_since: Millis,
    /// Its baseline and `since` come from the present way of reading, which format 1 of a watch did
    /// not have.
    is_current: bool,
    offline_since: Option<Millis>,
    /// The certificate last warned of, and at how many days.
    warned: Option<(Millis, Millis)>,
    pub shown: String,
    pub value: Option<f64>,
    pub unit: Option<Unit>,
    pub figures: Figures,
    /// When the content was last seen to change, for `unchanged`.
    changed_at: Millis,
    /// When the condition was last told, for `repeat`.
    told_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<Behind>,
}

/// Its checks fail, and so do those of a watch that it depends on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Behind {
    /// The name of that watch.
    pub cause: String,
    pub since: Millis,
}

impl State {
    /// Whether the next check comes early, because something awaits confirmation.
    pub fn is_unsure(&self, rule: &Rule) -> bool {
        let may_break = !rule.is_about_outages() && (1..FAILURES_TO_BREAK).contains(&self.failures);
        let may_be_faulty = (1..FAILURES_TO_BREAK).contains(&self.faults);
        (self.pending > 0 || may_break || may_be_faulty) && !self.unstable
    }

    pub fn has_told_of_failing(&self, rule: &Rule) -> bool {
        if rule.is_about_outages() {
            self.since.is_some()
        } else {
            self.failures >= FAILURES_TO_BREAK
        }
    }

    /// Whether the last check found the source down, or could not read it.
    pub fn is_down(&self, rule: &Rule) -> bool {
        self.failures > 0 || (rule.is_about_outages() && self.since.is_some() && self.pending == 0)
    }

    /// When the incident began, if it is confirmed to be down, slow or broken.
    pub fn incident(&self, rule: &Rule) -> Option<Millis> {
        let is_broken = !rule.is_about_outages() && self.failures >= FAILURES_TO_BREAK;
        let is_bad = self.tone(rule) == Tone::Bad;
        self.since.filter(|_| is_bad).or(is_broken.then_some(self.failing_since))
    }

    /// When an incident ended whose end is confirmed at `now`.
    pub fn recovered_at(&self, rule: &Rule, now: Millis) -> Millis {
        Some(self.pending_since).filter(|at| *at > 0 && self.tone(rule) == Tone::Bad).unwrap_or(now)
    }

    /// When the condition that holds is next to be repeated.
    pub fn repeats_at(&self, watch: &Watch) -> Option<Millis> {
        Some(self.since?.max(self.told_at) + watch.options.repeat?.0)
    }

    /// How it is for the user while the condition holds.
    pub fn tone(&self, rule: &Rule) -> Tone {
        rule.tone(self.unit)
    }

    /// Whether an answer that is the same as the last one can have nothing new in it.
    pub fn is_steady(&self) -> bool {
        self.is_current
            && self.pending == 0
            && self.failures == 0
            && self.faults == 0
            && !self.unstable
    }

    /// Takes in a check. `every` is the usual time between two.
    pub fn step(
        &mut self,
        watch: &Watch,
        every: Millis,
        baseline: &mut Baseline,
        check: &Check,
    ) -> Vec<News> {
        let now = check.at;
        if let Seen::Unknown = check.seen {
            self.offline_since.get_or_insert(now);
            return Vec::new();
        }
        let earlier = self.behind.take();
        if let Seen::Behind(cause) = &check.seen {
            let since = earlier.map_or(now, |it| it.since);
            self.behind = Some(Behind { cause: cause.clone(), since });
            self.pending = 0;
            self.failures = 0;
            return Vec::new();
        }
        let mut all = Vec::from_iter(self.count_faults(check));
        if self.faults > 0 {
            return all;
        }
        if let Some(since) = self.offline_since.take() {
            let gap = show_duration(now - since);
            all.push(news(NewsKind::Online, format!("was not checked for {gap}"), OFFLINE));
        }
        let finding = self.observe(&watch.rule, check);
        if watch.is_pushed() && watch.rule.is_about_outages() && check.failure().is_none() {
            self.shown = "it called".to_owned();
            self.value = (check.took > 0).then_some(check.took as f64);
        }
        all.extend(self.count_failures(&watch.rule, check, finding.as_ref().err()));
        if let Ok(finding) = &finding
            && !std::mem::replace(&mut self.is_current, true)
        {
            self.adopt_new_reading(baseline, check, finding.as_ref());
        }
        if is_final(check) && self.since.is_none() && watch.rule.is_about_outages() {
            self.pending_since = now;
            self.pending = watch.confirm() - 1;
        }
        let is_read = finding.is_ok();
        all.extend(match finding {
            Ok(Some(Finding::Holds(holds))) => self.condition(watch, holds, now),
            // Calls are events, each of which is news in full unless it only repeats the last.
            Ok(Some(Finding::Text(Text { plain, summary, .. }))) if watch.is_pushed() => {
                let seen = vec![diff::digest(plain)];
                let is_new = std::mem::replace(&mut self.recent, seen.clone()) != seen
                    || watch.rule == Rule::Called;
                let short = summary.clone().unwrap_or_else(|| text::head_and_tail(plain, 3000));
                is_new.then(|| changed("was called", Changes { short, whole: plain.clone() }))
            }
            Ok(Some(Finding::Text(text))) => self.change(watch, every, baseline, text),
            Ok(Some(Finding::Items(items))) => {
                // A push watch has had no first check, so all that its first call brings is new.
                if watch.is_pushed() && *baseline == Baseline::None {
                    *baseline = Baseline::Feed(Vec::new());
                }
                baseline.add_items(items, &watch.rule)
            }
            Ok(Some(Finding::Figure)) => self.movement(watch),
            Ok(Some(Finding::Digest(digest))) => self.stillness(watch, Some(digest), now),
            Ok(None) if matches!(watch.rule, Rule::Unchanged(_)) => {
                self.stillness(watch, None, now)
            }
            Ok(None) => {
                self.note_a_calm_check();
                None
            }
            Err(_) => None,
        });
        if all.iter().any(|news| news.kind == NewsKind::Started) {
            self.told_at = now;
        }
        all.extend(self.repetition(watch, now).filter(|_| is_read));
        all.extend(check.certified_until.and_then(|until| self.certificate(watch, until, now)));
        for news in &mut all {
            news.said = check.said.clone();
        }
        all
    }

    /// What differs only because it is now read in another way is no news.
    fn adopt_new_reading(
        &mut self,
        baseline: &mut Baseline,
        check: &Check,
        finding: Option<&Finding>,
    ) {
        let is_read_otherwise = match &check.seen {
            Seen::Content(Reading::Text(text)) => text.was_read_otherwise,
            Seen::Content(Reading::Number(_) | Reading::Items(_) | Reading::Stock(_)) => true,
            _ => false,
        };
        if !is_read_otherwise {
            return;
        }
        if !baseline.is_feed() {
            *baseline = Baseline::None;
        }
        // A condition that holds now and was never told is true news, and is left to be found.
        if !matches!(finding, Some(Finding::Holds(true))) {
            self.since = None;
        }
    }

    /// Of a new watch whose first check is left to the scheduler.
    pub fn unchecked() -> Self {
        Self { is_current: true, ..Self::default() }
    }

    /// Takes back a condition that holds, so that the next check alone confirms and tells it.
    pub fn leave_untold(&mut self, watch: &Watch) {
        let Some(since) = self.since.take() else { return };
        self.pending = watch.confirm() - 1;
        self.pending_since = since;
        if watch.rule.is_about_outages() {
            self.failures = 1;
            self.failing_since = since;
        }
    }

    /// The first check of a new watch: it learns how things are, and needs no confirmation.
    pub fn begin(watch: &Watch, check: &Check) -> Result<(Self, Baseline), String> {
        let mut state = Self::unchecked();
        let mut baseline = Baseline::None;
        match state.observe(&watch.rule, check)? {
            Some(Finding::Holds(holds)) => state.since = holds.then_some(check.at),
            Some(Finding::Text(text)) => drop(state.change(watch, 0, &mut baseline, text)),
            Some(Finding::Items(items)) => drop(baseline.add_items(items, &watch.rule)),
            Some(Finding::Digest(digest)) => drop(state.stillness(watch, Some(digest), check.at)),
            Some(Finding::Figure) | None => {}
        }
        Ok((state, baseline))
    }

    /// Applies the rule, and keeps what was seen.
    fn observe<'a>(
        &mut self,
        rule: &'a Rule,
        check: &'a Check,
    ) -> Result<Option<Finding<'a>>, String> {
        let Some(evaluation) = rule.evaluate(check)? else { return Ok(None) };
        if let Some((value, unit)) = evaluation.value.zip(evaluation.unit) {
            let is_on_a_page = matches!(check.seen, Seen::Content(Reading::Number(_)));
            if is_on_a_page && self.figures.is_no_price_now(value, unit, &evaluation.shown) {
                return Err(format!("it is not a price now, but reads: {}", evaluation.shown));
            }
            let former = self.figures.former_currency(&evaluation.shown);
            if let (Finding::Figure, Some(sign)) = (&evaluation.finding, former) {
                return Err(format!("its price was in {sign}, and is now {}", evaluation.shown));
            }
            self.figures.note(value, unit, &evaluation.shown);
        }
        self.shown = evaluation.shown;
        self.value = evaluation.value;
        self.unit = evaluation.unit;
        Ok(Some(evaluation.finding))
    }

    fn certificate(&mut self, watch: &Watch, until: Millis, now: Millis) -> Option<News> {
        let days = CERTIFICATE_DAYS.into_iter().find(|days| until - now <= days * DAY)?;
        if !watch.rule.is_about_outages()
            || self.warned.is_some_and(|(of, at)| of == until && at <= days)
        {
            return None;
        }
        self.warned = Some((until, days));
        let headline = format!("has a certificate that expires in {}", show_duration(until - now));
        Some(news(NewsKind::Certificate, headline, ""))
    }
}

/// Whether the site failed and does not want to be asked again soon.
fn is_final(check: &Check) -> bool {
    check.not_before.is_some_and(|at| at - check.at > LONG_WAIT)
}

const OFFLINE: &str = "this machine was offline";

#[cfg(test)]
mod tests;
