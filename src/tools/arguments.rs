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

/// Whether `T` has a place for keys that its schema does not name.
pub fn takes_any_key<T: JsonSchema>() -> bool {
    let schema = schemars::schema_for!(T).to_value();
    schema.get("properties").is_none()
        || ["additionalProperties", "oneOf", "anyOf"]
            .iter()
            .any(|key| schema.get(key).is_some_and(|it| it != false))
}

fn simplify(schema: &mut Value) {
    const KEPT: [&str; 6] = ["type", "description", "enum", "items", "properties", "required"];
    if let Some(choices) = choices(schema) {
        schema["type"] = "string".into();
        schema["enum"] = choices.into();
    }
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

/// The names of a plain enum's variants. schemars writes them as alternatives if any is documented,
/// and not every provider accepts those.
fn choices(schema: &Value) -> Option<Vec<Value>> {
    let alternatives = schema.get("oneOf").or(schema.get("anyOf"))?.as_array()?;
    let mut all = Vec::new();
    for alternative in alternatives.iter().filter(|it| it["type"] != "null") {
        match (alternative.get("const"), alternative["enum"].as_array()) {
            (Some(name), _) => all.push(name.clone()),
            (None, Some(names)) => all.extend(names.iter().cloned()),
            (None, None) => all.extend(choices(alternative)?),
        }
    }
    all.retain(|name| !name.is_null());
    all.iter().all(Value::is_string).then_some(all)
}

/// Whose schema the arguments are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Here `null` and an empty string mean "not given", as small models write them.
    BuiltIn,
    /// Only an MCP server knows what a value means to it, so it gets each one as it was sent.
    Server,
}

/// Parses arguments. For a built-in tool, a value that does not fit its schema is mended if only
/// one meaning is possible.
pub fn read(text: &str, schema: &Value, audience: Audience) -> Result<Map<String, Value>> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let mut fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        let fault = if error.is_eof() { "were cut off" } else { "are not a JSON object" };
        anyhow!("the arguments {fault} ({error}), so nothing was run; send the call again")
    })?;
    if audience == Audience::Server {
        return Ok(fields);
    }
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name))
    };
    fields.retain(|name, value| is_required(name) || !is_empty(value));
    for (name, value) in &mut fields {
        mend(value, &schema["properties"][name]);
    }
    Ok(fields)
}

pub fn is_empty(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn mend(value: &mut Value, schema: &Value) {
    if let Some(mended) = mended(value, schema).filter(|_| !is_empty(value)) {
        *value = mended;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mend(item, &schema["items"])),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| mend(field, &schema["properties"][name]));
        }
        _ => {}
    }
}

/// `None` if the value fits as it is, or cannot be made to.
fn mended(value: &Value, schema: &Value) -> Option<Value> {
    let quoted = || serde_json::from_str::<Value>(value.as_str()?.trim()).ok();
    match (schema["type"].as_str()?, value) {
        ("string", Value::String(text)) => spelling_in(schema["enum"].as_array()?, text),
        ("string", other) => Some(other.to_string().into()),
        ("integer", Value::String(_)) => whole(&quoted()?),
        ("integer", number) => whole(number),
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

/// The one choice that differs from `text` only in case or in the spaces around it.
fn spelling_in(choices: &[Value], text: &str) -> Option<Value> {
    let is_alike =
        |choice: &&Value| choice.as_str().is_some_and(|it| it.eq_ignore_ascii_case(text.trim()));
    match choices.iter().filter(is_alike).collect::<Vec<_>>()[..] {
        [only] => Some(only.clone()),
        _ => None,
    }
}

/// An integer as it is, and `3.0` as `3`. Past 2^53 a float has lost digits, and is not mended.
fn whole(number: &Value) -> Option<Value> {
    if number.is_i64() || number.is_u64() {
        return Some(number.clone());
    }
    let exact = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 2_f64.powi(53));
    exact.map(|it| (it as i64).into())
}

pub fn typed<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_path_to_error::deserialize(&arguments).map_err(|error| {
        let why = error.to_string();
        let has_path = error.path().iter().next().is_some();
        match culprit::<T>(&arguments, &why).filter(|_| !has_path) {
            Some(key) => anyhow!("bad arguments, so nothing was run: {key}: {why}"),
            None => anyhow!("bad arguments, so nothing was run: {why}"),
        }
    })
}

/// serde loses the path of an error inside a flattened struct. The key at fault is the one without
/// which that error goes away, and no other takes its place for being missing.
fn culprit<'a, T: DeserializeOwned>(arguments: &'a Value, why: &str) -> Option<&'a String> {
    let fields = arguments.as_object()?;
    fields.keys().find(|key| {
        let mut rest = fields.clone();
        rest.remove(*key);
        let error = serde_json::from_value::<T>(rest.into()).err().map(|error| error.to_string());
        error.is_none_or(|error| error != why && !error.starts_with("missing field"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read_as(audience: Audience, text: &str) -> Value {
        let schema = json!({ "properties": {
            "state": { "type": "string", "enum": ["OPEN", "Closed", "closed"] },
            "id": { "type": "integer" },
            "note": { "type": "string" },
            "labels": { "type": "array", "items": { "type": "string", "enum": ["Bug"] } },
        }});
        read(text, &schema, audience).unwrap().into()
    }

    #[test]
    fn a_servers_arguments_are_left_as_they_are() {
        for sent in [
            json!({ "state": "OPEN", "id": 1_234_567_890_123_456_789_i64, "note": "", "labels": ["Bug"] }),
            json!({ "state": "Closed", "id": u64::MAX, "note": null, "labels": "", "other": " X " }),
            json!({ "state": " open", "id": "5", "note": 4, "labels": "bug" }),
        ] {
            assert_eq!(read_as(Audience::Server, &sent.to_string()), sent);
        }
    }

    #[test]
    fn a_slip_with_one_meaning_is_mended() {
        let slips =
            r#"{"state": " open", "id": "1234567890123456789", "note": 4, "labels": "bug"}"#;
        let meant = json!({ "state": "OPEN", "id": 1_234_567_890_123_456_789_i64, "note": "4", "labels": ["Bug"] });
        assert_eq!(read_as(Audience::BuiltIn, slips), meant);
        assert_eq!(
            read_as(Audience::BuiltIn, r#"{"id": 3.0, "note": "", "state": null}"#),
            json!({ "id": 3 })
        );
    }
}
