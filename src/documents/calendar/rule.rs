//! Recurrence rules, on the wall clock. They are expanded here because the rrule crate needs
//! chrono-tz.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Weekday};

use super::values::Stamp;
use crate::text;

const MOST_TIMES_A_DAY: usize = 96;
/// A rule with a count has to be followed from its start.
const MOST_DAYS_FOLLOWED: usize = 200 * 366;
const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];

#[derive(Clone, Copy, PartialEq)]
enum Frequency {
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// An empty list allows everything, and a negative number counts from the end.
pub struct Rule {
    start: NaiveDateTime,
    frequency: Frequency,
    interval: u32,
    count: Option<usize>,
    /// For the caller to apply, since that takes the time zone.
    pub until: Option<Stamp>,
    week_start: Weekday,
    months: Vec<i32>,
    weeks: Vec<i32>,
    year_days: Vec<i32>,
    month_days: Vec<i32>,
    /// Each may say which one of the month or the year it is.
    weekdays: Vec<(Option<i32>, Weekday)>,
    times: Vec<NaiveTime>,
    positions: Vec<i32>,
}

impl Rule {
    pub fn parse(written: &str, start: NaiveDateTime) -> Result<Self> {
        Self::read(&written.to_uppercase(), start)
            .with_context(|| format!("its rule `{}` is not understood", text::clip(written, 100)))
    }

    fn read(written: &str, start: NaiveDateTime) -> Result<Self> {
        let mut parts = Vec::new();
        for part in written.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            parts.push(part.split_once('=').context("a part of it has no value")?);
        }
        parts.retain(|part| !matches!(part, ("RSCALE", "GREGORIAN") | ("SKIP", "OMIT")));
        let mut take = |key: &str| {
            parts.iter().position(|(name, _)| *name == key).map(|at| parts.remove(at).1)
        };
        let positive = |key: &str, value: &str| {
            let number = value.parse::<u32>().ok().filter(|number| *number > 0);
            number.with_context(|| format!("{key} is not a positive number"))
        };
        let mut list = |key: &str, range| numbers(take(key), range).context(key.to_owned());
        let times = times(
            start,
            list("BYHOUR", 0..=23)?,
            list("BYMINUTE", 0..=59)?,
            list("BYSECOND", 0..=59)?,
        )?;
        let mut rule = Self {
            start,
            times,
            months: list("BYMONTH", 1..=12)?,
            weeks: list("BYWEEKNO", -53..=53)?,
            year_days: list("BYYEARDAY", -366..=366)?,
            month_days: list("BYMONTHDAY", -31..=31)?,
            positions: list("BYSETPOS", -366..=366)?,
            frequency: match take("FREQ") {
                Some("DAILY") => Frequency::Daily,
                Some("WEEKLY") => Frequency::Weekly,
                Some("MONTHLY") => Frequency::Monthly,
                Some("YEARLY") => Frequency::Yearly,
                _ => bail!("only daily, weekly, monthly and yearly rules are read"),
            },
            interval: take("INTERVAL").map_or(Ok(1), |value| positive("INTERVAL", value))?,
            count: take("COUNT").map(|it| positive("COUNT", it)).transpose()?.map(|it| it as usize),
            until: take("UNTIL").map(Stamp::parse).transpose()?,
            week_start: take("WKST").map_or(Ok(Weekday::Mon), weekday)?,
            weekdays: take("BYDAY").map_or(Ok(Vec::new()), weekdays)?,
        };
        if let Some((name, _)) = parts.first() {
            bail!("{} is unknown or given twice", text::clip(name, 20));
        }
        ensure!(
            matches!(rule.frequency, Frequency::Monthly | Frequency::Yearly)
                || rule.weekdays.iter().all(|(nth, _)| nth.is_none()),
            "only a monthly or yearly rule can number its weekdays"
        );
        ensure!(
            rule.frequency == Frequency::Yearly || rule.weeks.is_empty(),
            "only a yearly rule can have BYWEEKNO"
        );
        rule.take_missing_days_from_start();
        Ok(rule)
    }

    fn take_missing_days_from_start(&mut self) {
        if !(self.year_days.is_empty() && self.month_days.is_empty() && self.weekdays.is_empty()) {
            return;
        }
        if self.frequency == Frequency::Weekly || !self.weeks.is_empty() {
            self.weekdays.push((None, self.start.weekday()));
        } else if self.frequency != Frequency::Daily {
            self.month_days.push(self.start.day() as i32);
            if self.frequency == Frequency::Yearly && self.months.is_empty() {
                self.months.push(self.start.month() as i32);
            }
        }
    }

    /// Its repeats on these days, in order. The start is not among them, but counts as the first.
    pub fn repeats(&self, days: &RangeInclusive<NaiveDate>) -> Result<Vec<NaiveDateTime>> {
        let mut left = self.count.map_or(usize::MAX, |count| count - 1);
        let first = if self.count.is_some() { 0 } else { self.periods_before(*days.start()) };
        let mut repeats = Vec::new();
        let mut followed = 0;
        for (from, to) in (first..).map_while(|number| self.period(number)) {
            if left == 0 || from > *days.end() {
                break;
            }
            let period = from.iter_days().take_while(|day| *day < to);
            followed += period.clone().count();
            ensure!(followed <= MOST_DAYS_FOLLOWED, "its rule runs for more than 200 years");
            let all: Vec<NaiveDateTime> = period
                .filter(|day| self.allows(*day))
                .flat_map(|day| self.times.iter().map(move |time| day.and_time(*time)))
                .collect();
            let chosen = all.iter().zip(1..).filter(|(at, position)| {
                **at > self.start && is_among(&self.positions, *position, all.len() as i32)
            });
            for (at, _) in chosen.take(left) {
                left -= 1;
                repeats.extend(days.contains(&at.date()).then_some(*at));
            }
        }
        Ok(repeats)
    }

