//! What each kind of finding brings, once it is confirmed and unless it is flapping.

use super::State;
use crate::{
    text::number::Unit,
    time::{HOUR, Millis, show_duration},
    watches::{
        Watch,
        baseline::Baseline,
        diff,
        news::{News, NewsKind, changed, news},
        reading::Text,
        rule::Rule,
    },
};

/// This many flips in the last ten checks are unstable, and this many calm checks settle it.
const FLIPS: u32 = 4;
const CALM: u32 = 5;
const WINDOW: u16 = (1 << 10) - 1;
const UNSTABLE: &str = "is unstable: it keeps flipping, so I will be quiet until it settles";

struct Count {
    confirmed: bool,
    /// A difference was confirmed, or came to nothing.
    flipped: bool,
}

impl State {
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

    pub(super) fn note_a_calm_check(&mut self) {
        self.flips = self.flips << 1 & WINDOW;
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

    pub(super) fn condition(&mut self, watch: &Watch, holds: bool, now: Millis) -> Option<News> {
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

    pub(super) fn repetition(&mut self, watch: &Watch, now: Millis) -> Option<News> {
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

    pub(super) fn movement(&mut self, watch: &Watch) -> Option<News> {
        let is_news = self.count(watch, self.figures.has_moved(&watch.rule)).confirmed;
        let (headline, detail) = is_news.then(|| self.figures.tell(&watch.rule))??;
        let adds_nothing = headline.ends_with(&self.shown);
        let detail = if adds_nothing { detail } else { format!("{}\n{detail}", self.shown) };
        Some(news(NewsKind::Changed, headline, detail))
    }

    /// `digest` is `None` if the content is known to be as before.
    pub(super) fn stillness(
        &mut self,
        watch: &Watch,
        digest: Option<u64>,
        now: Millis,
    ) -> Option<News> {
        let Rule::Unchanged(length) = watch.rule else { return None };
        if let Some(digest) = digest.filter(|digest| self.recent != [*digest]) {
            self.recent = vec![digest];
            self.changed_at = now;
        }
        // The clock may have been set back.
        self.changed_at = self.changed_at.min(now);
        self.condition(watch, now - self.changed_at >= length, now)
    }

    pub(super) fn change(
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
}
