//! How other programs speak through the bot. An answer of 2xx means that it is stored.

use anyhow::{Context, Result, ensure};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::take_body;
use crate::{
    access,
    app::App,
    bus,
    domain::{MessageBody, Person, Place, Work},
    server::{Refusal, Shared},
    store::NewWork,
    text,
};

const WAKE_CHARS: usize = 16_000;

#[derive(Deserialize, JsonSchema)]
pub struct Message {
    /// A chat's address or name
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
