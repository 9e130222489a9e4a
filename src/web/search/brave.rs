//! Brave's web search.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, StatusCode, header::HeaderMap};
use serde::Deserialize;
use tokio::time::Instant;

use super::{Hit, Query};
use crate::{
    config::{self, WebUrl},
    text,
    time::{self, DAY, Zone},
    web,
};

const TRIES: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    title: String,
    url: String,
    description: Option<String>,
    page_age: Option<String>,
    age: Option<String>,
}

#[derive(Default, Deserialize)]
struct Answer {
    /// Absent when nothing was found.
    web: Option<Results>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Results {
    results: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    code: String,
    detail: String,
}

#[derive(Default)]
pub struct Brave {
    /// When the next request may go. Holding the lock is what lines up all chats' searches.
    next: tokio::sync::Mutex<Option<Instant>>,
}

impl Brave {
    pub async fn find(
        &self,
        client: &Client,
        base: &WebUrl,
        settings: &config::Search,
        query: &Query,
    ) -> Result<Vec<Hit>> {
        let key = settings.api_key.as_ref().context(
            "search is not set up; the owner can set BRAVE_API_KEY (from brave.com/search/api), \
             or name a SearXNG instance under [search]",
        )?;
        ensure!(
            query.text.chars().count() <= 400 && query.text.split_whitespace().count() <= 50,
            "the query and its filters are over 400 characters or 50 words; shorten them"
        );
        let queued = tokio::time::timeout(Duration::from_secs(60), self.next.lock()).await;
        let mut next = queued.context("too many searches are waiting; try again shortly")?;
        for _ in 0..TRIES {
            tokio::time::sleep_until(next.unwrap_or_else(Instant::now)).await;
            let response = client
                .get(base.join("res/v1/web/search"))
                .header("X-Subscription-Token", key.expose())
                .header("Accept", "application/json")
                .query(&[("q", &query.text), ("count", &query.count.to_string())])
                .query(&[("text_decorations", "false"), ("result_filter", "web")])
                .query(&[("freshness", freshness(query))])
                .query(&[("country", &settings.country)])
                .query(&[("search_lang", &settings.language)])
                .timeout(Duration::from_secs(20))
                .send()
                .await
                .map_err(|error| anyhow!("cannot reach Brave: {}", web::cause(&error)))?;
            let status = response.status();
            *next = wait(status, response.headers()).map(|wait| Instant::now() + wait);
            let answer =
                serde_json::from_slice::<Answer>(&web::read_body(response, 4 << 20).await?);
            if status.is_success() {
                let hits = answer.context("Brave's answer was not understood")?.web;
                return Ok(hits.into_iter().flat_map(|web| web.results).map(cleaned).collect());
            }
            let refusal = answer.unwrap_or_default().error.unwrap_or_default();
            match refusal.code.as_str() {
                "SUBSCRIPTION_TOKEN_INVALID" => {
                    bail!("Brave refused the key; check search.api_key")
                }
                "QUOTA_LIMITED" | "USAGE_LIMIT_EXCEEDED" => {
                    bail!("the Brave plan's quota is used up")
                }
                _ if status == StatusCode::TOO_MANY_REQUESTS => {}
                _ => bail!("Brave answered {status} {}", text::one_line(&refusal.detail, 200)),
            }
        }
        bail!("Brave's rate limit did not lift; try again shortly")
    }
}

/// Brave takes only a range with both of its ends.
fn freshness(query: &Query) -> Option<String> {
    query.after.or(query.before)?;
    let tomorrow = time::local(time::now() + DAY, Zone::UTC).date_naive();
    Some(format!("{}to{}", query.after.unwrap_or_default(), query.before.unwrap_or(tomorrow)))
}

/// The headers hold one value for each window, and the first is the one for this second.
fn wait(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let first = |name| headers.get(name)?.to_str().ok()?.split(',').next()?.trim().parse().ok();
    let spent =
        status == StatusCode::TOO_MANY_REQUESTS || first("X-RateLimit-Remaining") == Some(0);
    let seconds: u64 = first("X-RateLimit-Reset").unwrap_or(1);
    spent.then(|| Duration::from_secs(seconds.max(1)).min(LONGEST_WAIT))
}

fn cleaned(entry: Entry) -> Hit {
    let plain = |html: &str| {
        let markers = ["<strong>", "</strong>", "<b>", "</b>", "<em>", "</em>"];
        let bare = markers.iter().fold(html.to_owned(), |text, marker| text.replace(marker, ""));
        text::one_line(&html_escape::decode_html_entities(&bare), 600)
    };
    let day = entry.page_age.as_deref().and_then(|at| at.split('T').next());
    Hit {
        title: plain(&entry.title),
        description: entry.description.as_deref().map(plain).unwrap_or_default(),
        date: day.map(str::to_owned).or(entry.age),
        url: entry.url,
    }
}
