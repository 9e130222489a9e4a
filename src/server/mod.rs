//! The HTTP edge: the API for other programs, and the dashboard.

mod api;
mod auth;
mod charts;
mod connections;
mod dashboard;
mod details;
mod hook;
mod layout;
mod metrics;
mod proof;

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, StatusCode, header::CONTENT_TYPE},
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use tokio::net::TcpListener;
use tower_http::{set_header::SetResponseHeaderLayer, timeout::TimeoutLayer};

use crate::{
    app::App,
    config::{Config, redact},
    jobs::JobError,
    store,
};

const LARGEST_BODY: usize = 1 << 20;
const DEADLINE: Duration = Duration::from_secs(30);

type Shared = axum::extract::State<Arc<App>>;

/// A failure, with its cause in plain text.
struct Refusal(StatusCode, String);

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        if store::is_outage(&error) {
            Self(
                StatusCode::SERVICE_UNAVAILABLE,
                "the database cannot be used; try again".to_owned(),
            )
        } else {
            Self(StatusCode::BAD_REQUEST, format!("{error:#}"))
        }
    }
}

impl From<JobError> for Refusal {
    fn from(error: JobError) -> Self {
        match error {
            JobError::NotFound(_) => Self(StatusCode::NOT_FOUND, error.to_string()),
            JobError::Forbidden(_) | JobError::NeedsApproval(_) => {
                Self(StatusCode::FORBIDDEN, error.to_string())
            }
            JobError::Store(error) if !store::is_outage(&error) => {
                Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
            }
            JobError::Invalid(error) | JobError::Store(error) => error.into(),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, format!("{}\n", redact(&self.1))).into_response()
    }
}

pub async fn listen(config: &Config) -> Result<Option<TcpListener>> {
    let Some(address) = config.http.listen else { return Ok(None) };
    let listener = TcpListener::bind(address).await;
    listener
        .map(Some)
        .with_context(|| format!("cannot listen on {address}; choose another http.listen"))
}

pub async fn serve_when_free(app: Arc<App>) {
    while app.pause(Duration::from_secs(1)).await {
        if let Ok(Some(listener)) = listen(&app.config()).await {
            return serve(app, listener).await;
        }
    }
}

pub async fn serve(app: Arc<App>, listener: TcpListener) {
    let api = Router::new()
        .route("/metrics", get(metrics::metrics))
        .route("/api/notify", post(api::notify))
        .route("/api/wake", post(api::wake))
        .route_layer(from_fn_with_state(app.clone(), auth::with_token));
    // Anyone may post here, so it gets little room and time.
    let sign_in = post(auth::sign_in)
        .layer::<_, Infallible>(DefaultBodyLimit::max(4 << 10))
        .layer(TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, Duration::from_secs(2)));
    let pages = Router::new()
        .route("/", get(dashboard::overview))
        .route("/jobs/{id}", get(details::job))
        .route("/conversations/{id}", get(details::conversation))
        .route("/do", post(dashboard::act))
        .route_layer(from_fn_with_state(app.clone(), auth::signed_in))
        .route("/login", sign_in)
        .route_layer(from_fn_with_state(app.clone(), auth::from_our_own_pages));
    let pages = auth::PAGE_HEADERS.into_iter().fold(pages, |pages, (name, value)| {
        pages.route_layer(SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value)))
    });
    let routes = (api.merge(pages))
        .route(
            "/style.css",
            get(async || ([(CONTENT_TYPE, "text/css")], include_str!("style.css"))),
        )
        .route("/healthz", get(metrics::health))
        .route("/hook/{*secret}", any(hook::hook))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, DEADLINE))
        .with_state(app.clone());
    connections::serve(listener, routes, app.shutdown.clone()).await;
}
