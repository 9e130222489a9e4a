use anyhow::{Context as _, Result};
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Scope, ToolResult};
use crate::{
    budget,
    config::Config,
    errors::{bail, ensure},
    text, time,
    time::{DAY, Zone},
    web::{Query, Results},
};

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// What to search for
    query: String,
    /// 1 to 20, default 5
    count: Option<i64>,
    /// Only these domains
    sites: Option<Vec<String>>,
    /// Not these domains
    exclude_sites: Option<Vec<String>>,
    /// Words to avoid
    exclude_terms: Option<Vec<String>>,
    /// Phrases to require
    exact_phrases: Option<Vec<String>>,
    /// Phrases to avoid
    exclude_phrases: Option<Vec<String>>,
    /// YYYY-MM-DD
    after: Option<String>,
    /// YYYY-MM-DD
    before: Option<String>,
}

impl Args {
    fn with_operators(&self) -> String {
        let each = |list: &Option<Vec<String>>, write: &dyn Fn(&str) -> String| -> Vec<String> {
            let bare = list.iter().flatten().map(|it| text::one_line(&it.replace('"', " "), 400));
            bare.filter(|it| !it.is_empty()).map(|it| write(&it)).collect()
        };
        let site = |it: &str| {
            format!(
                "site:{}",
                it.rsplit("://").next().unwrap_or(it).trim_end_matches('/').replace(' ', "")
            )
        };
        let term = |it: &str| {
            if it.contains(' ') {
                format!("-\"{it}\"")
            } else {
                format!("-{}", it.trim_start_matches('-'))
            }
        };
        let parts = [
            vec![self.query.trim().to_owned()],
            each(&self.exact_phrases, &|it| format!("\"{it}\"")),
            each(&self.exclude_phrases, &|it| format!("-\"{it}\"")),
            each(&self.exclude_terms, &term),
            each(&self.exclude_sites, &|it| format!("-{}", site(it))),
            vec![each(&self.sites, &site).join(" OR ")],
        ];
        parts.concat().join(" ").trim().to_owned()
    }

    fn to_query(&self) -> Result<Query> {
        let date = |text: &Option<String>| {
            let read = |text: &String| {
                NaiveDate::parse_and_remainder(text.trim(), "%Y-%m-%d").map(|(date, _)| date)
            };
            text.as_ref()
                .map(read)
                .transpose()
                .ok()
                .context("write after and before as dates, like 2026-01-31")
        };
        let after = date(&self.after)?;
        let before = date(&self.before)?;
        let from = after.unwrap_or_default();
        let to = before.unwrap_or(time::local(time::now() + DAY, Zone::UTC).date_naive());
        ensure!(from <= to, "after must be earlier than before, and not in the future");
        let count =
            self.count.unwrap_or(5).clamp(1, 20).try_into().context("count is too large")?;
        Ok(Query { text: self.with_operators(), count, after, before })
    }
}

impl BuiltInTool for WebSearch {
    const NAME: &str = "web_search";
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[Scope] = Scope::ALL;
    type Args = Args;

    fn description(&self) -> String {
        "Search the web.".to_owned()
    }

    fn is_set_up(config: &Config) -> bool {
        config.search.is_set_up()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        ensure!(!args.query.trim().is_empty(), "query is empty");
        let query = args.to_query()?;
        if let Some(why) = budget::take_a_search(&cx.app, &cx.origin).await? {
            bail!("{why}");
        }
        let Results { hits, notes } = cx.app.search.find(&cx.app.config(), &query).await?;
        let entries = hits.iter().zip(1..=query.count).map(|(hit, number)| {
            let date = hit.date.as_ref().map(|date| format!(" ({date})")).unwrap_or_default();
            format!("{number}. {}{date}\n{}\n{}", hit.title, hit.url, hit.description)
        });
        let mut result = if hits.is_empty() {
            "No results. Try other or fewer words.".to_owned()
        } else {
            text::as_data(&entries.collect::<Vec<_>>().join("\n\n"))
        };
        result.extend(notes.iter().map(|note| format!("\n[{note}]")));
        Ok(result.into())
    }
}
