//! Tools' arguments: the schema that the model is shown, and reading what it then writes.

use anyhow::{Result, anyhow};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Only the keywords that every provider accepts, since each costs tokens on every request.
pub fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    simplify(&mut schema);
    schema
}

fn simplify(schema: &mut Value) {
    const KEPT: [&str; 6] = ["type", "description", "enum", "items", "properties", "required"];
    let Some(fields) = schema.as_object_mut() else { return };
    fields.retain(|keyword, _| KEPT.contains(&keyword.as_str()));
    // Leaving a field out of `required` already says that it is optional.
    if let Some(Value::Array(types)) = fields.get("type") {
        let real = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        fields.insert("type".to_owned(), real);
    }
    if let Some(Value::Array(values)) = fields.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Object(properties)) = fields.get_mut("properties") {
        properties.values_mut().for_each(simplify);
    }
    fields.get_mut("items").into_iter().for_each(simplify);
    if fields.get("type").is_some_and(|kind| kind == "object") {
        fields.entry("properties").or_insert_with(|| Map::new().into());
    }
}

/// Parses arguments, mending the slips of small models where only one meaning is possible.
pub fn read(text: &str, schema: &Value) -> Result<Value> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let mut fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        let fault = if error.is_eof() { "were cut off" } else { "are not a JSON object" };
        anyhow!("the arguments {fault} ({error}), so nothing was run; send the call again")
    })?;
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name))
    };
    fields.retain(|name, value| is_required(name) || !(value.is_null() || value == ""));
    for (name, value) in &mut fields {
        if let Some(mended) = mended(value, &schema["properties"][name]) {
            *value = mended;
        }
    }
    Ok(fields.into())
}

fn mended(value: &Value, schema: &Value) -> Option<Value> {
    let quoted = || serde_json::from_str::<Value>(value.as_str()?.trim()).ok();
    match (schema["type"].as_str()?, value) {
        ("string", Value::String(text)) if schema.get("enum").is_some() => {
            Some(text.trim().to_lowercase().into())
        }
        ("string", Value::String(_) | Value::Null) => None,
        ("string", other) => Some(other.to_string().into()),
        ("integer", _) => {
            let number = value.as_f64().or_else(|| quoted()?.as_f64())?;
            (number.fract() == 0.0).then(|| (number as i64).into())
        }
        ("number", _) => quoted().filter(Value::is_number),
        ("boolean", Value::String(text)) => {
            text.to_lowercase().parse::<bool>().ok().map(Value::from)
        }
        ("array", Value::String(_)) => {
            Some(quoted().filter(Value::is_array).unwrap_or_else(|| vec![value.clone()].into()))
        }
        ("object", _) => quoted().filter(Value::is_object),
        _ => None,
    }
}

pub fn typed<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| anyhow!("bad arguments, so nothing was run: {error}"))
}
