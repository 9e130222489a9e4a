//! What a watch compares its readings with.

use serde::{Deserialize, Serialize};

use super::{
    diff::{self, KnownItem},
    news::{News, changed},
    reading::Item,
    rule::Rule,
};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    #[default]
    None,
    Text(String),
    /// A feed as format 1 of a watch kept it: each item's id and digest. Its next reading turns it
    /// into a `Feed`.
    Items(Vec<(u64, u64)>),
    Feed(Vec<KnownItem>),
}

impl Baseline {
    pub fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }

    pub fn is_feed(&self) -> bool {
        matches!(self, Self::Items(_) | Self::Feed(_))
    }

    /// Takes in the items of a feed or a list. Those that are new are news, if the rule picks them.
    pub fn add_items(&mut self, items: &[Item], rule: &Rule) -> Option<News> {
        let mut known = match std::mem::take(self) {
            Self::None => items.iter().map(KnownItem::from).collect(),
            // It was added while something else stood in the feed's place.
            Self::Text(_) => Vec::new(),
            Self::Items(old) => diff::known_from_ids(&old, items),
            Self::Feed(known) => known,
        };
        let (headline, changes) = if matches!(rule, Rule::New(_)) {
            let (count, changes) = diff::arrivals(&mut known, items, rule.picks());
            (format!("has {}", text::counted(count, "new item")), changes)
        } else {
            ("has news".to_owned(), diff::items(&mut known, items, rule.picks()))
        };
        *self = Self::Feed(known);
        (!changes.short.is_empty()).then(|| changed(&headline, changes))
    }
}
