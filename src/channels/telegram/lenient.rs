//! Reading a part of an update without letting it spoil the rest.

use serde::Deserialize;
use serde_json::Value;

/// A value that is kept as JSON if it has an unexpected shape, so that it spoils nothing else.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Lenient<T> {
    Known(T),
    Odd(Value),
}

impl<T> Lenient<T> {
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            Self::Odd(_) => None,
        }
    }
}
