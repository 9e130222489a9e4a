//! The narrow part of JSON Schema that Gemini accepts.

use serde_json::{Map, Value};

use crate::domain::Schema;

const KEPT: [&str; 8] =
    ["type", "description", "enum", "items", "properties", "required", "minimum", "maximum"];

/// `None` for a tool with no arguments, since Gemini refuses an object with no properties.
pub fn parameters(schema: &Schema) -> Option<Schema> {
    let mut schema = schema.to_value();
    if !has_properties(schema.as_object()?) {
        return None;
    }
    narrow(&mut schema);
    Some(schema.into())
}

fn has_properties(fields: &Map<String, Value>) -> bool {
    fields.get("properties").and_then(Value::as_object).is_some_and(|all| !all.is_empty())
}

/// It wants one type for everything, and only strings in an `enum`.
fn narrow(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    while let Some(Value::Object(first)) = fields.remove("anyOf").map(|all| all[0].clone()) {
        fields.extend(first);
    }
    fields.retain(|keyword, _| KEPT.contains(&keyword.as_str()));
    if *fields.entry("type").or_insert("string".into()) != "string" {
        fields.remove("enum");
    }
    // A map is asked for as text, which is parsed again when the arguments are read.
    if fields["type"] == "object" && !has_properties(fields) {
        let about = fields.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{about} (a JSON object)").trim_start().to_owned();
        *schema = serde_json::json!({ "type": "string", "description": description });
        return;
    }
    if let Some(items) = fields.get_mut("items") {
        narrow(items);
    }
    if let Some(Value::Object(properties)) = fields.get_mut("properties") {
        properties.values_mut().for_each(narrow);
    }
}
