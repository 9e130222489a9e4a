//! Reading and writing times, and working out when a schedule next runs.

mod calendar;
mod duration;
mod hours;
mod jumps;
mod period;
mod phrase;
mod schedule;
mod words;
mod zone;

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
pub use duration::{parse_duration, show_duration};
pub use hours::Hours;
pub use jumps::Jumps;
pub use period::Period;
pub use phrase::{
    PhraseError, When, parse_end, parse_every, parse_every_from, parse_moment, parse_reminder,
    parse_when,
};
pub use schedule::Schedule;
pub use words::moment as in_words;
pub use zone::Zone;

use crate::failpoints;

/// A moment as milliseconds since 1970, or a length of time in milliseconds.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// The one clock that stored times are read from. Tests can move it.
pub fn now() -> Millis {
    Utc::now().timestamp_millis() + failpoints::clock_offset()
}

/// Sleeps until the clock shows `moment`. A clock that jumps ahead shortens the sleep, and one that
/// is set back does not lengthen it.
pub async fn sleep_until(moment: Millis) {
    let follow_the_clock = async {
        while let left @ 1.. = moment - now() {
            tokio::time::sleep(to_std(left.min(SECOND))).await;
        }
    };
    let _ = tokio::time::timeout(to_std(moment - now()), follow_the_clock).await;
}

pub fn local(moment: Millis, zone: Zone) -> DateTime<Zone> {
    DateTime::from_timestamp_millis(moment).unwrap_or_default().with_timezone(&zone)
}

/// When clocks in `zone` show `wall`: the first time if twice, the end of the gap if never.
fn on_the_wall(wall: NaiveDateTime, zone: Zone) -> Option<Millis> {
    (0..=24 * 60)
        .filter_map(|minutes| wall.checked_add_signed(TimeDelta::minutes(minutes)))
        .find_map(|wall| wall.and_local_timezone(zone).earliest())
        .map(|moment| moment.timestamp_millis())
}

pub fn show(moment: Millis, zone: Zone) -> String {
    local(moment, zone).format("%Y-%m-%d %H:%M").to_string()
}

/// RFC 3339, in UTC.
pub fn iso(moment: Millis) -> String {
    local(moment, Zone::UTC).format("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// The local date, as days since 1970.
pub fn day(moment: Millis, zone: Zone) -> i64 {
    local(moment, zone).naive_local().and_utc().timestamp_millis().div_euclid(DAY)
}

/// A negative length counts as none.
pub fn to_std(length: Millis) -> Duration {
    Duration::from_millis(length.try_into().unwrap_or(0))
}

pub fn from_std(length: Duration) -> Millis {
    length.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// The wait after `failures` failures in a row: doubling from half a second up to 20 s, with
/// jitter so that many waiters do not return together.
pub fn backoff(failures: u32) -> Duration {
    let full = Duration::from_millis(250 << failures.clamp(1, 7)).min(Duration::from_secs(20));
    full.mul_f64(0.75 + fastrand::f64() / 4.0)
}
