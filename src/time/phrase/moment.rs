//! From the parts that name a moment to that moment.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Weekday};

use super::{
    parts::{Moment, PhraseError},
    values::{Clock, Date, Day, DayPart, Form, Length, Period, Weekdays},
};
use crate::time::{MINUTE, Millis, Zone, local, on_the_wall, words};

/// Long enough to hold a 29 February.
const DAYS_SEARCHED: usize = 9 * 366;

/// The present, on the clocks that a phrase is read by.
#[derive(Clone, Copy)]
pub struct Present {
    pub now: Millis,
    pub zone: Zone,
    /// In place of the zone's own offset.
    pub minutes_east: Option<i32>,
    /// The writer's own date, which `today` and `tomorrow` count from.
    pub own_day: NaiveDate,
}

impl Present {
    pub fn wall_at(self, moment: Millis) -> NaiveDateTime {
        match self.minutes_east {
            Some(minutes) => local(moment + Millis::from(minutes) * MINUTE, Zone::UTC),
            None => local(moment, self.zone),
        }
        .naive_local()
    }

    pub fn today(self) -> NaiveDate {
        self.wall_at(self.now).date()
    }

    fn moment_at(self, wall: NaiveDateTime) -> Option<Millis> {
        match self.minutes_east {
            Some(minutes) => Some(on_the_wall(wall, Zone::UTC)? - Millis::from(minutes) * MINUTE),
            None => on_the_wall(wall, self.zone),
        }
    }

    pub fn plus(self, moment: Millis, length: Length) -> Option<Millis> {
        if !length.has_days() {
            return Some(moment + length.millis);
        }
        let wall = self.wall_at(moment);
        Some(self.moment_at(length.after(wall.date())?.and_time(wall.time()))? + length.millis)
    }
}

pub fn misfit() -> PhraseError {
    PhraseError::Unread("its parts do not fit together".to_owned())
}

impl Moment {
    pub fn has_time(&self) -> bool {
        self.clocks.is_some() || self.day_part.is_some()
    }

    pub fn has_day(&self) -> bool {
        self.day.is_some() || self.weekdays.is_some() || self.period.is_some()
    }

    /// Its times of day. There are none if it names none.
    pub fn times(&self) -> Result<Vec<NaiveTime>, PhraseError> {
        match (&self.clocks, self.day_part) {
            (Some(clocks), Some(part)) => {
                clocks.iter().map(|clock| part.place(*clock).ok_or_else(misfit)).collect()
            }
            (Some(clocks), None) => Ok(clocks.iter().map(|clock| clock.likeliest()).collect()),
            (None, part) => Ok(part.map(DayPart::usual).into_iter().collect()),
        }
    }

    /// `24:00` and the small hours of a night come at the end of the day that is named.
    pub fn is_after_its_day(&self, time: NaiveTime) -> bool {
        let ends_the_day = |clock: &Clock| clock.form == Form::EndOfDay && clock.time == time;
        (self.day_part == Some(DayPart::Night) && time.hour() < 12)
            || self.clocks.iter().flatten().any(ends_the_day)
    }

    /// The next moment that fits, or the first if all are past. `usual` is for a day with no time.
    pub fn resolve(&self, present: Present, usual: NaiveTime) -> Result<Millis, PhraseError> {
        if let Some(length) = self.from_now.filter(|_| !self.has_time() && !self.has_day()) {
            return present.plus(present.now, length).ok_or_else(misfit);
        }
        let time = match self.times()?[..] {
            [] if self.has_day() => usual,
            [] => return Err(misfit()),
            [time] => time,
            _ => return Err(several("times")),
        };
        let today =
            if matches!(self.day, Some(Day::Ahead(_))) { present.own_day } else { present.today() };
        let days = self.days(today)?;
        let times = self.alternatives(time, &days, today);
        let is_next_day = (self.has_day() && self.is_after_its_day(time))
            || (self.day == Some(Day::Ahead(0)) && time == NaiveTime::MIN);
        let late = TimeDelta::days(is_next_day.into());
        let walls = days.iter().flat_map(|day| times.iter().map(|time| day.and_time(*time) + late));
        let moments: Vec<Millis> = walls.filter_map(|wall| present.moment_at(wall)).collect();
        let next = moments.iter().find(|moment| **moment > present.now);
        next.or(moments.first()).copied().ok_or_else(misfit)
    }

