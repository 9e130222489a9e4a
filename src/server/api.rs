//! How other programs speak through the bot. An answer of 2xx means that it is stored.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use axum::{
    body::Bytes,
    extract::{FromRequest, Path, Request, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
};
use serde::Deserialize;

use super::{Refusal, Shared};
use crate::{
    access,
    app::App,
    bus, capacity,
    capacity::{Class, Room, Workload},
    domain::{JobId, MessageBody, Person, Place, Work},
    jobs, store,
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

/// Reads the body of a caller who has shown a hook's secret, or else the token.
async fn take_body(
    request: Request,
    hook: Option<JobId>,
) -> Result<(Bytes, capacity::Place), Refusal> {
    static BODIES: LazyLock<Room> = LazyLock::new(|| Room::new(32, 4));
    let place = BODIES.enter(Workload::new(Class::Check, hook).tenant).await;
    let body = Bytes::from_request(request, &()).await;
    Ok((body.map_err(|refusal| Refusal(refusal.status(), refusal.body_text()))?, place))
}

pub async fn notify(
    State(app): Shared,
    headers: HeaderMap,
    request: Request,
) -> Result<StatusCode, Refusal> {
    let (body, _place) = take_body(request, None).await?;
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
    let (body, _place) = take_body(request, None).await?;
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
    request: Request,
) -> Result<String, Refusal> {
    let unknown = || Refusal(StatusCode::NOT_FOUND, "no watch has this address".to_owned());
    let (secret, rest) = path.split_once('/').unwrap_or((&path, ""));
    let job = app.store.read_for_a_check().await?.job_of_hook(secret).await?;
    let job = job.filter(|_| matches!(rest, "" | "fail")).ok_or_else(unknown)?;
    let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let kind = kind.unwrap_or_default().to_owned();
    let (body, _place) = take_body(request, Some(job)).await?;
    // GitHub's default is JSON inside a form.
    let wrapped = body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(&body).next());
    let body = wrapped
        .flatten()
        .map_or_else(|| text::decode_page(&body, &kind), |(_, json)| json.into_owned());
    let call = watches::Call { job, reports_failure: rest == "fail", body: &body };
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
        Received::Stored => Ok("ok\n".to_owned()),
        Received::Ignored(why) => Ok(format!("ok, but ignored: {why}\n")),
        Received::Unread(why) => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, why)),
        Received::Unknown => Err(unknown()),
    }
}
