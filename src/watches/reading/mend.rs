//! Remembering what a selector found, and finding it again after a redesign.

use std::{collections::BTreeSet, sync::LazyLock};

use dom_query::{Document, NodeRef};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    price::{is_former, labels, words_in},
    repeats::{child_path, classes, is_plain},
    select::{HIDDEN, matcher},
};
use crate::text;

const TEXT_CHARS: usize = 160;
const MOST_CANDIDATES: usize = 20_000;
/// Out of 1. Below it, a candidate is more likely to be something else.
const LEAST_SCORE: f64 = 0.42;
const MOST_TRIED: usize = 4;

static NO_RESULTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)\b(?:no|0) (?:\w+ )?(?:results?|matches|listings?|ads|jobs|offers|openings|vacancies|positions|properties)\b|",
        r"(?:not|n['’]t) find any|",
        r"\bno(?:thing| \w+) (?:was |were )?found\b|\b(?:keine|0) (?:treffer|ergebnisse|anzeigen|angebote)|",
        "aucun résultat|sin resultados|geen resultaten"
    ))
    .expect("a valid pattern")
});

/// What a selected element, or a field of JSON, looked like.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Likeness {
    tag: String,
    /// The words in its id and classes.
    names: String,
    text: String,
    /// The tags and names of the elements around it.
    around: String,
    /// The text just before it.
    lead: String,
    /// The nearest heading before it, which tells one product from the next.
    heading: String,
    /// How many elements were selected.
    count: usize,
    /// A selector for its parent.
    container: String,
}

/// A selector that could replace one that matches nothing any more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub selector: String,
    /// What it reads now.
    pub text: String,
}

impl Likeness {
    pub fn of(elements: &[NodeRef]) -> Option<Self> {
        let first = elements.first()?;
        let steps = first.ancestors_it(Some(3)).filter_map(|it| names_of(&it).into_iter().next());
        let container =
            steps.reduce(|inner, outer| format!("{outer} > {inner}")).unwrap_or_default();
        Some(Self {
            count: elements.len(),
            container,
            heading: heading_before(first),
            ..Self::of_one(first)
        })
    }

