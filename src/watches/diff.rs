//! What changed between two readings. Order is ignored: a page that shuffles its lines has no news,
//! while a line that leaves and later returns has, both times.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::reading::{Item, Text};
use crate::text;

const MOST_LINES: usize = 6;
const MOST_ITEMS: usize = 8;
/// This many items are remembered after they leave a feed, since caches bring them back.
const REMEMBERED: usize = 2000;
/// A `Baseline::Items` knows only this many of a feed's first items.
const FORMERLY_READ: usize = 1000;
const CONTEXT_CHARS: usize = 40;

/// Both are empty if nothing changed.
#[derive(Default)]
pub struct Changes {
    /// A few lines, for a notice.
    pub short: String,
    pub whole: String,
}

/// An item's id, the digest of its words, and that of its link or its twin if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KnownItem(u64, u64, Option<u64>);

impl From<&Item> for KnownItem {
    fn from(item: &Item) -> Self {
        let link = || (!item.link.is_empty()).then(|| text::digest(&item.link));
        Self(item.id, item.digest, item.twin.or_else(link))
    }
}

pub fn digest(text: &str) -> u64 {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    text::digest(lines.join("\n"))
}

pub fn lines(old: &str, new: &Text) -> Changes {
    let old: Vec<&str> = old.lines().collect();
    let plain: Vec<&str> = new.plain.lines().collect();
    let linked: Vec<&str> = new.linked.as_ref().unwrap_or(&new.plain).lines().collect();
    let added = only_in(&plain, &old);
    let gone = pick(&old, &only_in(&old, &plain));
    let come = pick(&plain, &added);
    let side = |sign: char, own: &[&str], other: &[&str]| {
        let shown = own.iter().take(MOST_LINES).enumerate();
        let shown =
            shown.map(|(at, line)| format!("{sign} {}", focus(line, other.get(at).copied())));
        let more = own.len().checked_sub(MOST_LINES).filter(|more| *more > 0);
        let more = more.map(|more| format!("{sign} … and {}", text::counted(more, "more line")));
        shown.chain(more).collect::<Vec<_>>()
    };
    let whole = (gone.iter().map(|line| format!("− {line}")))
        .chain(pick(&linked, &added).iter().map(|line| format!("+ {line}")))
        .collect::<Vec<_>>();
    Changes {
        short: [side('−', &gone, &come), side('+', &come, &gone)].concat().join("\n"),
        whole: whole.join("\n"),
    }
}

fn pick<'a>(lines: &[&'a str], places: &[usize]) -> Vec<&'a str> {
    places.iter().filter_map(|at| lines.get(*at).copied()).collect()
}

