//! The routes for other programs.

mod error;
mod history;
mod jobs;
mod messages;
mod openapi;

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    body::Bytes,
    extract::{FromRequest, Request, rejection::BytesRejection},
    http::StatusCode,
    middleware::from_fn_with_state,
    routing::{any, get, post},
};

use self::error::ApiError;
use super::{DEADLINE, Refusal, auth};
use crate::{
    app::App,
    capacity,
    capacity::{Class, Room, Workload},
    domain::JobId,
};

pub fn message_routes() -> Router<Arc<App>> {
    Router::new()
        .route("/api/notify", post(messages::notify))
        .route("/api/wake", post(messages::wake))
}

/// Some of these make a watch's first check, which has a deadline of its own.
pub fn job_routes(app: &Arc<App>) -> Router<Arc<App>> {
    let no_route = async || {
        ApiError::new(StatusCode::NOT_FOUND, "there is no such route; see /api/openapi.json")
    };
    let no_method = async || {
        let why = "this route does not take that method; see /api/openapi.json";
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, why)
    };
    Router::new()
        .route("/api/jobs", get(jobs::list).post(jobs::add))
        .route("/api/jobs/{id}", get(jobs::show).patch(jobs::change).delete(jobs::remove))
        .route("/api/jobs/{id}/pause", post(jobs::pause))
        .route("/api/jobs/{id}/resume", post(jobs::resume))
        .route("/api/jobs/{id}/run", post(jobs::run))
        .route("/api/jobs/{id}/history", get(history::history))
        .method_not_allowed_fallback(no_method)
        .route_layer(from_fn_with_state(app.clone(), auth::with_token::<ApiError>))
        .route("/api/openapi.json", get(openapi::description))
        .route("/api/{*other}", any(no_route))
}

/// For a caller who has shown a hook's secret, or else the token.
pub async fn room_for_a_body(hook: Option<JobId>) -> capacity::Place {
    static BODIES: LazyLock<Room> = LazyLock::new(|| Room::new(32, 4));
    BODIES.enter(Workload::new(Class::Check, hook).tenant).await
}

async fn take_body(request: Request) -> Result<(Bytes, capacity::Place), Refusal> {
    let place = room_for_a_body(None).await;
    let late = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into());
    let body = tokio::time::timeout(DEADLINE, Bytes::from_request(request, &())).await;
    let unread = |it: BytesRejection| match it.status() {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal(it.status(), "a body can have 1 MB".to_owned()),
        status => Refusal(status, it.body_text()),
    };
    Ok((body.map_err(late)?.map_err(unread)?, place))
}
