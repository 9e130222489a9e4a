//! RSS, Atom and JSON Feed of every version, as lists of items.

mod listing;

use std::sync::LazyLock;

use anyhow::{Context, Result};
use dom_query::{Document, NodeRef};
pub use listing::ItemsOf;
use regex::{Match, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::xml;
use crate::{errors::ensure, text};

/// How much may stand before the feed, such as a warning from the program that made it.
const MOST_JUNK: usize = 16 << 10;

static ROOT: LazyLock<Regex> = LazyLock::new(|| {
    let root = r"<((?:\w+:)?(?:rss|feed|rdf))[\s>]|<(entry)\s[^>]*Atom";
    Regex::new(&format!(r"(?is)<!--.*?-->|(<html|<body|<svg)|{root}")).expect("a valid pattern")
});
/// A closing tag, a line break or an entity, none of which plain text has by chance.
static HTML: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"</[a-zA-Z][a-zA-Z0-9]*>|<br ?/?>|&#?[a-zA-Z0-9]+;").expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: u64,
    /// Of its words and not its dates, which some feeds renew on every request.
    pub digest: u64,
    /// The ids that it may have in a `Baseline::Items`.
    pub former_ids: Vec<u64>,
    /// In a list: the digest of its text and its link without the query.
    pub twin: Option<u64>,
    pub title: String,
    pub link: String,
    /// As the feed wrote it.
    pub date: String,
    pub text: String,
}

struct Feed {
    title: String,
    items: Vec<Item>,
    is_complete: bool,
}

/// An item's fields, as the feed has them.
#[derive(Default)]
struct Entry {
    id: String,
    title: String,
    body: String,
    date: String,
    /// The item's own comes first.
    links: Vec<String>,
}

/// `None` if the JSON is not a feed.
pub fn in_json(json: &Value) -> Option<Vec<Item>> {
    json["version"].as_str().filter(|version| version.contains("jsonfeed.org/version"))?;
    let item = |item: &Value| {
        let field = |names: &[&str]| {
            let found = names.iter().find_map(|name| item[name].as_str());
            found.unwrap_or_default().to_owned()
        };
        let html = Some(without_markup(&field(&["content_html"]))).filter(|it| !it.is_empty());
        Entry {
            id: item["id"].as_number().map_or_else(|| field(&["id"]), ToString::to_string),
            title: field(&["title"]),
            body: html.unwrap_or_else(|| field(&["content_text", "summary"])),
            date: field(&["date_published"]),
            links: vec![field(&["url", "external_url"])],
        }
        .into_item(None)
    };
    Some(json["items"].as_array()?.iter().map(item).collect())
}

/// `None` if the text is not a feed. An error if it is one that cannot be read.
pub fn in_xml(document: &str, url: Option<&Url>) -> Result<Option<Vec<Item>>> {
    Ok(feed_in_xml(document, url)?.map(|feed| feed.items))
}

/// The name of the element with which a feed starts, if one comes before any page does.
fn root(document: &str) -> Option<Match<'_>> {
    let start = document.get(..document.floor_char_boundary(MOST_JUNK)).unwrap_or_default();
    let first = ROOT.captures_iter(start).find(|found| !found[0].starts_with("<!--"));
    first.and_then(|found| found.get(2).or(found.get(3)))
}

fn feed_in_xml(document: &str, url: Option<&Url>) -> Result<Option<Feed>> {
    let Some(name) = root(document) else { return Ok(None) };
    let (junk, feed) = document.split_at_checked(name.start() - 1).context("it is not text")?;
    let tree = xml::parse(feed);
    let is_item = |node: &NodeRef| matches!(&*local_name(node), "item" | "entry");
    let is_outermost = |node: &NodeRef| !node.ancestors_it(None).any(|it| is_item(&it));
    let mut items: Vec<NodeRef> = tree.root().descendants_it().filter(is_item).collect();
    // An item that was left open holds the ones after it, while some feeds nest other things so.
    items.retain(|node| is_outermost(node) || node.parent().is_some_and(|it| is_item(&it)));
    let is_complete = feed.contains(&format!("</{}", name.as_str()));
    let has_channel = tree.root().descendants_it().any(|node| local_name(&node) == "channel");
    let stands_alone = junk.trim().is_empty() || junk.trim_end().ends_with("?>");
    let is_rdf = name.as_str().to_lowercase().ends_with("rdf");
    if (items.is_empty() && !has_channel && (is_rdf || !stands_alone))
        || (!is_complete && !stands_alone)
    {
        return Ok(None);
    }
    if !is_complete {
        // The item in which it breaks off is told once it has arrived whole.
        let closed = feed.matches("</item>").count() + feed.matches("</entry>").count();
        items.truncate(closed);
        ensure!(!items.is_empty(), "the feed breaks off before its first item ends");
    }
    let item = |node: &NodeRef| entry(node).into_item(base(node, url).as_ref());
    let is_own_title = |node: &NodeRef| {
        local_name(node) == "title"
            && node.parent().is_some_and(|it| matches!(&*local_name(&it), "channel" | "feed"))
    };
    Ok(Some(Feed {
        title: tree
            .root()
            .descendants_it()
            .find(is_own_title)
            .map(|it| title(&it))
            .unwrap_or_default(),
        items: items.iter().map(item).collect(),
        is_complete,
    }))
}

