//! Signing in and out. A session is a random cookie, of which the database has only a digest.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::{
    Extension, Form,
    extract::{FromRequest, Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use serde::Deserialize;

use super::{
    address::Local,
    layout, site,
    visit::{Visit, Visiting},
};
use crate::{
    app::App,
    server::{Refusal, Shared, auth},
    text, time,
    time::{DAY, Millis, SECOND},
};

const LIFETIME: Millis = 30 * DAY;
/// Each has five bits.
const SECRET_CHARS: usize = 52;
/// Anyone may post the form, so it gets little time to arrive.
const TIME_TO_POST: Duration = Duration::from_secs(2);

/// The token is part of it, so another token knows none of the sessions.
fn digest(app: &App, secret: &str) -> Option<String> {
    auth::derived(app, &format!("session {secret}"))
}

/// It is too short to tell which token it is of.
fn token_mark(app: &App) -> String {
    auth::derived(app, "mark").iter().flat_map(|digest| digest.chars().take(4)).collect()
}

/// So that going back to an earlier token does not bring its sessions back.
pub async fn end_sessions_of_other_tokens(app: &App) {
    if let Err(error) = app.store.end_sessions_but(&token_mark(app)).await {
        tracing::warn!("cannot remove the dashboard's sessions of earlier tokens: {error:#}");
    }
}

/// Programs on this host's other ports can set a cookie of the same name, so a few are tried.
fn secrets_in(headers: &HeaderMap) -> Vec<&str> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|it| it.to_str().ok());
    let cookies = lines.flat_map(|line| line.split(';'));
    cookies.filter_map(|cookie| cookie.trim().strip_prefix("lapwing=")).take(4).collect()
}

/// It is `Lax`, so that a link in a chat opens its page. No page changes anything by being opened.
fn cookie(headers: &HeaderMap, secret: &str, lifetime: Millis) -> String {
    let is_secure = auth::text_of(headers, "origin").is_some_and(|it| it.starts_with("https:"));
    let secure = if is_secure { "; Secure" } else { "" };
    let seconds = lifetime / SECOND;
    format!("lapwing={secret}; Path=/; HttpOnly; SameSite=Lax; Max-Age={seconds}{secure}")
}

async fn visit_of(app: &App, headers: &HeaderMap, here: Local) -> Result<Option<Visit>> {
    for secret in secrets_in(headers) {
        let Some(digest) = digest(app, secret) else { break };
        let Some(session) = app.store.read().await?.session(&digest).await? else { continue };
        // One that another version has written is not worth refusing the page for.
        let report = session.report.and_then(|json| serde_json::from_str(&json).ok());
        let proof = text::long_digest(format!("form {secret}"));
        return Ok(Some(Visit { here, proof, session: Some(digest), report }));
    }
    let proof = auth::derived(app, "form").filter(|_| auth::bears_the_token(app, headers));
    Ok(proof.map(|proof| Visit { here, proof, session: None, report: None }))
}

async fn forget_report(app: &App, session: &str) -> Result<()> {
    let mut tx = app.store.write_without_sync().await?;
    tx.set_report(session, None).await?;
    tx.commit().await
}

/// Gives the request and its response a [`Visit`], or else asks for the token.
pub async fn signed_in(
    State(app): Shared,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let here = Local::of(request.uri());
    let Some(mut visit) = visit_of(&app, request.headers(), here.clone()).await? else {
        if request.method().is_safe() {
            return Ok(sign_in_page(&here, None));
        }
        let from = site::referrer(&app, request.headers()).unwrap_or_else(Local::home);
        return Ok(sign_in_page(&from, Some("You are not signed in, so nothing was done.")));
    };
    visit.report = visit.report.filter(|_| request.method() == Method::GET);
    if let Some(session) = visit.session.as_ref().filter(|_| visit.report.is_some())
        && let Err(error) = forget_report(&app, session).await
    {
        tracing::warn!("cannot note that the dashboard has shown a result: {error:#}");
    }
    request.extensions_mut().insert(visit.clone());
    Ok((Extension(visit), next.run(request).await).into_response())
}

fn sign_in_page(next: &Local, complaint: Option<&str>) -> Response {
    let form = html! {
        form.card.login method="post" action="/login" {
            h1 { "Sign in" }
            @if let Some(complaint) = complaint { p.bad role="alert" { (complaint) } }
            input type="hidden" name="next" value=(next);
            label for="token" { "The token, from " code { "http.token" } " in the config" }
            input #token type="password" name="token" autocomplete="current-password" required autofocus;
            button.primary { "Sign in" }
        }
    };
    (StatusCode::UNAUTHORIZED, layout::frame(None, "Sign in", form)).into_response()
}

pub async fn show_sign_in(State(app): Shared, headers: HeaderMap) -> Result<Response, Refusal> {
    Ok(match visit_of(&app, &headers, Local::home()).await? {
        Some(_) => Redirect::to("/").into_response(),
        None => (StatusCode::OK, sign_in_page(&Local::home(), None)).into_response(),
    })
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn sign_in(State(app): Shared, request: Request) -> Result<Response, Refusal> {
    let headers = request.headers().clone();
    let late = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the form did not arrive in time".into());
    let form = tokio::time::timeout(TIME_TO_POST, Form::<SignIn>::from_request(request, &())).await;
    let Form(form) = form.map_err(late)?.map_err(|it| Refusal(it.status(), it.body_text()))?;
    let next = Local::parse(&form.next).unwrap_or_else(Local::home);
    if !auth::is_the_token(&app, &form.token) {
        return Ok(sign_in_page(&next, Some("That is not the token.")));
    }
    let secret = text::random_code(SECRET_CHARS)?;
    let digest = digest(&app, &secret).context("http.token is not set")?;
    let mut tx = app.store.write().await?;
    tx.begin_session(&digest, &token_mark(&app), time::now() + LIFETIME).await?;
    tx.commit().await?;
    let cookie = [(header::SET_COOKIE, cookie(&headers, &secret, LIFETIME))];
    Ok((cookie, next.redirect()).into_response())
}

#[derive(Deserialize)]
pub struct SignOut {
    #[serde(default)]
    proof: String,
}

pub async fn sign_out(
    State(app): Shared,
    Extension(visit): Visiting,
    headers: HeaderMap,
    Form(form): Form<SignOut>,
) -> Result<impl IntoResponse, Refusal> {
    visit.check(&form.proof)?;
    if let Some(session) = &visit.session {
        let mut tx = app.store.write().await?;
        tx.end_session(session).await?;
        tx.commit().await?;
    }
    Ok(([(header::SET_COOKIE, cookie(&headers, "", 0))], Redirect::to("/login")))
}
