//! When a watch speaks: a pure function of what it knew, what it saw and the time.

use serde::{Deserialize, Serialize};

use super::{
    diff,
    extract::{Item, Reading},
};
use crate::{
    domain::{Rule, Watch},
    text,
    time::{DAY, HOUR, Millis, show_duration},
};

const FAILURES_TO_BREAK: u32 = 3;
/// This many flips in the last ten checks are unstable, and this many calm checks settle it.
const FLIPS: u32 = 4;
const CALM: u32 = 5;
const WINDOW: u16 = (1 << 10) - 1;
const CERTIFICATE_DAYS: [Millis; 3] = [1, 7, 14];

/// One check's findings.
#[derive(Clone, Debug)]
pub struct Check {
    pub at: Millis,
    pub took: Millis,
    pub seen: Seen,
    pub certified_until: Option<Millis>,
}

#[derive(Clone, Debug)]
pub enum Seen {
    Content(Reading),
    /// It answered, and its content is as before or does not matter.
    Same,
    Failed(String),
    /// It could not be reached, but nor could anything else.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    #[default]
    None,
    Text(String),
    /// Each known item's id and digest.
    Items(Vec<(u64, u64)>),
}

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
    failing_since: Millis,
    offline_since: Option<Millis>,
    /// The certificate last warned of, and at how many days.
    warned: Option<(Millis, Millis)>,
    pub shown: String,
    pub value: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Changed,
    Started,
    Ended,
    Broken,
    Mended,
    Unstable,
    Settled,
    Certificate,
    /// This machine is back online.
    Online,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub kind: Kind,
    /// Follows the watch's name.
    pub headline: String,
    pub detail: String,
}

fn news(kind: Kind, headline: impl Into<String>, detail: impl Into<String>) -> News {
    News { kind, headline: headline.into(), detail: detail.into() }
}

impl State {
    /// Whether the next check comes early, because something awaits confirmation.
    pub fn is_unsure(&self, rule: &Rule) -> bool {
        let may_break = *rule != Rule::Down && (1..FAILURES_TO_BREAK).contains(&self.failures);
        (self.pending > 0 || may_break) && !self.unstable
    }

    /// Whether an answer that is the same as the last one can have nothing new in it.
    pub fn is_steady(&self) -> bool {
        self.pending == 0 && self.failures == 0 && !self.unstable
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
        let mut all = Vec::new();
        if let Some(since) = self.offline_since.take() {
            let gap = show_duration(now - since);
            all.push(news(Kind::Online, format!("was not checked for {gap}"), OFFLINE));
        }
        let finding = self.find(&watch.rule, check);
        if watch.is_pushed() && matches!((&watch.rule, &check.seen), (Rule::Down, Seen::Same)) {
            self.shown = "it called".to_owned();
            self.value = None;
        }
        all.extend(self.count_failures(&watch.rule, check, finding.as_ref().err()));
        all.extend(match finding {
            Ok(Finding::Holds(holds)) => self.condition(watch, holds, now),
            // Calls are events, each of which is news in full unless it only repeats the last.
            Ok(Finding::Text(text)) if watch.is_pushed() => {
                let seen = vec![diff::digest(text)];
                let is_new = std::mem::replace(&mut self.recent, seen.clone()) != seen;
                is_new.then(|| news(Kind::Changed, "was called", text::head_and_tail(text, 3000)))
            }
            Ok(Finding::Text(text)) => self.change(watch, every, baseline, text),
            Ok(Finding::Items(items)) => new_items(&watch.rule, baseline, items),
            Ok(Finding::Same) => {
                self.flips = self.flips << 1 & WINDOW;
                None
            }
            Err(_) => None,
        });
        all.extend(check.certified_until.and_then(|until| self.certificate(watch, until, now)));
        all
    }

    /// The first check of a new watch: it learns how things are, and needs no confirmation.
    pub fn begin(watch: &Watch, check: &Check) -> Result<(Self, Baseline), String> {
        let mut state = Self::default();
        let mut baseline = Baseline::None;
        match state.find(&watch.rule, check)? {
            Finding::Holds(holds) => state.since = holds.then_some(check.at),
            Finding::Text(text) => drop(state.change(watch, 0, &mut baseline, text)),
            Finding::Items(items) => drop(new_items(&watch.rule, &mut baseline, items)),
            Finding::Same => {}
        }
        Ok((state, baseline))
    }

