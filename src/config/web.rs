//! `[web]`: what requests to sites may reach, and what they say about themselves.

use std::collections::BTreeMap;

use anyhow::{Context, Error, Result};
use reqwest::header::HeaderValue;
use serde::Deserialize;

use super::{Headers, HostRule};

/// Its bracket is still open, for a contact address.
pub const USER_AGENT: &str =
    concat!("Mozilla/5.0 (compatible; Lapwing/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    pub allow_private: Vec<HostRule>,
    /// By host, or host and port.
    pub headers: BTreeMap<String, Headers>,
    pub language: Language,
    pub contact: Option<Contact>,
}

/// The value of `Accept-Language`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Language(pub HeaderValue);

impl Default for Language {
    fn default() -> Self {
        Self(HeaderValue::from_static("en, *;q=0.5"))
    }
}

impl TryFrom<String> for Language {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let is_tag = |c: char| c.is_ascii_alphanumeric() || "-,;=.* ".contains(c);
        let value = text.parse().ok().filter(|_| !text.is_empty() && text.chars().all(is_tag));
        value.map(Self).with_context(|| format!("`{text}` is not a language; write de or en-GB"))
    }
}

/// An email or web address at which a site's operator can reach this installation's.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Contact {
    pub user_agent: HeaderValue,
}

impl TryFrom<String> for Contact {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let is_an_address = text.is_ascii() && (text.contains('@') || text.contains("://"));
        let value = format!("{USER_AGENT}; +{text})").parse().ok().filter(|_| is_an_address);
        let user_agent =
            value.with_context(|| format!("`{text}` is not an email or web address"))?;
        Ok(Self { user_agent })
    }
}
