//! A response, and what kind of thing it holds.

use reqwest::{
    Method, StatusCode,
    header::{CONTENT_TYPE, HeaderMap},
};
use url::Url;

use crate::{capacity, capacity::Lease, text, time::Millis};

pub struct Page {
    /// After redirects.
    pub url: Url,
    pub redirects: Vec<Redirect>,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Covers the body, and whatever is made of it while this is held.
    pub lease: Option<Lease>,
    /// When the server's certificate runs out.
    pub certified_until: Option<Millis>,
}

/// A redirect that was followed, and the request that it led to.
pub struct Redirect {
    pub status: StatusCode,
    pub method: Method,
    pub url: Url,
}

impl Page {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn content_type(&self) -> &str {
        self.header(CONTENT_TYPE.as_str()).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        let decode = || text::decode_page(&self.body, self.content_type());
        // Guessing an encoding is slow, and following a declared one is not.
        if self.content_type().to_lowercase().contains("charset=utf-8") {
            capacity::off_thread_if_huge(self.body.len(), decode)
        } else {
            capacity::off_thread_if_large(self.body.len(), decode)
        }
    }

    pub fn is_html(&self) -> bool {
        let start = String::from_utf8_lossy(self.body.get(..200).unwrap_or(&self.body));
        let start = start.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).to_lowercase();
        match self.content_type().to_lowercase() {
            kind if kind.contains("html") => true,
            kind if kind.is_empty() => {
                start.starts_with("<!doctype html") || start.starts_with("<html")
            }
            _ => false,
        }
    }

    pub fn is_json(&self) -> bool {
        let parses = || serde_json::from_slice::<serde::de::IgnoredAny>(&self.body).is_ok();
        matches!(self.body.trim_ascii_start().first(), Some(b'{' | b'['))
            && capacity::off_thread_if_large(self.body.len(), parses)
    }

    /// Markup with a stray NUL is still text.
    pub fn is_binary(&self) -> bool {
        let start = self.body.get(..2048).unwrap_or(&self.body);
        let text = text::decode_page(start, self.content_type());
        start.starts_with(b"%PDF") || (text.contains('\0') && !text.trim_start().starts_with('<'))
    }
}
