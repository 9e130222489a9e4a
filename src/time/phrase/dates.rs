//! Days: `tomorrow`, `next Friday`, `24.12.`, `the first Monday of March`.

use chrono::Weekday;

use super::{
    cursor::Cursor,
    numbers::{number, ordinal, ordinal_in_digits},
    parts::Part,
    values::{Date, Day, Period, Weekdays},
};
use crate::time::calendar::{MonthDay, WEEK, WEEKEND, WORKDAYS};

const WEEKDAYS: [&str; 7] = [
    "monday|mon",
    "tuesday|tue|tues",
    "wednesday|wed|weds",
    "thursday|thu|thur|thurs",
    "friday|fri",
    "saturday|sat",
    "sunday|sun",
];
const PLURALS: [&str; 7] =
    ["mondays", "tuesdays", "wednesdays", "thursdays", "fridays", "saturdays", "sundays"];
const WORKDAY: &str = "weekday|workday|week day|work day|working day|business day";
const MONTHS: [&str; 12] = [
    "january|jan",
    "february|feb",
    "march|mar",
    "april|apr",
    "may",
    "june|jun",
    "july|jul",
    "august|aug",
    "september|sep|sept",
    "october|oct",
    "november|nov",
    "december|dec",
];

fn weekday_in(cursor: &mut Cursor, names: &[&str; 7]) -> Option<Weekday> {
    cursor.pick(&names.iter().copied().zip(WEEK).collect::<Vec<_>>())
}

pub fn weekday(cursor: &mut Cursor) -> Option<Weekday> {
    weekday_in(cursor, &WEEKDAYS)
}

pub fn month(cursor: &mut Cursor) -> Option<u32> {
    let month = cursor.position(&MONTHS)?;
    let _ = cursor.need_joined(".");
    Some(month)
}

pub fn named_day(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let ahead = cursor.pick(&[
        ("today", 0),
        ("tomorrow|tmrw|tmr|tmw|tomorow|tommorow|tommorrow", 1),
        ("day after tomorrow|the day after tomorrow", 2),
    ]);
    if let Some(days) = ahead {
        return Some(vec![Part::Day(Day::Ahead(days))]);
    }
    // In `5pm christmas shopping`, the word belongs to the text.
    let may_be_short = cursor.is_at_start() || cursor.sees("on");
    cursor.take("on");
    let feast = cursor.pick(&[
        ("new year's day|new years day", (1, 1)),
        ("valentine's day|valentines day", (2, 14)),
        ("christmas eve", (12, 24)),
        ("christmas day", (12, 25)),
        ("boxing day", (12, 26)),
        ("new year's eve|new years eve", (12, 31)),
    ]);
    let short = [("halloween", (10, 31)), ("christmas|xmas", (12, 25))];
    let (month, day) = feast.or_else(|| cursor.pick(&short).filter(|_| may_be_short))?;
    Some(vec![Part::Day(Day::Date(Date { year: None, month, day }))])
}

/// `next Friday`, `this weekend`, `Mondays and Thursdays`, `mon-fri`.
pub fn days_of_the_week(cursor: &mut Cursor) -> Option<Vec<Part>> {
    cursor.take("on|at|by|over");
    let is_next = cursor.take("next|this coming|the coming|coming|upcoming|this upcoming");
    if !cursor.sees("the sun|the sat") {
        cursor.take("this|the");
    }
    if cursor.take("weekend") {
        let week = is_next.then_some(Part::Period(Period::Week(1)));
        return Some([Part::Weekdays(Weekdays::Weekend)].into_iter().chain(week).collect());
    }
    if is_next {
        return Some(vec![Part::Weekdays(Weekdays::Next(weekday(cursor)?))]);
    }
    let (days, is_habit) = set_of_weekdays(cursor)?;
    let habit = is_habit.then_some(Part::Habit);
    Some([Part::Weekdays(Weekdays::Each(days))].into_iter().chain(habit).collect())
}

