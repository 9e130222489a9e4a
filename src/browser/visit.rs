//! One visit, from a fresh profile to the page that it gives.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::{
    StatusCode,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::mpsc::UnboundedReceiver, time::timeout};
use url::Url;

use super::{
    Memory, RenderError, Rendered, Visit,
    cdp::Event,
    cookies,
    cookies::Cookie,
    driver::{Driver, NO_PAGE},
    local,
    process::Chromium,
    proxy,
    proxy::Proxy,
    requests::Requests,
    steps,
    tab::Tab,
    traffic::{Head, Traffic},
};
use crate::{
    config::Config,
    errors::{bail, ensure},
    sync::lock,
    time::Millis,
    web::{self, Page, Web},
};

/// For copying a page or photographing it.
const CAPTURE_WITHIN: Duration = Duration::from_secs(10);
/// A request that is open for this long when the page is ready is remembered as one that stays so.
const LINGERING: Duration = Duration::from_millis(400);
const MOST_DISPENSABLE: usize = 20;

enum Attempt {
    Done(Box<Rendered>),
    /// Steps were skipped because of the cookies, and the page is not as it should be.
    NeedsEveryStep,
}

pub async fn make(
    chromium: &Chromium,
    web: &Arc<Web>,
    config: &Arc<Config>,
    visit: &Visit<'_>,
) -> Result<Rendered, RenderError> {
    let mut cookies = visit.memory.map_or(&[][..], |it| &it.cookies);
    loop {
        let proxy = Proxy::open(web, config, visit.reach)
            .await
            .context("cannot open the browser's proxy")
            .map_err(local)?;
        let attempt = attempt(chromium, config, &proxy, visit, cookies).await;
        chromium.note_use();
        match attempt? {
            Attempt::Done(rendered) => return Ok(*rendered),
            Attempt::NeedsEveryStep => cookies = &[],
        }
    }
}

async fn attempt(
    chromium: &Chromium,
    config: &Config,
    proxy: &Proxy,
    visit: &Visit<'_>,
    cookies: &[Cookie],
) -> Result<Attempt, RenderError> {
    let (tab, events) = Tab::open(chromium, config, proxy, cookies).await.map_err(local)?;
    let requests = Requests { tab: &tab, gate: &proxy.gate, visit, distrusted: Mutex::default() };
    let traffic = Mutex::new(Traffic::new(&tab.frame, visit.url));
    tokio::select! {
        // Events first, so that the traffic is known up to each answer.
        biased;
        Err(error) = attend(events, &requests, &traffic) => Err(error.into()),
        () = proxy.gate.is_spent.cancelled() => bail!("the page loads more than {} MB", proxy::MOST_BYTES >> 20),
        outcome = drive(&requests, &traffic, !cookies.is_empty()) => outcome,
    }
}

/// Answers what the page asks for, until it fails.
async fn attend(
    mut events: UnboundedReceiver<Event>,
    requests: &Requests<'_>,
    traffic: &Mutex<Traffic>,
) -> Result<Infallible> {
    let mut deciding = FuturesUnordered::new();
    loop {
        let event = tokio::select! {
            Some(()) = deciding.next() => continue,
            event = events.recv() => event.context("the browser has closed the page")?,
        };
        match event.method.as_str() {
            "Fetch.requestPaused" | "Fetch.authRequired" => {
                deciding.push(requests.decide(event.read()?))
            }
            "Page.javascriptDialogOpening" => {
                requests.tab.tell("Page.handleJavaScriptDialog", json!({ "accept": false }))
            }
            "Inspector.targetCrashed" => bail!("the page crashed the browser's tab"),
            _ => lock(traffic).take_in(&event, requests.gate)?,
        }
    }
}

