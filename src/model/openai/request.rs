//! Writes a conversation as a Chat Completions request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    chat::{Entry, Image, Reply, Schema},
    config::Provider,
    model::{
        Request,
        http::Server,
        quirks::{Quirks, unseen},
        reply::{arguments, wire_id},
    },
};

pub fn body(server: &Server, request: Request<'_>, quirks: Quirks) -> Value {
    let endpoint = &server.endpoint;
    let mut body = json!({ "model": endpoint.name, "stream": true });
    body["messages"] = messages(server, request, quirks).into();
    if !quirks.no_stream_options {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if let Some(effort) =
        (quirks.no_reasoning.then_some("none")).or(endpoint.reasoning_effort.as_deref())
    {
        body["reasoning_effort"] = effort.into();
    }
    if let Some(most) = endpoint.max_tokens {
        let is_openai = endpoint.base_url.0.host_str() == Some("api.openai.com");
        body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = most.get().into();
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

pub fn tools<'a>(server: &Server, request: Request<'a>) -> Vec<Tool<'a>> {
    let adapted = |schema: &Schema| {
        if server.endpoint.provider != Provider::Gemini {
            return Some(schema.clone());
        }
        let mut schema = schema.to_value();
        for_gemini(&mut schema);
        // Gemini refuses an object with no properties, and OpenAI one without the key.
        (schema["properties"] != json!({})).then(|| schema.into())
    };
    let tools = request.prefix.tools.iter();
    tools
        .map(|it| Tool::Function {
            name: &it.name,
            description: &it.description,
            parameters: adapted(&it.parameters),
        })
        .collect()
}

/// It wants one type for everything, and only strings in an `enum`.
fn for_gemini(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    while let Some(Value::Object(first)) = fields.remove("anyOf").map(|all| all[0].clone()) {
        fields.extend(first);
    }
    if *fields.entry("type").or_insert("string".into()) != "string" {
        fields.remove("enum");
    }
    fields.get_mut("items").into_iter().for_each(for_gemini);
    fields
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|it| it.values_mut())
        .for_each(for_gemini);
}

fn messages(server: &Server, request: Request<'_>, quirks: Quirks) -> Vec<Value> {
    let mut all = vec![json!({ "role": "system", "content": request.prefix.prompt })];
    let say = |all: &mut Vec<Value>, text: &str, images: &[Image]| {
        if quirks.strict_turns && all.last().is_some_and(|last| last["role"] == "tool") {
            all.push(json!({ "role": "assistant", "content": "…" }));
        }
        all.push(json!({ "role": "user", "content": content(text, images, quirks) }));
    };
    let is_result = |entry: &Entry| matches!(entry, Entry::Result { .. });
    for run in request.history.chunk_by(|a, b| is_result(a) && is_result(b)) {
        let mut pictures = Vec::new();
        for entry in run {
            match entry {
                Entry::User { text, images } => say(&mut all, text, images),
                Entry::Reply(reply) => {
                    all.push(assistant(reply, server, request.prefix.serial, quirks))
                }
                Entry::Result { call, text, images, .. } => {
                    let text = unseen(text, if quirks.no_images { images.len() } else { 0 });
                    let id = wire_id(call, quirks.strict_turns);
                    all.push(json!({ "role": "tool", "tool_call_id": id, "content": text }));
                    pictures.extend(images.iter().filter(|_| !quirks.no_images).cloned());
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

fn content(text: &str, images: &[Image], quirks: Quirks) -> Value {
    if images.is_empty() || quirks.no_images {
        return unseen(text, images.len()).into();
    }
    let pictures = images.iter().map(|image| {
        let url = format!("data:{};base64,{}", image.media_type, image.base64);
        json!({ "type": "image_url", "image_url": { "url": url } })
    });
    [json!({ "type": "text", "text": text })].into_iter().chain(pictures).collect()
}

fn assistant(reply: &Reply, server: &Server, serial: u32, quirks: Quirks) -> Value {
    // Claude's reasoning is bound to its prefix, also behind another provider's API.
    let is_valid = |made_under| made_under == serial || !server.endpoint.name.contains("claude");
    let vendor = reply.vendor.as_ref().filter(|it| {
        !quirks.no_vendor_fields && it.source == server.source() && is_valid(it.serial)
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
        wire["id"] = wire_id(&call.id, quirks.strict_turns).into();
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
