//! When a job runs. The next run is a pure function of the schedule, the zone and the time.

use std::fmt;

use anyhow::{Result, anyhow, ensure};
use chrono::{Timelike, Weekday};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use serde::{Deserialize, Serialize};

use super::{
    Millis, SECOND, Zone, local,
    moment::{MORNING, read_moment, time_of_day},
    parse_duration, parse_moment, show_duration,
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
    Cron(String),
}

impl Schedule {
    pub fn at(text: &str, now: Millis, zone: Zone) -> Result<Self> {
        parse_moment(text, now, zone).map(Self::Once)
    }

    /// Reads a length (`2h`) or days with a time (`weekday 9:00`, `mon, thu at 6pm`).
    pub fn every(text: &str, now: Millis) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let lower = lower.strip_prefix("every ").unwrap_or(&lower);
        match parse_duration(lower) {
            Ok(length) => Ok(Self::Every { length, from: now }),
            Err(_) => weekly(lower).map(Self::Cron).ok_or_else(|| {
                anyhow!("`{text}` is not an interval; write `30m`, `2h`, `1d` or `weekday 9:00`")
            }),
        }
    }

    pub fn cron(line: &str, now: Millis, zone: Zone) -> Result<Self> {
        const HINT: &str =
            "write five fields, minute hour day month weekday, such as `30 8 * * 1-5`";
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        parse_cron(&line).map_err(|why| anyhow!("`{line}` is not a cron line ({why}); {HINT}"))?;
        let schedule = Self::Cron(line);
        ensure!(schedule.next_after(now, zone).is_some(), "{schedule} never runs; {HINT}");
        Ok(schedule)
    }

    /// Splits `in 20m take the bread out` into its schedule and the words after it.
    pub fn leading(text: &str, now: Millis, zone: Zone) -> Result<(Self, &str)> {
        const MOST_WORDS: usize = 12;
        let ends = text.char_indices().filter(|(_, c)| c.is_whitespace()).map(|(at, _)| at);
        let ends: Vec<usize> = ends.take(MOST_WORDS).chain([text.len()]).collect();
        for (head, rest) in ends.into_iter().rev().filter_map(|end| text.split_at_checked(end)) {
            if head.to_lowercase().starts_with("every ") {
                if let Ok(schedule) = Self::every(head, now) {
                    return Ok((schedule, rest.trim()));
                }
            } else if read_moment(head, now, zone).is_some() {
                return Ok((Self::at(head, now, zone)?, rest.trim()));
            }
        }
        Err(anyhow!("I could not find a time at the start"))
    }

    /// The first run strictly after `moment`.
    pub fn next_after(&self, moment: Millis, zone: Zone) -> Option<Millis> {
        match self {
            Self::Once(at) => Some(*at).filter(|at| *at > moment),
            Self::Every { length, from } => {
                Some(from + ((moment - from).max(0).checked_div(*length)? + 1) * length)
            }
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

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once(_) => f.write_str("once"),
            Self::Every { length, .. } => write!(f, "every {}", show_duration(*length)),
            Self::Cron(line) => write!(f, "cron {line}"),
        }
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

/// The cron line for days of the week followed by an optional time.
fn weekly(text: &str) -> Option<String> {
    let days_of = |word: &str| match word.strip_suffix('s').unwrap_or(word) {
        "day" | "morning" => Some("*".to_owned()),
        "weekday" | "workday" => Some("1-5".to_owned()),
        "weekend" => Some("0,6".to_owned()),
        day => Some(day.parse::<Weekday>().ok()?.num_days_from_sunday().to_string()),
    };
    let words: Vec<&str> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let last_day = words.iter().rposition(|word| days_of(word).is_some())?;
    let (days, time) = words.split_at(last_day + 1);
    let days = days.iter().filter(|word| **word != "and").map(|word| days_of(word));
    let days = days.collect::<Option<Vec<_>>>()?;
    let time = match time {
        [] => MORNING,
        ["at", time @ ..] => time_of_day(time, true)?,
        time => time_of_day(time, false)?,
    };
    let days = if days.iter().any(|day| day == "*") { "*".to_owned() } else { days.join(",") };
    Some(format!("{} {} * * {days}", time.minute(), time.hour()))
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
    fn a_reminder_is_split_from_its_time() {
        let cron = |line: &str| Schedule::Cron(line.to_owned());
        for (text, schedule, rest) in [
            ("in 20m take the bread out", Schedule::Once(20 * MINUTE), "take the bread out"),
            ("in 1 minute a day off", Schedule::Once(MINUTE), "a day off"),
            ("at 0:05 3 eggs", Schedule::Once(5 * MINUTE), "3 eggs"),
            ("every weekday 9:00 stand-up", cron("0 9 * * 1-5"), "stand-up"),
            ("every mon and thu at 6pm bins\nout", cron("0 18 * * 1,4"), "bins\nout"),
            ("every day 7:30 plan the day", cron("30 7 * * *"), "plan the day"),
            ("every 5m 喝水", Schedule::Every { length: 5 * MINUTE, from: 0 }, "喝水"),
        ] {
            assert_eq!(Schedule::leading(text, 0, Zone::UTC).unwrap(), (schedule, rest), "{text}");
        }
    }
}
