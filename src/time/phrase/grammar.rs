//! Finds every way to read all of a text as a phrase.

use super::{
    clocks,
    cursor::{Cursor, tokens},
    dates, lengths,
    parts::{Part, Phrase},
    repeats, zones,
};
use crate::time::Zone;

const MOST_TOKENS: usize = 200;

/// Reads some parts at the cursor.
type Rule = fn(&mut Cursor) -> Option<Vec<Part>>;

const RULES: [Rule; 20] = [
    lengths::from_now,
    lengths::from_a_day,
    clocks::times,
    clocks::part_of_the_day,
    clocks::early_or_late,
    clocks::past_each_hour,
    clocks::stretch,
    dates::named_day,
    dates::days_of_the_week,
    dates::days_of_the_month,
    dates::period,
    dates::date,
    dates::digits_day_first,
    repeats::by_length,
    repeats::skipping,
    repeats::habit,
    repeats::times_a_day,
    repeats::exception,
    repeats::bound,
    zones::zone,
];

/// `zone` is the writer's. In Europe, `5/6` is never in May.
pub fn readings(text: &str, zone: Zone) -> Vec<Phrase> {
    let tokens = tokens(text);
    if !(1..=MOST_TOKENS).contains(&tokens.len()) {
        return Vec::new();
    }
    let with_rules = |rules: &[Rule]| {
        let mut found = Vec::new();
        extend(Cursor::new(&tokens), &Phrase::default(), rules, &mut found);
        found
    };
    if zone.name().starts_with("Europe/") {
        let day_first = with_rules(&RULES);
        if !day_first.is_empty() {
            return day_first;
        }
    }
    with_rules(&[&RULES[..], &[dates::digits_month_first]].concat())
}

fn extend(cursor: Cursor, phrase: &Phrase, rules: &[Rule], found: &mut Vec<Phrase>) {
    if cursor.is_at_end() {
        found.extend(phrase.is_sound().then(|| phrase.clone()));
        return;
    }
    for rule in rules {
        let mut ahead = cursor;
        let Some(parts) = rule(&mut ahead) else { continue };
        let mut longer = phrase.clone();
        if parts.into_iter().all(|part| longer.add(part).is_some()) {
            ahead.take(",|.|. ,|:|;|!");
            extend(ahead, &longer, rules, found);
        }
    }
}
