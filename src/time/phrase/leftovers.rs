//! Words of time that are left in a reminder's text. They show that its time was not read whole.

use chrono::NaiveTime;

use super::{
    clocks,
    cursor::{Cursor, tokens},
    dates,
    grammar::readings,
    lengths, numbers,
};
use crate::time::Zone;

/// A reminder's text, and the parts of its time that stand before and after it.
pub struct Split<'a> {
    pub head: &'a str,
    pub text: &'a str,
    pub tail: &'a str,
}

impl Split<'_> {
    pub fn phrase(&self) -> String {
        format!("{} {}", self.head, self.tail).trim().to_owned()
    }
}

/// A text does not end in one of these, so the words after it belong to it.
const UNFINISHED: &str = "for|about|of|the|a|an|my|and|or|to|at|than|is";
/// After one of these, a time is what the reminder is about, as in `buy tickets for Friday`.
const TOPICS: &str = "for|about|of";
/// After the text, a time that began before it goes on only with one of these, or with a clock.
const CONTINUATIONS: &str =
    "at|on|until|till|for|every|each|starting|from|next|this|today|tonight|tomorrow";
/// Next to the time, these would change it.
const QUALIFIERS: &str = "before|after|except|until|till|since|from|between|by|or|but|unless|next|\
    last|this|other|every|each|half|past|quarter|ago|early|late|later|earlier|am|pm|o'clock|twice|\
    once|times|weekend|weekends|weekday|weekdays|daily|nightly|weekly|monthly|yearly|hourly|\
    mornings|afternoons|evenings|nights|easter|yesterday|starting|ist|pt|mt|hkt|kst|nzst|nzdt";
/// These are times wherever they stand.
const UNMISTAKABLE: &str = "today|tonight|tomorrow|noon|midnight|monday|tuesday|wednesday|thursday|\
    friday|saturday|sunday|mondays|tuesdays|wednesdays|thursdays|fridays|saturdays|sundays|weekdays|\
    weekends|everyday";
/// The commonest words of time in other languages, so that `9:00 morgen` is not taken for today.
const FOREIGN: &str = "morgen|übermorgen|heute|uhr|jeden|täglich|abends|montag|dienstag|mittwoch|\
    donnerstag|freitag|samstag|sonntag|demain|aujourd'hui|chaque|heures|soir|lundi|mardi|mercredi|\
    jeudi|vendredi|samedi|dimanche|mañana|hoy|cada|lunes|martes|miércoles|jueves|viernes|sábado|\
    domingo|domani|oggi|ogni|lunedì|martedì|mercoledì|giovedì|venerdì|sabato|domenica|amanhã|hoje|\
    feira|vandaag|elke|uur|maandag|dinsdag|woensdag|donderdag|vrijdag|zaterdag|zondag|jutro|dzisiaj|\
    codziennie|imorgon|yarın|besok|завтра|послезавтра|сегодня|сьогодні|каждый|каждую|щодня|утра|\
    вечера|понедельник|вторник|среду|четверг|пятницу|субботу|воскресенье";
/// Their words for `at`, which come just before a time.
const FOREIGN_AT: &str = "um|à|às|las|alle|ore|om|o|kl|klo|в|о|saat|jam";
/// These scripts do not put spaces between words.
const FOREIGN_WITHIN: [&str; 14] = [
    "明天", "后天", "每天", "每周", "星期", "下午", "晚上", "明日", "毎日", "毎週", "曜日", "午後",
    "내일", "매일",
];

/// Whether the split takes words for the time that more likely end the text.
pub fn is_cut_off(split: &Split) -> bool {
    let last = split.text.split_whitespace().next_back().unwrap_or_default();
    // `sun` can be a day or the star, so beside the text it is left over unless it is all the time.
    let borders = [split.head.split(' ').next_back(), split.tail.split(' ').next()];
    let has_loose_sun = borders.iter().flatten().any(|word| word.eq_ignore_ascii_case("sun"))
        && split.phrase().contains(|c: char| c.is_ascii_digit())
        && !split.phrase().to_lowercase().contains("on sun");
    has_loose_sun || (!split.tail.is_empty() && (is_one_of(last, UNFINISHED) || !continues(split)))
}

/// Whether the tail goes on from the head, as that of `in 1h watch 60 Minutes` does not.
fn continues(Split { head, tail, .. }: &Split) -> bool {
    let first = tail.split_whitespace().next().unwrap_or_default();
    let has_clock = || first.contains(':') || ["am", "pm"].iter().any(|it| first.ends_with(it));
    // A capital marks a name, as in `USA Today`.
    head.is_empty() || CONTINUATIONS.split('|').any(|word| word == first) || has_clock()
}

/// The first words of the text that look like part of the time.
pub fn find(split: &Split, repeats: bool, zone: Zone) -> Option<String> {
    let words: Vec<&str> = split.text.split_whitespace().collect();
    let after_head = split.head.split_whitespace().next_back().and_then(|border| {
        let skipped = words.iter().take_while(|word| is_one_of(word, "and|at|on|in")).count();
        let word = words.get(skipped)?;
        let is_closed = skipped == 0 && is_complete(border);
        let names_a_zone =
            word.starts_with(char::is_uppercase) && words.get(skipped + 1) == Some(&"time");
        (qualifies(word) || names_a_zone || is_stray_number(&words, skipped, is_closed))
            .then_some(skipped)
    });
    let before_tail = split.tail.split_whitespace().next().and_then(|border| {
        let at = words.len().checked_sub(1)?;
        let word = words.get(at)?;
        let is_closed = is_one_of(border, "at|in|on|every|each");
        (qualifies(word) || is_one_of(word, FOREIGN_AT) || is_stray_number(&words, at, is_closed))
            .then_some(at)
    });
    let at_a_border = || words.get(after_head.or(before_tail)?).map(|word| (*word).to_owned());
    (0..words.len()).find_map(|at| phrase_at(&words, at, repeats, zone)).or_else(at_a_border)
}

