//! A feed as a list for the model to read.

use anyhow::Result;
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::{Feed, Item};
use crate::{sandbox::Isolated, text, time, time::Zone};

const SUMMARY_CHARS: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct ItemsOf {
    /// Links are made absolute against this.
    pub url: Url,
    pub zone: Zone,
}

impl ItemsOf {
    /// Whether it is worth a child process. A text that only quotes a feed is not.
    pub fn may_read(document: &str, content_type: &str) -> bool {
        match document.trim_start().chars().next() {
            Some('{') => document.contains("jsonfeed.org"),
            first => {
                (first == Some('<') || content_type.contains("xml"))
                    && super::root(document).is_some()
            }
        }
    }

    fn entry(&self, item: &Item, number: usize) -> String {
        let date = item.date.trim();
        let date = match DateTime::parse_from_rfc2822(date).or(DateTime::parse_from_rfc3339(date)) {
            Ok(at) => time::show(at.timestamp_millis(), self.zone),
            Err(_) => text::one_line(date, 60),
        };
        let title = text::clip(&item.title, SUMMARY_CHARS);
        let dated = if date.is_empty() { String::new() } else { format!(" ({date})") };
        let summary = text::clip(&item.text, SUMMARY_CHARS);
        let details =
            [&item.link, &summary].into_iter().filter(|it| !it.is_empty() && **it != title);
        details.fold(format!("{number}. {title}{dated}"), |entry, line| entry + "\n" + line)
    }
}

impl Isolated for ItemsOf {
    const NAME: &str = "feed";
    /// `None` if it is no feed after all.
    type Output = Option<String>;

    fn run(self, document: Vec<u8>) -> Result<Option<String>> {
        let document = String::from_utf8(document)?;
        let feed = match serde_json::from_str::<Value>(&document) {
            Ok(json) => super::in_json(&json).map(|items| Feed {
                title: json["title"].as_str().unwrap_or_default().to_owned(),
                items,
                is_complete: true,
            }),
            Err(_) => super::feed_in_xml(&document, Some(&self.url))?,
        };
        let Some(Feed { title, items, is_complete }) = feed else { return Ok(None) };
        let title = text::one_line(&title, 200);
        let mut list = if title.is_empty() { String::new() } else { format!("# {title}\n") };
        list += &format!(
            "It is a feed of {}. Times are in {}.",
            text::counted(items.len(), "item"),
            self.zone
        );
        if !is_complete {
            list += " It breaks off, so items may be missing.";
        }
        list.extend(
            items.iter().zip(1..).map(|(item, number)| format!("\n\n{}", self.entry(item, number))),
        );
        Ok(Some(list))
    }
}