/// The days in order, and whether the wording alone says that they repeat.
pub fn set_of_weekdays(cursor: &mut Cursor) -> Option<(Vec<Weekday>, bool)> {
    let group = |cursor: &mut Cursor| {
        if cursor.take(WORKDAY) || cursor.take("weekdays|workdays|working days|business days") {
            return Some((WORKDAYS.to_vec(), true));
        }
        if cursor.take("weekends") {
            return Some((WEEKEND.to_vec(), true));
        }
        if let Some(day) = weekday_in(cursor, &PLURALS) {
            return Some((vec![day], true));
        }
        cursor.attempt(range).or_else(|| Some((vec![weekday(cursor)?], false)))
    };
    let mut groups = cursor.list(group)?;
    // `mon wed fri` and `mon/wed/fri`.
    while let Some(more) = cursor.attempt(|cursor| {
        cursor.take("/");
        cursor.list(group)
    }) {
        groups.extend(more);
    }
    let is_named = |day: &Weekday| groups.iter().any(|(days, _)| days.contains(day));
    Some((WEEK.into_iter().filter(is_named).collect(), groups.iter().any(|(_, habit)| *habit)))
}

fn range(cursor: &mut Cursor) -> Option<(Vec<Weekday>, bool)> {
    cursor.take("from");
    let first = weekday(cursor)?;
    cursor.need("-|to|through|thru")?;
    let last = weekday(cursor)?;
    let days = std::iter::successors(Some(first), |day| (*day != last).then(|| day.succ()));
    Some((days.collect(), true))
}

/// `next week`, `of this month`, `in March`.
pub fn period(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let has_opening = cursor.take("of|in");
    if has_opening && let Some(month) = month(cursor) {
        return Some(vec![Part::Period(Period::NamedMonth(month))]);
    }
    let end = cursor.pick(&[
        ("end of|the end of|at the end of|by the end of", MonthDay::Last),
        (
            "start of|the start of|at the start of|beginning of|the beginning of",
            MonthDay::Number(1),
        ),
    ]);
    let count = cursor.pick(&[("this", 0), ("next|the next|the following", 1)]);
    if count.is_none() {
        end?;
        cursor.take("the");
    }
    let of_month = end.map(|day| Part::Day(Day::OfMonth(vec![day])));
    let is_last = end == Some(MonthDay::Last);
    let (period, day): (fn(i32) -> Period, _) = match cursor.token()? {
        "week" => {
            let day = if is_last { Weekday::Fri } else { Weekday::Mon };
            (Period::Week, end.map(|_| Part::Weekdays(Weekdays::Each(vec![day]))))
        }
        "month" => (Period::Month, of_month),
        "year" => {
            let (month, day) = if is_last { (12, 31) } else { (1, 1) };
            (Period::Year, end.map(|_| Part::Day(Day::Date(Date { year: None, month, day }))))
        }
        "every" | "each" if cursor.take("month") => return Some(vec![of_month?, Part::Habit]),
        _ => return None,
    };
    Some(count.map(|count| Part::Period(period(count))).into_iter().chain(day).collect())
}

/// `the 18th`, `the 1st and 15th`, `the last day of the month`, `first Monday`.
pub fn days_of_the_month(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let is_in_place = cursor.is_at_start()
        || cursor.follows("every|each|month|monthly")
        || WEEKDAYS.iter().any(|names| cursor.follows(names));
    let is_announced = cursor.take("on|on the|the|by the");
    let is_a_word = ordinal_in_digits(&mut { *cursor }).is_none();
    let days = cursor.list(month_day)?;
    let is_of_a_month = cursor.take("of the month|of a month") || cursor.sees("of");
    // In `5pm 2nd dose` and `first aid course`, the word belongs to the text.
    let is_clear = match days[..] {
        [MonthDay::Number(_)] => is_announced || (is_in_place && !is_a_word),
        _ => is_announced || is_in_place,
    };
    (is_clear || is_of_a_month).then(|| vec![Part::Day(Day::OfMonth(days))])
}