fn local_name(node: &NodeRef) -> String {
    node.qual_name_ref().map(|name| name.local.to_lowercase()).unwrap_or_default()
}

fn entry(item: &NodeRef) -> Entry {
    let prefix = |node: &NodeRef| node.qual_name_ref().and_then(|name| name.prefix.clone());
    let mut children = item.element_children();
    // The format's own elements come before those of extensions with the same name.
    children.sort_by_key(|child| prefix(child) != prefix(item));
    let named = |name: &'static str| children.iter().filter(move |it| local_name(it) == name);
    let first = |names: &[&'static str], read: fn(&NodeRef) -> String| {
        let mut all = names.iter().flat_map(|name| named(name)).map(read);
        all.find(|text| !text.trim().is_empty()).unwrap_or_default()
    };
    let address = |node: &NodeRef| {
        let given = node.attr("href").or_else(|| node.attr("url"));
        given.unwrap_or_else(|| node.text()).trim().to_owned()
    };
    let id = first(&["guid", "id"], |node| node.text().trim().to_owned());
    let pages = named("link").filter(|it| it.attr("rel").is_none_or(|rel| &*rel == "alternate"));
    let permalink = named("guid").filter(|it| {
        id.starts_with("http") && it.attr("isPermaLink").is_none_or(|it| &*it != "false")
    });
    let links = pages.chain(permalink).chain(named("enclosure")).chain(named("comments"));
    let links = links.map(address).filter(|link| !link.is_empty()).collect();
    Entry {
        title: first(&["title"], title),
        body: first(&["encoded", "content", "description", "summary"], body),
        date: first(&["pubdate", "published", "date", "updated"], as_written),
        links,
        id,
    }
}

/// Atom says whether a title is HTML. In RSS it is plain text unless it clearly is not.
fn title(node: &NodeRef) -> String {
    let written = as_written(node);
    let is_html = match node.attr("type") {
        Some(kind) => kind.contains("html"),
        None => HTML.is_match(&written),
    };
    if is_html { without_markup(&written) } else { written }
}

fn body(node: &NodeRef) -> String {
    let written = as_written(node);
    let is_plain = node.attr("type").is_some_and(|kind| matches!(&*kind, "text" | "text/plain"));
    if is_plain { written } else { without_markup(&written) }
}

/// An element's text, with the tags that the feed forgot to escape put back.
fn as_written(node: &NodeRef) -> String {
    let write = |child: NodeRef| match child.node_name() {
        Some(name) => {
            let within = as_written(&child);
            // An element that runs to the end may never have been closed, as in `Vec<T>`.
            let is_open = child.next_sibling().is_none() && name.contains(char::is_uppercase);
            if is_open { format!("<{name}>{within}") } else { format!("<{name}>{within}</{name}>") }
        }
        None => child.text().to_string(),
    };
    node.children_it(false).map(write).collect()
}

fn without_markup(html: &str) -> String {
    if !html.contains(['<', '&']) {
        return html.to_owned();
    }
    let fragment = Document::fragment(html);
    fragment.select("script, style").remove();
    fragment.formatted_text().to_string()
}

/// What the item's links are relative to.
fn base(item: &NodeRef, url: Option<&Url>) -> Option<Url> {
    let outermost_first = item.ancestors(None).into_iter().rev().chain([*item]);
    outermost_first.filter_map(|node| node.attr("base")).fold(url.cloned(), |base, inner| {
        Url::options().base_url(base.as_ref()).parse(&inner).ok().or(base)
    })
}

/// Some feeds renew these parameters on every request.
fn untracked(mut url: Url) -> Url {
    if let Some(query) = url.query().filter(|query| query.contains("utm_")) {
        let kept: Vec<&str> = query.split('&').filter(|pair| !pair.starts_with("utm_")).collect();
        let kept = kept.join("&");
        url.set_query(Some(&*kept).filter(|kept| !kept.is_empty()));
    }
    url
}

impl Entry {
    fn into_item(self, base: Option<&Url>) -> Item {
        let title = text::one_line(&self.title, usize::MAX);
        let body = text::one_line(&self.body, usize::MAX);
        let absolute = |link: &String| match Url::options().base_url(base).parse(link) {
            Ok(url) if !link.is_empty() => untracked(url).into(),
            _ => link.clone(),
        };
        let links: Vec<String> = self.links.iter().map(absolute).collect();
        let link = links.first().cloned().unwrap_or_default();
        let id = [&self.id, &link, &title].into_iter().find(|it| !it.is_empty()).unwrap_or(&body);
        let stripped = text::one_line(&without_markup(&title), usize::MAX);
        let others = links.iter().chain(&self.links).chain([&title, &stripped, &body]);
        let former_ids = others.filter(|it| self.id.is_empty() && !it.is_empty()).map(text::digest);
        Item {
            id: text::digest(id),
            digest: text::digest(format!("{title}\n{body}")),
            former_ids: former_ids.collect(),
            twin: None,
            title: if title.is_empty() { text::clip(&body, 200) } else { title },
            text: body,
            date: self.date,
            link,
        }
    }
}

#[cfg(test)]
mod tests;
