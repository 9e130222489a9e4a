//! The text of an HTML page, or of the part that is selected.

use anyhow::Result;
use dom_query::Document;
use serde_json::Value;

use super::{
    Hints,
    select::{Selector, in_json, matcher, words},
    suggest,
};
use crate::errors::{bail, ensure};

const HIDDEN: &str = "head, script, style, noscript, template, svg, [hidden]";

const CHALLENGES: [&str; 12] = [
    "just a moment",
    "one moment, please",
    "attention required",
    "checking your browser",
    "you are human",
    "you are a human",
    "not a robot",
    "are you a robot",
    "captcha",
    "enable javascript and cookies",
    "unusual traffic",
    "access denied",
];

/// The selected or the visible text, and selectors to suggest if `hints` asks for them.
pub fn text(html: &str, selector: Option<&Selector<'_>>, hints: Hints) -> Result<(String, String)> {
    let page = Document::from(html);
    let linked = linked_data(&page);
    let selected = match selector {
        Some(Selector::JsonPath(path)) => {
            let found: Result<Vec<_>> = linked.iter().map(|data| in_json(data, path)).collect();
            found?.concat()
        }
        Some(Selector::Css(css)) => {
            let found = page.select_matcher(&matcher(css)?);
            found.iter().map(|element| words(&element)).filter(|it| !it.is_empty()).collect()
        }
        None => Vec::new(),
    };
    if !selected.is_empty() {
        return Ok((selected.join("\n"), String::new()));
    }
    let hints = match hints {
        Hints::Wanted => suggest::selectors(&page, &linked),
        Hints::NotWanted => String::new(),
    };
    let visible = visible_text(&page, &hints)?;
    match selector {
        Some(Selector::Css(it) | Selector::JsonPath(it)) => {
            bail!("`{it}` matches nothing on the page{hints}")
        }
        None => Ok((visible, hints)),
    }
}

/// Fails if the page is a bot challenge, an empty shell for scripts, or blank.
fn visible_text(page: &Document, hints: &str) -> Result<String> {
    let title = page.select("title").text();
    let has_scripts = page.select("script").exists();
    page.select(HIDDEN).remove();
    let visible = page.formatted_text().trim().to_owned();
    let all = format!("{title} {visible}").to_lowercase();
    let is_short = all.len() < 600;
    if is_short && CHALLENGES.iter().any(|sign| all.contains(sign)) {
        bail!("the site answered with a bot challenge instead of the page");
    }
    let is_shell = ["", "loading"].contains(&visible.to_lowercase().trim_end_matches(['.', '…']));
    if has_scripts && (is_shell || (is_short && all.contains("javascript"))) {
        bail!("the page needs JavaScript to show anything; watch its feed or API instead{hints}");
    }
    ensure!(!visible.is_empty(), "the page is empty");
    Ok(visible)
}

/// The JSON-LD blocks, in which shops state price and stock for search engines.
fn linked_data(page: &Document) -> Vec<Value> {
    let blocks = page.select(r#"script[type="application/ld+json"]"#);
    blocks.iter().filter_map(|block| serde_json::from_str(&block.text()).ok()).collect()
}
