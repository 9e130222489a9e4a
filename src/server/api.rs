//! How other programs speak through the bot. An answer of 2xx means that it is stored.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use axum::{
    body::Bytes,
    extract::{FromRequest, Request, State},
    http::{HeaderMap, StatusCode},
};
use serde::Deserialize;

use super::{Refusal, Shared};
use crate::{
    access,
    app::App,
    bus, capacity,
    capacity::{Class, Room, Workload},
    domain::{JobId, MessageBody, Person, Place, Work},
    store::NewWork,
    text,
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

/// For a caller who has shown a hook's secret, or else the token.
pub async fn room_for_a_body(hook: Option<JobId>) -> capacity::Place {
    static BODIES: LazyLock<Room> = LazyLock::new(|| Room::new(32, 4));
    BODIES.enter(Workload::new(Class::Check, hook).tenant).await
}

async fn take_body(request: Request) -> Result<(Bytes, capacity::Place), Refusal> {
    let place = room_for_a_body(None).await;
    let body = Bytes::from_request(request, &()).await;
    Ok((body.map_err(|refusal| Refusal(refusal.status(), refusal.body_text()))?, place))
}

pub async fn notify(
    State(app): Shared,
    headers: HeaderMap,
    request: Request,
) -> Result<StatusCode, Refusal> {
    let (body, _place) = take_body(request).await?;
    let (to, text) = read(&app, &body).await?;
    bus::send(&app.store, &to, MessageBody::plain(text), Vec::new(), key("notify", &to, &headers))
        .await?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn wake(
    State(app): Shared,
    headers: HeaderMap,
    request: Request,
) -> Result<StatusCode, Refusal> {
    let (body, _place) = take_body(request).await?;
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
