//! The HTTP edge: the API for other programs, and the dashboard.

mod api;
mod auth;
mod connections;
mod dashboard;
mod hook;
mod metrics;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    extract::DefaultBodyLimit,
    http::StatusCode,
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use tokio::net::TcpListener;
use tower_http::timeout::TimeoutLayer;

use crate::{
    app::App,
    config::{Config, redact},
    jobs::JobError,
    store,
};

const LARGEST_BODY: usize = 1 << 20;
const DEADLINE: Duration = Duration::from_secs(30);
/// For a request that may make a watch's first check, plainly and then in the browser.
const DEADLINE_WITH_A_CHECK: Duration = Duration::from_secs(11 * 60);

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
            JobError::Forbidden(_) | JobError::Withheld { .. } | JobError::NeedsApproval(_) => {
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

fn within(deadline: Duration) -> TimeoutLayer {
    TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, deadline)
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
    dashboard::end_sessions_of_other_tokens(&app).await;
    let api = api::message_routes()
        .route("/metrics", get(metrics::metrics))
        .route_layer(from_fn_with_state(app.clone(), auth::with_token::<Refusal>));
    let routes = api
        .route("/healthz", get(metrics::health))
        .route("/hook/{*secret}", any(hook::hook))
        .layer(within(DEADLINE))
        .merge(api::job_routes(&app).layer(within(DEADLINE_WITH_A_CHECK)))
        .merge(dashboard::routes(&app))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(app.clone());
    connections::serve(listener, routes, app.shutdown.clone()).await;
}
