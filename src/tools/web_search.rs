use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Effect, Output, Scope, Tool};
use crate::{text, web::Query};

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    query: String,
    /// 1 to 20, default 5
    count: Option<i64>,
}

impl Tool for WebSearch {
    const NAME: &str = "web_search";
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[Scope] = Scope::ALL;
    type Args = Args;

    fn description(&self) -> String {
        "Search the web.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> Result<Output> {
        ensure!(!args.query.trim().is_empty(), "query is empty");
        let count = args.count.unwrap_or(5).clamp(1, 20).try_into()?;
        let query = Query { text: args.query, count, freshness: None };
        let hits = cx.bus.search.find(&cx.bus.config(), &query).await?;
        if hits.is_empty() {
            return Ok("No results. Try other or fewer words.".to_owned().into());
        }
        let entries = hits.iter().zip(1..=count).map(|(hit, number)| {
            let day = hit.page_age.as_deref().and_then(|at| at.split('T').next());
            let date =
                day.or(hit.age.as_deref()).map(|date| format!(" ({date})")).unwrap_or_default();
            let about = hit.description.as_deref().unwrap_or_default();
            format!("{number}. {}{date}\n{}\n{about}", hit.title, hit.url)
        });
        Ok(text::as_data(&entries.collect::<Vec<_>>().join("\n\n")).into())
    }
}
