//! The items of any list, on a page, in JSON or in lines of text.
//!
//! An item is known by its link, or else by its text. What changes by itself, such as a tracking
//! parameter or "5 min ago", is no part of either.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use dom_query::NodeRef;
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::{Item, select::words};
use crate::text;

const TITLE_CHARS: usize = 200;
const LINK_KEYS: [&str; 9] =
    ["html_url", "web_url", "webUrl", "absolute_url", "permalink", "url", "link", "href", "uri"];
const TITLE_KEYS: [&str; 7] = ["title", "name", "headline", "subject", "label", "summary", "text"];
const ID_KEYS: [&str; 6] = ["id", "_id", "uuid", "guid", "slug", "key"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static TRACKING: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)^(?:utm_\w*|_trk\w*|\w*clid|ref|ref_|ref_?id|referr?er|tracking_?id|search_?id|",
        r"session_?id|\w*sessid|sid|qid|sr|pos|position|rank|itmmeta|hash|_)="
    ))
});
/// Ages and counters.
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    let length = r"(?:\d+|an?|one|a few|eine[mr]|une?|una?) ?\pL{1,8}\.?";
    let about = "(?:about |over |less than )?";
    let counted = "views?|comments?|repl(?:y|ies)|points?|likes?|votes?|bids?|applicants?|aufrufe";
    regex(&format!(
        r"(?i)\b{about}(?:\d+ ?\pL+,? )?{length} (?:ago|left|geleden|fa)\b|\b(?:vor|il y a|hace) {length}|\b(?:today|yesterday|heute|gestern)\b(?:,? (?:at |um )?\d+:\d\d(?: ?[ap]m)?)?|\bjust now\b|\bgerade eben\b|\d[\d.,]*k? (?:{counted})\b"
    ))
});
/// A link's words that say nothing of what it leads to.
static GENERIC: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\W*(?:(?:read|view|see|show|learn) )?(?:more|details?|apply(?: now)?|view|open|link|here|mehr|pdf)?\W*$",
    )
});

impl Item {
    /// `key` is what its source knows it by, if it has no link.
    pub fn listed(title: &str, about: &str, link: Option<Url>, key: Option<String>) -> Self {
        let lasting = |text: &str| text::one_line(&PASSING.replace_all(text, " "), usize::MAX);
        let about = text::one_line(about, usize::MAX);
        let name = link.clone().map(untracked).or(key).unwrap_or_else(|| lasting(&about));
        Self {
            id: text::digest(name),
            digest: text::digest(lasting(title)),
            former_ids: Vec::new(),
            title: text::one_line(title, TITLE_CHARS),
            link: link.map(String::from).unwrap_or_default(),
            date: String::new(),
            text: about,
        }
    }
}

fn untracked(mut url: Url) -> String {
    let query = url.query().unwrap_or_default().to_owned();
    let kept: Vec<&str> = query.split('&').filter(|pair| !TRACKING.is_match(pair)).collect();
    url.set_query(Some(&*kept.join("&")).filter(|kept| !kept.is_empty()));
    let path = url.path().split(";jsessionid=").next().unwrap_or_default().to_owned();
    url.set_path(&path);
    url.into()
}

fn absolute(href: &str, base: Option<&Url>) -> Option<Url> {
    let href = Some(href.trim()).filter(|href| !["", "#", "#!"].contains(href))?;
    Url::options().base_url(base).parse(href).ok().filter(|it| it.scheme().starts_with("http"))
}

/// A list or a table that is selected as a whole stands for its rows.
fn rows<'a>(element: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    let is_a_container = ["ul", "ol", "table", "tbody"].iter().any(|name| element.has_name(name));
    if is_a_container {
        element.element_children().iter().flat_map(rows).collect()
    } else {
        vec![*element]
    }
}

