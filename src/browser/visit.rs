//! One visit, from a fresh profile to the page that it gives.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    Memory, RenderError, Rendered, Step, Visit,
    capture::{self, screenshot},
    cdp::Event,
    cookies,
    cookies::Cookie,
    driver::Driver,
    local,
    process::Chromium,
    proxy,
    proxy::Proxy,
    ready::State,
    requests::Requests,
    tab::Tab,
    traffic::Traffic,
};
use crate::{config::Config, errors::bail, sync::lock, web::Web};

/// A request that is open for this long when the page is ready is remembered as one that stays so.
const LINGERING: Duration = Duration::from_millis(400);
/// Of each kind of request.
const MOST_REMEMBERED: usize = 30;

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
    // An element that cookies cannot have removed is missing for some other reason.
    if !visit.steps.iter().take(skipped).skip(driver.skippable).all(Step::is_optional) {
        return Ok(Attempt::NeedsEveryStep);
    }
    for (at, step) in visit.steps.iter().enumerate().skip(skipped) {
        match driver.take(at, step).await {
            Ok(()) => {}
            Err(_) if skipped > 0 => return Ok(Attempt::NeedsEveryStep),
            Err(why) => {
                let why = format!("step {} ({step}) failed: {why:#}", at + 1);
                return Err(failed_step(tab, traffic, why).await);
            }
        }
    }
    let state = match driver.until_ready().await {
        Ok(state) => state,
        Err(why) => return Err(unready(requests, format!("{why:#}")).await),
    };
    let (page, error) = capture::page(requests, traffic, &driver.password_fields).await?;
    let shortfall = shortfall(visit, state, &lock(traffic)).filter(|_| page.status.is_success());
    if skipped > 0 && (state.is_lacking || shortfall.is_some() || page.status.is_client_error()) {
        return Ok(Attempt::NeedsEveryStep);
    }
    // A selector or a last step that has found its element shows that the sign-in has worked.
    let has_proof = matches!(visit.steps.last(), Some(Step::Wait { .. }))
        || (visit.wanted.is_some() && !state.is_lacking);
    if !has_proof && driver.asks_for_a_password().await? {
        let why = "the steps did not sign in, and the page still asks for the password";
        return Err(failed_step(tab, traffic, why.to_owned()).await);
    }
    let cookies = driver.note_cookies(visit.steps.len()).await?;
    let error = error.map(|it| format!("a script of it failed ({it})"));
    if let Some(why) = shortfall {
        let cause = error.map(|it| format!(", and {it}")).unwrap_or_default();
        return Err(unready(requests, format!("the page is incomplete, since {why}{cause}")).await);
    }
    let troubles = lock(traffic).troubles(LINGERING);
    let answered = lock(traffic).answered().take(MOST_REMEMBERED).collect();
    let why_lacking = lock(traffic).refusals().next().map(in_words).or(error);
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
        doubt: troubles
            .clone()
            .pop_first()
            .map(in_words)
            .or(why_lacking.filter(|_| state.is_lacking)),
        memory: Memory {
            cookies: cookies::worth_keeping(cookies, visit.url),
            dispensable: troubles.keys().take(MOST_REMEMBERED).cloned().collect(),
            answered,
            skippable: driver.skippable,
            was_filled: !state.is_lacking && !state.has_placeholder,
            password_fields: driver.password_fields,
        },
    })))
}

/// What the page lacks that it had on the last good visit.
fn shortfall(visit: &Visit<'_>, state: State, traffic: &Traffic) -> Option<String> {
    let memory = visit.memory?;
    let failures = traffic.troubles(Duration::MAX).into_iter();
    let failures = failures.filter(|(what, _)| !memory.dispensable.contains(what));
    let refusals = traffic.refusals().filter(|(what, _)| memory.answered.contains(what));
    // A selector that misses is the reader's to explain, since it may know a replacement.
    let is_unfilled = state.has_placeholder || (state.is_lacking && visit.wanted.is_none());
    let unfilled = (memory.was_filled && is_unfilled).then(|| "its content never came".to_owned());
    failures.chain(refusals).next().map(in_words).or(unfilled)
}

fn in_words((what, why): (String, String)) -> String {
    format!("its request for {what} failed ({why})")
}

async fn failed_step(tab: &Tab, traffic: &Mutex<Traffic>, why: String) -> RenderError {
    let status = lock(traffic).document.clone().and_then(Result::ok).map(|it| it.status);
    let status = status.filter(|it| *it >= 400).map(|it| format!(" (HTTP {it})"));
    let refusal = lock(traffic).refusals().next().map(|it| format!("; {}", in_words(it)));
    let why = why + &status.or(refusal).unwrap_or_default();
    RenderError::Unready { why, screenshot: screenshot(tab).await.ok() }
}

async fn unready(requests: &Requests<'_>, why: String) -> RenderError {
    let is_wanted = requests.visit.takes_screenshot;
    let screenshot = if is_wanted { screenshot(requests.tab).await.ok() } else { None };
    RenderError::Unready { why, screenshot }
}
