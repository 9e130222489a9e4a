//! How other programs speak through the bot. An answer of 2xx means that it is stored.

use anyhow::{Context, Result, ensure};
use axum::{
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
};
use serde::Deserialize;

use super::{Refusal, Shared};
use crate::{
    access,
    app::App,
    bus,
    domain::{MessageBody, Person, Place, Work},
    store::NewWork,
    text, watches,
    watches::Received,
};

const WAKE_CHARS: usize = 16_000;

#[derive(Deserialize)]
struct Message {
    to: String,
    text: String,
}

/// Whatever its content type, since `curl -d` calls JSON a form.
async fn read(app: &App, body: &[u8]) -> Result<(Place, String)> {
    let message = serde_json::from_str::<Message>(&text::decode(body));
    let Message { to, text } =
        message.context(r#"send JSON like {"to": "telegram:1001", "text": "Done"}"#)?;
    ensure!(!text.trim().is_empty(), "text is empty");
    Ok((access::find_chat(app, &to).await?, text))
}

fn key(route: &str, to: &Place, headers: &HeaderMap) -> Option<String> {
    Some(format!("{route}:{}:{}", to.address, text::long_digest(headers.get("idempotency-key")?)))
}

pub async fn notify(
    State(app): Shared,
    headers: HeaderMap,
    body: Bytes,
) -> Result<StatusCode, Refusal> {
    let (to, text) = read(&app, &body).await?;
    bus::send(&app.store, &to, MessageBody::plain(text), Vec::new(), key("notify", &to, &headers))
        .await?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn wake(
    State(app): Shared,
    headers: HeaderMap,
    body: Bytes,
) -> Result<StatusCode, Refusal> {
    let (to, text) = read(&app, &body).await?;
    let text = text::head_and_tail(&text, WAKE_CHARS);
    let key = key("wake", &to, &headers);
    let work = Work::Wakeup {
        text: format!("One of the owner's programs writes:\n{text}"),
        fallback: text,
    };
    let mut tx = app.store.write().await?;
    let chat = tx.upsert_chat(&to).await?;
    tx.enqueue_work(NewWork { key: key.as_deref(), ..NewWork::new(&chat, Person::Api, &work) })
        .await?;
    tx.commit().await?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn hook(
    State(app): Shared,
    Path(path): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<String, Refusal> {
    let (secret, rest) = path.split_once('/').unwrap_or((&path, ""));
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    // GitHub's default is JSON inside a form.
    let wrapped = body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(&body).next());
    let body = wrapped
        .flatten()
        .map_or_else(|| text::decode_page(&body, kind), |(_, json)| json.into_owned());
    let call = watches::Call { secret, reports_failure: rest == "fail", body: &body };
    let received = match rest {
        "" | "fail" => watches::receive(&app, call).await?,
        _ => Received::Unknown,
    };
    match received {
        Received::Stored => Ok("ok\n".to_owned()),
        Received::Ignored(why) => Ok(format!("ok, but ignored: {why}\n")),
        Received::Unread(why) => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, why)),
        Received::Unknown => {
            Err(Refusal(StatusCode::NOT_FOUND, "no watch has this address".to_owned()))
        }
    }
}
