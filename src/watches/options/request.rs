//! The values that shape a watch's HTTP request, and say which answers are good.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{
    StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Pen, SECRET, Setting, names_a_credential};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
    Propfind,
}

impl Setting for Method {
    type Shown = String;

    fn parse(text: &str) -> Result<Self> {
        let all = <Self as strum::VariantNames>::VARIANTS.join(", ");
        text.parse().ok().with_context(|| format!("`{text}` is not one of {all}"))
    }
}

/// By their names, in lower case. The values are secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Headers(BTreeMap<String, String>);

impl Headers {
    /// Blanks the values where an answer repeats them. Short ones, and those of the headers that
    /// every browser sends, could be ordinary words.
    pub fn blank_in(&self, text: String) -> String {
        const ORDINARY: [&str; 6] =
            ["accept", "cache-", "content-", "origin", "referer", "user-agent"];
        let own = self.0.iter().filter(|(name, _)| !ORDINARY.iter().any(|it| name.starts_with(it)));
        let tokens =
            own.filter_map(|(_, value)| value.rsplit(' ').next()).filter(|it| it.len() >= 8);
        tokens.fold(
            text,
            |text, token| if text.contains(token) { text.replace(token, SECRET) } else { text },
        )
    }

    pub fn to_map(&self) -> Result<HeaderMap> {
        let header = |(name, value): (&String, &String)| {
            let name: HeaderName = name.parse().ok().context("a header's name is not one word")?;
            let mut value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii());
            value.iter_mut().for_each(|value| value.set_sensitive(true));
            let odd = || format!("the value of {name} has characters that no header can");
            Ok((name.clone(), value.with_context(odd)?))
        };
        self.0.iter().map(header).collect()
    }
}

impl Setting for Headers {
    type Shown = BTreeMap<String, String>;

    fn parse(text: &str) -> Result<Self> {
        let pairs: Vec<(String, String)> = if text.starts_with('{') {
            let table: BTreeMap<String, Value> =
                serde_json::from_str(text).ok().context("it starts like JSON, and is not")?;
            let plain = |value: Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
            table.into_iter().map(|(name, value)| (name, plain(value))).collect()
        } else {
            let pair = |line: &str| line.split_once(':').map(|(a, b)| (a.to_owned(), b.to_owned()));
            let pairs = text.lines().map(pair).collect::<Option<_>>();
            pairs.context("each header needs a name, a colon and a value")?
        };
        let mut all = BTreeMap::new();
        for (name, value) in pairs {
            let name = name.trim().to_lowercase();
            // Another host behind the same address would be given this one's tokens.
            ensure!(name != "host", "the Host header comes from the url");
            ensure!(name != "content-length", "the Content-Length header comes from the body");
            ensure!(!value.trim().is_empty(), "a header has no value");
            ensure!(value.trim() != SECRET, "{SECRET} only stands for a value; give the real one");
            ensure!(all.insert(name, value.trim().to_owned()).is_none(), "a header is given twice");
        }
        let headers = Self(all);
        headers.to_map().map(|_| headers)
    }

    fn written(&self, pen: &mut dyn Pen) -> Value {
        self.0.iter().map(|(name, value)| (name.as_str(), pen.secret(name, value))).collect()
    }
}

impl fmt::Display for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<String> = self.0.keys().map(|name| format!("{name}: {SECRET}")).collect();
        f.write_str(&shown.join(", "))
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body(pub String);

impl Body {
    /// As `curl -d` would call it, unless it is JSON or XML.
    pub fn content_type(&self) -> &'static str {
        match self.0.chars().next() {
            Some('{' | '[') => "application/json",
            Some('<') => "application/xml",
            _ => "application/x-www-form-urlencoded",
        }
    }
}

impl Setting for Body {
    type Shown = String;

    fn parse(text: &str) -> Result<Self> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        if let Some(Err(why)) = values.find(Result::is_err).filter(|_| text.starts_with(['{', '[']))
        {
            let quotes = if text.contains(['“', '”']) { ", and has curly quotes" } else { "" };
            bail!("it starts like JSON, is not valid ({why}){quotes}");
        }
        Ok(Self(text.to_owned()))
    }

    fn written(&self, pen: &mut dyn Pen) -> Value {
        let body = &self.0;
        if names_a_credential(body) { pen.likely_secret("body", body) } else { pen.plain(body) }
            .into()
    }
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Ranges of HTTP status codes, with both ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statuses(Vec<(u16, u16)>);

impl Statuses {
    pub fn contains(&self, status: StatusCode) -> bool {
        self.0.iter().any(|(low, high)| (*low..=*high).contains(&status.as_u16()))
    }
}

impl Setting for Statuses {
    type Shown = String;

    fn parse(text: &str) -> Result<Self> {
        let range = |part: &str| {
            let (low, high) = part.split_once(['-', '–']).unwrap_or((part, part));
            let code = |end: &str, digit| end.replace(['x', 'X'], digit).parse::<u16>().ok();
            let range = code(low, "0").zip(code(high, "9"));
            let range = range.filter(|(low, high)| 100 <= *low && low <= high && *high <= 999);
            range.with_context(|| format!("`{part}` is not a status code or a range of them"))
        };
        let tight = text.replace(" - ", "-");
        let parts = tight.split([',', ' ', '[', ']', '"']).filter(|part| !part.is_empty());
        let ranges: Vec<_> = parts.map(range).collect::<Result<_>>()?;
        ensure!(!ranges.is_empty(), "it names no status code");
        Ok(Self(ranges))
    }
}

impl fmt::Display for Statuses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |(low, high): &(u16, u16)| {
            if low == high { low.to_string() } else { format!("{low}-{high}") }
        };
        f.write_str(&self.0.iter().map(show).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statuses_are_read_as_people_write_them() {
        for text in ["200-299,401", "2xx, 401", "200 - 299 401", r#"["200-299","401"]"#] {
            assert_eq!(Statuses::parse(text).unwrap().to_string(), "200-299,401");
        }
        for text in ["ok", "20", "299-200", "200-", ",", "2000"] {
            assert!(Statuses::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_headers_value_is_shown_even_in_an_error() {
        let headers = Headers::parse("X-Key: k1\nAccept:a/b").unwrap();
        assert_eq!(headers, Headers::parse(r#"{"accept": "a/b", "X-KEY": "k1"}"#).unwrap());
        assert_eq!(format!("{headers:?}"), "accept: [secret], x-key: [secret]");
        for text in ["k1", "Bearer k1: x", "X-Key: k1“", "{X-Key: k1}", "Host: k1", "a: k1\nA: k1"]
        {
            assert!(!Headers::parse(text).unwrap_err().to_string().contains("k1"), "{text}");
        }
    }
}
