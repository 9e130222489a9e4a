//! Brave's web search.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, StatusCode, header::HeaderMap};
use serde::Deserialize;
use tokio::{sync::OnceCell, time::Instant};

use crate::{
    config::{Config, WebUrl},
    text,
};

const TRIES: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Query {
    pub text: String,
    pub count: u32,
    /// Brave's `freshness` value.
    pub freshness: Option<String>,
}

#[derive(Deserialize)]
pub struct Hit {
    #[serde(default)]
    pub title: String,
    pub url: String,
    pub description: Option<String>,
    pub page_age: Option<String>,
    pub age: Option<String>,
}

#[derive(Default, Deserialize)]
struct Answer {
    /// Absent when nothing was found.
    web: Option<Results>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Results {
    results: Vec<Hit>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    code: String,
    detail: String,
}

#[derive(Default)]
pub struct Search {
    client: OnceCell<Client>,
    /// When the next request may go. Holding the lock is what lines up all chats' searches.
    next: tokio::sync::Mutex<Option<Instant>>,
}

impl Search {
    pub async fn find(&self, config: &Config, query: &Query) -> Result<Vec<Hit>> {
        let key = config.search.api_key.as_ref().context(
            "search is not set up; the owner can set BRAVE_API_KEY (from brave.com/search/api)",
        )?;
        ensure!(
            query.text.chars().count() <= 400 && query.text.split_whitespace().count() <= 50,
            "the query and its filters are over 400 characters or 50 words; shorten them"
        );
        let base = config.search.api_url.clone();
        let base = base.unwrap_or_else(|| WebUrl::builtin("https://api.search.brave.com"));
        let build = || async { anyhow::Ok(super::service_client(config, &base.0)?.build()?) };
        let client = self.client.get_or_try_init(build).await?;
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
                .query(&[("freshness", &query.freshness)])
                .query(&[("country", &config.search.country)])
                .query(&[("search_lang", &config.search.language)])
                .timeout(Duration::from_secs(20))
                .send()
                .await
                .map_err(|error| anyhow!("cannot reach Brave: {}", super::cause(&error)))?;
            let status = response.status();
            *next = wait(status, response.headers()).map(|wait| Instant::now() + wait);
            let answer =
                serde_json::from_slice::<Answer>(&super::read_body(response, 4 << 20).await?);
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

/// The headers hold one value for each window, and the first is the one for this second.
fn wait(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let first = |name| headers.get(name)?.to_str().ok()?.split(',').next()?.trim().parse().ok();
    let spent =
        status == StatusCode::TOO_MANY_REQUESTS || first("X-RateLimit-Remaining") == Some(0);
    let seconds: u64 = first("X-RateLimit-Reset").unwrap_or(1);
    spent.then(|| Duration::from_secs(seconds.max(1)).min(LONGEST_WAIT))
}

fn cleaned(hit: Hit) -> Hit {
    let plain = |html: &str| {
        let markers = ["<strong>", "</strong>", "<b>", "</b>", "<em>", "</em>"];
        let bare = markers.iter().fold(html.to_owned(), |text, marker| text.replace(marker, ""));
        text::one_line(&html_escape::decode_html_entities(&bare), 600)
    };
    Hit { title: plain(&hit.title), description: hit.description.as_deref().map(plain), ..hit }
}
