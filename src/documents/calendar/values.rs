//! Dates, times and lengths as iCalendar writes them.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use regex::Regex;

use crate::text;

static STAMP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]{8})(?:T([0-9]{6})(Z)?)?$").expect("a valid pattern"));
static LENGTH: LazyLock<Regex> = LazyLock::new(|| {
    let [weeks, days] = ["W", "D"].map(|unit| format!("(?:([0-9]{{1,5}}){unit})?"));
    let time = ["H", "M", "S"].map(|unit| format!("(?:([0-9]{{1,8}}){unit})?")).concat();
    Regex::new(&format!(r"^\+?P{weeks}{days}(?:T{time})?$")).expect("a valid pattern")
});

/// Its year has four digits, so adding a [`Length`] to it cannot overflow.
#[derive(Clone, Copy)]
pub enum Stamp {
    Day(NaiveDate),
    Local(NaiveDateTime),
    Utc(NaiveDateTime),
}

impl Stamp {
    pub fn parse(written: &str) -> Result<Self> {
        let bare = written.trim().replace(['-', ':'], "").to_uppercase();
        let read = || {
            let parts = STAMP.captures(&bare)?;
            let day = NaiveDate::parse_from_str(&parts[1], "%Y%m%d").ok()?;
            let Some(time) = parts.get(2) else { return Some(Self::Day(day)) };
            let at = day.and_time(NaiveTime::parse_from_str(time.as_str(), "%H%M%S").ok()?);
            Some(if parts.get(3).is_some() { Self::Utc(at) } else { Self::Local(at) })
        };
        read().with_context(|| format!("`{}` is not a date", text::clip(written, 40)))
    }

    /// What its own clock shows.
    pub fn wall(self) -> NaiveDateTime {
        match self {
            Self::Day(day) => day.into(),
            Self::Local(at) | Self::Utc(at) => at,
        }
    }

    /// The day that it means for an all-day event. Outlook writes that as the day's midnight in
    /// UTC, and Google as its last second, for a zone that neither names. Any zone from 10 hours
    /// behind UTC to 13 ahead gives the same day here.
    pub fn day(self) -> NaiveDate {
        match self {
            Self::Utc(at) if at.second() == 59 => (at + TimeDelta::seconds(1 - 11 * 3600)).date(),
            Self::Utc(at) => (at + TimeDelta::hours(13)).date(),
            _ => self.wall().date(),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Length {
    /// Counted on the calendar, so they may have 23 or 25 hours.
    pub days: TimeDelta,
    pub exact: TimeDelta,
}

impl Length {
    pub fn parse(written: &str) -> Result<Self> {
        let parts = LENGTH.captures(written);
        let parts =
            parts.with_context(|| format!("`{}` is not a length", text::clip(written, 40)))?;
        let number = |at| parts.get(at).map_or(Ok(0), |digits| digits.as_str().parse::<i64>());
        Ok(Self {
            days: TimeDelta::days(number(1)? * 7 + number(2)?),
            exact: TimeDelta::seconds(number(3)? * 3600 + number(4)? * 60 + number(5)?),
        })
    }
}
