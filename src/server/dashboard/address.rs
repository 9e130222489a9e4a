//! Addresses within the dashboard.

use std::fmt;

use axum::{http::Uri, response::Redirect};
use url::form_urlencoded;

/// A path with its query, which no browser can take for another site.
#[derive(Clone, Debug, PartialEq)]
pub struct Local(String);

impl Local {
    pub fn home() -> Self {
        Self("/".to_owned())
    }

    /// Browsers read `//host` and `/\host` as another site, also with a tab between the two signs.
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = text.chars().all(|it| it.is_ascii_graphic() && it != '\\');
        (is_plain && text.starts_with('/') && !text.starts_with("//"))
            .then(|| Self(text.to_owned()))
    }

    pub fn of(uri: &Uri) -> Self {
        let asked = uri.path_and_query().map(|it| it.as_str().replace('\\', "%5C"));
        asked.and_then(|it| Self::parse(&it)).unwrap_or_else(Self::home)
    }

    pub fn path(&self) -> &str {
        self.0.split('?').next().unwrap_or_default()
    }

    fn pairs(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(self.0.split_once('?').unwrap_or_default().1.as_bytes())
    }

    /// An empty value, as a form sends for an empty field, is none.
    pub fn get(&self, key: &str) -> Option<String> {
        let found = self.pairs().find(|(name, _)| name == key);
        found.map(|(_, value)| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The same address with `key` changed. An empty value leaves it out.
    pub fn with(&self, key: &str, value: &str) -> Self {
        let others = self.pairs().filter(|(name, _)| name != key);
        let all = others.chain([(key.into(), value.into())]).filter(|(_, value)| !value.is_empty());
        match form_urlencoded::Serializer::new(String::new()).extend_pairs(all).finish().as_str() {
            "" => Self(self.path().to_owned()),
            query => Self(format!("{}?{query}", self.path())),
        }
    }

    /// `anchor` is the id of an element of the page.
    pub fn at(&self, anchor: &str) -> String {
        format!("{self}#{anchor}")
    }

    pub fn redirect(&self) -> Redirect {
        Redirect::to(&self.0)
    }
}

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
