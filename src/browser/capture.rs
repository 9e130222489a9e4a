//! Copying a page that is ready, or photographing it.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow};
use reqwest::{
    StatusCode,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::{
    RenderError,
    driver::NO_PAGE,
    requests::Requests,
    steps,
    tab::Tab,
    traffic::{Head, Traffic},
};
use crate::{
    errors::ensure,
    sync::lock,
    text,
    time::Millis,
    web::{self, Page},
};

const CAPTURE_WITHIN: Duration = Duration::from_secs(10);

pub async fn screenshot(tab: &Tab) -> Result<Vec<u8>> {
    timeout(CAPTURE_WITHIN, tab.screenshot())
        .await
        .ok()
        .context("the page is too busy for a screenshot")?
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot {
    url: Url,
    content_type: String,
    /// `None` if it is too large.
    html: Option<String>,
    error: Option<String>,
}

/// Also returns the first error that its scripts left uncaught.
pub async fn page(
    requests: &Requests<'_>,
    traffic: &Mutex<Traffic>,
    password_fields: &BTreeSet<String>,
) -> Result<(Page, Option<String>), RenderError> {
    let (asked, document) = {
        let traffic = lock(traffic);
        (traffic.url.clone(), traffic.document.clone())
    };
    let has_failed =
        document.as_ref().is_some_and(|it| it.as_ref().map_or(true, |it| it.status == 502));
    if let Some(failure) = requests.gate.take_failure(&asked).filter(|_| has_failed) {
        return Err(failure.into());
    }
    let head = document.context("the page led to a file or to nothing")?;
    let Head { status, headers, security_details, .. } =
        head.map_err(|error| anyhow!("the browser could not open it ({error})"))?;
    let status = StatusCode::from_u16(status).context("its status is not one of HTTP's")?;
    let copying = timeout(CAPTURE_WITHIN, requests.tab.call("snapshot", json!([web::MOST_BYTES])));
    let snapshot = copying.await.ok().context("the page is too large or too busy to copy")??;
    let Snapshot { url, content_type, html, error } =
        snapshot.context("the page moved on as it was read")?;
    ensure!(content_type.contains("html") || !status.is_success(), "{NO_PAGE}");
    let html = html.with_context(|| {
        format!("the page is larger than the limit of {} MB", web::MOST_BYTES >> 20)
    })?;
    let blank = |text| steps::blank_passwords(requests.visit.steps, password_fields, text);
    // The others describe the bytes that were sent, and not what has become of them.
    let is_kept = |name: &HeaderName| ["retry-after", "cf-mitigated"].contains(&name.as_str());
    let headers = headers.iter().filter_map(|(name, value)| {
        Some((name.parse().ok().filter(is_kept)?, value.parse().ok()?))
    });
    let mut headers: HeaderMap = headers.collect();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    let url = if url.scheme().starts_with("http") { url } else { asked };
    let page = Page {
        url: steps::without_passwords(requests.visit.steps, password_fields, url),
        redirects: Vec::new(),
        status,
        headers,
        body: blank(html).into_bytes(),
        lease: None,
        certified_until: security_details.map(|it| (it.valid_to * 1000.0) as Millis),
    };
    Ok((page, error.map(|it| text::one_line(&blank(it), 200))))
}
