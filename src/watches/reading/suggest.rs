//! Selectors worth trying, since the model that sets a watch up cannot see the page's markup.

use dom_query::{Document, NodeRef};
use serde_json::Value;

use super::{
    linked_data,
    price::{self, Candidate, Shop},
    repeats::child_path,
    select::{in_json, matcher, words},
};
use crate::text;

const MOST: usize = 10;
const LONGEST_SELECTOR: usize = 120;
const MOST_PRICES: usize = 4;
const LIKELY: [&str; 4] = [
    "[itemprop=availability], [id*=stock i], [class*=stock i], [id*=availab i], [class*=availab i]",
    "[id*=status i], [class*=status i], [id*=version i], [class*=version i]",
    "h1, h2",
    "main, article",
];

/// The likeliest to be the product's price come first.
pub fn selectors(page: &Document, shop: &Shop) -> String {
    let own = shop.price().map(|price| price.value);
    let mut candidates: Vec<&Candidate> = shop.candidates.iter().take(30).collect();
    candidates.sort_by_key(|it| Some(it.value) != own);
    let mut found: Vec<(String, String)> = Vec::new();
    for candidate in candidates {
        if found.len() < MOST_PRICES && found.iter().all(|(_, line)| *line != candidate.line) {
            found.extend(selector_for(page, candidate).map(|it| (it, candidate.line.clone())));
        }
    }
    let blocks = linked_data::blocks(page);
    for path in ["$..price", "$..availability"] {
        let value = blocks.iter().find_map(|data| in_json(data, path).ok()?.into_iter().next());
        found.extend(value.map(|value| (path.to_owned(), value)));
    }
    let page = page.clone();
    page.select("script, style").remove();
    for likely in LIKELY {
        let before = found.len();
        for element in page.select(likely).nodes().iter().take(30) {
            let Some(name) = name_of(element) else { continue };
            let Ok(matcher) = matcher(&name) else { continue };
            let shown: Vec<_> =
                page.select_matcher(&matcher).nodes().iter().take(3).map(words).collect();
            let is_new = found.iter().all(|(known, _)| *known != name);
            if is_new && found.len() < before + 3 && shown.iter().any(|it| !it.is_empty()) {
                found.push((name, shown.join(" | ")));
            }
        }
    }
    let feed = page.select(r#"link[type*="rss"], link[type*="atom"]"#).attr("href");
    listed(found) + &feed.map(|at| format!("\nIt has a feed at {at}")).unwrap_or_default()
}

/// A short selector with which a watch would read this very amount.
fn selector_for(page: &Document, candidate: &Candidate) -> Option<String> {
    let outwards =
        || [candidate.element].into_iter().chain(candidate.element.ancestors_it(Some(3)));
    let named =
        outwards().filter_map(|it| name_of(&it)).filter(|it| !it.starts_with(char::is_alphabetic));
    let step = |element: NodeRef| {
        let place = std::iter::successors(Some(element), NodeRef::prev_element_sibling).count();
        Some(format!("{}:nth-child({place})", name_of(&element)?))
    };
    let paths = outwards().map_while(step).scan(String::new(), |path, step| {
        *path = if path.is_empty() { step } else { format!("{step} > {path}") };
        Some(path.clone())
    });
    named.chain(paths).filter(|selector| selector.len() <= LONGEST_SELECTOR).find(|selector| {
        matcher(selector).is_ok_and(|matcher| {
            let read = price::in_selection(page.select_matcher(&matcher).nodes(), &|_| true);
            read.is_some_and(|it| it.value == candidate.value)
        })
    })
}

fn name_of(element: &NodeRef) -> Option<String> {
    let classes = element.attr("class").unwrap_or_default();
    let telling = ["price", "stock", "availab", "status", "version"];
    let class = classes
        .split_whitespace()
        .find(|class| telling.iter().any(|word| class.to_lowercase().contains(word)));
    (element.attr("id").map(|id| format!("#{id}")))
        .or_else(|| element.attr("itemprop").map(|name| format!("[itemprop={name}]")))
        .or_else(|| class.map(|class| format!(".{class}")))
        .or_else(|| Some(element.node_name()?.to_string()))
}

/// The paths of the first plain values, those nearest the root first.
pub fn paths(json: &Value) -> String {
    let mut found = Vec::new();
    let mut queue = std::collections::VecDeque::from([("$".to_owned(), json)]);
    while let Some((path, value)) = queue.pop_front().filter(|_| found.len() < MOST) {
        match value {
            Value::Object(fields) => {
                queue.extend(fields.iter().take(100).map(|(key, it)| (child_path(&path, key), it)));
            }
            Value::Array(items) => queue.extend(items.first().map(|it| (format!("{path}[0]"), it))),
            plain => found.push((path, plain.to_string())),
        }
    }
    listed(found)
}

fn listed(found: Vec<(String, String)>) -> String {
    let usable = found.iter().filter(|(selector, _)| selector.len() <= LONGEST_SELECTOR);
    let line = |(selector, shown): &(String, String)| {
        format!("\n{selector} → {}", text::one_line(shown, 80))
    };
    let lines: String = usable.take(MOST).map(line).collect();
    if lines.is_empty() { lines } else { format!("\nYou could select:{lines}") }
}
