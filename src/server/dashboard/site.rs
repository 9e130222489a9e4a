//! Telling the dashboard's own pages from other sites.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
    middleware::Next,
    response::Response,
};
use url::{Host, Position, Url};

use super::address::Local;
use crate::{
    app::App,
    server::{Refusal, Shared, auth::text_of},
};

fn asked_for(headers: &HeaderMap) -> Option<Url> {
    Url::parse(&format!("http://{}", text_of(headers, "host")?)).ok()
}

/// A proxy may have put its own choice in the `Host` header, so `public_url` counts too.
fn is_ours(app: &App, headers: &HeaderMap, url: &Url) -> bool {
    let config = app.config();
    let public = config.http.public_url.as_ref().map(|url| &url.0);
    asked_for(headers).iter().chain(public).any(|own| own.authority() == url.authority())
}

/// The page of ours that a request comes from.
pub fn referrer(app: &App, headers: &HeaderMap) -> Option<Local> {
    let url = Url::parse(text_of(headers, "referer")?).ok()?;
    let page = Local::parse(&url[Position::BeforePath..Position::AfterQuery]);
    page.filter(|page| is_ours(app, headers, &url) && !["/do", "/logout"].contains(&page.path()))
}

/// A name that we were not told of may be an attacker's, pointed at this machine (DNS rebinding).
pub async fn from_our_own_pages(
    State(app): Shared,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let config = app.config();
    let headers = request.headers();
    let public = config.http.public_url.as_ref().and_then(|url| url.0.host_str());
    let is_known = match asked_for(headers).as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => name == "localhost" || public == Some(name),
        other => other.is_some(),
    };
    if !is_known {
        let why = "open the dashboard by its IP address, or put this name in http.public_url";
        return Err(Refusal(StatusCode::FORBIDDEN, why.to_owned()));
    }
    let is_foreign = text_of(headers, "origin")
        .is_some_and(|origin| !Url::parse(origin).is_ok_and(|it| is_ours(&app, headers, &it)));
    if is_foreign && !request.method().is_safe() {
        let why = "this request comes from another site; if that is your own proxy, put its \
            address in http.public_url";
        return Err(Refusal(StatusCode::FORBIDDEN, why.to_owned()));
    }
    Ok(next.run(request).await)
}