    fn of_one(element: &NodeRef) -> Self {
        let tag = |node: &NodeRef| node.node_name().unwrap_or_default().to_string();
        let around =
            element.ancestors_it(Some(3)).filter(|it| !["body", "html", ""].contains(&&*tag(it)));
        let around = around.map(|it| format!("{} {} ", tag(&it), labels(&it)));
        let outwards = [*element].into_iter().chain(element.ancestors_it(Some(4)));
        let earlier = outwards
            .flat_map(|it| std::iter::successors(it.prev_sibling(), NodeRef::prev_sibling).take(4));
        let earlier = earlier.filter(|it| !["script", "style", "del", "s"].contains(&&*tag(it)));
        let mut leads = earlier.map(|it| start_of(&it));
        Self {
            tag: tag(element),
            names: text::one_line(&labels(element), TEXT_CHARS),
            text: Some(start_of(element))
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| text::one_line(&element.attr_or("content", ""), TEXT_CHARS)),
            around: text::one_line(&around.collect::<String>(), TEXT_CHARS),
            lead: leads.find(|text| !text.is_empty()).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// `path` ends in the field's key.
    pub fn of_field(path: &str, value: &str) -> Self {
        let (around, key) = path.rsplit_once('.').unwrap_or(("", path));
        let text = text::one_line(value, TEXT_CHARS);
        Self { names: words_in(key), around: words_in(around), text, ..Self::default() }
    }

    /// From 0 to 1. One that is alike only in where it stands gets 0.
    fn score(&self, other: &Self) -> f64 {
        if is_former(&other.names) && !is_former(&self.names) {
            return 0.0;
        }
        let text = match (shape(&self.text), shape(&other.text)) {
            _ if other.text.is_empty() => return 0.0,
            _ if self.text == other.text => 1.0,
            (one, other) if one == other => 0.6,
            (one, other) => 0.6 * strsim::sorensen_dice(&one, &other),
        };
        let names = overlap(&self.names, &other.names);
        let tag = f64::from(self.tag == other.tag);
        let place = overlap(&self.around, &other.around) + overlap(&self.lead, &other.lead);
        let score = (3.0 * text + 1.5 * (names + place) + tag) / 8.5;
        match text {
            // The very same words are worth an offer wherever they are.
            1.0 => score.max(LEAST_SCORE),
            ..0.2 if names < 0.3 => 0.0,
            _ => score,
        }
    }

    /// The likeliest selectors for it on a page, the best first.
    pub fn selectors_on(&self, page: &Document, is_a_list: bool) -> Vec<String> {
        let unseen = page.select(&format!("{HIDDEN}, del, s"));
        let unseen =
            unseen.nodes().iter().flat_map(|it| [*it].into_iter().chain(it.descendants_it()));
        let unseen: BTreeSet<_> =
            unseen.filter(|it| !it.has_name(&self.tag)).map(|it| it.id).collect();
        let all = page
            .root()
            .descendants()
            .into_iter()
            .filter(|it| it.is_element() && !unseen.contains(&it.id));
        let scored = all.take(MOST_CANDIDATES).map(|it| (self.score(&Self::of_one(&it)), it));
        let is_elsewhere = |it: &NodeRef| {
            let heading = heading_before(it);
            let are_named = !self.heading.is_empty() && !heading.is_empty();
            let is_one_thing = !is_a_list && self.count == 1 && start_of(it) != self.text;
            is_one_thing && are_named && overlap(&self.heading, &heading) < 0.4
        };
        let selectors = best(scored)
            .filter(|it| !is_elsewhere(it))
            .filter_map(|it| selector_for(page, &it, is_a_list || self.count > 1));
        selectors.take(MOST_TRIED).collect()
    }

    pub fn paths_in(&self, json: &Value) -> Vec<String> {
        let mut scored = Vec::new();
        let mut queue = std::collections::VecDeque::from([("$".to_owned(), json)]);
        while let Some((path, value)) = queue.pop_front().filter(|_| scored.len() < MOST_CANDIDATES)
        {
            match value {
                Value::Object(fields) => {
                    queue.extend(fields.iter().map(|(key, it)| (child_path(&path, key), it)))
                }
                Value::Array(items) => {
                    queue.extend(items.first().map(|it| (format!("{path}[0]"), it)))
                }
                plain => {
                    let text = plain.as_str().map_or_else(|| plain.to_string(), str::to_owned);
                    scored.push((self.score(&Self::of_field(&path, &text)), path));
                }
            }
        }
        best(scored.into_iter()).take(MOST_TRIED).collect()
    }

    /// Whether the element that held the list is still there, with next to nothing in it.
    pub fn has_empty_container(&self, page: &Document) -> bool {
        let found =
            page.try_select(&self.container).map(|it| it.nodes().to_vec()).unwrap_or_default();
        let is_empty = |it: &NodeRef| it.element_children().len() < 2 && it.find(&["a"]).is_empty();
        matches!(&found[..], [only] if is_empty(only) && (only.is_empty_element() || says_it_is_empty(&only.text())))
    }
}

pub fn says_it_is_empty(text: &str) -> bool {
    NO_RESULTS.is_match(text)
}

fn best<T>(scored: impl Iterator<Item = (f64, T)>) -> impl Iterator<Item = T> {
    let mut likely: Vec<_> = scored.filter(|(score, _)| *score >= LEAST_SCORE).collect();
    likely.sort_by(|one, other| other.0.total_cmp(&one.0));
    likely.into_iter().take(3 * MOST_TRIED).map(|(_, candidate)| candidate)
}

fn heading_before(element: &NodeRef) -> String {
    let is_a_heading = |node: &NodeRef| ["h1", "h2", "h3", "h4"].iter().any(|it| node.has_name(it));
    let outwards = [*element].into_iter().chain(element.ancestors_it(Some(6)));
    let earlier = outwards.flat_map(|it| {
        std::iter::successors(it.prev_element_sibling(), NodeRef::prev_element_sibling).take(8)
    });
    let mut nearby =
        earlier.flat_map(|it| [vec![it], it.descendants_it().take(30).collect()].concat());
    nearby.find(is_a_heading).map(|it| start_of(&it)).unwrap_or_default()
}

/// It reads no further than it has to, since this is done for every element of a page.
fn start_of(node: &NodeRef) -> String {
    let pieces = [*node].into_iter().chain(node.descendants_it().take(60)).filter(NodeRef::is_text);
    text::one_line(&pieces.map(|it| format!("{} ", it.text())).collect::<String>(), TEXT_CHARS)
}

/// With each run of digits as one 0, so that a new price looks like the old one.
fn shape(text: &str) -> String {
    let mut letters: Vec<char> =
        text.chars().map(|c| if c.is_numeric() { '0' } else { c }).collect();
    letters.dedup_by(|one, other| *one == '0' && *other == '0');
    letters.into_iter().collect()
}

/// The share of words that two texts have in common.
fn overlap(one: &str, other: &str) -> f64 {
    let words =
        |text: &str| text.split_whitespace().map(str::to_lowercase).collect::<BTreeSet<_>>();
    let (one, other) = (words(one), words(other));
    2.0 * one.intersection(&other).count() as f64 / (one.len() + other.len()).max(1) as f64
}

/// Simple selectors that match an element, those likeliest to outlast the next redesign first.
fn names_of(element: &NodeRef) -> Vec<String> {
    let id = element.attr("id").filter(|id| is_plain(id)).map(|id| format!("#{id}"));
    let attributes = ["itemprop", "data-testid"].into_iter().filter_map(|name| {
        element.attr(name).filter(|value| is_plain(value)).map(|value| format!("[{name}={value}]"))
    });
    let classes = classes(element).into_iter().map(|class| format!(".{class}"));
    let mut names: Vec<String> = id.into_iter().chain(attributes).chain(classes).collect();
    // Digits are the mark of a name that a build tool has made up.
    names.sort_by_key(|name| name.contains(char::is_numeric));
    names.extend(element.node_name().filter(|tag| is_plain(tag)).map(String::from));
    names
}

/// A short selector for this element alone, or for it and its `peers`.
fn selector_for(page: &Document, element: &NodeRef, with_peers: bool) -> Option<String> {
    let own = names_of(element);
    let (tag, named) = own.split_last()?;
    let outer = element.ancestors_it(Some(3)).filter_map(|it| names_of(&it).into_iter().next());
    let outer: Vec<String> = outer.collect();
    let within = outer.iter().flat_map(|outer| own.iter().map(move |own| format!("{outer} {own}")));
    let place = |node: NodeRef| {
        let place = std::iter::successors(Some(node), NodeRef::prev_element_sibling).count();
        Some(format!("{}:nth-child({place})", names_of(&node).first()?))
    };
    let outwards = [*element].into_iter().chain(element.ancestors_it(Some(5)));
    let paths = outwards.map_while(place).scan(String::new(), |path, step| {
        *path = if path.is_empty() { step } else { format!("{step} > {path}") };
        Some(path.clone())
    });
    let all: Vec<String> = named.iter().cloned().chain(within).chain([tag.clone()]).collect();
    let count =
        |selector: &str| matcher(selector).map_or(0, |it| page.select_matcher(&it).length());
    let of_several = all.iter().find(|it| with_peers && count(it) > 1).cloned();
    of_several.or_else(|| all.into_iter().chain(paths).find(|it| count(it) == 1))
}
