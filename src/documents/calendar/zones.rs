//! What a calendar's `TZID`s mean: an IANA name, a Windows name, or a zone that the file defines.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};

use super::{lines::Component, rule::Rule, values::Stamp, windows_zones};
use crate::{text, time::Zone};

#[derive(Clone)]
pub enum Clock {
    Known(Zone),
    /// In order, and never empty.
    Defined(Rc<[Change]>),
}

/// A change of the offset from UTC.
pub struct Change {
    /// On the clock as it was before.
    at: NaiveDateTime,
    from: TimeDelta,
    to: TimeDelta,
}

impl Clock {
    /// A time that the clocks skip or show twice has the offset from before the change.
    pub fn to_utc(&self, wall: NaiveDateTime) -> NaiveDateTime {
        match self {
            Self::Known(zone) => {
                let before = || zone.offset_from_utc_datetime(&(wall - TimeDelta::days(1)));
                wall - zone
                    .offset_from_local_datetime(&wall)
                    .earliest()
                    .unwrap_or_else(before)
                    .fix()
            }
            Self::Defined(changes) => {
                let is_over =
                    |it: &Change| it.at + (it.to - it.from).max(TimeDelta::zero()) <= wall;
                match changes.partition_point(is_over) {
                    0 => wall - changes[0].from,
                    over => wall - changes[over - 1].to,
                }
            }
        }
    }

    /// Whether `wall` on this clock is no later than a rule's end.
    pub fn is_by(&self, wall: NaiveDateTime, until: Option<Stamp>) -> bool {
        until.is_none_or(|until| match until {
            Stamp::Day(last) => wall.date() <= last,
            Stamp::Local(last) => wall <= last,
            Stamp::Utc(last) => self.to_utc(wall) <= last,
        })
    }
}

pub struct Zones<'a> {
    calendar: &'a Component,
    /// Defined zones are worked out up to this day.
    horizon: NaiveDate,
    /// The reader's.
    pub home: Zone,
    found: RefCell<HashMap<String, Result<Clock, String>>>,
}

impl<'a> Zones<'a> {
    pub fn of(calendar: &'a Component, home: Zone, horizon: NaiveDate) -> Self {
        Self { calendar, horizon, home, found: RefCell::default() }
    }

    /// Without a name it is the calendar's own zone, or else the reader's.
    pub fn clock(&self, name: Option<&str>) -> Result<Clock> {
        let Some(name) = name.map(str::to_owned).or_else(|| self.calendar.text("X-WR-TIMEZONE"))
        else {
            return Ok(Clock::Known(self.home));
        };
        let find = |name: &String| {
            let why = |error| format!("its time zone `{}` {error:#}", text::clip(name, 60));
            self.find(name).map_err(why)
        };
        self.found
            .borrow_mut()
            .entry(name)
            .or_insert_with_key(find)
            .clone()
            .map_err(|why| anyhow!(why))
    }

    /// A name goes before the file's definition, which is often cut short or out of date.
    fn find(&self, name: &str) -> Result<Clock> {
        if let Ok(zone) = windows_zones::iana_name(name).unwrap_or(name).parse() {
            return Ok(Clock::Known(zone));
        }
        let mut definitions = self.calendar.children_named("VTIMEZONE");
        if let Some(definition) = definitions.find(|it| it.text("TZID").as_deref() == Some(name)) {
            return self.define(definition).context("is wrongly defined");
        }
        // As in `/example.org/2005/Europe/Berlin`.
        let mut tails = name.match_indices('/').filter_map(|(at, _)| name.get(at + 1..));
        let zone = tails.find_map(|tail| tail.parse().ok()).filter(|_| name.starts_with('/'));
        zone.map(Clock::Known).context("is unknown")
    }

    fn define(&self, definition: &Component) -> Result<Clock> {
        let mut changes = Vec::new();
        for season in &definition.children {
            let value = |name| season.text(name).with_context(|| format!("{name} is missing"));
            let from = offset(&value("TZOFFSETFROM")?)?;
            let to = offset(&value("TZOFFSETTO")?)?;
            let start = Stamp::parse(&value("DTSTART")?)?.wall();
            let mut times = vec![start];
            for date in season.all("RDATE").flat_map(|dates| dates.value.split(',')) {
                times.push(Stamp::parse(date)?.wall());
            }
            for rule in season.all("RRULE") {
                let rule = Rule::parse(&rule.value, start)?;
                // Outlook's rules begin in 1601, and no event needs their first centuries.
                let repeats = rule.repeats(&(NaiveDate::default()..=self.horizon))?;
                let before = Clock::Defined([Change { at: start, from, to: from }].into());
                times.extend(repeats.into_iter().filter(|at| before.is_by(*at, rule.until)));
            }
            changes.extend(times.into_iter().map(|at| Change { at, from, to }));
        }
        ensure!(!changes.is_empty(), "it has no offsets");
        changes.sort_by_key(|change| change.at);
        Ok(Clock::Defined(changes.into()))
    }
}

/// Such as `+0530`, which may go on with seconds.
fn offset(written: &str) -> Result<TimeDelta> {
    let offset = written.get(..5).and_then(|it| it.parse::<chrono::FixedOffset>().ok());
    let offset = offset.with_context(|| format!("`{}` is no offset", text::clip(written, 20)))?;
    Ok(TimeDelta::seconds(offset.local_minus_utc().into()))
}
