//! Writes a conversation as a Chat Completions request.

use serde::Serialize;
use serde_json::{Value, json};

use super::gemini;
use crate::{
    config::Provider,
    domain::{Entry, Image, Reply, Schema, Vendor},
    model::{
        Attempt,
        quirks::Quirks,
        reply::{arguments, short_wire_id, wire_id},
    },
};

pub fn body(attempt: Attempt<'_>) -> Value {
    let Attempt { server, quirks, .. } = attempt;
    let mut body = json!({ "model": server.endpoint.name, "stream": true });
    body["messages"] = messages(attempt).into();
    if !quirks.no_stream_options {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if quirks.needs_cache_control {
        body["cache_control"] = json!({ "type": "ephemeral" });
    }
    if let Some(effort) = quirks.effort(&server.endpoint) {
        body["reasoning_effort"] = effort.into();
    }
    if let Some(most) = attempt.max_tokens {
        let key =
            if quirks.needs_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        body[key] = most.into();
    }
    if let Some(sampling) = attempt.sampling {
        sampling.add_to(&mut body);
    }
    body
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "lowercase")]
pub enum Tool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        parameters: Option<Schema>,
    },
}

pub fn tools(attempt: Attempt<'_>) -> Vec<Tool<'_>> {
    let endpoint = &attempt.server.endpoint;
    // Gemini is also reached through routers, which pass a schema on as it is.
    let is_gemini = endpoint.provider == Provider::Gemini || endpoint.name.contains("gemini");
    let adapted =
        |schema: &Schema| if is_gemini { gemini::parameters(schema) } else { Some(schema.clone()) };
    let tools = attempt.request.prefix.tools.iter();
    tools
        .map(|it| Tool::Function {
            name: &it.name,
            description: &it.description,
            parameters: adapted(&it.parameters),
        })
        .collect()
}

fn messages(attempt: Attempt<'_>) -> Vec<Value> {
    let Attempt { request, quirks, .. } = attempt;
    let mut all = vec![json!({ "role": "system", "content": request.prefix.prompt })];
    let say = |all: &mut Vec<Value>, text: &str, images: &[Image]| {
        if quirks.strict_turns && all.last().is_some_and(|last| last["role"] == "tool") {
            all.push(json!({ "role": "assistant", "content": "…" }));
        }
        all.push(json!({ "role": "user", "content": content(text, images) }));
    };
    let is_result = |entry: &Entry| matches!(entry, Entry::Result { .. });
    for run in request.history.chunk_by(|a, b| is_result(a) && is_result(b)) {
        let mut pictures = Vec::new();
        for entry in run {
            match entry {
                Entry::User { text, images } => say(&mut all, text, images),
                Entry::Reply(reply) => all.push(assistant(reply, attempt)),
                Entry::Result { call, text, images, .. } => {
                    let id = call_id(call, quirks);
                    all.push(json!({ "role": "tool", "tool_call_id": id, "content": text }));
                    pictures.extend(images.iter().cloned());
                }
                _ => {}
            }
        }
        // A tool's result can only be text here.
        if !pictures.is_empty() {
            say(&mut all, "[The pictures that the tool read]", &pictures);
        }
    }
    all
}

fn content(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let pictures = images
        .iter()
        .map(|image| json!({ "type": "image_url", "image_url": { "url": image.url() } }));
    [json!({ "type": "text", "text": text })].into_iter().chain(pictures).collect()
}

/// Claude's reasoning is valid only under its own prefix, and a router may have picked Claude under
/// any name. Gemini's signatures are the one kind of detail that is known to outlive a prefix.
fn is_bound_to_prefix(vendor: &Vendor, model: &str) -> bool {
    let details = vendor.message.get("reasoning_details").and_then(Value::as_array);
    let is_geminis = |it: &Value| it["format"].as_str().is_some_and(|it| it.starts_with("google"));
    model.contains("claude") || details.is_some_and(|details| !details.iter().all(is_geminis))
}

fn assistant(reply: &Reply, attempt: Attempt<'_>) -> Value {
    let Attempt { server, request, quirks, .. } = attempt;
    let vendor = reply.vendor.as_ref().filter(|vendor| {
        let is_stale = vendor.serial != request.prefix.serial
            && is_bound_to_prefix(vendor, &server.endpoint.name);
        !quirks.no_vendor_fields && vendor.source == server.source() && !is_stale
    });
    let mut message = Value::from(vendor.map(|vendor| vendor.message.clone()).unwrap_or_default());
    message["role"] = "assistant".into();
    message["content"] = Some(reply.text.as_str()).filter(|text| !text.is_empty()).into();
    if quirks.needs_reasoning && message.get("reasoning_content").is_none() {
        message["reasoning_content"] = "".into();
    }
    let calls = reply.calls.iter().enumerate().map(|(at, call)| {
        let mut wire =
            Value::from(vendor.and_then(|it| it.calls.get(at)).cloned().unwrap_or_default());
        let arguments = if arguments(call).is_some() { &call.arguments } else { "{}" };
        wire["id"] = call_id(&call.id, quirks).into();
        wire["type"] = "function".into();
        wire["function"] = json!({ "name": call.name, "arguments": arguments });
        if quirks.needs_signatures && at == 0 && wire.get("extra_content").is_none() {
            wire["extra_content"] =
                json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
        }
        wire
    });
    if !reply.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

fn call_id(id: &str, quirks: Quirks) -> String {
    if quirks.strict_turns { short_wire_id(id) } else { wire_id(id) }
}
