//! The values of a watch's keys, and reading them from what people and models write.

use std::{borrow::Cow, fmt, marker::PhantomData};

use anyhow::{Result, anyhow, bail};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Pen;
use crate::{domain::JobId, text, time, time::Millis};

/// `Display` gives the value as people may see it, without any secret.
pub trait Setting: Sized + fmt::Display {
    /// The type that the model is shown.
    type Shown: JsonSchema;

    /// `text` is trimmed and not empty. A list or a table arrives as JSON.
    fn parse(text: &str) -> Result<Self>;

    /// As a file or the API gives it.
    fn written(&self, pen: &mut dyn Pen) -> Value {
        pen.plain(&self.to_string()).into()
    }
}

/// A value for a key of type `T`, not yet read.
#[derive(Clone, Debug, PartialEq)]
pub struct Written<T>(String, PhantomData<T>);

impl<T> Written<T> {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into(), PhantomData)
    }

    /// `None` if it clears the key.
    pub fn text(&self) -> Option<&str> {
        Some(self.0.trim()).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("none"))
    }
}

impl<T: Setting> Written<T> {
    pub fn read(&self) -> Result<Option<T>> {
        self.text().map(T::parse).transpose()
    }
}

impl<'de, T> Deserialize<'de> for Written<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::new(match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            Value::Array(items) if items.is_empty() || items == ["none"] => String::new(),
            Value::Object(fields) if fields.is_empty() => String::new(),
            other => other.to_string(),
        }))
    }
}

impl<T: Setting> JsonSchema for Written<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::Shown::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::Shown::json_schema(generator)
    }
}

impl Setting for String {
    type Shown = Self;

    fn parse(text: &str) -> Result<Self> {
        Ok(text.to_owned())
    }
}

impl Setting for bool {
    type Shown = Self;

    fn parse(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => bail!("`{text}` is neither true nor false"),
        }
    }

    fn written(&self, _: &mut dyn Pen) -> Value {
        (*self).into()
    }
}

impl Setting for u32 {
    type Shown = Self;

    fn parse(text: &str) -> Result<Self> {
        text.parse().map_err(|_| anyhow!("`{text}` is not a whole number"))
    }

    fn written(&self, _: &mut dyn Pen) -> Value {
        (*self).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Length(pub Millis);

impl Setting for Length {
    type Shown = String;

    fn parse(text: &str) -> Result<Self> {
        let length = time::parse_duration(text.trim_start_matches("every "));
        length.map(Self).map_err(|_| anyhow!("`{text}` is not a length of time with its unit"))
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(time::to_std(self.0)).fmt(f)
    }
}

/// A length, or a bare number of seconds as other monitors take it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeout(pub Length);

impl Setting for Timeout {
    type Shown = String;

    fn parse(text: &str) -> Result<Self> {
        let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
        let length = Length::parse(&format!("{text}{unit}"))?;
        if !(100..=5 * time::MINUTE).contains(&length.0) {
            bail!("{length} is not between 100ms and 5m");
        }
        Ok(Self(length))
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A name has been looked up before it comes here.
impl Setting for JobId {
    type Shown = String;

    fn parse(text: &str) -> Result<Self> {
        text.parse().map_err(|_| anyhow!("`{text}` is not a job"))
    }
}

/// In lower case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tags(Vec<String>);

impl Tags {
    fn tidy(tag: &str) -> String {
        text::one_line(tag.trim().trim_start_matches('#'), usize::MAX).to_lowercase()
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }

    pub fn contains(&self, tag: &str) -> bool {
        self.0.contains(&Self::tidy(tag))
    }
}

impl Setting for Tags {
    type Shown = Vec<String>;

    fn parse(text: &str) -> Result<Self> {
        let mut tags: Vec<String> = Vec::new();
        for tag in text.replace(['[', ']', '"'], "").split(',').map(Self::tidy) {
            if tag == "all" || tag.parse::<JobId>().is_ok() {
                bail!("`{tag}` already means something else after /jobs pause");
            }
            if !tag.is_empty() && !tags.contains(&tag) {
                tags.push(tag);
            }
        }
        if !(1..=20).contains(&tags.len()) || tags.iter().any(|tag| tag.chars().count() > 40) {
            bail!("a watch can have from 1 to 20 tags, of up to 40 characters each");
        }
        Ok(Self(tags))
    }

    fn written(&self, pen: &mut dyn Pen) -> Value {
        self.0.iter().map(|tag| pen.plain(tag)).collect()
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}
