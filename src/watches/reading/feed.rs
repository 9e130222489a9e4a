//! RSS, Atom and JSON Feed, as lists of items.

use dom_query::Document;
use serde::{Deserialize, Serialize};

use crate::text;

const MOST_ITEMS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: u64,
    /// Of its words and not its dates, which some feeds renew on every request.
    pub digest: u64,
    pub title: String,
    pub link: String,
    pub text: String,
}

/// `None` if the document is not a feed.
pub fn items(document: &[u8], url: Option<&str>) -> Option<Vec<Item>> {
    let start = String::from_utf8_lossy(document.get(..2048).unwrap_or(document));
    let is_json_feed = start.trim_start().starts_with('{')
        && String::from_utf8_lossy(document).replace("\\/", "/").contains("jsonfeed.org/version");
    if !is_json_feed && !["<rss", "<feed", "<rdf:RDF"].iter().any(|root| start.contains(root)) {
        return None;
    }
    // The parser's own ids for items that have none are random.
    let parser =
        feed_rs::parser::Builder::new().base_uri(url).id_generator(|_, _, _| String::new());
    let plain = |html: &str| text::one_line(&Document::fragment(html).formatted_text(), 20_000);
    let entries = parser.build().parse(document).ok()?.entries.into_iter().take(MOST_ITEMS);
    let items = entries.map(|entry| {
        let title = entry.title.map(|title| plain(&title.content)).unwrap_or_default();
        let body = entry.content.and_then(|it| it.body).or(entry.summary.map(|it| it.content));
        let body = plain(&body.unwrap_or_default());
        let mut links = entry.links.into_iter();
        let link = links.find(|link| link.rel.as_deref().is_none_or(|rel| rel == "alternate"));
        let link = link.map(|link| link.href).unwrap_or_default();
        let id = [&entry.id, &link, &title, &body].into_iter().find(|it| !it.is_empty());
        Item {
            id: text::digest(id.unwrap_or(&body)),
            digest: text::digest(format!("{title}\n{body}")),
            title: text::clip(if title.is_empty() { &body } else { &title }, 200),
            text: text::clip(&body, 1000),
            link: text::clip(&link, 500),
        }
    });
    Some(items.collect())
}
