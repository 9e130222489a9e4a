//! A notice's own text, in which `{$.path}` stands for a field of a JSON body.

use std::{fmt, sync::LazyLock};

use anyhow::{Result, bail, ensure};
use jsonpath_rust::JsonPath;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Setting;
use crate::text;

static FIELD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\s*(\$[^{}]*?)\s*\}").expect("a valid pattern"));
/// A field as other programs' templates write it.
static LOOKALIKE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\s*\.?\pL[\w.]*\s*\}|\{\s*\$|\{\{").expect("a valid pattern"));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template(String);

impl Template {
    pub fn has_fields(&self) -> bool {
        FIELD.is_match(&self.0)
    }

    /// A field that the body lacks is named in its place.
    pub fn fill(&self, body: &Value) -> String {
        let value = |field: &Captures| {
            let plain = |it: &&Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
            let found: Vec<String> = body.query(&field[1]).iter().flatten().map(plain).collect();
            if found.is_empty() {
                format!("[no {}]", &field[1])
            } else {
                text::clip(&found.join(", "), 1500)
            }
        };
        FIELD.replace_all(&self.0, value).into_owned()
    }
}

impl Setting for Template {
    type Shown = String;

    fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= 2000, "it is over 2,000 characters");
        for field in FIELD.captures_iter(text) {
            let is_simple = field[1].matches(['(', '[', '!']).count() <= 12;
            ensure!(
                is_simple && Value::Null.query(&field[1]).is_ok(),
                "`{}` is not a JSONPath",
                &field[1]
            );
        }
        if let Some(odd) = LOOKALIKE.find(&FIELD.replace_all(text, "{0}")) {
            bail!("`{}` is not how a field is written", odd.as_str());
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_filled_once_and_lookalikes_are_refused() {
        let body = serde_json::json!({ "id": 7, "who": "{$.id}", "tags": ["a", "b"] });
        let template = Template::parse("{$.id} by { $.who }: {$.tags[*]} {$.total}").unwrap();
        assert_eq!(template.fill(&body), "7 by {$.id}: a, b [no $.total]");
        for text in ["{id}", "{{ .Status }}", "{{$.id}}", "{$.id", "{$..[}"] {
            assert!(Template::parse(text).is_err(), "{text}");
        }
    }
}
