//! Schedules that follow the calendar, and so keep their hour when the clocks change.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Weekday};
use serde::{Deserialize, Serialize};

use super::{Millis, Zone, local, on_the_wall};

pub const WORKDAYS: [Weekday; 5] =
    [Weekday::Mon, Weekday::Tue, Weekday::Wed, Weekday::Thu, Weekday::Fri];
pub const WEEKEND: [Weekday; 2] = [Weekday::Sat, Weekday::Sun];
pub const WEEK: [Weekday; 7] = [
    Weekday::Mon,
    Weekday::Tue,
    Weekday::Wed,
    Weekday::Thu,
    Weekday::Fri,
    Weekday::Sat,
    Weekday::Sun,
];

/// More than the longest interval.
const DAYS_SEARCHED: usize = 102 * 366;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calendar {
    /// It runs in one of this many days, weeks, months or years, counted from `from`.
    pub interval: u32,
    pub days: Days,
    /// In order.
    pub times: Vec<NaiveTime>,
    /// Its first run.
    pub from: NaiveDateTime,
    /// Whose clocks it follows, if not those of its job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Zone>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Days {
    Daily,
    Weekly(Vec<Weekday>),
    Monthly(Vec<MonthDay>),
    Yearly { month: u32, day: MonthDay },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MonthDay {
    Number(u32),
    Last,
    /// From the first to the fourth.
    Nth(u32, Weekday),
    LastOf(Weekday),
    FirstWorkday,
    LastWorkday,
}

impl MonthDay {
    pub fn is_exactly(self, date: NaiveDate) -> bool {
        let left = u32::from(date.num_days_in_month()) - date.day();
        let weekday = date.weekday();
        let is_workday = WORKDAYS.contains(&weekday);
        match self {
            Self::Number(day) => date.day() == day,
            Self::Last => left == 0,
            Self::Nth(place, day) => weekday == day && date.day0() / 7 + 1 == place,
            Self::LastOf(day) => weekday == day && left < 7,
            Self::FirstWorkday => {
                (is_workday && date.day() == 1) || (weekday == Weekday::Mon && date.day() <= 3)
            }
            Self::LastWorkday => {
                (is_workday && left == 0) || (weekday == Weekday::Fri && left <= 2)
            }
        }
    }

    /// A month that is too short for the day has its run on its last day.
    fn falls_on(self, date: NaiveDate) -> bool {
        let is_beyond = matches!(self, Self::Number(day) if day > date.day());
        self.is_exactly(date) || (is_beyond && Self::Last.is_exactly(date))
    }
}

impl Calendar {
    /// The first run strictly after `moment`.
    pub fn next_after(&self, moment: Millis, zone: Zone) -> Option<Millis> {
        on_the_wall(self.next_wall(moment, zone)?, self.zone.unwrap_or(zone))
    }

    /// The same, as the date and time that it is set for.
    pub fn next_wall(&self, moment: Millis, zone: Zone) -> Option<NaiveDateTime> {
        let zone = self.zone.unwrap_or(zone);
        let yesterday = local(moment, zone).date_naive().pred_opt()?;
        let days = yesterday.max(self.from.date()).iter_days().take(DAYS_SEARCHED);
        days.filter(|day| self.runs_on(*day)).find_map(|day| {
            let is_over = |time: &NaiveTime| {
                let wall = day.and_time(*time);
                wall < self.from || on_the_wall(wall, zone).is_none_or(|run| run <= moment)
            };
            Some(day.and_time(*self.times.get(self.times.partition_point(is_over))?))
        })
    }

    fn runs_on(&self, date: NaiveDate) -> bool {
        let first = self.from.date();
        let days = (date - first).num_days();
        let years = i64::from(date.year() - first.year());
        let (steps, is_its_day) = match &self.days {
            Days::Daily => (days, true),
            Days::Weekly(weekdays) => {
                let weeks = (days + i64::from(first.weekday().num_days_from_monday())) / 7;
                (weeks, weekdays.contains(&date.weekday()))
            }
            Days::Monthly(month_days) => {
                let months = years * 12 + i64::from(date.month()) - i64::from(first.month());
                (months, month_days.iter().any(|day| day.falls_on(date)))
            }
            Days::Yearly { month, day } => (years, date.month() == *month && day.falls_on(date)),
        };
        is_its_day && steps.checked_rem(self.interval.into()) == Some(0)
    }
}