/// A time that starts at this word, anywhere in the text.
fn phrase_at(words: &[&str], at: usize, repeats: bool, zone: Zone) -> Option<String> {
    let word = words.get(at)?;
    if is_one_of(word, FOREIGN) || FOREIGN_WITHIN.iter().any(|it| word.contains(it)) {
        return Some((*word).to_owned());
    }
    let follows = |pattern| at > 0 && is_one_of(words[at - 1], pattern);
    if is_a_slip(word) && (at + 1 == words.len() || follows("on|every|next|this")) {
        return Some((*word).to_owned());
    }
    if repeats && words.get(at + 1).is_some_and(|next| is_one_of(next, "times")) {
        return Some(format!("{word} times"));
    }
    let is_topic = |before: usize| {
        at > before && words.get(at - before).is_some_and(|word| is_one_of(word, TOPICS))
    };
    if is_topic(1) || is_topic(2) {
        return None;
    }
    let is_time = |text: &String| {
        let all = tokens(text);
        let is_marked = |cursor: Cursor| {
            cursor.sees(UNMISTAKABLE) || cursor.sees("am|pm|:|o'clock|weekend") || is_a_unit(cursor)
        };
        let has_year =
            all.len() > 2 && all.iter().any(|it| it.text.len() == 4 && it.text.starts_with("20"));
        let mut starts = (0..all.len()).filter_map(|start| all.get(start..)).map(Cursor::new);
        let mut cursor = Cursor::new(&all);
        let is_lasting = cursor.take("for");
        match lengths::length(&mut cursor).filter(|_| cursor.is_at_end()) {
            // `for 10 minutes` is how long the errand takes.
            Some(length) => is_lasting && repeats && length.has_days(),
            None if all.len() == 1 => Cursor::new(&all).sees(UNMISTAKABLE),
            None => (has_year || starts.any(is_marked)) && !readings(text, zone).is_empty(),
        }
    };
    let windows = (1..=4).rev().filter_map(|count| words.get(at..at + count));
    windows.map(|window| window.join(" ").trim_matches(PUNCTUATION).to_owned()).find(is_time)
}

const PUNCTUATION: [char; 8] = [',', '.', ':', ';', '!', '?', '(', ')'];

fn is_one_of(word: &str, pattern: &str) -> bool {
    let tokens = tokens(word.trim_matches(PUNCTUATION));
    let mut cursor = Cursor::new(&tokens);
    cursor.take(pattern) && cursor.is_at_end()
}

/// A unit, a month or a part of the day.
fn is_a_unit(mut cursor: Cursor) -> bool {
    lengths::unit(&mut cursor).is_some()
        || dates::month(&mut cursor).is_some()
        || clocks::day_part(&mut cursor).is_some()
}

/// Whether this word, next to a time, would be part of it.
fn qualifies(word: &str) -> bool {
    let word = word.trim_matches(PUNCTUATION).to_lowercase();

    let tokens = tokens(&word);
    let mut cursor = Cursor::new(&tokens);
    let is_known =
        is_a_unit(cursor) || cursor.sees(QUALIFIERS) || dates::weekday(&mut cursor).is_some();
    // A lone letter is a unit only after a number.
    (is_known && tokens.len() == 1 && word.len() > 1) || is_a_slip(&word)
}

/// Whether it is a mistyped word of time. `Friday's` is none.
fn is_a_slip(word: &str) -> bool {
    let word = word.trim_matches(PUNCTUATION).to_lowercase();
    let is_near = |known: &str| strsim::damerau_levenshtein(known, &word) == 1;
    // These are a letter away from other words, such as `dairy`, so only a swap counts.
    let is_swapped = |known: &str| is_near(known) && strsim::levenshtein(known, &word) == 2;
    let is_mistyped = UNMISTAKABLE.split('|').any(|known| known.len() > 5 && is_near(known))
        || ["daily", "weekly", "monthly", "every", "today"].into_iter().any(is_swapped);
    is_mistyped && !word.contains(['\'', '’']) && !is_one_of(&word, UNMISTAKABLE)
}

/// Whether no number could go on from this word, as none can from `9:30` or `20m`.
fn is_complete(word: &str) -> bool {
    let tokens = tokens(word.trim_matches(PUNCTUATION));
    let last = tokens.last().map_or("", |token| &token.text);
    word.contains([':', ',']) || is_one_of(last, "am|pm|noon|m|min|mins|minute|minutes|s|seconds")
}

/// Whether the word is a number that could be a day, an hour or a minute. If the time beside it
/// `is_closed`, a plain number is the text's own.
fn is_stray_number(words: &[&str], at: usize, is_closed: bool) -> bool {
    let word = words.get(at).unwrap_or(&"").trim_matches(PUNCTUATION);
    let has_other_digits = word.starts_with(|c: char| c.is_numeric() && !c.is_ascii());
    let is_military = word.len() == 4 && NaiveTime::parse_from_str(word, "%H%M").is_ok();
    if !is_closed && (has_other_digits || is_military) {
        return true;
    }
    let tokens = tokens(word);
    let mut cursor = Cursor::new(&tokens);
    if numbers::number(&mut cursor).is_none_or(|number| number >= 60) {
        return false;
    }
    let counts_time = words.get(at + 1).is_some_and(|next| qualifies(next));
    let looks_like_time = cursor.sees(":|;|am|pm|h") || (cursor.sees("/|.") && tokens.len() > 3);
    looks_like_time
        || counts_time
        || (!is_closed && (cursor.is_at_end() || cursor.sees("/|.|st|nd|rd|th")))
}
