//! From a document to the part that a watch reads. It runs in a child process.

use anyhow::{Context, Result, anyhow, bail, ensure};
use dom_query::Document;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    select::{in_json, matcher, words},
    suggest,
};
use crate::{domain::Watch, sandbox::Isolated, text};

const MOST_CHARS: usize = 500_000;
const MOST_ITEMS: usize = 1000;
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

#[derive(Serialize, Deserialize)]
pub struct Extract {
    pub select: Option<String>,
    pub ignore: Option<String>,
    pub is_html: bool,
    /// Where it came from, which a feed's links are relative to.
    pub url: Option<String>,
    pub suggest: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Extracted {
    pub reading: Reading,
    /// Selectors that might suit better, if they were asked for.
    pub hints: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Text(String),
    Items(Vec<Item>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: u64,
    /// Of its words and not its dates, which some feeds renew on every request.
    pub digest: u64,
    pub title: String,
    pub link: String,
    pub text: String,
}

/// Refuses a selector or regex that could never work.
pub fn validate(watch: &Watch) -> Result<()> {
    watch.ignore.as_deref().map(ignored).transpose()?;
    let Some(select) = &watch.select else { return Ok(()) };
    // Both parsers recurse into brackets.
    ensure!(
        select.len() <= 500 && select.matches(['(', '[', '!']).count() <= 12,
        "the selector is too long or too deeply nested; write one like `.price` or `$.a.b`"
    );
    if select.starts_with('$') {
        in_json(&Value::Null, select).map(drop)
    } else {
        matcher(select).map(drop)
    }
}

fn ignored(pattern: &str) -> Result<Regex> {
    RegexBuilder::new(pattern).size_limit(1 << 20).build().map_err(|error| {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default();
        anyhow!("ignore is not a valid regex ({why}); write one like `^Updated|\\d+ views`")
    })
}

impl Isolated for Extract {
    const NAME: &str = "watch";
    type Output = Extracted;

    fn run(self, document: Vec<u8>) -> Result<Extracted> {
        let ignore = self.ignore.as_deref().map(ignored).transpose()?;
        let is_kept = |line: &str| !ignore.as_ref().is_some_and(|it| it.is_match(line));
        if self.select.is_none()
            && let Some(mut items) = feed(&document, self.url.as_deref())
        {
            items.retain(|item| is_kept(&item.title));
            return Ok(Extracted { reading: Reading::Items(items), hints: String::new() });
        }
        let document = text::decode(&document);
        let (found, hints) = match self.select.as_deref() {
            select if self.is_html || select.is_some_and(|it| !it.starts_with('$')) => {
                self.in_page(&document)?
            }
            Some(path) => {
                let json = serde_json::from_str(&document).context("it is not JSON")?;
                let found = in_json(&json, path)?;
                ensure!(!found.is_empty(), "`{path}` matches nothing{}", self.keys(&json));
                (found.join("\n"), String::new())
            }
            None => match serde_json::from_str::<Value>(&document) {
                Ok(json) if json.is_object() || json.is_array() => {
                    (format!("{json:#}"), self.keys(&json))
                }
                _ => (document, String::new()),
            },
        };
        let lines = found.lines().map(|line| text::one_line(line, MOST_CHARS));
        let lines: Vec<_> = lines.filter(|line| !line.is_empty() && is_kept(line)).collect();
        Ok(Extracted { reading: Reading::Text(text::clip(&lines.join("\n"), MOST_CHARS)), hints })
    }
}

impl Extract {
    fn keys(&self, json: &Value) -> String {
        if self.suggest { suggest::paths(json) } else { String::new() }
    }

    /// The selected or the visible text, and hints.
    fn in_page(&self, html: &str) -> Result<(String, String)> {
        let page = Document::from(html);
        let linked = linked_data(&page);
        let selected: Option<Vec<String>> = match self.select.as_deref() {
            Some(path) if path.starts_with('$') => {
                let found: Result<Vec<_>> = linked.iter().map(|data| in_json(data, path)).collect();
                Some(found?.concat())
            }
            Some(select) => {
                let found = page.select_matcher(&matcher(select)?);
                Some(found.iter().map(|one| words(&one)).filter(|it| !it.is_empty()).collect())
            }
            None => None,
        };
        if let Some(found) = selected.as_ref().filter(|found| !found.is_empty()) {
            return Ok((found.join("\n"), String::new()));
        }
        let hints = if self.suggest { suggest::selectors(&page, &linked) } else { String::new() };
        let title = page.select("title").text();
        let has_scripts = page.select("script").exists();
        page.select(HIDDEN).remove();
        let visible = page.formatted_text().trim().to_owned();
        let all = format!("{title} {visible}").to_lowercase();
        let is_short = all.len() < 600;
        if is_short && CHALLENGES.iter().any(|sign| all.contains(sign)) {
            bail!("the site answered with a bot challenge instead of the page");
        }
        let is_shell =
            ["", "loading"].contains(&visible.to_lowercase().trim_end_matches(['.', '…']));
        if has_scripts && (is_shell || (is_short && all.contains("javascript"))) {
            bail!(
                "the page needs JavaScript to show anything; watch its feed or API instead{hints}"
            );
        }
        ensure!(!visible.is_empty(), "the page is empty");
        match &self.select {
            Some(select) => bail!("`{select}` matches nothing on the page{hints}"),
            None => Ok((visible, hints)),
        }
    }
}

/// The JSON-LD blocks, in which shops state price and stock for search engines.
fn linked_data(page: &Document) -> Vec<Value> {
    let blocks = page.select(r#"script[type="application/ld+json"]"#);
    blocks.iter().filter_map(|block| serde_json::from_str(&block.text()).ok()).collect()
}

fn feed(document: &[u8], url: Option<&str>) -> Option<Vec<Item>> {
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
