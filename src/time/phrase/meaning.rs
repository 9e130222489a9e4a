//! What a text means: its one reading that gives a time.

use chrono::NaiveTime;

use super::{
    moment::{Present, misfit},
    parts::{Phrase, PhraseError},
};
use crate::time::{Millis, Schedule, Zone, local, show};

/// When a job runs, and when it stops.
#[derive(Clone, Debug, PartialEq)]
pub struct When {
    pub schedule: Schedule,
    pub until: Option<Millis>,
}

/// `usual` is the time of a single day that is named without one.
pub fn meaning(
    readings: &[Phrase],
    now: Millis,
    zone: Zone,
    usual: NaiveTime,
) -> Result<When, PhraseError> {
    let mut found: Vec<When> = Vec::new();
    let mut failure = misfit();
    for phrase in readings {
        match resolve(phrase, now, zone, usual) {
            Ok(when) if found.contains(&when) => {}
            Ok(when) => found.push(when),
            Err(_) if matches!(failure, PhraseError::Refused(_)) => {}
            Err(error) => failure = error,
        }
    }
    match &found[..] {
        [] => Err(failure),
        [only] => Ok(only.clone()),
        [first, second, ..] => Err(PhraseError::Refused(format!(
            "that could be `{}` or `{}`; write the one that you mean",
            first.schedule.describe(now, zone),
            second.schedule.describe(now, zone)
        ))),
    }
}

fn resolve(
    phrase: &Phrase,
    now: Millis,
    zone: Zone,
    usual: NaiveTime,
) -> Result<When, PhraseError> {
    let region = phrase.zone.and_then(|zone| zone.region);
    let present = Present {
        now,
        zone: region.unwrap_or(zone),
        minutes_east: phrase.zone.and_then(|zone| zone.minutes_east),
        own_day: local(now, zone).date_naive(),
    };
    if phrase.repeats() {
        if phrase.zone.is_some() && region.is_none() {
            return Err(misfit());
        }
        let present = Present { minutes_east: None, ..present };
        let schedule = phrase.schedule(present)?;
        return Ok(When { until: phrase.until(&schedule, present)?, schedule });
    }
    let has_bounds = phrase.start.is_some() || phrase.end.is_some() || phrase.lasting.is_some();
    if has_bounds || phrase.stretch.is_some() || phrase.except.is_some() {
        return Err(misfit());
    }
    let moment = phrase.main.resolve(present, usual)?;
    if moment <= now {
        return Err(PhraseError::Refused(format!(
            "{} is in the past (it is {} in {zone}); write a later time, such as `in 20m` or \
             `tomorrow 9am`",
            show(moment, zone),
            show(now, zone)
        )));
    }
    Ok(When { schedule: Schedule::Once(moment), until: None })
}
