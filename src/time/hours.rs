//! A stretch of each day, such as a chat's quiet hours.

use std::{fmt, str::FromStr};

use anyhow::{Context, Error, Result};
use chrono::NaiveTime;

use super::{MINUTE, Millis, Zone, local, phrase::parse_time_of_day};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hours {
    from: NaiveTime,
    to: NaiveTime,
}

impl Hours {
    /// The first moment, from `now` on, that is outside these hours.
    pub fn end_after(self, now: Millis, zone: Zone) -> Millis {
        let is_inside = |moment: &Millis| {
            let time = local(*moment, zone).time();
            if self.from < self.to {
                (self.from..self.to).contains(&time)
            } else {
                !(self.to..self.from).contains(&time)
            }
        };
        // Walking the minutes needs no thought about the night when the clocks change.
        let minutes = (1..=2 * 24 * 60).map(|count| (now / MINUTE + count) * MINUTE);
        [now].into_iter().chain(minutes).find(|moment| !is_inside(moment)).unwrap_or(now)
    }
}

impl FromStr for Hours {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase().replace(" to ", "-");

        let read = || {
            let (from, to) = lower.split_once(['-', '–'])?;
            let hours = Self { from: parse_time_of_day(from)?, to: parse_time_of_day(to)? };
            Some(hours).filter(|it| it.from != it.to)
        };
        read().with_context(|| format!("`{text}` is not a stretch of the day; write 23:00-07:00"))
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.from.format("%H:%M"), self.to.format("%H:%M"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::show;

    #[test]
    fn quiet_ends_in_the_morning_even_when_the_clocks_change() {
        let night = "11pm to 7".parse::<Hours>().unwrap();
        let zone = "Europe/Berlin".parse().unwrap();
        let end = |iso| {
            let now = chrono::DateTime::parse_from_rfc3339(iso).unwrap().timestamp_millis();
            show(night.end_after(now, zone), zone)
        };
        assert_eq!(end("2027-03-27T23:30:00+01:00"), "2027-03-28 07:00");
        assert_eq!(end("2027-03-28T03:10:00+02:00"), "2027-03-28 07:00");
        assert_eq!(end("2027-03-28T12:00:00+02:00"), "2027-03-28 12:00");
    }
}
