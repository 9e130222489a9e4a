//! Selectors worth trying, since the model that sets a watch up cannot see the page's markup.

use dom_query::{Document, Selection};
use serde_json::Value;

use super::select::{in_json, matcher, words};
use crate::text;

const MOST: usize = 10;
const LIKELY: [&str; 5] = [
    "[itemprop=price], [id*=price i], [class*=price i]",
    "[itemprop=availability], [id*=stock i], [class*=stock i], [id*=availab i], [class*=availab i]",
    "[id*=status i], [class*=status i], [id*=version i], [class*=version i]",
    "h1, h2",
    "main, article",
];

pub fn selectors(page: &Document, linked_data: &[Value]) -> String {
    let mut found = Vec::new();
    for path in ["$..price", "$..availability"] {
        let value =
            linked_data.iter().find_map(|data| in_json(data, path).ok()?.into_iter().next());
        found.extend(value.map(|value| (path.to_owned(), value)));
    }
    for likely in LIKELY {
        let before = found.len();
        for element in page.select(likely).iter().take(30) {
            let Some(name) = selector_of(&element) else { continue };
            let Ok(matcher) = matcher(&name) else { continue };
            let shown: Vec<_> =
                page.select_matcher(&matcher).iter().take(3).map(|it| words(&it)).collect();
            let is_new = found.iter().all(|(known, _)| *known != name);
            if is_new && found.len() < before + 3 && shown.iter().any(|it| !it.is_empty()) {
                found.push((name, shown.join(" | ")));
            }
        }
    }
    let feed = page.select(r#"link[type*="rss"], link[type*="atom"]"#).attr("href");
    listed(found) + &feed.map(|at| format!("\nIt has a feed at {at}")).unwrap_or_default()
}

fn selector_of(element: &Selection) -> Option<String> {
    let classes = element.attr("class").unwrap_or_default();
    let telling = ["price", "stock", "availab", "status", "version"];
    let class = classes
        .split_whitespace()
        .find(|class| telling.iter().any(|word| class.to_lowercase().contains(word)));
    (element.attr("id").map(|id| format!("#{id}")))
        .or_else(|| element.attr("itemprop").map(|name| format!("[itemprop={name}]")))
        .or_else(|| class.map(|class| format!(".{class}")))
        .or_else(|| Some(element.nodes().first()?.node_name()?.to_string()))
}

/// The paths of the first plain values, those nearest the root first.
pub fn paths(json: &Value) -> String {
    let mut found = Vec::new();
    let mut queue = std::collections::VecDeque::from([("$".to_owned(), json)]);
    while let Some((path, value)) = queue.pop_front().filter(|_| found.len() < MOST) {
        match value {
            Value::Object(fields) => queue.extend(fields.iter().take(100).map(|(key, value)| {
                let is_plain = key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                (if is_plain { format!("{path}.{key}") } else { format!("{path}[{key:?}]") }, value)
            })),
            Value::Array(items) => queue.extend(items.first().map(|it| (format!("{path}[0]"), it))),
            plain => found.push((path, plain.to_string())),
        }
    }
    listed(found)
}

fn listed(found: Vec<(String, String)>) -> String {
    let lines = found.iter().take(MOST).map(|(selector, shown)| {
        format!("\n{} → {}", text::clip(selector, 80), text::one_line(shown, 80))
    });
    if found.is_empty() {
        String::new()
    } else {
        format!("\nYou could select:{}", lines.collect::<String>())
    }
}
