//! Values derived from `http.token`, for the session cookie and the forms.

use subtle::ConstantTimeEq;

use crate::{app::App, text};

/// A value that only someone with the token can know, and that does not give the token away.
pub fn proof(app: &App, purpose: &str) -> Option<String> {
    Some(text::long_digest(format!("{purpose} {}", app.config().http.token.as_ref()?.expose())))
}

pub fn is_proof(app: &App, purpose: &str, given: &str) -> bool {
    proof(app, purpose).is_some_and(|proof| proof.as_bytes().ct_eq(given.as_bytes()).into())
}
