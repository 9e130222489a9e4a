//! The lengths, times and days that a phrase's parts hold, as they were written.

use chrono::{Days, Months, NaiveDate, NaiveTime, TimeDelta, Timelike, Weekday};

use crate::time::{
    Millis, Zone,
    calendar::{MonthDay, WEEKEND},
};

/// Months and days are steps on the calendar, and keep the time of day across a clock change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Length {
    pub months: u32,
    pub days: u32,
    pub millis: Millis,
}

impl Length {
    pub fn has_days(self) -> bool {
        self.months > 0 || self.days > 0
    }

    /// Leaves out `millis`.
    pub fn after(self, date: NaiveDate) -> Option<NaiveDate> {
        let date = date.checked_add_months(Months::new(self.months))?;
        date.checked_add_days(Days::new(self.days.into()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Days(u32),
    Weeks(u32),
    Months(u32),
    Years(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    pub time: NaiveTime,
    pub form: Form,
}

/// How sure it is which half of the day is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// `9pm`, `09:00`, `21:00`.
    Certain,
    /// `24:00`, which is at the end of a day that is named.
    EndOfDay,
    /// `9:00`, which is on the 24-hour clock unless a part of the day says otherwise.
    Digital,
    /// `at 9`, `half past nine`.
    Spoken,
    /// `9`, which is a time only beside a part of the day.
    Bare,
}

impl Form {
    pub fn is_certain(self) -> bool {
        matches!(self, Self::Certain | Self::EndOfDay)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DayPart {
    Morning,
    Afternoon,
    Evening,
    Night,
}

impl DayPart {
    /// The time that is meant when no other is given.
    pub fn usual(self) -> NaiveTime {
        let hour = match self {
            Self::Morning => 9,
            Self::Afternoon => 15,
            Self::Evening => 19,
            Self::Night => 21,
        };
        NaiveTime::MIN + TimeDelta::hours(hour)
    }

    /// The reading of `clock` that falls within this part.
    pub fn place(self, clock: Clock) -> Option<NaiveTime> {
        let fits = |time: &NaiveTime| match (self, time.hour()) {
            (_, 0..5) if clock.form == Form::Bare => false,
            (Self::Morning, hour) => hour < 12,
            (Self::Afternoon, hour) => (12..19).contains(&hour),
            (Self::Evening, hour) => hour >= 16,
            (Self::Night, hour) => !(5..17).contains(&hour),
        };
        let other_half = (!clock.form.is_certain()).then(|| clock.time + TimeDelta::hours(12));
        [clock.time].into_iter().chain(other_half).find(fits)
    }
}

impl Clock {
    /// A spoken hour from 1 to 6 is in the afternoon.
    pub fn likeliest(self) -> NaiveTime {
        match (self.form, self.time.hour()) {
            (Form::Spoken | Form::Bare, 1..=6) => self.time + TimeDelta::hours(12),
            _ => self.time,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Day {
    /// So many days after today.
    Ahead(u32),
    Date(Date),
    OfMonth(Vec<MonthDay>),
}

/// As it was written, so it may not exist.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    pub year: Option<i32>,
    pub month: u32,
    pub day: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Weekdays {
    Each(Vec<Weekday>),
    /// The next one that is not today.
    Next(Weekday),
    /// Once, this is whichever of its days comes first.
    Weekend,
}

impl Weekdays {
    pub fn days(&self) -> &[Weekday] {
        match self {
            Self::Each(days) => days,
            Self::Next(day) => std::slice::from_ref(day),
            Self::Weekend => &WEEKEND,
        }
    }
}

/// A stretch of the calendar that the day lies in. 0 is the present one, and 1 the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Week(i32),
    Month(i32),
    Year(i32),
    NamedMonth(u32),
}

/// A single moment takes the offset that an abbreviation names. A repeating one follows the region's
/// clocks through the year. Each has whichever of the two is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NamedZone {
    pub region: Option<Zone>,
    pub minutes_east: Option<i32>,
}
