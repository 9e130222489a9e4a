//! Splits a reminder into its time and its text. The time comes before the text, after it, or both.

use std::cmp::Reverse;

use chrono::Timelike;

use super::{
    grammar::readings,
    leftovers::{self, Split},
    meaning::{When, meaning},
    parts::{Phrase, PhraseError},
    values::{Clock, DayPart, Form},
};
use crate::time::{Millis, Schedule, Zone};

const MOST_WORDS: usize = 30;

/// Reads `in 20m take the bread out` or `me to take the bread out in 20m`.
pub fn parse_reminder(typed: &str, now: Millis, zone: Zone) -> Result<(When, String), PhraseError> {
    let typed = without_opening(typed.trim(), &["me"]);
    let mut failure = None;
    for split in splits(typed, zone) {
        let found = readings(&split.phrase(), zone);
        if found.is_empty() || leftovers::is_cut_off(&split) {
            continue;
        }
        let when = match meaning(&found, now, zone, DayPart::Morning.usual()) {
            Ok(when) => Ok(when),
            Err(PhraseError::Refused(why)) => Err(PhraseError::Refused(why)),
            Err(PhraseError::Unread(why)) => {
                failure.get_or_insert(format!("I could not read `{}`: {why}", split.phrase()));
                continue;
            }
        };
        let text = bare(split.text);
        let quoted =
            text.strip_prefix(['"', '“', '„']).and_then(|it| it.strip_suffix(['"', '”', '“']));
        let repeats = found.iter().any(Phrase::repeats);
        if quoted.is_none()
            && let Some(words) = leftovers::find(&split, repeats, zone)
        {
            return Err(PhraseError::Unread(format!(
                "I read `{}` as the time, but `{words}` looks like part of it; reword the time, or \
                 put the text in double quotes",
                split.phrase()
            )));
        }
        let when = when?;
        let text = quoted.unwrap_or(text).trim();
        if text.is_empty() {
            return Err(PhraseError::Refused("say what to remind you of".to_owned()));
        }
        check_small_hours(&found, &when)?;
        return Ok((when, text.to_owned()));
    }
    Err(PhraseError::Unread(failure.unwrap_or_else(|| {
        format!("I found no time that I can read at the start or the end of `{typed}`")
    })))
}

/// The ways to take a phrase from either end or from both, the longest first.
fn splits(typed: &str, zone: Zone) -> Vec<Split<'_>> {
    let gaps = || typed.char_indices().filter(|(_, c)| c.is_whitespace()).map(|(at, _)| at);
    let is_phrase = |text: Option<&str>| text.is_some_and(|it| !readings(it, zone).is_empty());
    let heads = gaps().take(MOST_WORDS).chain([typed.len()]);
    let heads = heads.filter(|end| is_phrase(typed.get(..*end))).chain([0]);
    let tails = gaps().rev().take(MOST_WORDS).filter(|start| is_phrase(typed.get(*start..)));
    let tails: Vec<usize> = tails.chain([typed.len()]).collect();
    let split = |end: usize, start: usize| {
        let text = typed.get(end..start)?.trim();
        Some(Split { head: typed.get(..end)?.trim(), text, tail: typed.get(start..)?.trim() })
    };
    let mut all: Vec<Split> =
        heads.flat_map(|end| tails.iter().filter_map(move |start| split(end, *start))).collect();
    all.sort_by_key(|split| Reverse(split.head.len() + split.tail.len()));
    all
}

/// The text without the marks and words that join it to the time.
fn bare(text: &str) -> &str {
    let is_mark = |word: &str| ["-", "–", "—", ":", ","].contains(&word);
    let text = text.split_once(' ').filter(|(first, _)| is_mark(first)).map_or(text, |it| it.1);
    let text = text.rsplit_once(' ').filter(|(_, last)| is_mark(last)).map_or(text, |it| it.0);
    without_opening(text.trim(), &["to", "that"]).trim_end_matches(',')
}

fn without_opening<'a>(text: &'a str, openings: &[&str]) -> &'a str {
    match text.split_once(char::is_whitespace) {
        Some((first, rest)) if openings.contains(&&*first.to_lowercase()) => rest.trim_start(),
        _ => text,
    }
}

/// Whoever wants one reminder at `3:30` is as likely to mean the afternoon as the night.
fn check_small_hours(found: &[Phrase], when: &When) -> Result<(), PhraseError> {
    for phrase in found.iter().filter(|phrase| phrase.main.day_part.is_none()) {
        if let Some([Clock { time, form: Form::Digital }]) = phrase.main.clocks.as_deref()
            && matches!(when.schedule, Schedule::Once(_))
            && time.hour() < 6
        {
            let written = time.format("%-H:%M");
            return Err(PhraseError::Refused(format!(
                "`{written}` could be in the night or the afternoon; write `0{written}` or `{written}pm`"
            )));
        }
    }
    Ok(())
}