    fn find<'a>(&mut self, rule: &Rule, check: &'a Check) -> Result<Finding<'a>, String> {
        let reading = match (&check.seen, rule) {
            (Seen::Failed(why), Rule::Down) => {
                self.shown = why.clone();
                self.value = None;
                return Ok(Finding::Holds(true));
            }
            (Seen::Failed(why), Rule::Slower(limit)) if check.took <= *limit => {
                return Err(why.clone());
            }
            (_, Rule::Down | Rule::Slower(_)) => {
                self.value = Some(check.took as f64);
                self.shown = match &check.seen {
                    Seen::Failed(why) => why.clone(),
                    _ => format!("it answered in {} ms", check.took),
                };
                return Ok(Finding::Holds(
                    matches!(rule, Rule::Slower(limit) if check.took > *limit),
                ));
            }
            (Seen::Failed(why), _) => return Err(why.clone()),
            (Seen::Same | Seen::Unknown, _) => return Ok(Finding::Same),
            (Seen::Content(reading), _) => reading,
        };
        let text = match (reading, rule) {
            (Reading::Text(text), _) => text,
            (Reading::Items(items), Rule::Changes | Rule::Contains(_)) => {
                let newest = items.first().map_or("none", |item| &item.title);
                self.shown = format!("a feed of {} items; the first is: {newest}", items.len());
                return Ok(Finding::Items(items));
            }
            _ => {
                return Err("it is a feed, which only `changes` and `contains` can read".to_owned());
            }
        };
        let line_with = |wanted| text.lines().find(|line| contains(line, wanted));
        let shown = text::one_line(text, 300);
        let number = text::read_number(text);
        let no_number = || format!("there is no number in: {}", text::clip(&shown, 100));
        let (finding, shown) = match rule {
            Rule::Contains(wanted) | Rule::Lacks(wanted) => {
                let shown = line_with(wanted).map_or(shown, |line| text::clip(line, 300));
                (Finding::Holds(contains(text, wanted) == matches!(rule, Rule::Contains(_))), shown)
            }
            Rule::Above(limit) => (Finding::Holds(number.ok_or_else(no_number)? > *limit), shown),
            Rule::Below(limit) => (Finding::Holds(number.ok_or_else(no_number)? < *limit), shown),
            _ => (Finding::Text(text), shown),
        };
        // A short text is worth a chart, unless its digits are a time or a date.
        let is_a_figure = matches!(rule, Rule::Above(_) | Rule::Below(_))
            || (text.len() < 20
                && text
                    .split([':', '/', '-'])
                    .filter(|part| part.contains(char::is_numeric))
                    .count()
                    == 1);
        self.shown = shown;
        self.value = number.filter(|_| is_a_figure);
        Ok(finding)
    }

    fn count_failures(&mut self, rule: &Rule, check: &Check, why: Option<&String>) -> Option<News> {
        let was_broken = self.failures >= FAILURES_TO_BREAK && *rule != Rule::Down;
        if why.is_none() && !matches!(check.seen, Seen::Failed(_)) {
            self.failures = 0;
            let lasted = show_duration(check.at - self.failing_since);
            return was_broken
                .then(|| news(Kind::Mended, format!("works again after {lasted}"), ""));
        }
        if self.failures == 0 {
            self.failing_since = check.at;
        }
        self.failures = self.failures.saturating_add(1);
        let why = why?;
        // A failure breaks the run of checks that would confirm anything.
        self.pending = 0;
        let headline = format!("is broken: {FAILURES_TO_BREAK} checks in a row failed");
        (self.failures == FAILURES_TO_BREAK).then(|| news(Kind::Broken, headline, why))
    }

    /// Counts a check towards confirming a difference. Returns whether it has been confirmed,
    /// and whether that or a difference that came to nothing makes this check a flip.
    fn confirms(&mut self, watch: &Watch, differs: bool) -> (bool, bool) {
        let was_pending = self.pending > 0;
        self.pending = if differs { self.pending + 1 } else { 0 };
        let confirmed = self.pending >= watch.confirm();
        if confirmed {
            self.pending = 0;
        }
        (confirmed, confirmed || (was_pending && !differs))
    }

    /// Notes a flip or a calm check, and says if that makes the watch unstable or settles it.
    fn weigh(&mut self, flipped: bool, may_be_unstable: bool) -> Option<Kind> {
        self.flips = (self.flips << 1 | u16::from(flipped)) & WINDOW;
        if self.unstable && self.flips.trailing_zeros() >= CALM && self.pending == 0 {
            self.unstable = false;
            self.flips = 0;
            return Some(Kind::Settled);
        }
        let tips = !self.unstable && flipped && may_be_unstable && self.flips.count_ones() >= FLIPS;
        self.unstable |= tips;
        tips.then_some(Kind::Unstable)
    }

    fn condition(&mut self, watch: &Watch, holds: bool, now: Millis) -> Option<News> {
        if self.pending == 0 {
            self.pending_since = now;
        }
        let (confirmed, flipped) = self.confirms(watch, holds != self.since.is_some());
        let lasted = show_duration(self.pending_since - self.since.unwrap_or(now));
        if confirmed {
            self.since = holds.then_some(self.pending_since);
        }
        let state = describe(&watch.rule, holds);
        match self.weigh(flipped, !watch.is_pushed()) {
            Some(Kind::Settled) => {
                let headline = format!("has settled, and {state}");
                Some(news(if holds { Kind::Started } else { Kind::Settled }, headline, &self.shown))
            }
            Some(_) => Some(news(Kind::Unstable, UNSTABLE, "")),
            None if !confirmed || self.unstable => None,
            None if holds => Some(news(Kind::Started, state, &self.shown)),
            None => Some(news(Kind::Ended, format!("{state}, after {lasted}"), &self.shown)),
        }
    }

    fn change(
        &mut self,
        watch: &Watch,
        every: Millis,
        baseline: &mut Baseline,
        new: &str,
    ) -> Option<News> {
        let digest = diff::digest(new);
        let (Baseline::Text(old), Some(last)) = (&*baseline, self.recent.last()) else {
            *baseline = Baseline::Text(new.to_owned());
            self.recent = vec![digest];
            return None;
        };
        let changes = diff::lines(old, new);
        let (confirmed, flipped) = self.confirms(watch, digest != *last);
        // A value that moves on is news each time. One that comes back is flipping, and one that
        // is different at every frequent check is a clock.
        let is_a_clock = self.flips | 1 << 9 == WINDOW && every <= HOUR;
        let may_be_unstable = self.recent.contains(&digest) || is_a_clock;
        if confirmed {
            self.recent.push(digest);
            self.recent.drain(..self.recent.len().saturating_sub(10));
        }
        let told = match self.weigh(flipped, may_be_unstable) {
            Some(Kind::Settled) if changes.is_empty() => {
                news(Kind::Settled, "has settled as it was", "")
            }
            Some(Kind::Settled) => news(Kind::Changed, "has settled, and changed", changes),
            Some(_) => {
                let advice = "If this is noise, narrow the watch with `select` or `ignore`:";
                return Some(news(Kind::Unstable, UNSTABLE, format!("{advice}\n{changes}")));
            }
            None if !confirmed || self.unstable || changes.is_empty() => return None,
            None => news(Kind::Changed, "changed", changes),
        };
        *baseline = Baseline::Text(new.to_owned());
        Some(told)
    }

    fn certificate(&mut self, watch: &Watch, until: Millis, now: Millis) -> Option<News> {
        let days = CERTIFICATE_DAYS.into_iter().find(|days| until - now <= days * DAY)?;
        if watch.rule != Rule::Down || self.warned.is_some_and(|(of, at)| of == until && at <= days)
        {
            return None;
        }
        self.warned = Some((until, days));
        let headline = format!("has a certificate that expires in {}", show_duration(until - now));
        Some(news(Kind::Certificate, headline, ""))
    }
}