pub fn of_elements(elements: &[NodeRef], base: Option<&Url>) -> Vec<Item> {
    let all: Vec<NodeRef> = elements.iter().flat_map(rows).collect();
    let links: Vec<_> = all.iter().map(|element| link_of(element, base)).collect();
    // Words that lead to several places, such as `Details`, are no item's title.
    let mut places: HashMap<String, HashSet<Url>> = HashMap::new();
    for (anchor, url) in links.iter().flatten() {
        places.entry(words(anchor)).or_default().insert(url.clone());
    }
    let item = |(element, link): (&NodeRef, Option<(NodeRef, Url)>)| {
        let whole = words(element);
        let label =
            link.as_ref().filter(|(anchor, _)| places[&words(anchor)].len() == 1).map(|it| it.0);
        let named =
            [heading_in(element), label].into_iter().flatten().map(|it| it.formatted_text());
        let mut titles = named.flat_map(|it| first_line(&it)).chain(first_line(&whole));
        let title = titles.next().or_else(|| Some(link.as_ref()?.1.to_string()))?;
        // A date that is written out may turn into another wording of the same date.
        let times = element.descendants_it().filter(|node| node.has_name("time"));
        let key = times.fold(None, |text: Option<String>, time| {
            let text = text.unwrap_or_else(|| whole.clone()).replacen(&words(&time), "", 1);
            let exact = time.attr("datetime").unwrap_or_else(|| time.text());
            Some(PASSING.replace_all(&format!("{text} {exact}"), "").into_owned())
        });
        Some(Item::listed(&title, &whole, link.map(|it| it.1), key))
    };
    all.iter().zip(links).filter_map(item).collect()
}

fn first_line(text: &str) -> Option<String> {
    text.lines().find(|line| !GENERIC.is_match(line)).map(str::to_owned)
}

fn heading_in<'a>(element: &NodeRef<'a>) -> Option<NodeRef<'a>> {
    let is_a_heading = |node: &NodeRef| {
        node.node_name().is_some_and(|name| matches!(str::as_bytes(&name), [b'h', b'1'..=b'6']))
    };
    element.descendants_it().find(is_a_heading)
}

/// The link of its heading, or else the one with the most words, or else the one around it.
pub fn link_of<'a>(element: &NodeRef<'a>, base: Option<&Url>) -> Option<(NodeRef<'a>, Url)> {
    let link = |node: NodeRef<'a>| {
        let href = node.attr("href").filter(|_| node.has_name("a"));
        Some((node, absolute(&href.or_else(|| node.attr("data-href"))?, base)?))
    };
    let around =
        |node: NodeRef<'a>| [node].into_iter().chain(node.ancestors(Some(4))).find_map(link);
    let of_heading = heading_in(element)
        .and_then(|it| it.descendants_it().find_map(link).or_else(|| around(it)));
    let length = |(anchor, _): &(NodeRef, Url)| PASSING.replace_all(anchor.text().trim(), "").len();
    let longest = || element.descendants().into_iter().rev().filter_map(link).max_by_key(length);
    link(*element).or(of_heading).or_else(longest).or_else(|| around(*element))
}

pub fn of_json(values: &[&Value], base: Option<&Url>) -> Vec<Item> {
    let item = |value: &Value| {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let Value::Object(fields) = value else { return of_line(&plain(value), base) };
        let first = |keys: &[&str]| {
            let mut found = keys.iter().filter_map(|key| fields.get(*key));
            found
                .find(|it| it.is_number() || it.as_str().is_some_and(|it| !it.is_empty()))
                .map(plain)
        };
        let is_told = |(key, value): &(&String, &Value)| {
            let is_used = [&LINK_KEYS[..], &TITLE_KEYS, &ID_KEYS].concat().contains(&key.as_str());
            !is_used && !value.is_null()
        };
        let others = fields.iter().filter(is_told).map(|(key, it)| format!("{key}: {}", plain(it)));
        let about: Vec<String> = first(&TITLE_KEYS).into_iter().chain(others).collect();
        let title =
            about.first().cloned().or_else(|| first(&ID_KEYS)).unwrap_or_else(|| plain(value));
        let link = first(&LINK_KEYS).and_then(|href| absolute(&href, base));
        Item::listed(&title, &about.join(" · ").replacen(" · ", " ", 1), link, first(&ID_KEYS))
    };
    let rows =
        values.iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(*it), |it| it));
    rows.map(item).collect()
}

/// A line that is only an address is its own link.
pub fn of_line(line: &str, base: Option<&Url>) -> Item {
    let is_an_address = (line.starts_with('/') || line.starts_with("http")) && !line.contains(' ');
    let link = absolute(line, base).filter(|_| is_an_address);
    Item::listed(line, line, link, None)
}

#[cfg(test)]
mod tests;