fn month_day(cursor: &mut Cursor) -> Option<MonthDay> {
    cursor.take("the|on the");
    // On its own, `last Friday` is in the past.
    let may_be_past = cursor.is_at_start();
    if cursor.take("last") {
        if cursor.take(WORKDAY) {
            return Some(MonthDay::LastWorkday);
        }
        let day = weekday(cursor).filter(|_| !may_be_past || cursor.sees("of|in"));
        return day.map(MonthDay::LastOf).or_else(|| cursor.take("day").then_some(MonthDay::Last));
    }
    let place = ordinal(cursor).filter(|place| (1..=31).contains(place))?;
    if place == 1 && cursor.take(WORKDAY) {
        return Some(MonthDay::FirstWorkday);
    }
    if let Some(day) = weekday(cursor) {
        return (place <= 4).then_some(MonthDay::Nth(place, day));
    }
    if cursor.sees("day of") {
        cursor.take("day");
    }
    Some(MonthDay::Number(place))
}

/// `10 August`, `Dec. 21st, 2030`, `the 3rd of May`, `2030-01-31`.
pub fn date(cursor: &mut Cursor) -> Option<Vec<Part>> {
    cursor.take("on|on the|the|by");
    let day = |cursor: &mut Cursor| ordinal(cursor).or_else(|| number(cursor));
    let iso = |cursor: &mut Cursor| {
        let year = cursor.digits(4..=4)?;
        let next = |cursor: &mut Cursor| cursor.need_joined("-|/|.").and(cursor.digits(1..=2));
        Some(Date { year: year.try_into().ok(), month: next(cursor)?, day: next(cursor)? })
    };
    let day_first = |cursor: &mut Cursor| {
        let day = day(cursor)?;
        cursor.take("of|.|-|/");
        Some(Date { day, month: month(cursor)?, year: year(cursor) })
    };
    let month_first = |cursor: &mut Cursor| {
        let month = month(cursor)?;
        cursor.take("the|-|/");
        Some(Date { month, day: day(cursor)?, year: year(cursor) })
    };
    let date = (cursor.attempt(iso).or_else(|| cursor.attempt(day_first)))
        .or_else(|| cursor.attempt(month_first))?;
    (date.day <= 31).then(|| vec![Part::Day(Day::Date(date))])
}

fn year(cursor: &mut Cursor) -> Option<i32> {
    cursor.attempt(|cursor| {
        cursor.take(",|-|/");
        cursor.digits(4..=4).filter(|year| (1900..2200).contains(year))?.try_into().ok()
    })
}

/// `24.12.`, `24/12/2030`, `24-12-30`.
pub fn digits_day_first(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let (day, month, year) = in_digits(cursor, "/|.|-")?;
    possible(Date { year, month, day })
}

/// `12/24`. Where `digits_day_first` fits too, the phrase has two readings.
pub fn digits_month_first(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let (month, day, year) = in_digits(cursor, "/|-")?;
    possible(Date { year, month, day })
}

fn possible(date: Date) -> Option<Vec<Part>> {
    let is_possible = (1..=12).contains(&date.month) && (1..=31).contains(&date.day);
    is_possible.then(|| vec![Part::Day(Day::Date(date))])
}

fn in_digits(cursor: &mut Cursor, marks: &str) -> Option<(u32, u32, Option<i32>)> {
    cursor.take("on|on the|by");
    let first = cursor.digits(1..=2)?;
    let mark = marks.split('|').find(|mark| cursor.need_joined(mark).is_some())?;
    let second = cursor.digits(1..=2)?;
    let year = cursor.attempt(|cursor| {
        cursor.need_joined(mark)?;
        let short = if cursor.is_joined() { cursor.digits(2..=2) } else { None };
        short.map(|year| year + 2000).or_else(|| cursor.digits(4..=4))?.try_into().ok()
    });
    // `9-11` is more likely a stretch of hours.
    (mark != "-" || year.is_some()).then_some((first, second, year))
}
