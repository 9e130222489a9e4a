//! The prices that a shop states for machines to read.

use std::sync::LazyLock;

use dom_query::{Document, NodeRef};
use regex::Regex;
use serde_json::Value;

use super::in_selection;
use crate::{text::number, watches::reading::linked_data};

/// A price in the data that a page's scripts start from.
static IN_A_SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    let key = "price|current_?price|sale_?price|final_?price|product_?price";
    let inner = r#"(?:\{[^{}]{0,80}?"(?:current|value|amount)"\s*:\s*)?"#;
    Regex::new(&format!(r#"(?i)"(?:{key})"\s*:\s*{inner}"?([0-9]+(?:\.[0-9]+)?)["\s,}}]"#))
        .expect("a valid pattern")
});

/// Under these keys, JSON-LD describes other products.
const OTHERS: [&str; 5] =
    ["isRelatedTo", "isSimilarTo", "isAccessoryOrSparePartFor", "itemListElement", "review"];

#[derive(Clone, Copy)]
pub struct Stated {
    pub value: f64,
    /// The name of the format.
    pub format: &'static str,
}

/// The most trusted format comes first. `title` is the product's heading.
pub fn prices(page: &Document, title: Option<&NodeRef>) -> Vec<Stated> {
    let heading = title.map(|title| title.text().to_string()).unwrap_or_default();
    let formats = [
        ("JSON-LD", in_linked_data(page, &heading)),
        ("microdata", in_microdata(page, title)),
        ("OpenGraph data", in_open_graph(page)),
    ];
    let stated = formats.into_iter().flat_map(|(format, values)| {
        values.into_iter().filter(|value| *value > 0.0).map(move |value| Stated { value, format })
    });
    stated.collect()
}

/// The distinct prices in the page's scripts.
pub fn in_scripts(page: &Document) -> Vec<f64> {
    let mut found: Vec<f64> = Vec::new();
    for script in page.select("script:not([type*=ld])").iter() {
        let code = script.text().replace("\\\"", "\"");
        found.extend(IN_A_SCRIPT.captures_iter(&code).filter_map(|it| it[1].parse::<f64>().ok()));
    }
    found.retain(|value| *value > 0.0 && value.is_finite());
    found.sort_by(f64::total_cmp);
    found.dedup();
    found
}

/// Data should have `1299.00`, and often has `1.299,00 €`.
fn parse(text: &str) -> Option<f64> {
    let plain = text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    plain.or_else(|| Some(number::read_price(text)?.value))
}

fn in_linked_data(page: &Document, heading: &str) -> Vec<f64> {
    about_the_product(page, heading, offered)
}

/// What `read` finds in the JSON-LD of the page's own product.
pub fn about_the_product<T>(page: &Document, heading: &str, read: fn(&Value) -> Vec<T>) -> Vec<T> {
    let blocks = linked_data::blocks(page);
    let mut products = Vec::new();
    blocks.iter().for_each(|block| collect_products(block, read, &mut products));
    let is_named = |product: &&&Value| {
        let name = product["name"].as_str().unwrap_or_default();
        super::likeness(name, heading) > 0.6
    };
    let named: Vec<&&Value> = products.iter().filter(is_named).collect();
    // Of several products with other names, none is the page's own.
    let is_one =
        products.iter().all(|it| Some(&it["name"]) == products.first().map(|it| &it["name"]));
    let own = if named.is_empty() && is_one { products.iter().collect() } else { named };
    own.into_iter().flat_map(|product| read(product)).collect()
}

fn collect_products<'a, T>(
    value: &'a Value,
    read: fn(&Value) -> Vec<T>,
    found: &mut Vec<&'a Value>,
) {
    match value {
        Value::Object(_) if !read(value).is_empty() => found.push(value),
        Value::Object(fields) => {
            let own = fields.iter().filter(|(key, _)| !OTHERS.contains(&key.as_str()));
            own.for_each(|(_, field)| collect_products(field, read, found));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_products(item, read, found)),
        _ => {}
    }
}

/// The prices of a product, an offer, or a list of either.
fn offered(value: &Value) -> Vec<f64> {
    if let Value::Array(items) = value {
        return items.iter().flat_map(offered).collect();
    }
    // A type such as `ListPrice` or `StrikethroughPrice` marks a price that is not the one to pay.
    if !value.is_object() || value["priceType"].as_str().is_some_and(|it| !it.contains("Sale")) {
        return Vec::new();
    }
    let own = ["price", "lowPrice"].iter().find_map(|key| match &value[key] {
        Value::String(text) => parse(text),
        other => other.as_f64(),
    });
    let within = ["offers", "Offers", "priceSpecification", "hasVariant"].iter();
    own.into_iter().chain(within.flat_map(|key| offered(&value[key]))).collect()
}

/// Those of the elements that `selector` finds that are in the microdata of the page's own product.
pub fn own_properties<'a>(
    page: &'a Document,
    title: Option<&NodeRef>,
    selector: &str,
) -> Vec<NodeRef<'a>> {
    let product_of = |node: &NodeRef| {
        node.ancestors_it(None)
            .find(|it| it.attr_or("itemtype", "").ends_with("Product"))
            .map(|it| it.id)
    };
    let all = page.select(selector);
    let products: Vec<_> = all.nodes().iter().map(product_of).collect();
    let only = products.first().filter(|first| products.iter().all(|it| it == *first));
    let Some(own) = title.and_then(product_of).map(Some).or(only.copied()) else {
        return Vec::new();
    };
    all.nodes().iter().filter(|node| product_of(node) == own).copied().collect()
}

fn in_microdata(page: &Document, title: Option<&NodeRef>) -> Vec<f64> {
    let selector = "[itemprop~=price], [itemprop=lowPrice], [property='schema:price']";
    let read = |node: &NodeRef| match node.attr("content") {
        Some(content) => parse(&content),
        None => Some(in_selection(&[*node], &|_| true)?.value),
    };
    own_properties(page, title, selector).iter().filter_map(read).collect()
}

fn in_open_graph(page: &Document) -> Vec<f64> {
    let tags = |name| page.select(&format!("meta[property$='{name}'], meta[name$='{name}']"));
    let tags = [":sale_price:amount", ":price:amount"].map(tags);
    tags.iter().filter_map(|tag| parse(&tag.attr("content")?)).collect()
}
