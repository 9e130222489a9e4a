//! Making a page of every error, whether a handler, an extractor or a deadline has caused it.

use axum::{
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::html;

use super::{address::Local, layout, site, visit::Visit};
use crate::server::{Refusal, Shared, auth::text_of};

const LONGEST_CAUSE: usize = 1 << 16;

pub async fn no_such_page() -> Refusal {
    Refusal(StatusCode::NOT_FOUND, "there is no such page".to_owned())
}

pub async fn as_pages(State(app): Shared, request: Request, next: Next) -> Response {
    let back = site::referrer(&app, request.headers()).filter(|back| *back != Local::home());
    let response = next.run(request).await;
    let status = response.status();
    let kind = text_of(response.headers(), "content-type").unwrap_or_default();
    if status.as_u16() < 400 || kind.starts_with("text/html") {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let cause = match axum::body::to_bytes(body, LONGEST_CAUSE).await {
        Ok(body) if !body.is_empty() => String::from_utf8_lossy(&body).into_owned(),
        _ if status == StatusCode::REQUEST_TIMEOUT => "it took too long; try again".to_owned(),
        _ if status == StatusCode::METHOD_NOT_ALLOWED => {
            "this address cannot be used in that way".to_owned()
        }
        _ => "the request cannot be answered".to_owned(),
    };
    let title = status.canonical_reason().unwrap_or("Error");
    let content = html! {
        .card.stack {
            h1 { (title) }
            p.lines { (layout::sentence(&cause)) }
            .bar {
                @if let Some(back) = back { a.button href=(back) { "Back" } }
                a.button href="/" { "All jobs" }
            }
        }
    };
    let page = layout::frame(parts.extensions.get::<Visit>(), title, content);
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.remove(header::CONTENT_TYPE);
    (parts, page).into_response()
}