const UNSTABLE: &str = "is unstable: it keeps flipping, so I will be quiet until it settles";
const OFFLINE: &str = "this machine was offline";

enum Finding<'a> {
    Holds(bool),
    Text(&'a str),
    Items(&'a [Item]),
    Same,
}

fn contains(text: &str, wanted: &str) -> bool {
    let plain = |text: &str| text::one_line(text, usize::MAX).to_lowercase();
    plain(text).contains(&plain(wanted))
}

fn new_items(rule: &Rule, baseline: &mut Baseline, items: &[Item]) -> Option<News> {
    let wanted = |item: &Item| match rule {
        Rule::Contains(word) => contains(&item.title, word) || contains(&item.text, word),
        _ => true,
    };
    let Baseline::Items(known) = baseline else {
        *baseline = Baseline::Items(items.iter().map(|item| (item.id, item.digest)).collect());
        return None;
    };
    let detail = diff::items(known, items, wanted);
    (!detail.is_empty()).then(|| news(Kind::Changed, "has news", detail))
}

pub fn describe(rule: &Rule, holds: bool) -> String {
    match (rule, holds) {
        (Rule::Down, false) => "is up".to_owned(),
        (Rule::Contains(text), false) => format!("no longer contains \"{text}\""),
        (Rule::Lacks(text), false) => format!("contains \"{text}\""),
        (Rule::Contains(_) | Rule::Lacks(_), true) => format!("now {rule}"),
        (_, true) => format!("is {rule}"),
        (_, false) => format!("is no longer {rule}"),
    }
}

#[cfg(test)]
mod tests;
