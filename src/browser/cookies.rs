//! The cookies that a visit leaves for the next.

use std::fmt;

use serde::{Deserialize, Serialize};
use url::Url;

use super::traffic::is_own;

const MOST_BYTES: usize = 32 << 10;

/// With the protocol's names, so that it goes back as it came.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cookie {
    name: String,
    value: String,
    domain: String,
    path: String,
    /// In seconds; negative for one that lasts as long as its browser.
    expires: f64,
    secure: bool,
    http_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<String>,
}

impl fmt::Debug for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.name, self.domain)
    }
}

/// Whether a cookie has been set or changed. A new date of expiry does not count.
pub fn have_changed(before: &[Cookie], after: &[Cookie]) -> bool {
    !after.iter().all(|new| before.iter().any(|old| old.name == new.name && old.value == new.value))
}

/// As many as fit, with those of the page's own site first.
pub fn worth_keeping(mut all: Vec<Cookie>, page: &Url) -> Vec<Cookie> {
    all.sort_by_key(|it| !is_own(it.domain.trim_start_matches('.'), page));
    let mut size = 0;
    all.retain(|it| {
        size += it.name.len() + it.value.len() + it.domain.len() + it.path.len() + 100;
        size <= MOST_BYTES
    });
    all
}
