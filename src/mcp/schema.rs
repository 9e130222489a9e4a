//! Making a server's tool legal for providers, any of which refuses a whole request for one bad tool.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::Remote;
use crate::{domain::ToolSpec, text};

const KEPT: [&str; 8] =
    ["type", "description", "enum", "required", "minimum", "maximum", "default", "format"];
const DEEPEST: usize = 8;
const MOST_NODES: usize = 600;

fn legal(name: &str, most: usize) -> String {
    name.chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
        .take(most)
        .collect()
}

/// `name` as it is if that is legal, and otherwise marked so that it clashes with no other.
fn legal_and_distinct(name: &str, most: usize) -> String {
    match legal(name, most) {
        same if same == name => same,
        _ => format!("{}_{:06x}", legal(name, most - 7), text::digest(name) >> 40),
    }
}

pub fn prefix(server: &str) -> String {
    format!("{}__", legal_and_distinct(server, 24))
}

pub fn offered(server: &str, tool: &rmcp::model::Tool) -> Result<Remote> {
    let prefix = prefix(server);
    let root = Value::from((*tool.input_schema).clone());
    let mut nodes = 0;
    let mut parameters = plain(&root, &root, 0, &mut nodes);
    ensure!(nodes <= MOST_NODES, "its schema is too large");
    // No provider takes alternatives at the top, so there their properties are all optional.
    for alternative in
        parameters.remove("anyOf").as_ref().and_then(Value::as_array).into_iter().flatten()
    {
        merge(
            &mut parameters,
            Map::from_iter([("properties".to_owned(), alternative["properties"].clone())]),
        );
    }
    ensure!(
        parameters.get("type").is_none_or(|kind| kind == "object"),
        "its arguments are not an object"
    );
    parameters.insert("type".to_owned(), "object".into());
    parameters.entry("properties").or_insert(json!({}));
    let spec = ToolSpec {
        name: format!("{prefix}{}", legal_and_distinct(&tool.name, 64 - prefix.len())),
        description: text::clip(tool.description.as_deref().unwrap_or(&tool.name), 1024),
        parameters: Value::from(parameters).into(),
    };
    Ok(Remote { spec, own_name: tool.name.to_string() })
}

/// With references written out, and only the keywords that tell a model what to write.
fn plain(schema: &Value, root: &Value, depth: usize, nodes: &mut usize) -> Map<String, Value> {
    *nodes += 1;
    let mut out = Map::new();
    // A schema that refers to itself ends here, as "anything".
    if depth > DEEPEST || *nodes > MOST_NODES {
        return out;
    }
    let mut inner = |schema: &Value| plain(schema, root, depth + 1, nodes);
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let referred = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    referred.into_iter().chain(list("allOf")).for_each(|part| merge(&mut out, inner(part)));
    let typed: Vec<Value> = list("type").map(|kind| json!({ "type": kind })).collect();
    let alternatives =
        list("anyOf").chain(list("oneOf")).chain(&typed).filter(|it| it["type"] != "null");
    match &alternatives.map(&mut inner).collect::<Vec<_>>()[..] {
        [] => {}
        [only] => merge(&mut out, only.clone()),
        several => drop(out.insert("anyOf".to_owned(), json!(several))),
    }
    let kept = KEPT.iter().filter_map(|key| Some((key.to_string(), schema.get(key)?.clone())));
    merge(&mut out, kept.filter(|(key, value)| key != "type" || value.is_string()).collect());
    out.extend(schema.get("const").map(|only| ("enum".to_owned(), json!([only]))));
    if let Some(properties) = schema["properties"].as_object() {
        let properties = properties.iter().map(|(name, it)| (name.clone(), inner(it).into()));
        merge(
            &mut out,
            Map::from_iter([("properties".to_owned(), Value::Object(properties.collect()))]),
        );
    }
    if let Some(values) = schema.get("additionalProperties") {
        let values = if values.is_boolean() { values.clone() } else { inner(values).into() };
        out.insert("additionalProperties".to_owned(), values);
    }
    if let Some(pattern) = schema["pattern"].as_str() {
        add_pattern(&mut out, pattern);
    }
    match out.get("type").and_then(Value::as_str) {
        Some("array") if !out.contains_key("items") || schema.get("items").is_some() => {
            out.insert("items".to_owned(), inner(&schema["items"]).into());
        }
        Some("object") => drop(out.entry("properties").or_insert(json!({}))),
        _ => {}
    }
    let known = out.get("properties").cloned().unwrap_or_default();
    match out.get_mut("required") {
        Some(Value::Array(names)) => {
            names.retain(|name| name.as_str().is_some_and(|name| known.get(name).is_some()))
        }
        _ => drop(out.remove("required")),
    }
    out
}

/// Some servers compile patterns, and refuse the request over one that is unanchored or in another
/// dialect. Those are only described.
fn add_pattern(schema: &mut Map<String, Value>, pattern: &str) {
    let is_portable = pattern.starts_with('^')
        && pattern.ends_with('$')
        && !["(?", r"\p", r"\P"].iter().any(|syntax| pattern.contains(syntax));
    if is_portable {
        schema.insert("pattern".to_owned(), pattern.into());
        return;
    }
    let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("{description} (must match {pattern})");
    schema.insert("description".to_owned(), description.trim().into());
}

fn merge(into: &mut Map<String, Value>, more: Map<String, Value>) {
    for (key, value) in more.into_iter().filter(|(_, value)| !value.is_null()) {
        match (into.get_mut(&key), value) {
            (Some(Value::Object(known)), Value::Object(more)) => known.extend(more),
            (Some(Value::Array(known)), Value::Array(more)) if key == "required" => {
                known.extend(more)
            }
            (_, value) => drop(into.insert(key, value)),
        }
    }
}
