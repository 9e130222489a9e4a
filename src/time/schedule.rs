//! When a job runs. The next run is a pure function of the schedule, the zone and the time.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use chrono::{NaiveDateTime, NaiveTime, Weekday};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use serde::{Deserialize, Serialize};

use super::{
    Millis, SECOND, Zone,
    calendar::{Calendar, Days, MonthDay, WEEK},
    local, words,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    Once(Millis),
    /// Counted from `from`, so that a late run does not shift those after it.
    Every {
        length: Millis,
        from: Millis,
    },
    Calendar(Calendar),
    Cron(String),
}

impl Schedule {
    pub fn cron(line: &str, now: Millis, zone: Zone) -> Result<Self> {
        const HINT: &str =
            "write five fields, minute hour day month weekday, such as `30 8 * * 1-5`";
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        parse_cron(&line).map_err(|why| anyhow!("`{line}` is not a cron line ({why}); {HINT}"))?;
        let schedule = Self::Cron(line.clone());
        ensure!(schedule.next_after(now, zone).is_some(), "`{line}` never runs; {HINT}");
        Ok(schedule)
    }

    /// In plain words. Only a cron line that they cannot say is shown as it was written.
    pub fn describe(&self, now: Millis, zone: Zone) -> String {
        match self {
            Self::Once(at) => format!("on {}", words::moment(*at, zone)),
            Self::Every { length, from } if *from > now => {
                format!("{}, starting {}", words::pace(*length), words::moment(from + length, zone))
            }
            Self::Every { length, .. } => words::pace(*length),
            Self::Calendar(calendar) => words::calendar(calendar, now, zone),
            Self::Cron(line) => match as_calendar(line) {
                Some(calendar) => words::calendar(&calendar, now, zone),
                None => format!("by the cron line {line}"),
            },
        }
    }

    /// The first run strictly after `moment`.
    pub fn next_after(&self, moment: Millis, zone: Zone) -> Option<Millis> {
        match self {
            Self::Once(at) => Some(*at).filter(|at| *at > moment),
            Self::Every { length, from } => {
                Some(from + ((moment - from).max(0).checked_div(*length)? + 1) * length)
            }
            Self::Calendar(calendar) => calendar.next_after(moment, zone),
            Self::Cron(line) => {
                let start = local(moment - moment.rem_euclid(SECOND), zone);
                let next = parse_cron(line).ok()?.find_next_occurrence(&start, false).ok()?;
                Some(next.timestamp_millis())
            }
        }
    }

    pub fn runs_after(&self, moment: Millis, zone: Zone) -> impl Iterator<Item = Millis> {
        std::iter::successors(self.next_after(moment, zone), move |run| self.next_after(*run, zone))
    }
}

fn parse_cron(line: &str) -> Result<Cron, croner::errors::CronError> {
    // As in crontab, the two day fields are alternatives unless one of them starts with a star.
    let starred = |field| line.split(' ').nth(field).is_some_and(|text| text.starts_with('*'));
    CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .dom_and_dow(starred(2) || starred(4))
        .sloppy_ranges(true)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build()
        .parse(line)
}

