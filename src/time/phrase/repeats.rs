//! Repetition: `every other week`, `daily`, `twice a day`, and when it starts and ends.

use super::{
    clocks,
    cursor::Cursor,
    dates,
    lengths::{self, Unit},
    numbers::{number, ordinal},
    parts::Part,
    values::{DayPart, Length, Step, Weekdays},
};
use crate::time::{DAY, HOUR, Millis};

const EVERY: &str = "every|each|of every|of each|on every|on each|once every|once each";
const LONGEST_MONTHS: u32 = 1200;

fn every(count: u32, unit: Unit) -> Option<Part> {
    let length = match unit {
        Unit::Millis(each) => Length { millis: each * Millis::from(count), ..Length::default() },
        Unit::Days(each) => Length { days: each * count, ..Length::default() },
        Unit::Months(each) => Length { months: each * count, ..Length::default() },
    };
    interval(length)
}

/// Whole days, weeks and months are steps on the calendar. Anything else is an exact length.
fn interval(length: Length) -> Option<Part> {
    Some(match length {
        Length { months: 0, days: 0, millis: 0 } => return None,
        Length { months: 0, days, millis: 0 } if days % 7 == 0 => Part::Step(Step::Weeks(days / 7)),
        Length { months: 0, days, millis: 0 } => Part::Step(Step::Days(days)),
        Length { months: 0, days, millis } => Part::Pace(Millis::from(days) * DAY + millis),
        Length { months: months @ ..=LONGEST_MONTHS, days: 0, millis: 0 } => match months % 12 {
            0 => Part::Step(Step::Years(months / 12)),
            _ => Part::Step(Step::Months(months)),
        },
        _ => return None,
    })
}

/// `every 20 minutes`, `each month`, `once a week`, `hourly`.
pub fn by_length(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let adverb = cursor.pick(&[
        ("hourly", Unit::Millis(HOUR)),
        ("daily|everyday|once daily", Unit::Days(1)),
        ("weekly", Unit::Days(7)),
        ("fortnightly|biweekly|bi - weekly", Unit::Days(14)),
        ("monthly", Unit::Months(1)),
        ("quarterly", Unit::Months(3)),
        ("yearly|annually", Unit::Months(12)),
    ]);
    if let Some(unit) = adverb {
        return Some(vec![every(1, unit)?]);
    }
    if cursor.take("nightly") {
        return Some(vec![Part::Habit, Part::DayPart(DayPart::Night)]);
    }
    (cursor.take(EVERY) || cursor.take("once a|once an|once per")).then_some(())?;
    cursor.take("single");
    match cursor.attempt(lengths::length) {
        // `every 12 months` goes with a day of the month, and `every year` with a date.
        Some(Length { months: months @ ..=LONGEST_MONTHS, days: 0, millis: 0 })
            if cursor.follows("months") =>
        {
            Some(vec![Part::Step(Step::Months(months))])
        }
        Some(length) => Some(vec![interval(length)?]),
        None => Some(vec![every(1, lengths::unit(cursor)?)?]),
    }
}

/// `every other day`, `every third week`, and the start of `every other Friday`.
pub fn skipping(cursor: &mut Cursor) -> Option<Vec<Part>> {
    cursor.need(EVERY)?;
    let count = if cursor.take("other|alternate") { 2 } else { ordinal(cursor)? };
    (count > 1).then_some(())?;
    let unit = if dates::weekday(&mut { *cursor }).is_some() || cursor.sees("weekend") {
        Unit::Days(7)
    } else if clocks::day_part(&mut { *cursor }).is_some() {
        Unit::Days(1)
    } else {
        lengths::unit(cursor)?
    };
    Some(vec![every(count, unit)?])
}

/// The `every` of `every Monday`, `every morning` and `every 15th`.
pub fn habit(cursor: &mut Cursor) -> Option<Vec<Part>> {
    cursor.need(EVERY)?;
    (!cursor.is_at_end()).then(|| vec![Part::Habit])
}

pub fn times_a_day(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let counted = |cursor: &mut Cursor| number(cursor).filter(|_| cursor.take("times|x"));
    let count = cursor.pick(&[("twice", 2), ("thrice", 3)]).or_else(|| counted(cursor))?;
    cursor.need("a day|per day|daily|every day|each day")?;
    (2..=24).contains(&count).then(|| vec![Part::Step(Step::Days(1)), Part::TimesADay(count)])
}

pub fn exception(cursor: &mut Cursor) -> Option<Vec<Part>> {
    cursor.need("except|except on|except for|but not|but not on|but|excluding")?;
    let weekend = cursor.take("weekend|the weekend|at weekends");
    let weekend = weekend.then(|| Weekdays::Weekend.days().to_vec());
    Some(vec![Part::Except(weekend.or_else(|| Some(dates::set_of_weekdays(cursor)?.0))?)])
}

/// The words that open a start or an end, and `for 10 days`.
pub fn bound(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let part = if cursor.take("starting|starting from|beginning|from|as of") {
        Part::Start
    } else if cursor.take("until|till|til|through|ending|up to") {
        Part::End
    } else if cursor.take("to") {
        Part::To
    } else {
        cursor.need("for|for the next")?;
        return Some(vec![Part::Lasting(lengths::length(cursor)?)]);
    };
    (!cursor.is_at_end()).then(|| vec![part])
}
