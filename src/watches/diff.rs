//! What changed between two readings, in a few lines. Order is ignored: a page that shuffles its
//! lines has no news, while a line that leaves and later returns has, both times.

use std::collections::{HashMap, HashSet};

use super::reading::Item;
use crate::text;

const MOST_LINES: usize = 6;
const MOST_ITEMS: usize = 8;
/// Items are remembered after they leave a feed, since caches bring them back.
const REMEMBERED: usize = 2000;
const CONTEXT_CHARS: usize = 40;

pub fn digest(text: &str) -> u64 {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    text::digest(lines.join("\n"))
}

/// Empty if nothing changed.
pub fn lines(old: &str, new: &str) -> String {
    let gone = only_in(old, new);
    let come = only_in(new, old);
    let side = |sign: char, own: &[&str], other: &[&str]| {
        let shown = own.iter().take(MOST_LINES).enumerate();
        let shown =
            shown.map(|(at, line)| format!("{sign} {}", focus(line, other.get(at).copied())));
        let more = own.len().checked_sub(MOST_LINES).filter(|more| *more > 0);
        shown.chain(more.map(|more| format!("{sign} … and {more} more lines"))).collect::<Vec<_>>()
    };
    [side('−', &gone, &come), side('+', &come, &gone)].concat().join("\n")
}

fn only_in<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let mut spare: HashMap<&str, usize> = HashMap::new();
    other.lines().for_each(|line| *spare.entry(line).or_default() += 1);
    let mut is_matched = |line: &str| {
        spare.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    text.lines().filter(|line| !is_matched(line)).collect()
}

/// A long line, from shortly before where it starts to differ from its counterpart.
fn focus(line: &str, other: Option<&str>) -> String {
    const WIDTH: usize = 200;
    let Some(other) = other.filter(|_| line.chars().nth(WIDTH).is_some()) else {
        return text::clip(line, WIDTH);
    };
    let same = line.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    match same.checked_sub(CONTEXT_CHARS).filter(|skip| *skip > 0) {
        Some(skip) => {
            format!("…{}", text::clip(&line.chars().skip(skip).collect::<String>(), WIDTH))
        }
        None => text::clip(line, WIDTH),
    }
}

/// Describes the new and edited items that `wanted` picks, and adds all of them to `known`.
pub fn items(known: &mut Vec<(u64, u64)>, now: &[Item], wanted: impl Fn(&Item) -> bool) -> String {
    let digests: HashSet<_> = known.iter().copied().collect();
    let ids: HashSet<_> = known.iter().map(|(id, _)| *id).collect();
    let fresh: Vec<&Item> =
        now.iter().filter(|it| !digests.contains(&(it.id, it.digest))).collect();
    let describe = |item: &&Item| {
        let label = if ids.contains(&item.id) { "Edited" } else { "New" };
        let about =
            if item.text == item.title { String::new() } else { text::clip(&item.text, 240) };
        let parts = [format!("{label}: {}", item.title), about, item.link.clone()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    };
    let told: Vec<&Item> = fresh.iter().copied().filter(|item| wanted(item)).collect();
    let mut shown: Vec<String> = told.iter().take(MOST_ITEMS).map(describe).collect();
    if told.len() > MOST_ITEMS {
        shown.push(format!("… and {} more", told.len() - MOST_ITEMS));
    }
    // What the feed holds now goes last, so that it is the last to be forgotten.
    let current: Vec<_> = now.iter().map(|item| (item.id, item.digest)).collect();
    if !fresh.is_empty() {
        known.retain(|pair| !current.contains(pair));
        known.extend(current);
        known.drain(..known.len().saturating_sub(REMEMBERED));
    }
    shown.join("\n\n")
}