/// The same runs as a calendar, if the line has only lists and ranges of numbers.
fn as_calendar(line: &str) -> Option<Calendar> {
    let numbers = |field: &str| {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.parse::<u32>().ok()?..=last.parse().ok()?).filter(|it| !it.is_empty())
        };
        let ranges: Option<Vec<_>> = field.split(',').map(range).collect();
        Some(ranges?.into_iter().flatten().collect::<BTreeSet<u32>>())
    };
    let [minutes, hours, day, "*", weekday] = line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let days = match (day, weekday) {
        ("*", "*") => Days::Daily,
        ("*", weekdays) => {
            let named = numbers(weekdays)?;
            let is_named =
                |day: &Weekday| named.iter().any(|it| it % 7 == day.num_days_from_sunday());
            Days::Weekly(WEEK.into_iter().filter(is_named).collect())
        }
        // Cron skips a month that is too short for the day, and a calendar does not.
        (days, "*") => {
            let days = numbers(days).filter(|days| days.iter().all(|day| *day <= 28))?;
            Days::Monthly(days.into_iter().map(MonthDay::Number).collect())
        }
        _ => return None,
    };
    let minutes = numbers(minutes)?;
    let in_hour =
        |hour| minutes.iter().map(move |minute| NaiveTime::from_hms_opt(hour, *minute, 0));
    let times = numbers(hours)?.into_iter().flat_map(in_hour).collect::<Option<_>>()?;
    Some(Calendar { interval: 1, days, times, from: NaiveDateTime::default(), zone: None })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{MINUTE, show};

    fn moment(iso: &str) -> Millis {
        chrono::DateTime::parse_from_rfc3339(iso).unwrap().timestamp_millis()
    }

    /// The next three runs, in UTC.
    fn runs(line: &str, zone: &str, from: &str) -> Vec<String> {
        let zone = zone.parse().unwrap();
        let schedule = Schedule::cron(line, moment(from), zone).unwrap();
        schedule.runs_after(moment(from), zone).take(3).map(|run| show(run, Zone::UTC)).collect()
    }

    #[test]
    fn cron_runs_in_its_own_zone_across_a_clock_change() {
        assert_eq!(runs("0 8 * * *", "Asia/Tokyo", "2027-01-01T00:00:00Z")[0], "2027-01-01 23:00");
        assert_eq!(
            runs("0 18 * * *", "Europe/London", "2027-03-27T12:00:00Z"),
            ["2027-03-27 18:00", "2027-03-28 17:00", "2027-03-29 17:00"]
        );
    }

    #[test]
    fn a_skipped_time_runs_once_after_the_gap_and_a_repeated_time_once() {
        assert_eq!(
            runs("30 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z"),
            ["2027-03-27 01:30", "2027-03-28 01:00", "2027-03-29 00:30"]
        );
        assert_eq!(
            runs("30 2,14 * * *", "Europe/Berlin", "2027-10-30T20:00:00Z"),
            ["2027-10-31 00:30", "2027-10-31 13:30", "2027-11-01 01:30"]
        );
    }

    #[test]
    fn days_follow_crontab() {
        let from = "2027-01-01T12:00:00Z"; // a Friday
        assert_eq!(runs("0 9 * * 0", "UTC", from), runs("0 9 * * 7", "UTC", from));
        assert_eq!(runs("0 9 * * 1", "UTC", from)[0], "2027-01-04 09:00");
        assert_eq!(
            runs("0 9 13 * 5", "UTC", from),
            ["2027-01-08 09:00", "2027-01-13 09:00", "2027-01-15 09:00"]
        );
        assert_eq!(runs("0 9 */2 * 5", "UTC", from)[0], "2027-01-15 09:00");
        assert_eq!(runs("@daily", "UTC", from)[0], "2027-01-02 00:00");
    }

    #[test]
    fn a_bad_cron_line_gets_an_example() {
        for line in ["", "61 * * * *", "0 0 9 * * *", "0 9 30 2 *", "daily"] {
            let error = Schedule::cron(line, 0, Zone::UTC).unwrap_err().to_string();
            assert!(error.contains("30 8 * * 1-5"), "{line}: {error}");
        }
    }

    #[test]
    fn an_interval_keeps_its_beat_after_a_late_run() {
        let schedule = Schedule::Every { length: MINUTE, from: 500 };
        assert_eq!(schedule.next_after(500, Zone::UTC), Some(MINUTE + 500));
        assert_eq!(schedule.next_after(10 * MINUTE + 700, Zone::UTC), Some(11 * MINUTE + 500));
    }

    #[test]
    fn a_cron_line_is_described_in_words_where_they_say_the_same() {
        for (line, words) in [
            ("0 9 * * 1-5", "every weekday at 09:00"),
            ("30 18 * * 0,6", "every Saturday and Sunday at 18:30"),
            ("0 8,20 1 * *", "every month on the 1st at 08:00 and 20:00"),
            ("0 9 31 * *", "by the cron line 0 9 31 * *"),
            ("*/5 * * * *", "by the cron line */5 * * * *"),
        ] {
            assert_eq!(Schedule::Cron(line.to_owned()).describe(MINUTE, Zone::UTC), words);
        }
    }
}
