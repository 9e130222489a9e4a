//! Single moments, as people write them.

use anyhow::{Result, anyhow, ensure};
use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};

use super::{Millis, Zone, local, parse_duration, show};

/// The time of day meant when only a day is named.
pub(super) const MORNING: NaiveTime = NaiveTime::from_hms_opt(9, 0, 0).expect("a valid time");

/// Reads `in 20m`, `18:30`, `tomorrow 9am`, `friday at noon` or an ISO time, in the future.
pub fn parse_moment(text: &str, now: Millis, zone: Zone) -> Result<Millis> {
    let moment = read_moment(text, now, zone).ok_or_else(|| {
        anyhow!(
            "`{text}` is not a time; write `in 20m`, `18:30`, `tomorrow 9am` or `2030-01-31 09:00`"
        )
    })?;
    ensure!(
        moment > now,
        "{} is in the past (it is {} in {zone}); write a later time, such as `in 20m` or \
         `tomorrow 9am`",
        show(moment, zone),
        show(now, zone)
    );
    Ok(moment)
}

pub(super) fn read_moment(text: &str, now: Millis, zone: Zone) -> Option<Millis> {
    let text = text.trim();
    let lower = text.to_lowercase();
    if let Ok(length) = parse_duration(lower.strip_prefix("in ").unwrap_or(&lower)) {
        return Some(now + length);
    }
    let offset_given = DateTime::parse_from_rfc3339(text)
        .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z"));
    if let Ok(moment) = offset_given {
        return Some(moment.timestamp_millis());
    }
    for format in ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"] {
        if let Ok(wall) = NaiveDateTime::parse_from_str(text, format) {
            return on_the_wall(wall, zone);
        }
    }
    day_and_time(&lower, now, zone)
}

fn day_and_time(text: &str, now: Millis, zone: Zone) -> Option<Millis> {
    let today = local(now, zone).date_naive();
    let mut words: Vec<&str> = text.split_whitespace().collect();
    if matches!(words.last(), None | Some(&("at" | "on" | "next"))) {
        return None;
    }
    let named_day = words.iter().enumerate().find_map(|(at, word)| Some((at, days(word, today)?)));
    let candidates = match &named_day {
        Some((at, candidates)) => {
            words.remove(*at);
            candidates.clone()
        }
        None => vec![today, today.succ_opt()?],
    };
    let not_today = words.contains(&"next");
    let after_at = words.contains(&"at");
    words.retain(|word| !matches!(*word, "at" | "on" | "next"));
    let time = if words.is_empty() { MORNING } else { time_of_day(&words, after_at)? };
    let moments = candidates.into_iter().filter(|day| !(not_today && *day == today));
    let moments: Vec<Millis> =
        moments.filter_map(|day| on_the_wall(day.and_time(time), zone)).collect();
    moments.iter().find(|moment| **moment > now).or(moments.first()).copied()
}

/// The dates that a word can mean, soonest first.
fn days(word: &str, today: NaiveDate) -> Option<Vec<NaiveDate>> {
    let after = |count: u32| today.checked_add_days(Days::new(count.into()));
    if let Ok(weekday) = word.parse::<Weekday>() {
        let ahead = weekday.days_since(today.weekday());
        return Some(vec![after(ahead)?, after(ahead + 7)?]);
    }
    Some(vec![match word {
        "today" => today,
        "tomorrow" => after(1)?,
        _ => NaiveDate::parse_from_str(word, "%Y-%m-%d").ok()?,
    }])
}

/// Reads `18:30`, `9am`, `9:15pm` and `noon`. A bare number is an hour only if `bare_hour`.
pub(super) fn time_of_day(words: &[&str], bare_hour: bool) -> Option<NaiveTime> {
    let text = match words {
        ["noon" | "midday"] => "12:00",
        ["midnight"] => "0:00",
        [_] | [_, "am" | "pm"] => &words.concat(),
        _ => return None,
    };
    let (digits, half) = match (text.strip_suffix("am"), text.strip_suffix("pm")) {
        (Some(digits), _) => (digits, Some(0)),
        (_, Some(digits)) => (digits, Some(12)),
        _ => (text, None),
    };
    let parts: Vec<u32> = digits.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (hour, minute, second) = match parts[..] {
        [hour] if half.is_some() || bare_hour => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match half {
        Some(half) if (1..=12).contains(&hour) => hour % 12 + half,
        Some(_) => return None,
        None => hour,
    };
    NaiveTime::from_hms_opt(hour, minute, second)
}

/// When clocks in `zone` show `wall`: the first time if twice, the end of the gap if never.
pub(super) fn on_the_wall(wall: NaiveDateTime, zone: Zone) -> Option<Millis> {
    (0..=24 * 60)
        .filter_map(|minutes| wall.checked_add_signed(TimeDelta::minutes(minutes)))
        .find_map(|wall| wall.and_local_timezone(zone).earliest())
        .map(|moment| moment.timestamp_millis())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin() -> Zone {
        "Europe/Berlin".parse().unwrap()
    }

    /// Friday 2027-03-26, 12:00 in Berlin, two days before the clocks go forward.
    const NOW: Millis = 1_806_058_800_000;

    #[test]
    fn reads_the_ways_people_name_a_moment() {
        for (text, expected) in [
            ("in 20m", "2027-03-26 12:20"),
            ("18:30", "2027-03-26 18:30"),
            ("at 9", "2027-03-27 09:00"),
            ("Tomorrow 9 PM", "2027-03-27 21:00"),
            ("12am tomorrow", "2027-03-27 00:00"),
            ("friday 11:00", "2027-04-02 11:00"),
            ("next friday at 13:00", "2027-04-02 13:00"),
            ("on monday at noon", "2027-03-29 12:00"),
            ("2027-03-28 02:30", "2027-03-28 03:00"),
            ("2027-05-01T08:00", "2027-05-01 08:00"),
            ("2027-05-01T08:00Z", "2027-05-01 10:00"),
            ("2027-05-01T08:00:00-04:00", "2027-05-01 14:00"),
        ] {
            assert_eq!(
                show(parse_moment(text, NOW, berlin()).unwrap(), berlin()),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn refuses_the_past_and_nonsense_with_an_example() {
        for text in ["today 8:00", "2020-01-01 10:00", "25:00", "13pm", "9", "at", ""] {
            let error = parse_moment(text, NOW, berlin()).unwrap_err().to_string();
            assert!(error.contains("in 20m"), "{text}: {error}");
        }
    }
}
