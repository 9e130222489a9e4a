//! Finding the lists on a page and in JSON, by their repeated structure.

use std::collections::{BTreeMap, HashSet};

use dom_query::{Document, NodeRef};
use serde_json::Value;

use super::select::{matcher, words};
use crate::text;

const MOST_PARENTS: usize = 20_000;
const MOST_OFFERED: usize = 3;
const ASIDE: &str = "head, nav, header, footer, aside, select, svg, [role=navigation], [hidden]";

pub struct Repeat<'a> {
    pub selector: String,
    pub items: Vec<NodeRef<'a>>,
    pub has_links: bool,
    score: usize,
}

/// Whether it can stand in a selector as it is.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

pub fn classes(element: &NodeRef) -> Vec<String> {
    let all = element.attr("class").unwrap_or_default();
    all.split_whitespace().filter(|it| is_plain(it)).take(8).map(str::to_owned).collect()
}

/// The lists within `root`, the likeliest to be the page's content first.
pub fn lists<'a>(page: &'a Document, root: NodeRef<'a>) -> Vec<Repeat<'a>> {
    let aside = page.select(ASIDE);
    let aside =
        aside.nodes().iter().flat_map(|node| [*node].into_iter().chain(node.descendants_it()));
    let aside: HashSet<_> = aside.map(|node| node.id).collect();
    let parents = [root].into_iter().chain(root.descendants_it());
    let parents = parents.filter(|node| node.is_element() && !aside.contains(&node.id));
    let mut found: Vec<Repeat> = parents.take(MOST_PARENTS).filter_map(repeat_in).collect();
    found.sort_by_key(|it| std::cmp::Reverse(it.score));
    found.truncate(10);
    let mut named = HashSet::new();
    found.retain_mut(|list| list.narrow(page).is_some() && named.insert(list.selector.clone()));
    found
}

/// The largest group of like children.
fn repeat_in(parent: NodeRef) -> Option<Repeat> {
    let mut groups: BTreeMap<String, Vec<NodeRef>> = BTreeMap::new();
    for child in parent.element_children() {
        let tag = child
            .node_name()
            .filter(|it| is_plain(it) && !["script", "style", "td"].contains(&&**it));
        let Some(tag) = tag else { continue };
        let names = classes(&child).into_iter().map(|class| format!("{tag}.{class}"));
        names.chain([tag.to_string()]).for_each(|name| groups.entry(name).or_default().push(child));
    }
    let weight = |(name, items): &(String, Vec<NodeRef>)| {
        items.len() * if name.contains('.') { 3 } else { 2 }
    };
    let (selector, items) =
        groups.into_iter().rev().filter(|it| it.1.len() > 1).max_by_key(weight)?;
    let mut sizes: Vec<usize> = items.iter().map(NodeRef::normalized_char_count).collect();
    sizes.sort_unstable();
    let usual = sizes[(sizes.len() - 1) / 2];
    let href = |item: &NodeRef| {
        [*item].into_iter().chain(item.descendants_it()).find_map(|it| it.attr("href"))
    };
    let links: HashSet<String> = items.iter().filter_map(href).map(String::from).collect();
    let has_links = links.len() * 2 > items.len();
    // Two large blocks are a layout, and not a list.
    let is_alike = sizes[sizes.len() - 1] <= 8 * usual;
    let score = items.len().min(30) * usual.min(150) * if has_links { 4 } else { 1 };
    (usual >= 4 && (is_alike || items.len() > 4)).then_some(Repeat {
        selector,
        items,
        has_links,
        score,
    })
}

impl Repeat<'_> {
    /// Puts its parents before the selector until that finds little else.
    fn narrow(&mut self, page: &Document) -> Option<()> {
        let first = *self.items.first()?;
        let mut parents = first.ancestors_it(Some(4));
        loop {
            let count = page.select_matcher(&matcher(&self.selector).ok()?).length();
            let is_telling = self.selector.contains(['.', '#', '>']);
            if is_telling
                && count <= self.items.len() * if self.selector.contains('>') { 1 } else { 3 }
            {
                return Some(());
            }
            let parent = parents.next()?;
            let id = parent.attr("id").filter(|id| is_plain(id)).map(|id| format!("#{id}"));
            let class = classes(&parent).first().map(|class| format!(".{class}"));
            let name = id.or(class).or_else(|| Some(parent.node_name()?.to_string()))?;
            self.selector = format!("{name} > {}", self.selector);
        }
    }
}

fn offer(found: impl Iterator<Item = (String, usize, String)>) -> String {
    let line = |(selector, count, first): (String, usize, String)| {
        let count = text::counted(count, "item");
        format!("\nselect {selector} when new → {count}, such as: {}", text::one_line(&first, 80))
    };
    let lines: String = found.take(MOST_OFFERED).map(line).collect();
    if lines.is_empty() { lines } else { format!("\nTo hear of each new item in a list:{lines}") }
}

pub fn hints(lists: &[Repeat]) -> String {
    offer(lists.iter().map(|it| (it.selector.clone(), it.items.len(), words(&it.items[0]))))
}

/// The arrays of objects near the root.
pub fn hints_in_json(json: &Value) -> String {
    let mut found = Vec::new();
    let mut queue = std::collections::VecDeque::from([("$".to_owned(), json)]);
    while let Some((path, value)) = queue.pop_front().filter(|_| found.len() < MOST_OFFERED) {
        match value {
            Value::Object(fields) => {
                queue.extend(fields.iter().take(100).map(|(key, it)| (child_path(&path, key), it)));
            }
            Value::Array(items) if items.first().is_none_or(Value::is_object) => {
                let first = items.first().map(Value::to_string).unwrap_or_default();
                found.push((format!("{path}[*]"), items.len(), first));
            }
            _ => {}
        }
    }
    offer(found.into_iter())
}

pub fn child_path(path: &str, key: &str) -> String {
    let is_plain = key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    if is_plain { format!("{path}.{key}") } else { format!("{path}[{key:?}]") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_own_list_comes_before_its_menus() {
        let links = |class: &str, words: &str| -> String {
            (0..5)
                .map(|n| format!("<li class='{class}'><a href=/{n}>{words} {n}</a></li>"))
                .collect()
        };
        for (class, selector) in [("ad odd", "li.ad"), ("", "#ads > li")] {
            let page = Document::from(format!(
                "<nav><ul>{}</ul></nav><main><ul id=ads>{}</ul><ul>{}</ul></main>",
                links("menu", "A long name for a section of the site"),
                links(class, "A bright flat by the river"),
                links("", "Page"),
            ));
            assert_eq!(lists(&page, page.root())[0].selector, selector);
        }
    }
}
