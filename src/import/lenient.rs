//! Fields as other programs store them, where a number may be a text and a flag a number.

use anyhow::{Result, anyhow, ensure};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

/// A field that is null counts as absent. An error names the field, and never its value.
pub fn typed<T: DeserializeOwned>(mut json: Value) -> Result<T> {
    ensure!(json.is_object(), "it is not a table of settings");
    drop_nulls(&mut json);
    serde_path_to_error::deserialize(json).map_err(|why| anyhow!("its `{}` is damaged", why.path()))
}

fn drop_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|value| !value.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Text(pub String);

impl Text {
    /// Without the spaces around it, and `None` if that leaves nothing.
    pub fn given(&self) -> Option<&str> {
        Some(self.0.trim()).filter(|text| !text.is_empty())
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        }))
    }
}

/// Zero if it is not set.
#[derive(Clone, Copy, Default)]
pub struct Number(pub f64);

impl Number {
    pub fn positive(self) -> Option<f64> {
        Some(self.0).filter(|number| *number > 0.0)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = Text::deserialize(deserializer)?.given().map_or(Ok(0.0), str::parse::<f64>);
        number.ok().filter(|it| it.is_finite()).map(Self).ok_or(D::Error::custom("not a number"))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Flag(pub bool);

impl Flag {
    /// For a flag that is on unless it is set.
    pub fn is_off(flag: Option<Self>) -> bool {
        flag == Some(Self(false))
    }
}

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Text::deserialize(deserializer)?.given() {
            Some("true" | "1") => Ok(Self(true)),
            Some("false" | "0") | None => Ok(Self(false)),
            Some(_) => Err(D::Error::custom("not a flag")),
        }
    }
}
