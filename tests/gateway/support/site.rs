//! A web site whose pages a test sets, and Brave's search.

use std::collections::{HashMap, VecDeque};

use axum::{
    Json, Router,
    extract::{Query, Request, State},
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, IntoResponse, Response},
    routing::get,
};

use super::*;

pub const BRAVE_KEY: &str = "brave-test-key-5d2e8c";

pub type Site = Server<Pages>;

#[derive(Default)]
pub struct Pages {
    pages: HashMap<String, Page>,
    visits: Vec<(String, HeaderMap)>,
    /// Each request, as its method and path.
    pub requests: Vec<String>,
    /// The method and body of each request that had one.
    pub bodies: Vec<(String, Vec<u8>)>,
    pub searches: Vec<HashMap<String, String>>,
    pub hits: Vec<Value>,
    /// The next searches are refused with these statuses and codes.
    pub search_faults: VecDeque<(u16, &'static str)>,
}

#[derive(Clone, Default)]
pub struct Page {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    pub gate: Option<Gate>,
}

impl Page {
    pub fn of(kind: &str, body: impl AsRef<[u8]>) -> Self {
        Self { status: 200, body: body.as_ref().to_vec(), ..Self::default() }
            .header("content-type", kind)
    }

    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn redirect(to: &str) -> Self {
        Self { status: 302, ..Self::default() }.header("location", to)
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }
}

impl Site {
    pub async fn start() -> Self {
        Self::serve(Router::new().route("/res/v1/web/search", get(search)).fallback(page)).await
    }

    /// Returns the page's address.
    pub fn put(&self, path: &str, page: Page) -> String {
        self.state().pages.insert(path.to_owned(), page);
        format!("{}{path}", self.url())
    }

    pub fn html(&self, path: &str, body: &str) -> String {
        self.put(path, Page::of("text/html; charset=utf-8", body))
    }

    /// Waits for that many more requests.
    pub async fn visited(&self, path: &str, times: usize) {
        let goal = self.visits(path).len() + times;
        eventually(&format!("requests for {path}"), || self.visits(path).len() >= goal).await;
    }

    /// The headers of each request for `path`.
    pub fn visits(&self, path: &str) -> Vec<HeaderMap> {
        let state = self.state();
        state.visits.iter().filter(|visit| visit.0 == path).map(|visit| visit.1.clone()).collect()
    }
}

async fn page(State(site): State<Site>, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    let headers = request.headers().clone();
    let method = request.method().to_string();
    let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap_or_default();
    let page = {
        let mut state = site.state();
        state.visits.push((path.clone(), headers.clone()));
        state.requests.push(format!("{method} {path}"));
        state.bodies.extend((!body.is_empty()).then(|| (method, body.to_vec())));
        state.pages.get(&path).cloned()
    };
    let Some(page) = page else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if let Some(gate) = &page.gate {
        gate.passed().await;
    }
    let tag = page.headers.iter().find(|(name, _)| *name == "etag");
    if tag.is_some_and(|tag| headers.get("if-none-match").is_some_and(|known| *known == *tag.1)) {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    let body = axum::body::Body::from(page.body);
    (StatusCode::from_u16(page.status).unwrap(), AppendHeaders(page.headers), body).into_response()
}

async fn search(
    State(site): State<Site>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    let mut state = site.state();
    let is_unknown =
        |key: &str, known: &[&str]| query.get(key).is_some_and(|code| !known.contains(&&**code));
    let fault = match query["count"].parse() {
        _ if headers["x-subscription-token"] != BRAVE_KEY => {
            Some((422, "SUBSCRIPTION_TOKEN_INVALID"))
        }
        _ if is_unknown("country", &["ALL", "DE", "GB", "JP", "US"])
            || is_unknown("search_lang", &["de", "en", "en-gb", "jp"]) =>
        {
            Some((422, "VALIDATION"))
        }
        Ok(1..=20) => state.search_faults.pop_front(),
        _ => Some((422, "VALIDATION")),
    };
    state.searches.push(query);
    match fault {
        Some((status, code)) => {
            let body = Json(json!({ "type": "ErrorResponse", "error": { "code": code } }));
            (StatusCode::from_u16(status).unwrap(), [("x-ratelimit-reset", "1, 99999")], body)
                .into_response()
        }
        None if state.hits.is_empty() => Json(json!({ "type": "search" })).into_response(),
        None => Json(json!({ "type": "search", "web": { "results": state.hits } })).into_response(),
    }
}
