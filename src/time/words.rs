//! Times in plain words, written so that `phrase` reads them back as the same times.

use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Weekday};

use super::{
    HOUR, MINUTE, Millis, SECOND, Zone,
    calendar::{Calendar, Days, MonthDay, WORKDAYS},
    local,
};
use crate::text;

/// From this many evenly spaced times a day, only the first, the last and the gap are named.
const MANY_TIMES: usize = 5;

pub fn weekday(day: Weekday) -> &'static str {
    match day {
        Weekday::Mon => "Monday",
        Weekday::Tue => "Tuesday",
        Weekday::Wed => "Wednesday",
        Weekday::Thu => "Thursday",
        Weekday::Fri => "Friday",
        Weekday::Sat => "Saturday",
        Weekday::Sun => "Sunday",
    }
}

pub fn date(date: NaiveDate) -> String {
    date.format("%-d %B %Y").to_string()
}

fn clock(time: NaiveTime) -> String {
    time.format(if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).to_string()
}

/// Such as `Friday 26 March 2027 at 09:00`.
pub fn moment(moment: Millis, zone: Zone) -> String {
    let wall = local(moment, zone).naive_local();
    format!("{} {} at {}", weekday(wall.weekday()), date(wall.date()), wall.format("%H:%M"))
}

/// Such as `every hour` or `every 1 hour 30 minutes`. Days are left out, since `every day` follows
/// the calendar.
pub fn pace(length: Millis) -> String {
    let counts = [
        (length / HOUR, "hour"),
        (length % HOUR / MINUTE, "minute"),
        (length % MINUTE / SECOND, "second"),
        (length % SECOND, "millisecond"),
    ];
    let counts: Vec<_> = counts.into_iter().filter(|(count, _)| *count > 0).collect();
    if let [(1, unit)] = counts[..] {
        return format!("every {unit}");
    }
    let term = |(count, unit): &(Millis, &str)| text::counted(*count as usize, unit);
    format!("every {}", counts.iter().map(term).collect::<Vec<_>>().join(" "))
}

/// Names the start if the next run is not the one that the other words alone would give.
pub fn calendar(calendar: &Calendar, now: Millis, zone: Zone) -> String {
    let mut text = format!("{}{}", days(calendar), times(&calendar.times));
    if let Some(zone) = calendar.zone {
        text += &format!(" {zone}");
    }
    let unbounded = Calendar { from: NaiveDateTime::default(), ..calendar.clone() };
    if let Some(next) = calendar.next_wall(now, zone)
        && (calendar.interval > 1 || unbounded.next_wall(now, zone) != Some(next))
    {
        text += &format!(", starting {}", date(next.date()));
        if calendar.times.first() != Some(&next.time()) {
            text += &format!(" at {}", clock(next.time()));
        }
    }
    text
}

fn days(Calendar { interval, days, .. }: &Calendar) -> String {
    let every = |unit: &str| match interval {
        1 => format!("every {unit}"),
        2 => format!("every other {unit}"),
        count => format!("every {count} {unit}s"),
    };
    match days {
        Days::Daily => every("day"),
        Days::Weekly(days) if *interval == 1 && *days == WORKDAYS => "every weekday".to_owned(),
        Days::Weekly(days) => {
            let days = listed(days.iter().map(|day| weekday(*day).to_owned()));
            match interval {
                1 => format!("every {days}"),
                _ => format!("{} on {days}", every("week")),
            }
        }
        Days::Monthly(days) => {
            format!("{} on {}", every("month"), listed(days.iter().map(month_day)))
        }
        Days::Yearly { month, day } => {
            let month = u8::try_from(*month).ok().and_then(|month| Month::try_from(month).ok());
            format!(
                "{} on {} of {}",
                every("year"),
                month_day(day),
                month.map_or("?", |it| it.name())
            )
        }
    }
}

fn month_day(day: &MonthDay) -> String {
    match day {
        MonthDay::Number(day @ (1 | 21 | 31)) => format!("the {day}st"),
        MonthDay::Number(day @ (2 | 22)) => format!("the {day}nd"),
        MonthDay::Number(day @ (3 | 23)) => format!("the {day}rd"),
        MonthDay::Number(day) => format!("the {day}th"),
        MonthDay::Last => "the last day".to_owned(),
        MonthDay::Nth(1, day) => format!("the first {}", weekday(*day)),
        MonthDay::Nth(2, day) => format!("the second {}", weekday(*day)),
        MonthDay::Nth(3, day) => format!("the third {}", weekday(*day)),
        MonthDay::Nth(_, day) => format!("the fourth {}", weekday(*day)),
        MonthDay::LastOf(day) => format!("the last {}", weekday(*day)),
        MonthDay::FirstWorkday => "the first weekday".to_owned(),
        MonthDay::LastWorkday => "the last weekday".to_owned(),
    }
}

fn times(times: &[NaiveTime]) -> String {
    let mut gaps = times.array_windows().map(|[a, b]| (*b - *a).num_milliseconds());
    match (times, gaps.next()) {
        ([first, .., last], Some(gap))
            if times.len() >= MANY_TIMES && gap % MINUTE == 0 && gaps.all(|other| other == gap) =>
        {
            format!(", {} from {} to {}", pace(gap), clock(*first), clock(*last))
        }
        _ => format!(" at {}", listed(times.iter().map(|time| clock(*time)))),
    }
}

/// `a, b and c`.
fn listed(items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