/// The places of the lines that `other` lacks. Of several equal lines, such as `Details`, the new one
/// is that which follows a line that it did not follow before.
fn only_in(lines: &[&str], other: &[&str]) -> Vec<usize> {
    let mut spare: HashMap<&str, usize> = HashMap::new();
    other.iter().for_each(|line| *spare.entry(line).or_default() += 1);
    let pairs: HashSet<&[&str]> = other.windows(2).collect();
    let is_in_place =
        |at: &usize| lines.get(at.saturating_sub(1)..=*at).is_some_and(|it| pairs.contains(it));
    let (in_place, moved): (Vec<usize>, Vec<usize>) = (0..lines.len()).partition(is_in_place);
    let mut is_matched = |at: &usize| {
        spare.get_mut(lines[*at]).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    let mut found: Vec<usize> =
        in_place.into_iter().chain(moved).filter(|at| !is_matched(at)).collect();
    found.sort_unstable();
    found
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

/// Those of a feed's items that a `Baseline::Items` has seen, and the ones that have left the feed.
pub fn known_from_ids(old: &[(u64, u64)], now: &[Item]) -> Vec<KnownItem> {
    let ids: HashSet<u64> = old.iter().map(|(id, _)| *id).collect();
    let is_known = |(at, item): &(usize, &Item)| {
        *at >= FORMERLY_READ || item.former_ids.iter().chain([&item.id]).any(|id| ids.contains(id))
    };
    let present = now.iter().enumerate().filter(is_known).map(|(_, item)| item.into());
    old.iter().map(|(id, words)| KnownItem(*id, *words, None)).chain(present).collect()
}

/// Describes the new and edited items that `wanted` picks, and adds all of them to `known`.
pub fn items(known: &mut Vec<KnownItem>, now: &[Item], wanted: impl Fn(&Item) -> bool) -> Changes {
    let ids: HashSet<_> = known.iter().map(|KnownItem(id, ..)| *id).collect();
    let versions: HashSet<_> = known.iter().map(|KnownItem(id, words, _)| (*id, *words)).collect();
    let posts: HashSet<_> =
        known.iter().filter_map(|KnownItem(_, words, link)| Some(((*link)?, *words))).collect();
    let mut dates: HashMap<(&str, u64), HashSet<&str>> = HashMap::new();
    let mut sharing: HashMap<u64, usize> = HashMap::new();
    for item in now.iter().filter(|item| ids.contains(&item.id)) {
        dates.entry((&item.link, item.digest)).or_default().insert(&item.date);
        *sharing.entry(item.id).or_default() += 1;
    }
    let is_fresh = |item: &&Item| {
        let KnownItem(id, words, link) = (*item).into();
        // Beside the older post and with another date, it tells of the same thing happening again.
        let recurs = dates.get(&(&*item.link, words)).is_some_and(|it| !it.contains(&*item.date));
        let is_renumbered = !recurs && link.is_some_and(|link| posts.contains(&(link, words)));
        !versions.contains(&(id, words)) && !is_renumbered
    };
    let told: Vec<&Item> = now.iter().filter(is_fresh).filter(|item| wanted(item)).collect();
    let describe = |item: &Item, chars: usize| {
        // Some feeds give all their items one id.
        let label = if sharing.get(&item.id) == Some(&1) { "Edited" } else { "New" };
        let about = if item.text == item.title { "" } else { &item.text };
        let title = format!("{label}: {}", text::clip(&item.title, chars));
        let parts = [title, text::clip(about, chars), item.link.clone()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    };
    let mut short: Vec<String> = told.iter().take(MOST_ITEMS).map(|it| describe(it, 240)).collect();
    if told.len() > MOST_ITEMS {
        short.push(format!("… and {} more", told.len() - MOST_ITEMS));
    }
    let whole: Vec<String> = told.iter().map(|item| describe(item, usize::MAX)).collect();
    remember(known, now);
    Changes { short: short.join("\n\n"), whole: whole.join("\n\n") }
}

/// Describes every item that was never seen before and that `wanted` picks, and adds all of them to
/// `known`. Returns their number too. An edit is no news here.
pub fn arrivals(
    known: &mut Vec<KnownItem>,
    now: &[Item],
    wanted: impl Fn(&Item) -> bool,
) -> (usize, Changes) {
    let ids: HashSet<_> = known.iter().map(|KnownItem(id, ..)| *id).collect();
    let mut versions: HashSet<_> =
        known.iter().map(|KnownItem(id, words, _)| (*id, *words)).collect();
    // An item that has the words and the path of one that has left is that one, with a query
    // that changes by itself.
    let present: HashSet<u64> = now.iter().map(|item| item.id).collect();
    let gone = known.iter().filter(|KnownItem(id, ..)| !present.contains(id));
    let posts: HashSet<_> =
        gone.filter_map(|KnownItem(_, words, link)| Some(((*link)?, *words))).collect();
    let mut wordings: HashMap<u64, HashSet<u64>> = HashMap::new();
    now.iter().for_each(|item| _ = wordings.entry(item.id).or_default().insert(item.digest));
    let is_fresh = |item: &&Item| {
        let KnownItem(id, words, link) = (*item).into();
        // Where several items have one link, their words tell them apart.
        let is_shared = wordings[&id].len() > 1;
        let is_renumbered = link.is_some_and(|link| posts.contains(&(link, words)));
        (is_shared || !ids.contains(&id)) && !is_renumbered && versions.insert((id, words))
    };
    let told: Vec<&Item> = now.iter().filter(is_fresh).filter(|item| wanted(item)).collect();
    let describe = |chars: usize| {
        let describe = |item: &&Item| {
            let about = item.text.strip_prefix(&item.title).unwrap_or(&item.text).trim();
            let parts =
                [text::clip(&item.title, chars), text::clip(about, chars), item.link.clone()];
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
        };
        told.iter().map(describe).collect::<Vec<_>>().join("\n\n")
    };
    let changes = Changes { short: describe(160), whole: describe(usize::MAX) };
    remember(known, now);
    (told.len(), changes)
}

fn remember(known: &mut Vec<KnownItem>, now: &[Item]) {
    let current: HashSet<KnownItem> = now.iter().map(KnownItem::from).collect();
    if current.is_subset(&known.iter().copied().collect()) {
        return;
    }
    // What the feed holds now goes last, so that it is the last to be forgotten.
    known.retain(|item| !current.contains(item));
    known.drain(..known.len().saturating_sub(REMEMBERED));
    known.extend(now.iter().map(KnownItem::from));
}

/// About `most` characters of a whole change, in whole lines and shared between its two sides, with
/// a count of the rest.
pub fn capped(whole: &str, most: usize) -> String {
    if whole.chars().count() <= most {
        return whole.to_owned();
    }
    let (removed, added): (Vec<&str>, Vec<&str>) =
        whole.lines().partition(|it| it.starts_with("− "));
    let size = |lines: &[&str]| lines.iter().map(|line| line.chars().count() + 1).sum::<usize>();
    let mut kept = Vec::new();
    for (lines, others, side) in [(&added, &removed, "new"), (&removed, &added, "removed")] {
        let room = most - size(others).min(most / 2);
        let mut used = 0;
        let fitting = lines.iter().take_while(|line| {
            used += size(&[line]);
            used <= room
        });
        let count = fitting.count().max(1);
        kept.extend(lines.iter().take(count).map(|line| text::clip(line, room)));
        if lines.len() > count {
            kept.push(format!("Of {} {side} lines, only the first {count} are kept.", lines.len()));
        }
    }
    kept.join("\n")
}
