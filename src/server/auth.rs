//! The token, and keeping other sites from using a browser that has given it.

use axum::{
    Form,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use serde::Deserialize;
use url::{Host, Url};

use super::{
    Refusal, Shared, layout,
    proof::{is_proof, proof},
};
use crate::{app::App, text};

pub const PAGE_HEADERS: [(header::HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];
const POLICY: &str = "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

fn is_the_token(app: &App, given: &str) -> bool {
    is_proof(app, "token", &text::long_digest(format!("token {}", given.trim())))
}

fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn bears_the_token(app: &App, headers: &HeaderMap) -> bool {
    let given = text_of(headers, "authorization").and_then(|value| value.split_once(' '));
    given.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && is_the_token(app, token)
    })
}

/// `E` is the form that the refusal takes.
pub async fn with_token<E: From<Refusal> + IntoResponse>(
    State(app): Shared,
    request: Request,
    next: Next,
) -> Response {
    if bears_the_token(&app, request.headers()) {
        return next.run(request).await;
    }
    let refusal =
        Refusal(StatusCode::UNAUTHORIZED, "send Authorization: Bearer and http.token".to_owned());
    ([(header::WWW_AUTHENTICATE, "Bearer")], E::from(refusal)).into_response()
}

pub async fn signed_in(State(app): Shared, request: Request, next: Next) -> Response {
    let cookies = text_of(request.headers(), "cookie").unwrap_or_default().split(';');
    let mut ours = cookies.filter_map(|cookie| cookie.trim().strip_prefix("lapwing="));
    if ours.any(|given| is_proof(&app, "session", given))
        || bears_the_token(&app, request.headers())
    {
        next.run(request).await
    } else {
        sign_in_page("")
    }
}

fn sign_in_page(complaint: &str) -> Response {
    let form = html! {
        form.card.login method="post" action="/login" {
            label for="token" { "The token, from http.token in the config" }
            input #token type="password" name="token" autocomplete="current-password" required autofocus;
            button { "Sign in" }
            p.bad { (complaint) }
        }
    };
    (StatusCode::UNAUTHORIZED, layout::page("Sign in", form)).into_response()
}

#[derive(Deserialize)]
pub struct SignIn {
    token: String,
}

pub async fn sign_in(State(app): Shared, headers: HeaderMap, Form(form): Form<SignIn>) -> Response {
    let Some(session) = proof(&app, "session").filter(|_| is_the_token(&app, &form.token)) else {
        return sign_in_page("That is not the token.");
    };
    let secure = if text_of(&headers, "origin").is_some_and(|it| it.starts_with("https:")) {
        "; Secure"
    } else {
        ""
    };
    let cookie =
        format!("lapwing={session}; Path=/; HttpOnly; SameSite=Strict; Max-Age=2592000{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

/// A name that we were not told of may be an attacker's, pointed at this machine (DNS rebinding).
pub async fn from_our_own_pages(State(app): Shared, request: Request, next: Next) -> Response {
    let config = app.config();
    let headers = request.headers();
    let public = config.http.public_url.as_ref().map(|url| &url.0);
    let asked =
        text_of(headers, "host").and_then(|host| Url::parse(&format!("http://{host}")).ok());
    let is_ours = match asked.as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => {
            name == "localhost" || public.and_then(Url::host_str) == Some(name)
        }
        other => other.is_some(),
    };
    if !is_ours {
        let why = "open the dashboard by its IP address, or put this name in http.public_url";
        return Refusal(StatusCode::FORBIDDEN, why.to_owned()).into_response();
    }
    let is_foreign = text_of(headers, "origin").is_some_and(|origin| {
        let from = Url::parse(origin).ok();
        !from.is_some_and(|from| {
            asked.iter().chain(public).any(|own| own.authority() == from.authority())
        })
    });
    if is_foreign && request.method() != Method::GET {
        return Refusal(StatusCode::FORBIDDEN, "this request comes from another site".to_owned())
            .into_response();
    }
    next.run(request).await
}