    /// Today, or with no day named, `at 9` is the next nine o'clock that is not in the night.
    fn alternatives(
        &self,
        time: NaiveTime,
        days: &[NaiveDate],
        today: NaiveDate,
    ) -> Vec<NaiveTime> {
        let is_open = self.day_part.is_none()
            && self.from_now.is_none()
            && (!self.has_day() || days == [today]);
        match self.clocks.as_deref() {
            Some(&[Clock { time: early, form: Form::Spoken }])
                if is_open && (6..12).contains(&early.hour()) =>
            {
                vec![early, early + TimeDelta::hours(12)]
            }
            _ => vec![time],
        }
    }

    /// The days that it can mean, soonest first.
    fn days(&self, today: NaiveDate) -> Result<Vec<NaiveDate>, PhraseError> {
        if matches!(&self.weekdays, Some(Weekdays::Each(days)) if days.len() > 1)
            || matches!(&self.day, Some(Day::OfMonth(days)) if days.len() > 1)
        {
            return Err(several("days"));
        }
        let days = match (self.from_now, &self.day) {
            (Some(length), None) if length.millis == 0 && self.period.is_none() => {
                let day = length.after(today).ok_or_else(misfit)?;
                // `in two weeks on Monday` is the Monday of that week.
                match &self.weekdays {
                    Some(weekdays) if length.days % 7 == 0 => {
                        let week = monday_of(day).iter_days();
                        week.filter(|it| weekdays.days().contains(&it.weekday())).take(1).collect()
                    }
                    _ => vec![day],
                }
            }
            (Some(_), _) => return Err(misfit()),
            (None, Some(Day::Date(date @ Date { year: Some(year), .. }))) => {
                vec![date.in_year(*year)?]
            }
            (None, _) => self.search(today)?,
        };
        if let (Some(day), Some(weekdays)) = (days.first(), &self.weekdays)
            && !weekdays.days().contains(&day.weekday())
        {
            let why = format!("{} is a {}", words::date(*day), words::weekday(day.weekday()));
            return Err(PhraseError::Refused(format!("{why}; give the date or the day alone")));
        }
        match self.shift {
            Some(_) if !self.has_day() => Err(misfit()),
            Some(shift) => Ok(days.first().and_then(|day| shift.after(*day)).into_iter().collect()),
            None => Ok(days),
        }
    }

    fn search(&self, today: NaiveDate) -> Result<Vec<NaiveDate>, PhraseError> {
        let is_vague = self.day.is_none() && self.weekdays.is_none();
        if is_vague
            && matches!(self.period, Some(Period::Week(0) | Period::Month(0) | Period::Year(0)))
        {
            return Err(misfit());
        }
        let fits_day = |day: &NaiveDate| match (&self.day, &self.weekdays) {
            (Some(Day::Ahead(count)), _) => (*day - today).num_days() == i64::from(*count),
            (Some(Day::Date(date)), _) => (day.month(), day.day()) == (date.month, date.day),
            (Some(Day::OfMonth(days)), _) => days.iter().any(|it| it.is_exactly(*day)),
            (None, Some(Weekdays::Next(_))) if *day == today => false,
            (None, Some(weekdays)) => weekdays.days().contains(&day.weekday()),
            (None, None) => true,
        };
        let fits_period = |day: &NaiveDate| match self.period {
            Some(Period::Week(count)) => (*day - monday_of(today)).num_weeks() == i64::from(count),
            Some(Period::Month(count)) => {
                (day.year() - today.year()) * 12 + day.month() as i32 - today.month() as i32
                    == count
            }
            Some(Period::Year(count)) => day.year() - today.year() == count,
            Some(Period::NamedMonth(month)) => day.month() == month,
            None => true,
        };
        // A date that is today's is not put off for a year because its hour has passed.
        let is_a_date = matches!(self.day, Some(Day::Date(_))) || self.period.is_some();
        let days = today.iter_days().take(DAYS_SEARCHED).filter(fits_day).filter(fits_period);
        let days: Vec<NaiveDate> = days.take(if is_a_date { 1 } else { 2 }).collect();
        if let Some(Day::Date(date)) = &self.day {
            date.in_year(2000)?;
        }
        if days.is_empty() {
            return Err(PhraseError::Refused("no such day is to come; give a date".to_owned()));
        }
        Ok(days)
    }
}

impl Date {
    pub fn in_year(self, year: i32) -> Result<NaiveDate, PhraseError> {
        NaiveDate::from_ymd_opt(year, self.month, self.day).ok_or_else(|| {
            PhraseError::Refused(format!("there is no day {} in month {}", self.day, self.month))
        })
    }
}

fn several(what: &str) -> PhraseError {
    PhraseError::Unread(format!("it names several {what}, and does not say `every`"))
}

fn monday_of(day: NaiveDate) -> NaiveDate {
    day - TimeDelta::days(day.weekday().days_since(Weekday::Mon).into())
}
