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

use super::{Item, price::labels, select::words};
use crate::text;

const TITLE_CHARS: usize = 200;
const MOST_LINKS: usize = 30;
/// Under these, some APIs put all of an item.
const WRAPPERS: [&str; 5] = ["data", "node", "attributes", "fields", "_source"];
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
        r"session_?id|\w*sessid|sid|qid|sr|pos|position|rank|itmmeta|hash|srsltid|promoted|sponsored|_)="
    ))
});
static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)/(?:agents?|u|users?|profiles?|members?|authors?|sellers?|log-?in|sign-?in|save|share|",
        r"tags?|contact|report)(?:[/.]|$)"
    ))
});
/// Ages, ranks and counters.
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    let length = r"(?:\d+|an?|one|a few|eine[mr]|une?|una?) ?\pL{1,8}\.?";
    let about = "(?:about |over |less than )?";
    let counted = "views?|comments?|repl(?:y|ies)|points?|likes?|votes?|bids?|applicants?|aufrufe";
    regex(&format!(
        r"(?i)\b{about}(?:\d+ ?\pL+,? )?{length} (?:ago|left|geleden|fa)\b|\b(?:vor|il y a|hace) {length}|\b(?:today|yesterday|heute|gestern)\b(?:,? (?:at |um )?\d+:\d\d(?: ?[ap]m)?)?|\bjust now\b|\bgerade eben\b|\d[\d.,]*k? (?:{counted})\b|\b\d{{1,2}}[hdw]\b|\b\d\d?m$|^#?\d{{1,3}}[.)] "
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
        let path = link.as_ref().map(|it| &it[..url::Position::AfterPath]);
        let twin = path.map(|path| text::digest(format!("{path} {}", lasting(&about))));
        let name = link.clone().map(untracked).or(key).unwrap_or_else(|| lasting(&about));
        Self {
            id: text::digest(name),
            digest: text::digest(lasting(title)),
            former_ids: Vec::new(),
            twin,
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
    let path = [";jsessionid=", "/ref="]
        .iter()
        .fold(url.path(), |path, mark| path.split(mark).next().unwrap_or(path));
    let path = path.trim_end_matches('/').to_owned();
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
    let links: Vec<Vec<Link>> = all.iter().map(|element| links_of(element, base)).collect();
    let mut items_with: HashMap<&str, HashSet<usize>> = HashMap::new();
    for (at, link) in
        links.iter().enumerate().flat_map(|(at, own)| own.iter().map(move |it| (at, it)))
    {
        items_with.entry(&link.place).or_default().insert(at);
    }
    let is_common = |link: &Link| match items_with[&*link.place].len() {
        // An item may be promoted, and so stand twice.
        count @ ..=2 => count == 2 && all.len() == 2,
        count => count > all.len() / 2,
    };
    let chosen: Vec<Option<&Link>> = links.iter().map(|own| own_link(own, is_common)).collect();
    // Words that lead to several places, such as `Details`, are no item's title.
    let mut places: HashMap<&str, HashSet<&str>> = HashMap::new();
    chosen
        .iter()
        .flatten()
        .for_each(|it| _ = places.entry(&it.words).or_default().insert(&it.place));
    let item = |(element, link): (&NodeRef, Option<&Link>)| {
        let whole = words(element);
        let is_a_title =
            |it: &&Link| places[&*it.words].len() == 1 && !it.is_aside && !is_common(it);
        let heading = heading_in(element).map(|it| it.formatted_text().to_string());
        let named = heading.into_iter().chain(link.filter(is_a_title).map(|it| it.words.clone()));
        let label = link.filter(|it| is_common(it) || it.is_aside).map_or("", |it| &it.words);
        let rest = first_line(whole.trim_start_matches(label).trim_start());
        let mut titles = named.flat_map(|it| first_line(&it)).chain(rest).chain(first_line(&whole));
        let title = titles.next().or_else(|| Some(link?.url.to_string()))?;
        // A date that is written out may turn into another wording of the same date.
        let times = element.descendants_it().filter(|node| node.has_name("time"));
        let key = times.fold(None, |text: Option<String>, time| {
            let text = text.unwrap_or_else(|| whole.clone()).replacen(&words(&time), "", 1);
            let exact = time.attr("datetime").unwrap_or_else(|| time.text());
            Some(PASSING.replace_all(&format!("{text} {exact}"), "").into_owned())
        });
        Some(Item::listed(&title, &whole, link.map(|it| it.url.clone()), key))
    };
    all.iter().zip(chosen).filter_map(item).collect()
}

fn first_line(text: &str) -> Option<String> {
    text.lines().find(|line| !GENERIC.is_match(line)).map(str::to_owned)
}

fn heading_in<'a>(element: &NodeRef<'a>) -> Option<NodeRef<'a>> {
    let is_a_heading = |node: &NodeRef| {
        node.node_name().is_some_and(|name| matches!(str::as_bytes(&name), [b'h', b'1'..=b'6']))
    };
    let is_called_so =
        |node: &NodeRef| labels(node).split(' ').any(|it| ["title", "headline"].contains(&it));
    element
        .descendants_it()
        .find(is_a_heading)
        .or_else(|| element.descendants_it().find(is_called_so))
}

