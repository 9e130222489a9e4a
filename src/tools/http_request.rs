use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context as _, Result};
use reqwest::{
    Method,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{text, web};

const LARGEST_DOWNLOAD: usize = 100 << 20;
const DOWNLOAD_DEADLINE: Duration = Duration::from_secs(600);
const MOST_SHOWN: usize = 14_000;

pub struct HttpRequest;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The full address
    url: String,
    /// Default GET, or POST with a body
    method: Option<String>,
    /// Header names and their values
    headers: Option<BTreeMap<String, Value>>,
    /// Text to send, such as JSON
    body: Option<String>,
    /// Workspace path for the response's body
    save_to: Option<String>,
}

impl BuiltInTool for HttpRequest {
    const NAME: &str = "http_request";
    const EFFECT: Effect = Effect::World;
    const OWNERS_ONLY: bool = true;
    const GROUP: Option<&str> = Some("web");
    type Args = Args;

    fn description(&self) -> String {
        "Make any HTTP request, or download a file.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let url = web::parse_url(&args.url)?;
        let usual = if args.body.is_some() { "POST" } else { "GET" };
        let method = args.method.as_deref().unwrap_or(usual).trim().to_uppercase();
        let method: Method =
            method.parse().ok().context("method must be a word such as GET or POST")?;
        let headers = headers(&args)?;
        cx.requester().may_reach_out(|| {
            format!("{method} {url}\n{headers:?}\n{}", args.body.as_deref().unwrap_or_default())
        })?;
        let page = cx
            .fetch(&url, |fetch| {
                fetch.method = method.clone();
                fetch.headers = headers.clone();
                fetch.body = args.body.clone();
                if args.save_to.is_some() {
                    fetch.most_bytes = LARGEST_DOWNLOAD;
                    fetch.deadline = DOWNLOAD_DEADLINE;
                }
            })
            .await?;
        let telling = ["content-type", "location", "link", "retry-after", "etag"];
        let telling = telling
            .iter()
            .filter_map(|name| Some(format!("\n{name}: {}", text::clip(page.header(name)?, 300))));
        let mut result = format!("HTTP {}{}", page.status, telling.collect::<String>());
        for hop in &page.redirects {
            let target = text::clip(hop.url.as_str(), 300);
            result += &format!("\nRedirected ({}) to {} {target}", hop.status, hop.method);
        }
        // An error page is not the download, and must not replace a file.
        let wanted = args.save_to.filter(|_| page.status.is_success());
        let words = (wanted.is_none() && !page.is_binary()).then(|| page.text());
        if let Some(words) = &words {
            result += &format!("\n{}", text::as_data(&text::head_and_tail(words, MOST_SHOWN)));
        }
        if words.is_none_or(|words| words.chars().count() > MOST_SHOWN) {
            let path =
                wanted.unwrap_or_else(|| format!("downloads/response-{:x}", fastrand::u32(..)));
            result += &format!("\nSaved {} bytes to {path}", page.body.len());
            let body = page.body;
            cx.with_files(move |files| files.write(&path, &body)).await?;
        }
        Ok(result.into())
    }
}

fn headers(args: &Args) -> Result<HeaderMap> {
    let mut all = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("*/*"))]);
    if args.body.as_ref().is_some_and(|body| body.starts_with(['{', '['])) {
        all.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    for (name, value) in args.headers.iter().flatten() {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let parsed = name.parse::<reqwest::header::HeaderName>().ok().zip(value.parse().ok());
        let (name, value) = parsed
            .with_context(|| format!("the header {name:?} has characters that no header can"))?;
        // Another host behind the same address would be given this one's tokens.
        anyhow::ensure!(name != "host", "the Host header comes from the url");
        all.insert(name, value);
    }
    Ok(all)
}
