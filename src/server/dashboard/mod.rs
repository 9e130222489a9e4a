//! The dashboard: pages that are made on the server, with no JavaScript.

mod actions;
mod address;
mod attention;
mod charts;
mod conversations;
mod diff;
mod errors;
mod fields;
mod filter;
mod form;
mod history;
mod job;
mod layout;
mod list;
mod outbox;
mod paging;
mod runs;
mod secrets;
mod sessions;
mod site;
mod standing;
mod transcript;
mod usage;
mod visit;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderName, HeaderValue, header},
    middleware::from_fn_with_state,
    routing::{get, post},
};
use tower_http::set_header::SetResponseHeaderLayer;

pub use self::sessions::end_sessions_of_other_tokens;
use super::{DEADLINE, DEADLINE_WITH_A_CHECK, within};
use crate::app::App;

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];
const POLICY: &str = "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// These also answer for every path that no other route has.
pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    let signed_in = || from_fn_with_state(app.clone(), sessions::signed_in);
    let forms = Router::new()
        .route("/jobs/new", get(form::blank).post(form::add))
        .route("/jobs/{id}/edit", get(form::filled).post(form::edit))
        .route_layer(signed_in())
        .layer(within(DEADLINE_WITH_A_CHECK));
    // Anyone may post here, so it gets little room.
    let sign_in = get(sessions::show_sign_in).post(sessions::sign_in);
    let sign_in = sign_in.layer(DefaultBodyLimit::max(16 << 10));
    let style = async || ([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"));
    let pages = Router::new()
        .route("/", get(list::show))
        .route("/jobs/{id}", get(job::show))
        .route("/jobs/{id}/runs/{run}", get(job::show_diff))
        .route("/conversations", get(conversations::list))
        .route("/conversations/{id}", get(conversations::show))
        .route("/outbox", get(outbox::show))
        .route("/usage", get(usage::show))
        .route("/do", post(actions::act))
        .route("/logout", post(sessions::sign_out))
        .route_layer(signed_in())
        .route("/login", sign_in)
        .layer(within(DEADLINE))
        .merge(forms)
        .route_layer(from_fn_with_state(app.clone(), site::from_our_own_pages))
        .route("/style.css", get(style))
        .fallback(errors::no_such_page)
        .layer(from_fn_with_state(app.clone(), errors::as_pages));
    HEADERS.into_iter().fold(pages, |pages, (name, value)| {
        pages.layer(SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value)))
    })
}
