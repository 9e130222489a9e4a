//! A page's JSON-LD, in which shops state price and stock for search engines.

use dom_query::Document;
use serde_json::Value;

/// Blocks are often written by hand or by a template, so each is read as leniently as JSON5, with
/// raw line breaks in its strings and whatever stands around it.
pub fn blocks(page: &Document) -> Vec<Value> {
    let read = |text: &str| {
        let json = text.get(text.find('{')?..=text.rfind('}')?)?.replace(char::is_control, " ");
        serde_json::from_str(text).ok().or_else(|| json5::from_str(&format!("[{json}]")).ok())
    };
    let blocks = page.select(r#"script[type*="ld+json" i]"#);
    blocks.iter().filter_map(|block| read(&block.text())).collect()
}
