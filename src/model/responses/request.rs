//! Writes a conversation as a Responses request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    domain::{Entry, Image, Reply, Schema},
    model::{
        Attempt, Request,
        reply::{arguments, wire_id},
    },
};

/// The API refuses a lower output limit.
const FEWEST_TOKENS: usize = 16;

pub fn body(attempt: Attempt<'_>) -> Value {
    let endpoint = &attempt.server.endpoint;
    let mut body = json!({
        "model": endpoint.name,
        "instructions": attempt.request.prefix.prompt,
        "stream": true,
        "store": false,
    });
    body["input"] = attempt.request.history.iter().flat_map(|it| items(it, attempt)).collect();
    if !attempt.quirks.no_encrypted_reasoning {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = attempt.quirks.effort(endpoint) {
        body["reasoning"] = json!({ "effort": effort });
    }
    if let Some(most) = attempt.max_tokens {
        body["max_output_tokens"] = most.max(FEWEST_TOKENS).into();
    }
    if let Some(sampling) = attempt.sampling {
        sampling.add_to(&mut body);
    }
    body
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Schema,
    /// Unless this is false, the model fills every optional argument with an empty value.
    strict: bool,
}

pub fn tools(request: Request<'_>) -> Vec<Tool<'_>> {
    let tools = request.prefix.tools.iter();
    tools
        .map(|it| Tool {
            name: &it.name,
            description: &it.description,
            parameters: &it.parameters,
            strict: false,
        })
        .collect()
}

fn items(entry: &Entry, attempt: Attempt<'_>) -> Vec<Value> {
    match entry {
        Entry::User { text, images } => {
            vec![json!({ "type": "message", "role": "user", "content": content(text, images) })]
        }
        Entry::Reply(reply) => assistant(reply, attempt),
        Entry::Result { call, text, images, .. } => vec![json!({
            "type": "function_call_output",
            "call_id": wire_id(call),
            "output": content(text, images),
        })],
        Entry::Started { .. } | Entry::Asked { .. } | Entry::SetAside | Entry::Undone => Vec::new(),
    }
}

fn content(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let pictures = images
        .iter()
        .map(|image| json!({ "type": "input_image", "image_url": image.url(), "detail": "auto" }));
    [json!({ "type": "input_text", "text": text })].into_iter().chain(pictures).collect()
}

/// Messages and calls go back without their ids, which the provider could not look up.
fn assistant(reply: &Reply, attempt: Attempt<'_>) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(|call| {
        let arguments = if arguments(call).is_some() { &call.arguments } else { "{}" };
        json!({
            "type": "function_call",
            "call_id": wire_id(&call.id),
            "name": call.name,
            "arguments": arguments,
        })
    });
    let vendor = reply.vendor.as_ref().filter(|it| it.source == super::source(attempt));
    let output = vendor.and_then(|vendor| vendor.message.get("output")?.as_array());
    let output = output.map_or(&[][..], Vec::as_slice);
    // A new prefix is also how reasoning that has been refused is dropped for good.
    if vendor.is_none_or(|vendor| vendor.serial != attempt.request.prefix.serial) {
        let phase = output.iter().rev().find_map(|item| item["phase"].as_str());
        return message(&reply.text, phase).into_iter().chain(calls).collect();
    }
    let replayed = output.iter().filter_map(|item| match item["type"].as_str()? {
        "message" => message(item["text"].as_str()?, item["phase"].as_str()),
        "function_call" => calls.next(),
        _ => Some(item.clone()),
    });
    replayed.collect()
}

fn message(text: &str, phase: Option<&str>) -> Option<Value> {
    let mut message = json!({ "type": "message", "role": "assistant", "content": text });
    if let Some(phase) = phase {
        message["phase"] = phase.into();
    }
    (!text.is_empty()).then_some(message)
}
