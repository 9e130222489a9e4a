//! The address where a browser ends up after a sign-in. It holds a code, so it is recognised in
//! whatever a person sends and kept from the model.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use url::form_urlencoded;

/// Anything with a query, since some browsers leave out the scheme.
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[^\s<>"`()\[\]?]*\?[^\s<>"`()\[\]]+"#).expect("a valid regex"));

#[derive(Default)]
pub struct Callback {
    pub code: Option<String>,
    pub state: Option<String>,
    pub issuer: Option<String>,
    pub error: Option<String>,
    pub error_description: Option<String>,
}

impl Callback {
    /// Nothing has to listen there: the owner copies the address from the browser.
    pub const DEFAULT_ADDRESS: &str = "http://localhost:8976/lapwing/callback";
    /// What every `state` starts with. It marks a callback to any address as ours.
    pub const STATE_PREFIX: &str = "lapwing-";

    /// The first one in `text`.
    pub fn find(text: &str) -> Option<Self> {
        ADDRESS.find_iter(text).find_map(|address| Self::read(address.as_str()))
    }

    /// `text` with a note in place of each one.
    pub fn mask(text: &str) -> Cow<'_, str> {
        ADDRESS.replace_all(text, |found: &Captures<'_>| match Self::read(&found[0]) {
            Some(_) => "[a sign-in address]".to_owned(),
            None => found[0].to_owned(),
        })
    }

    fn read(address: &str) -> Option<Self> {
        let (path, query) = address.split_once('?')?;
        let query = query.split('#').next()?.trim_end_matches(['.', ',', ';', '!', '?', '\'']);
        let mut callback = Self::default();
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            let field = match &*key {
                "code" => &mut callback.code,
                "state" => &mut callback.state,
                "iss" => &mut callback.issuer,
                "error" => &mut callback.error,
                "error_description" => &mut callback.error_description,
                _ => continue,
            };
            *field = Some(value.into_owned());
        }
        let has_outcome = callback.code.is_some() || callback.error.is_some();
        let is_ours = path.ends_with("/lapwing/callback")
            || callback.state.as_ref().is_some_and(|state| state.starts_with(Self::STATE_PREFIX));
        (has_outcome && is_ours).then_some(callback)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_callbacks_are_found_however_they_are_pasted() {
        for (text, code) in [
            ("http://localhost:8976/lapwing/callback?code=a%2Fb&state=lapwing-X", Some("a/b")),
            ("localhost:8976/lapwing/callback?code=cut", Some("cut")),
            ("this? <https://a.example/back?state=lapwing-X&code=c#_=_>", Some("c")),
            ("[here](https://a.example/?state=lapwing-X&code=c).", Some("c")),
            ("it was https://a.example/?state=lapwing-X&code=c.", Some("c")),
            ("https://a.example/authorize?response_type=code&state=lapwing-X", None),
            ("https://shop.example/?code=SALE&state=CA", None),
        ] {
            assert_eq!(Callback::find(text).and_then(|it| it.code).as_deref(), code, "{text}");
            assert_eq!(Callback::mask(text) == text, code.is_none(), "{text}");
        }
    }
}