    /// How many periods can be skipped without missing `day`.
    fn periods_before(&self, day: NaiveDate) -> u32 {
        let average = match self.frequency {
            Frequency::Daily => 1.0,
            Frequency::Weekly => 7.0,
            Frequency::Monthly => 30.44,
            Frequency::Yearly => 365.25,
        };
        let days = (day - self.start.date()).num_days() as f64;
        ((days / average) as u32 / self.interval).saturating_sub(1)
    }

    /// The first day of a period and the first after it, unless that is beyond the calendar.
    fn period(&self, number: u32) -> Option<(NaiveDate, NaiveDate)> {
        let steps = number.checked_mul(self.interval)?;
        let start = self.start.date();
        let in_days = |first: NaiveDate, length: u64| {
            let from = first.checked_add_days(Days::new(u64::from(steps) * length))?;
            Some((from, from.checked_add_days(Days::new(length))?))
        };
        let in_months = |first: NaiveDate, length: u32| {
            let from = first.checked_add_months(Months::new(steps.checked_mul(length)?))?;
            Some((from, from.checked_add_months(Months::new(length))?))
        };
        match self.frequency {
            Frequency::Daily => in_days(start, 1),
            Frequency::Weekly => in_days(start.week(self.week_start).checked_first_day()?, 7),
            Frequency::Monthly => in_months(start.with_day(1)?, 1),
            Frequency::Yearly => in_months(start.with_ordinal(1)?, 12),
        }
    }

    fn allows(&self, day: NaiveDate) -> bool {
        let in_month = (day.day() as i32, i32::from(day.num_days_in_month()));
        let in_year = place_in_year(day);
        let counts_in_month = self.frequency == Frequency::Monthly || !self.months.is_empty();
        let is_weekday = |(nth, weekday): &(Option<i32>, Weekday)| {
            let place = if counts_in_month { in_month } else { in_year };
            *weekday == day.weekday() && is_nth_of_its_weekday(nth.as_slice(), place)
        };
        // A week belongs to the year that has its fourth day.
        let is_in_week = || {
            let first = day.week(self.week_start).checked_first_day();
            let fourth = first.and_then(|first| first.checked_add_days(Days::new(3)));
            fourth.is_some_and(|fourth| is_nth_of_its_weekday(&self.weeks, place_in_year(fourth)))
        };
        is_among(&self.months, day.month() as i32, 12)
            && is_among(&self.month_days, in_month.0, in_month.1)
            && is_among(&self.year_days, in_year.0, in_year.1)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(is_weekday))
            && (self.weeks.is_empty() || is_in_week())
    }
}

/// Which day it is, and of how many.
fn place_in_year(day: NaiveDate) -> (i32, i32) {
    (day.ordinal() as i32, 365 + i32::from(day.leap_year()))
}

fn is_among(allowed: &[i32], position: i32, length: i32) -> bool {
    allowed.is_empty() || allowed.contains(&position) || allowed.contains(&(position - length - 1))
}

fn is_nth_of_its_weekday(allowed: &[i32], (day, length): (i32, i32)) -> bool {
    let nth = (day + 6) / 7;
    is_among(allowed, nth, nth + (length - day) / 7)
}

/// In order. Where numbers can count from the end, there is no zero.
fn numbers(list: Option<&str>, range: RangeInclusive<i32>) -> Result<Vec<i32>> {
    let fits = |number: &i32| range.contains(number) && (*number != 0 || *range.start() == 0);
    let read =
        |item: &str| item.trim().parse().ok().filter(fits).context("a number is out of range");
    let mut numbers =
        list.iter().flat_map(|it| it.split(',')).map(read).collect::<Result<Vec<_>>>()?;
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

fn weekday(code: &str) -> Result<Weekday> {
    let number =
        WEEKDAYS.iter().position(|known| *known == code).context("a weekday is unknown")?;
    Ok(Weekday::try_from(number as u8)?)
}

fn weekdays(list: &str) -> Result<Vec<(Option<i32>, Weekday)>> {
    let read = |item: &str| {
        let (nth, code) = item.split_at(item.find(char::is_alphabetic).unwrap_or(0));
        let nth = numbers(Some(nth).filter(|nth| !nth.is_empty()), -53..=53).context("BYDAY")?;
        Ok((nth.first().copied(), weekday(code)?))
    };
    list.split(',').map(str::trim).map(read).collect()
}

fn times(
    start: NaiveDateTime,
    hours: Vec<i32>,
    minutes: Vec<i32>,
    seconds: Vec<i32>,
) -> Result<Vec<NaiveTime>> {
    let or_own = |list: Vec<i32>, own: u32| {
        if list.is_empty() { vec![own] } else { list.into_iter().map(i32::unsigned_abs).collect() }
    };
    let hours = or_own(hours, start.hour());
    let minutes = or_own(minutes, start.minute());
    let seconds = or_own(seconds, start.second());
    ensure!(
        hours.len() * minutes.len() * seconds.len() <= MOST_TIMES_A_DAY,
        "it repeats more than {MOST_TIMES_A_DAY} times a day"
    );
    let mut times = Vec::new();
    for hour in hours {
        for minute in &minutes {
            times.extend(
                seconds.iter().filter_map(|it| NaiveTime::from_hms_opt(hour, *minute, *it)),
            );
        }
    }
    Ok(times)
}
