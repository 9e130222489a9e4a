//! From a phrase that repeats to its schedule and its end.

use chrono::{Datelike, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::{
    moment::{Present, misfit},
    parts::{Moment, Phrase, PhraseError},
    values::{Day, DayPart, Period, Step},
};
use crate::time::{
    DAY, MINUTE, Millis, Schedule,
    calendar::{Calendar, Days, MonthDay, WEEK},
};

/// An end that names only a day includes that day.
pub const END_OF_DAY: NaiveTime = NaiveTime::from_hms_opt(23, 59, 59).expect("a valid time");

impl Phrase {
    /// `present` is in the phrase's own zone, if it names one.
    pub fn schedule(&self, present: Present) -> Result<Schedule, PhraseError> {
        let Moment { from_now, shift, day, weekdays, period, .. } = &self.main;
        if from_now.is_some() || shift.is_some() {
            return Err(misfit());
        }
        let has_days = self.step.is_some()
            || self.stretch.is_some()
            || self.except.is_some()
            || day.is_some()
            || weekdays.is_some()
            || period.is_some();
        match self.pace {
            Some(length) if !has_days => self.by_length(length, present),
            _ => self.by_calendar(present).map(Schedule::Calendar),
        }
    }

    pub fn until(
        &self,
        schedule: &Schedule,
        present: Present,
    ) -> Result<Option<Millis>, PhraseError> {
        match (&self.end, self.lasting) {
            (None, None) => Ok(None),
            (Some(moment), None) => {
                let end = moment.resolve(present, END_OF_DAY)?;
                // In `every day 8:00 keep the gate shut until noon`, the end is that of the errand.
                let second = schedule.runs_after(present.now, present.zone).nth(1);
                let is_too_soon = !moment.has_day() && second.is_some_and(|run| run > end);
                if is_too_soon { Err(misfit()) } else { Ok(Some(end)) }
            }
            (None, Some(length)) => {
                let mut runs = schedule.runs_after(present.now, present.zone);
                let (first, second) = runs.next().zip(runs.next()).ok_or_else(misfit)?;
                let end = match schedule {
                    Schedule::Every { from, .. } if *from == present.now => {
                        present.plus(*from, length)
                    }
                    _ => present.plus(first, length).map(|end| end - 1),
                };
                // In `every day for 10 minutes`, the length is that of what is to be done.
                end.filter(|end| *end >= second).map(Some).ok_or_else(misfit)
            }
            (Some(_), Some(_)) => Err(misfit()),
        }
    }

    fn by_length(&self, length: Millis, present: Present) -> Result<Schedule, PhraseError> {
        let start = match (&self.start, self.main.has_time()) {
            (None, false) => return Ok(Schedule::Every { length, from: present.now }),
            (Some(start), false) => start,
            (None, true) if self.main.clocks.is_some() => &self.main,
            (_, true) => return Err(misfit()),
        };
        let first = start.resolve(present, DayPart::Morning.usual())?;
        Ok(Schedule::Every { length, from: first - length })
    }

    fn by_calendar(&self, present: Present) -> Result<Calendar, PhraseError> {
        let start = match &self.start {
            Some(start) => Some(present.wall_at(start.resolve(present, END_OF_DAY)?)),
            None => None,
        };
        let anchor = start.unwrap_or(present.wall_at(present.now));
        let (interval, days) = self.days(anchor)?;
        let names_days = self.main.day.is_some() || self.main.weekdays.is_some();
        let mut times = self.times()?;
        if names_days && times.iter().any(|time| self.main.is_after_its_day(*time)) {
            let why = "that time of night is on the next day; name that day, as in `every Saturday at 00:00`";
            return Err(PhraseError::Refused(why.to_owned()));
        }
        let names_times = !times.is_empty();
        if !names_times {
            let is_from_now = self.start.as_ref().is_none_or(|start| start.from_now.is_some());
            let now = present.wall_at(present.now).time();
            let minute = NaiveTime::from_hms_opt(now.hour(), now.minute(), 0).ok_or_else(misfit)?;
            times.push(if is_from_now && !names_days { minute } else { DayPart::Morning.usual() });
        }
        times.sort_unstable();
        times.dedup();
        let from = match start {
            Some(start) if self.start.as_ref().is_some_and(Moment::has_time) => start,
            _ => anchor.date().and_time(NaiveTime::MIN),
        };
        let zone = self.zone.and_then(|zone| zone.region);
        let mut calendar = Calendar { interval: 1, days, times, from, zone };
        // `every other Friday` starts on the next Friday, and `every 3 weeks` in three weeks.
        if names_days || (names_times && calendar.days == Days::Daily) {
            let after = if start.is_some() { Millis::MIN } else { present.now };
            calendar.from = calendar.next_wall(after, present.zone).ok_or_else(misfit)?;
        }
        calendar.interval = interval;
        calendar.from = calendar.next_wall(present.now, present.zone).ok_or_else(misfit)?;
        Ok(calendar)
    }

    /// The interval and the days. Those that the phrase leaves open are like `anchor`.
    fn days(&self, anchor: NaiveDateTime) -> Result<(u32, Days), PhraseError> {
        let Moment { day, period, day_part, .. } = &self.main;
        let mut weekdays = self.main.weekdays.as_ref().map(|it| it.days().to_vec());
        if let Some(except) = &self.except {
            let kept = weekdays.get_or_insert(WEEK.to_vec());
            kept.retain(|day| !except.contains(day));
        }
        let yearly = |month, day| Days::Yearly { month, day };
        let named = match (day, weekdays, period) {
            (None, None, None) => None,
            (None, Some(days), None) if !days.is_empty() => Some(Days::Weekly(days)),
            (Some(Day::OfMonth(days)), None, None) => Some(Days::Monthly(days.clone())),
            (Some(Day::OfMonth(days)), None, Some(Period::NamedMonth(month))) => match days[..] {
                [day] => Some(yearly(*month, day)),
                _ => return Err(misfit()),
            },
            (Some(Day::Date(date)), None, None) if date.year.is_none() => {
                date.in_year(2000)?;
                Some(yearly(date.month, MonthDay::Number(date.day)))
            }
            _ => return Err(misfit()),
        };
        let same_day = MonthDay::Number(anchor.day());
        Ok(match (self.step, named) {
            (None, None) if day_part.is_some() || self.pace.is_some() => (1, Days::Daily),
            (None, Some(days)) | (Some(Step::Days(1)), Some(days @ Days::Weekly(_))) => (1, days),
            (Some(Step::Days(count)), None) => (count, Days::Daily),
            (Some(Step::Weeks(count)), None) => (count, Days::Weekly(vec![anchor.weekday()])),
            (Some(Step::Months(count)), None) => (count, Days::Monthly(vec![same_day])),
            (Some(Step::Years(count)), None) => (count, yearly(anchor.month(), same_day)),
            (Some(Step::Weeks(count)), Some(days @ Days::Weekly(_)))
            | (Some(Step::Months(count)), Some(days @ Days::Monthly(_)))
            | (Some(Step::Years(count)), Some(days @ Days::Yearly { .. })) => (count, days),
            _ => return Err(misfit()),
        })
    }

    /// The times of each day. There are none if the phrase names none.
    fn times(&self) -> Result<Vec<NaiveTime>, PhraseError> {
        let named = self.main.times()?;
        let waking_hours = (DayPart::Morning.usual(), DayPart::Night.usual());
        match (self.pace, self.times_a_day, self.stretch) {
            (None, None, None) if named.is_empty() => {
                // In `every day until Friday at 9`, the time is that of each run too.
                let bound = self.start.iter().chain(&self.end).find(|it| it.has_time());
                bound.map_or(Ok(named), Moment::times)
            }
            (None, None, None) => Ok(named),
            (None, Some(count), None) if named.len() == count as usize => Ok(named),
            (None, Some(count), stretch) if named.is_empty() => {
                let stretch = stretch.unwrap_or(waking_hours);
                spaced(stretch, span(stretch) / Millis::from(count - 1) / MINUTE * MINUTE)
            }
            (Some(pace), None, stretch) if named.is_empty() => {
                spaced(stretch.unwrap_or((NaiveTime::MIN, END_OF_DAY)), pace)
            }
            _ => Err(misfit()),
        }
    }
}

fn span((first, last): (NaiveTime, NaiveTime)) -> Millis {
    (last - first).num_milliseconds().rem_euclid(DAY)
}

fn spaced(stretch: (NaiveTime, NaiveTime), pace: Millis) -> Result<Vec<NaiveTime>, PhraseError> {
    if pace == 0 || pace % MINUTE != 0 || pace > span(stretch) {
        return Err(misfit());
    }
    let steps = 0..=span(stretch) / pace;
    Ok(steps.map(|step| stretch.0 + TimeDelta::milliseconds(step * pace)).collect())
}