struct Link {
    url: Url,
    /// Its address without tracking.
    place: String,
    words: String,
    is_in_the_heading: bool,
    /// It leads to a seller, a login or the like.
    is_aside: bool,
}

/// The element's own link, or else those within it, or else the one around it.
fn links_of(element: &NodeRef, base: Option<&Url>) -> Vec<Link> {
    let heading = heading_in(element);
    let link = |node: NodeRef| {
        let href = node.attr("href").filter(|_| node.has_name("a"));
        let url = absolute(&href.or_else(|| node.attr("data-href"))?, base)?;
        let holds = |outer: &NodeRef, inner: &NodeRef| {
            outer.id == inner.id || inner.ancestors_it(Some(6)).any(|it| it.id == outer.id)
        };
        Some(Link {
            place: untracked(url.clone()),
            words: node.formatted_text().trim().to_owned(),
            is_in_the_heading: heading.is_some_and(|it| holds(&it, &node) || holds(&node, &it)),
            is_aside: ASIDE.is_match(url.path()),
            url,
        })
    };
    let within: Vec<Link> = element.descendants_it().filter_map(link).take(MOST_LINKS).collect();
    let around = || element.ancestors_it(Some(4)).find_map(link).filter(|_| within.is_empty());
    link(*element).or_else(around).map_or(within, |only| vec![only])
}

/// The one that is likeliest to lead to the item itself.
fn own_link(links: &[Link], is_common: impl Fn(&Link) -> bool) -> Option<&Link> {
    links.iter().rev().max_by_key(|link| {
        let uses = links.iter().filter(|it| it.place == link.place).count();
        let has_a_number = link.url[url::Position::BeforePath..].contains(char::is_numeric);
        let length = PASSING.replace_all(&link.words, "").len();
        (
            !is_common(link),
            link.is_in_the_heading,
            !link.is_aside,
            uses,
            length > 20,
            has_a_number,
            length,
        )
    })
}

pub fn of_json(values: &[&Value], base: Option<&Url>) -> Vec<Item> {
    let item = |value: &Value| {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let is_named = |it: &Value| TITLE_KEYS.iter().any(|key| it[key].is_string());
        let inner =
            WRAPPERS.iter().map(|key| &value[key]).find(|it| !is_named(value) && is_named(it));
        let outer_id = value.get("id").map(plain);
        let value = inner.unwrap_or(value);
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
        let ids = fields.iter().filter(|(key, _)| key.ends_with("Id") || key.ends_with("_id"));
        let ids = ids.map(|(_, id)| plain(id)).reduce(|all, id| format!("{all} {id}"));
        let key = first(&ID_KEYS).or(outer_id).or(ids.map(|ids| format!("{ids} {title}")));
        let link = first(&LINK_KEYS).and_then(|href| absolute(&href, base));
        Item::listed(&title, &about.join(" · ").replacen(" · ", " ", 1), link, key)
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
