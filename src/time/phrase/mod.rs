//! Times as people write them in English. A phrase is understood whole or refused.
//!
//! `grammar` splits a text into `parts`, with the rules in `lengths`, `clocks`, `dates`, `repeats`
//! and `zones`. It keeps every reading. `meaning` works out the time of each, and accepts the text
//! only if they agree. `reminder` finds the phrase before or after other words.

mod clocks;
mod cursor;
mod dates;
mod grammar;
mod leftovers;
mod lengths;
mod meaning;
mod moment;
mod numbers;
mod parts;
mod recurrence;
mod reminder;
mod repeats;
#[cfg(test)]
mod tests;
mod values;
mod zones;

use anyhow::{Result, anyhow, bail};
use chrono::NaiveTime;
pub use meaning::When;
pub use parts::PhraseError;
pub use reminder::parse_reminder;

use self::{
    cursor::{Cursor, tokens},
    grammar::readings,
    meaning::meaning,
    parts::Phrase,
    recurrence::END_OF_DAY,
    values::DayPart,
};
use crate::time::{MINUTE, Millis, Schedule, Zone, in_words};

const NOT_A_TIME: &str =
    "is not a time; write `in 20m`, `18:30`, `tomorrow 9am` or `2030-01-31 09:00`";
const NOT_AN_INTERVAL: &str =
    "is not an interval; write `30m`, `2h`, `1d`, `weekday 9:00` or `month on the 1st`";

/// Reads any phrase, whether it repeats or not.
pub fn parse_when(text: &str, now: Millis, zone: Zone) -> Result<When> {
    let when = meaning(&readings(text, zone), now, zone, DayPart::Morning.usual());
    when.map_err(|error| explained(error, text, NOT_A_TIME))
}

/// Reads a phrase that repeats, with or without its `every`.
pub fn parse_every(text: &str, now: Millis, zone: Zone) -> Result<When> {
    let mut found = readings(text, zone);
    found.retain(Phrase::repeats);
    if found.is_empty() {
        found = readings(&format!("every {text}"), zone);
    }
    let when = meaning(&found, now, zone, DayPart::Morning.usual());
    when.map_err(|error| explained(error, text, NOT_AN_INTERVAL))
}

/// Like [`parse_every`], with the first run at the moment `first`.
pub fn parse_every_from(text: &str, first: &str, now: Millis, zone: Zone) -> Result<When> {
    let start = parse_moment(first, now, zone)?;
    let alone = parse_every(text, now, zone)?;
    if let Schedule::Every { length, .. } = alone.schedule {
        return Ok(When { schedule: Schedule::Every { length, from: start - length }, ..alone });
    }
    if let Some(time) = parse_time_of_day(first)
        && let Ok(when) = parse_every(&format!("{text} at {first}"), now, zone)
        && when
            .schedule
            .runs_after(now, zone)
            .take(3)
            .all(|at| crate::time::local(at, zone).time() == time)
    {
        return Ok(when);
    }
    let joined = parse_every(&format!("{text}, starting {}", in_words(start, zone)), now, zone);
    let to_the_minute = |moment: Millis| moment.div_euclid(MINUTE);
    match joined {
        Ok(when)
            if when.schedule.next_after(now, zone).map(to_the_minute)
                == Some(to_the_minute(start)) =>
        {
            Ok(when)
        }
        _ => bail!("`{first}` is not one of the runs of `{text}`; leave one of them out"),
    }
}

/// Reads one moment in the future. A day alone means its morning.
pub fn parse_moment(text: &str, now: Millis, zone: Zone) -> Result<Millis> {
    single(text, now, zone, DayPart::Morning.usual())
}

/// Like [`parse_moment`], except that a day alone means its end.
pub fn parse_end(text: &str, now: Millis, zone: Zone) -> Result<Millis> {
    single(text, now, zone, END_OF_DAY)
}

fn single(text: &str, now: Millis, zone: Zone, usual: NaiveTime) -> Result<Millis> {
    let when = meaning(&readings(text, zone), now, zone, usual);
    match when.map_err(|error| explained(error, text, NOT_A_TIME))?.schedule {
        Schedule::Once(moment) => Ok(moment),
        Schedule::Every { .. } | Schedule::Calendar(_) | Schedule::Cron(_) => {
            bail!("`{text}` repeats, and one time is needed, such as `tomorrow 9am`")
        }
    }
}

/// Reads a time of day. Without `am` or `pm` it is on the 24-hour clock.
pub(super) fn parse_time_of_day(text: &str) -> Option<NaiveTime> {
    let tokens = tokens(text);
    let mut cursor = Cursor::new(&tokens);
    clocks::clock(&mut cursor).filter(|_| cursor.is_at_end()).map(|clock| clock.time)
}

fn explained(error: PhraseError, text: &str, advice: &str) -> anyhow::Error {
    match error {
        PhraseError::Unread(_) => anyhow!("`{text}` {advice}"),
        PhraseError::Refused(why) => anyhow!(why),
    }
}