async fn drive(
    requests: &Requests<'_>,
    traffic: &Mutex<Traffic>,
    has_cookies: bool,
) -> Result<Attempt, RenderError> {
    let Requests { tab, visit, .. } = requests;
    let mut driver = Driver::new(requests, traffic);
    driver.open().await?;
    let may_skip = has_cookies && !visit.steps.is_empty();
    let skipped = if may_skip { driver.steps_to_skip().await? } else { 0 };
    for (at, step) in visit.steps.iter().enumerate().skip(skipped) {
        match driver.take(step).await {
            Ok(()) => {}
            Err(_) if skipped > 0 => return Ok(Attempt::NeedsEveryStep),
            Err(why) => {
                let status =
                    lock(traffic).document.clone().and_then(Result::ok).map(|it| it.status);
                let status = status
                    .filter(|it| *it >= 400)
                    .map(|it| format!(" (HTTP {it})"))
                    .unwrap_or_default();
                let why = format!("step {} ({step}) failed: {why:#}{status}", at + 1);
                return Err(RenderError::Unready { why, screenshot: screenshot(tab).await.ok() });
            }
        }
    }
    let is_lacking = match driver.until_ready().await {
        Ok(is_lacking) => is_lacking,
        Err(why) => return Err(unready(requests, format!("{why:#}")).await),
    };
    let page = page(requests, traffic, &driver.password_fields).await?;
    if skipped > 0 && (is_lacking || page.status.is_client_error()) {
        return Ok(Attempt::NeedsEveryStep);
    }
    let troubles = lock(traffic).troubles(LINGERING);
    let in_words = |(what, why)| format!("its request for {what} failed ({why})");
    let failures = lock(traffic).troubles(Duration::MAX);
    if let Some(memory) = visit.memory
        && let Some(new) = failures.iter().find(|(what, _)| !memory.dispensable.contains(what))
    {
        return Err(
            unready(requests, format!("the page is incomplete, since {}", in_words(new))).await
        );
    }
    let mut picture = None;
    if visit.takes_screenshot {
        if let Some(wanted) = visit.wanted {
            tab.tell(
                "Runtime.evaluate",
                json!({ "expression": format!("__lapwing.reveal({})", json!(wanted)) }),
            );
        }
        picture = Some(screenshot(tab).await?);
    }
    Ok(Attempt::Done(Box::new(Rendered {
        page,
        took: driver.last_change().saturating_duration_since(driver.began),
        screenshot: picture,
        doubt: troubles.iter().next().map(in_words),
        memory: Memory {
            cookies: cookies::worth_keeping(tab.cookies().await?, visit.url),
            dispensable: troubles.keys().take(MOST_DISPENSABLE).cloned().collect(),
            password_fields: driver.password_fields,
        },
    })))
}

async fn unready(requests: &Requests<'_>, why: String) -> RenderError {
    let is_wanted = requests.visit.takes_screenshot;
    let screenshot = if is_wanted { screenshot(requests.tab).await.ok() } else { None };
    RenderError::Unready { why, screenshot }
}

async fn screenshot(tab: &Tab) -> Result<Vec<u8>> {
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
}

async fn page(
    requests: &Requests<'_>,
    traffic: &Mutex<Traffic>,
    password_fields: &BTreeSet<String>,
) -> Result<Page, RenderError> {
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
    let Snapshot { url, content_type, html } =
        snapshot.context("the page moved on as it was read")?;
    ensure!(content_type.contains("html") || !status.is_success(), "{NO_PAGE}");
    let html = html.with_context(|| {
        format!("the page is larger than the limit of {} MB", web::MOST_BYTES >> 20)
    })?;
    let html = steps::blank_passwords(requests.visit.steps, password_fields, html);
    // The others describe the bytes that were sent, and not what has become of them.
    let is_kept = |name: &HeaderName| ["retry-after", "cf-mitigated"].contains(&name.as_str());
    let headers = headers.iter().filter_map(|(name, value)| {
        Some((name.parse().ok().filter(is_kept)?, value.parse().ok()?))
    });
    let mut headers: HeaderMap = headers.collect();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    Ok(Page {
        url: if url.scheme().starts_with("http") { url } else { asked },
        redirects: Vec::new(),
        status,
        headers,
        body: html.into_bytes(),
        lease: None,
        certified_until: security_details.map(|it| (it.valid_to * 1000.0) as Millis),
    })
}
