//! One `VEVENT`, and the times at which it takes place.

use std::{
    collections::{BTreeMap, HashSet},
    ops::{Range, RangeInclusive},
};

use anyhow::{Context, Result, ensure};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::{
    lines::{Component, Property},
    rule::Rule,
    values::{Length, Stamp},
    zones::{Clock, Zones},
};
use crate::time::Zone;

/// More than any two clocks differ by.
const MARGIN: TimeDelta = TimeDelta::days(2);

pub struct Occurrence<'a> {
    pub event: &'a Component,
    /// In UTC. Whole days begin and end at the reader's midnight.
    pub span: Range<NaiveDateTime>,
    /// If it takes whole days.
    pub days: Option<RangeInclusive<NaiveDate>>,
}

/// A stamp, and the clock that it is on.
struct Moment {
    stamp: Stamp,
    clock: Clock,
}

impl Moment {
    fn read(
        written: &str,
        property: &Property,
        zones: &Zones,
        floating: Option<&Clock>,
    ) -> Result<Self> {
        let stamp = Stamp::parse(written)?;
        let clock = match (stamp, property.parameter("TZID"), floating) {
            (Stamp::Day(_), ..) => Clock::Known(zones.home),
            (Stamp::Utc(_), ..) => Clock::Known(Zone::UTC),
            (Stamp::Local(_), None, Some(clock)) => clock.clone(),
            (Stamp::Local(_), name, _) => zones.clock(name)?,
        };
        Ok(Self { stamp, clock })
    }

    fn utc(&self) -> NaiveDateTime {
        self.clock.to_utc(self.stamp.wall())
    }
}

pub struct Event<'a> {
    source: &'a Component,
    zones: &'a Zones<'a>,
    start: Moment,
}

impl<'a> Event<'a> {
    pub fn read(source: &'a Component, zones: &'a Zones<'a>) -> Result<Self> {
        ensure!(source.is_closed, "it breaks off before its end");
        ensure!(source.first("EXRULE").is_none(), "its EXRULE is not understood");
        let property = source.first("DTSTART").context("it has no start")?;
        let mut start = Moment::read(&property.value, property, zones, None)?;
        // Outlook may write whole days as running from midnight to midnight.
        if source.has("X-MICROSOFT-CDO-ALLDAYEVENT", "TRUE") {
            start =
                Moment { stamp: Stamp::Day(start.stamp.day()), clock: Clock::Known(zones.home) };
        }
        Ok(Self { source, zones, start })
    }

    /// Those that touch `window`, and single ones after it. `replaced` are the `RECURRENCE-ID`s of
    /// the events that each stand in for one of them.
    pub fn occurrences(
        &self,
        window: &Range<NaiveDateTime>,
        replaced: &[&Property],
    ) -> Result<Vec<Occurrence<'a>>> {
        let mut skipped_days = HashSet::new();
        let mut skipped_times = HashSet::new();
        for property in self.source.all("EXDATE").chain(replaced.iter().copied()) {
            for written in items(property) {
                let moment = self.moment(written, property)?;
                if self.is_all_day() || matches!(moment.stamp, Stamp::Day(_)) {
                    skipped_days.insert(moment.stamp.day());
                } else {
                    skipped_times.insert(moment.utc());
                }
            }
        }
        // A time that is given in two ways takes place once.
        let mut by_start = BTreeMap::new();
        for (start, length) in self.starts(window)? {
            let occurrence = self.occurrence(&start, length);
            let day = if self.is_all_day() { start.stamp.day() } else { start.stamp.wall().date() };
            let Range { start, end } = occurrence.span;
            let is_over = end <= window.start && start < window.start;
            if !is_over && !skipped_days.contains(&day) && !skipped_times.contains(&start) {
                by_start.insert(start, occurrence);
            }
        }
        Ok(by_start.into_values().collect())
    }

    fn starts(&self, window: &Range<NaiveDateTime>) -> Result<Vec<(Moment, Length)>> {
        let length = match (self.source.first("DTEND"), self.source.first("DURATION")) {
            (Some(end), _) => self.length_between(&self.start, &self.moment(&end.value, end)?)?,
            (None, Some(length)) => Length::parse(&length.value)?,
            (None, None) => Length::default(),
        };
        let own = |wall| Moment { stamp: Stamp::Local(wall), clock: self.start.clock.clone() };
        let mut starts = vec![(own(self.start.stamp.wall()), length)];
        let earliest = window.start - length.days - length.exact - MARGIN;
        for rule in self.source.all("RRULE") {
            let rule = Rule::parse(&rule.value, self.start.stamp.wall())?;
            let until =
                rule.until.map(|it| if self.is_all_day() { Stamp::Day(it.day()) } else { it });
            let repeats = rule.repeats(&(earliest.date()..=(window.end + MARGIN).date()))?;
            let due =
                repeats.into_iter().filter(|wall| self.start.clock.is_by(*wall, until)).map(own);
            starts
                .extend(due.filter(|start| start.utc() < window.end).map(|start| (start, length)));
        }
        for property in self.source.all("RDATE") {
            for written in items(property) {
                let (start, end) = written.split_once('/').unwrap_or((written, ""));
                let mut start = self.moment(start, property)?;
                if let Stamp::Day(day) = start.stamp {
                    start = own(day.and_time(self.start.stamp.wall().time()));
                }
                let length = match end {
                    "" => length,
                    _ if end.contains('P') => Length::parse(end)?,
                    _ => self.length_between(&start, &self.moment(end, property)?)?,
                };
                starts.push((start, length));
            }
        }
        Ok(starts)
    }

    fn is_all_day(&self) -> bool {
        matches!(self.start.stamp, Stamp::Day(_))
    }

    /// One that names no zone is on the start's clock.
    fn moment(&self, written: &str, property: &Property) -> Result<Moment> {
        Moment::read(written, property, self.zones, Some(&self.start.clock))
    }

    fn length_between(&self, start: &Moment, end: &Moment) -> Result<Length> {
        let length = if self.is_all_day() {
            Length { days: end.stamp.day() - start.stamp.day(), ..Length::default() }
        } else {
            Length { exact: end.utc() - start.utc(), ..Length::default() }
        };
        ensure!(length.days + length.exact >= TimeDelta::zero(), "it ends before it begins");
        Ok(length)
    }

    fn occurrence(&self, start: &Moment, length: Length) -> Occurrence<'a> {
        if !self.is_all_day() {
            let end = start.clock.to_utc(start.stamp.wall() + length.days) + length.exact;
            return Occurrence { event: self.source, span: start.utc()..end, days: None };
        }
        let first = start.stamp.day();
        let count = (length.days + length.exact).num_days().max(1);
        let midnight = |day: NaiveDate| self.start.clock.to_utc(day.and_time(NaiveTime::MIN));
        Occurrence {
            event: self.source,
            span: midnight(first)..midnight(first + TimeDelta::days(count)),
            days: Some(first..=first + TimeDelta::days(count - 1)),
        }
    }
}

fn items(list: &Property) -> impl Iterator<Item = &str> {
    list.value.split(',').map(str::trim).filter(|item| !item.is_empty())
}
