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
    time::{DAY, HOUR, MINUTE, Millis, show_duration},
};

const FAILURES_TO_BREAK: u32 = 3;
/// This many flips in the last ten checks are unstable, and this many calm checks settle it.
const FLIPS: u32 = 4;
const CALM: u32 = 5;
const WINDOW: u16 = (1 << 10) - 1;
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

struct Count {
    confirmed: bool,
    /// A difference was confirmed, or came to nothing.
    flipped: bool,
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
                self.flips = self.flips << 1 & WINDOW;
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
            news.whole = news.whole.take().filter(|_| watch.options.then.is_some());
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

    /// The first check of a new watch: it learns how things are, and needs no confirmation.
    pub fn begin(watch: &Watch, check: &Check) -> Result<(Self, Baseline), String> {
        let mut state = Self { is_current: true, ..Self::default() };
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

    fn count_faults(&mut self, check: &Check) -> Option<News> {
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

    fn count_failures(&mut self, rule: &Rule, check: &Check, why: Option<&String>) -> Option<News> {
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

    /// Counts a check towards confirming a difference.
    fn count(&mut self, watch: &Watch, differs: bool) -> Count {
        let was_pending = self.pending > 0;
        self.pending = if differs { self.pending + 1 } else { 0 };
        let confirmed = self.pending >= watch.confirm();
        if confirmed {
            self.pending = 0;
        }
        Count { confirmed, flipped: confirmed || (was_pending && !differs) }
    }

    /// Notes a flip or a calm check, and says if that makes the watch unstable or settles it.
    fn track_flapping(&mut self, flipped: bool, may_be_unstable: bool) -> Option<NewsKind> {
        self.flips = (self.flips << 1 | u16::from(flipped)) & WINDOW;
        if self.unstable && self.flips.trailing_zeros() >= CALM && self.pending == 0 {
            self.unstable = false;
            self.flips = 0;
            return Some(NewsKind::Settled);
        }
        let tips = !self.unstable && flipped && may_be_unstable && self.flips.count_ones() >= FLIPS;
        self.unstable |= tips;
        tips.then_some(NewsKind::Unstable)
    }

    fn condition(&mut self, watch: &Watch, holds: bool, now: Millis) -> Option<News> {
        if self.pending == 0 {
            self.pending_since = now;
        }
        let Count { confirmed, flipped } = self.count(watch, holds != self.since.is_some());
        let lasted = show_duration(self.pending_since - self.since.unwrap_or(now));
        if confirmed {
            self.since = holds.then_some(self.pending_since);
        }
        let state = if holds { watch.rule.as_started() } else { watch.rule.as_ended() };
        match self.track_flapping(flipped, !watch.is_pushed()) {
            Some(NewsKind::Settled) => {
                let headline = format!("has settled, and {state}");
                Some(news(
                    if holds { NewsKind::Started } else { NewsKind::Settled },
                    headline,
                    &self.shown,
                ))
            }
            Some(_) => Some(news(NewsKind::Unstable, UNSTABLE, "")),
            None if !confirmed => None,
            None if holds => {
                let prices = self.figures.last_move().filter(|_| self.unit == Some(Unit::Money));
                let detail: Vec<_> = [self.shown.clone()].into_iter().chain(prices).collect();
                Some(news(NewsKind::Started, state, detail.join("\n")))
            }
            None => Some(news(NewsKind::Ended, format!("{state}, after {lasted}"), &self.shown)),
        }
    }

    fn repetition(&mut self, watch: &Watch, now: Millis) -> Option<News> {
        // The clock may have been set back.
        self.told_at = self.told_at.min(now);
        self.repeats_at(watch).filter(|at| *at <= now && self.pending == 0)?;
        self.told_at = now;
        let lasted = show_duration(now - self.since?);
        Some(news(
            NewsKind::Still,
            format!("{}, after {lasted}", watch.rule.as_lasting()),
            &self.shown,
        ))
    }

    fn movement(&mut self, watch: &Watch) -> Option<News> {
        let is_news = self.count(watch, self.figures.has_moved(&watch.rule)).confirmed;
        let (headline, detail) = is_news.then(|| self.figures.tell(&watch.rule))??;
        let adds_nothing = headline.ends_with(&self.shown);
        let detail = if adds_nothing { detail } else { format!("{}\n{detail}", self.shown) };
        Some(news(NewsKind::Changed, headline, detail))
    }

    /// `digest` is `None` if the content is known to be as before.
    fn stillness(&mut self, watch: &Watch, digest: Option<u64>, now: Millis) -> Option<News> {
        let Rule::Unchanged(length) = watch.rule else { return None };
        if let Some(digest) = digest.filter(|digest| self.recent != [*digest]) {
            self.recent = vec![digest];
            self.changed_at = now;
        }
        // The clock may have been set back.
        self.changed_at = self.changed_at.min(now);
        self.condition(watch, now - self.changed_at >= length, now)
    }

    fn change(
        &mut self,
        watch: &Watch,
        every: Millis,
        baseline: &mut Baseline,
        new: &Text,
    ) -> Option<News> {
        let digest = diff::digest(&new.plain);
        let (Baseline::Text(old), Some(last)) = (&*baseline, self.recent.last()) else {
            *baseline = Baseline::Text(new.plain.clone());
            self.recent = vec![digest];
            return None;
        };
        let Count { confirmed, flipped } = self.count(watch, digest != *last);
        // A text that keeps taking new values is news each time. It counts as flapping only if it
        // returns to an earlier value, or if it differs at every one of ten frequent checks, as a
        // clock on the page would.
        let is_a_clock = self.flips | 1 << 9 == WINDOW && every <= HOUR;
        let may_be_unstable = self.recent.contains(&digest) || is_a_clock;
        if confirmed {
            self.recent.push(digest);
            self.recent.drain(..self.recent.len().saturating_sub(10));
        }
        let flapping = self.track_flapping(flipped, may_be_unstable);
        if flapping.is_none() && !confirmed {
            return None;
        }
        let changes = diff::lines(old, new);
        let told = match flapping {
            Some(NewsKind::Settled) if changes.short.is_empty() => {
                news(NewsKind::Settled, "has settled as it was", "")
            }
            Some(NewsKind::Settled) => changed("has settled, and changed", changes),
            Some(_) => {
                let advice = "If this is noise, narrow the watch with `select` or `ignore`:";
                return Some(news(
                    NewsKind::Unstable,
                    UNSTABLE,
                    format!("{advice}\n{}", changes.short),
                ));
            }
            None if changes.short.is_empty() => return None,
            // The baseline stays, so that the settled text is compared with the last one told.
            None if self.unstable => return Some(changed("changed", changes)),
            None => changed("changed", changes),
        };
        *baseline = Baseline::Text(new.plain.clone());
        Some(told)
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

const UNSTABLE: &str = "is unstable: it keeps flipping, so I will be quiet until it settles";
const OFFLINE: &str = "this machine was offline";

#[cfg(test)]
mod tests;
