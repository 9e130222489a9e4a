//! The stretch of the past that a report is about.

use std::ops::Range;

use anyhow::{Context, Result};
use chrono::{Datelike, Months, NaiveDate, NaiveTime};

use super::{DAY, Millis, Zone, local, on_the_wall, parse_duration, show_duration};

#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    pub range: Range<Millis>,
    /// Such as `the last 30d`, or `November 2026`.
    pub name: String,
}

impl Period {
    pub fn usual(now: Millis) -> Self {
        Self::last(30 * DAY, now)
    }

    fn last(length: Millis, now: Millis) -> Self {
        Self { range: now - length..now + 1, name: format!("the last {}", show_duration(length)) }
    }

    /// Reads a length, `today`, `yesterday`, `this month`, `last month`, `November` or `2026-11`.
    pub fn read(text: &str, now: Millis, zone: Zone) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let today = local(now, zone).date_naive();
        let between = |from: NaiveDate, to: NaiveDate, name: String| {
            let [from, to] = [from, to].map(|day| on_the_wall(day.and_time(NaiveTime::MIN), zone));
            Some(Self { range: from.filter(|from| *from <= now)?..to?.min(now + 1), name })
        };
        let month = |first: NaiveDate| {
            between(
                first,
                first.checked_add_months(Months::new(1))?,
                first.format("%B %Y").to_string(),
            )
        };
        let in_year =
            |year| NaiveDate::parse_from_str(&format!("1 {lower} {year}"), "%d %B %Y").ok();
        let read = || match lower.trim_start_matches("the ") {
            "today" => between(today, today.succ_opt()?, lower.clone()),
            "yesterday" => between(today.pred_opt()?, today, lower.clone()),
            "this month" => month(today.with_day(1)?),
            "last month" => month(today.with_day(1)?.pred_opt()?.with_day(1)?),
            "month" => Some(Self::usual(now)),
            "year" => Some(Self::last(365 * DAY, now)),
            _ if let Ok(first) = format!("{lower}-01").parse() => month(first),
            _ if let Some(first) = in_year(today.year()) => {
                month(first).or_else(|| month(in_year(today.year() - 1)?))
            }
            length => {
                let length =
                    parse_duration(length.trim_start_matches("last ").trim_start_matches("past "));
                length.ok().map(|length| Self::last(length, now))
            }
        };
        read().with_context(|| {
            format!("`{text}` is not a period in the past; write 24h, 30d, last month or 2026-11")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::show;

    #[test]
    fn a_period_is_a_length_or_a_part_of_the_local_calendar() {
        let zone: Zone = "Asia/Kolkata".parse().unwrap();
        let now = on_the_wall("2027-01-10T12:00:00".parse().unwrap(), zone).unwrap();
        let read = |text| {
            Period::read(text, now, zone)
                .map(|it| [it.range.start, it.range.end].map(|at| show(at, zone)))
        };
        for (text, from, to) in [
            ("last 7 days", "2027-01-03 12:00", "2027-01-10 12:00"),
            ("Last month", "2026-12-01 00:00", "2027-01-01 00:00"),
            ("november", "2026-11-01 00:00", "2026-12-01 00:00"),
            ("2027-01", "2027-01-01 00:00", "2027-01-10 12:00"),
            ("yesterday", "2027-01-09 00:00", "2027-01-10 00:00"),
        ] {
            assert_eq!(read(text).unwrap(), [from, to]);
        }
        assert!(["30", "2027-02", "rack"].into_iter().all(|text| read(text).is_err()));
    }
}
