//! The token.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use super::{Refusal, Shared};
use crate::{app::App, text};

/// A value that only someone with the token can know, and that does not give the token away.
pub fn derived(app: &App, purpose: &str) -> Option<String> {
    Some(text::long_digest(format!("{purpose} {}", app.config().http.token.as_ref()?.expose())))
}

/// It takes as long whichever character differs.
pub fn is_same(secret: &str, given: &str) -> bool {
    secret.as_bytes().ct_eq(given.as_bytes()).into()
}

pub fn is_the_token(app: &App, given: &str) -> bool {
    let given = text::long_digest(format!("token {}", given.trim()));
    derived(app, "token").is_some_and(|token| is_same(&token, &given))
}

pub fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn bears_the_token(app: &App, headers: &HeaderMap) -> bool {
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
