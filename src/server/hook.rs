//! The address of a push watch. It takes calls as healthchecks.io and Uptime Kuma do.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use axum::{
    extract::{Path, Request, State},
    http::{HeaderMap, Method, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::TryStreamExt;
use regex::Regex;
use url::form_urlencoded;

use super::{LARGEST_BODY, Refusal, Shared, api::room_for_a_body};
use crate::{
    jobs, store, text,
    time::Millis,
    watches,
    watches::{Call, Received, Signal},
};

/// Those that fetch a link when someone pastes it into a chat, a mail or a page.
static PREVIEWERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        "(?i)(?:telegram|discord|slack|twitter|linkedin|apple|google|bing|reddit|mattermost-|zulip)bot|",
        "^whatsapp|facebookexternalhit|preview|iframely|embedly|^synapse|mastodon/|rocket\\.chat"
    ))
    .expect("a valid pattern")
});

pub async fn hook(
    State(app): Shared,
    Path(path): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    let unknown = || Refusal(StatusCode::NOT_FOUND, "no watch has this address".to_owned());
    let (secret, suffix) = path.split_once('/').unwrap_or((&path, ""));
    let job = app.store.read_for_a_check().await?.job_of_hook(secret).await?.ok_or_else(unknown)?;
    let signal = signal_in(suffix)?;
    let query = Query::read(request.uri().query().unwrap_or_default());
    let (head, body) = request.into_parts();
    let _place = room_for_a_body(Some(job)).await;
    let (body, is_cut) = start_of(body).await?;
    let body = decode(&body, header(&head.headers, CONTENT_TYPE.as_str()));
    let call = Call {
        job,
        signal: match signal {
            _ if is_a_preview(&head.method, &head.headers) => Signal::Preview,
            Signal::Success if query.is_down => Signal::Failure(None),
            signal => signal,
        },
        body: query.message.as_deref().filter(|_| body.trim().is_empty()).unwrap_or(&body),
        is_cut,
        took: query.took,
        event: Some(header(&head.headers, "x-github-event")).filter(|it| !it.is_empty()),
    };
    let received = match watches::receive(&app, call).await {
        Err(error) if store::is_in_a_row(&error) => {
            let why = store::explain(&error);
            let mut tx = app.store.write().await?;
            jobs::set_aside(&mut tx, job, &why).await?;
            tx.commit().await?;
            Received::Unread(why)
        }
        received => received?,
    };
    match received {
        Received::Stored if query.is_kumas => {
            Ok(([(CONTENT_TYPE, "application/json")], r#"{"ok":true}"#).into_response())
        }
        Received::Stored => Ok("ok\n".into_response()),
        Received::Ignored(why) => Ok(format!("ok, but ignored: {why}\n").into_response()),
        Received::Unread(why) => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, why)),
        Received::TooLarge => {
            Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, "a webhook's body can have 1 MB".to_owned()))
        }
        Received::Unknown => Err(unknown()),
    }
}

fn signal_in(suffix: &str) -> Result<Signal, Refusal> {
    let refusal = |status| {
        let why = "the address can end in /start, /fail, /log, or an exit code from /0 to /255";
        Err(Refusal(status, why.to_owned()))
    };
    match suffix.trim_end_matches('/') {
        "" | "0" => Ok(Signal::Success),
        "fail" => Ok(Signal::Failure(None)),
        "start" => Ok(Signal::Start),
        "log" => Ok(Signal::Log),
        code if let Ok(code @ 1..) = code.parse() => Ok(Signal::Failure(Some(code))),
        code if code.parse::<i64>().is_ok() => refusal(StatusCode::BAD_REQUEST),
        _ => refusal(StatusCode::NOT_FOUND),
    }
}

/// Uptime Kuma's parameters. Senders add others of their own, such as healthchecks.io's `rid`.
#[derive(Default)]
struct Query {
    is_kumas: bool,
    is_down: bool,
    message: Option<String>,
    took: Option<Millis>,
}

impl Query {
    fn read(text: &str) -> Self {
        let mut query = Self::default();
        for (key, value) in form_urlencoded::parse(text.as_bytes()) {
            match (&*key, value.trim()) {
                ("status" | "msg" | "ping", "") => {}
                ("status", status) => query.is_down = !status.eq_ignore_ascii_case("up"),
                ("msg", message) => query.message = Some(message.to_owned()),
                // A sign of life counts even if the script has failed to measure this.
                ("ping", took) => {
                    let took = took.trim_end_matches("ms").trim().parse::<f64>().ok();
                    query.took =
                        took.filter(|it| (0.0..1e12).contains(it)).map(|it| it.round() as Millis);
                }
                _ => continue,
            }
            query.is_kumas = true;
        }
        query
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn is_a_preview(method: &Method, headers: &HeaderMap) -> bool {
    let has_a_purpose = ["sec-purpose", "purpose", "x-purpose"].iter().any(|name| {
        let purpose = header(headers, name);
        purpose.contains("prefetch") || purpose.contains("preview")
    });
    method.is_safe() && (has_a_purpose || PREVIEWERS.is_match(header(headers, "user-agent")))
}

/// With whether there was more. The rest is read too, or the caller would see a broken connection.
async fn start_of(body: axum::body::Body) -> Result<(Vec<u8>, bool)> {
    let mut chunks = body.into_data_stream();
    let mut start = Vec::new();
    let mut size = 0;
    while let Some(chunk) = chunks.try_next().await.context("the body broke off")? {
        size += chunk.len();
        if size > 100 * LARGEST_BODY {
            bail!("the body is over 100 MB; send only its end");
        }
        start.extend(chunk.iter().take(LARGEST_BODY - start.len()));
    }
    Ok((start, size > LARGEST_BODY))
}

fn decode(body: &[u8], content_type: &str) -> String {
    // GitHub's default is JSON inside a form.
    let wrapped =
        body.starts_with(b"payload=").then(|| form_urlencoded::parse(body).next()).flatten();
    wrapped.map_or_else(|| text::decode_page(body, content_type), |(_, json)| json.into_owned())
}
