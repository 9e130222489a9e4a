//! Writes a conversation as a Messages request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    domain::{Entry, Image, Reply, Schema},
    model::{
        Attempt, Request,
        quirks::Effort,
        reply::{arguments, wire_id},
    },
};

const MAX_TOKENS: usize = 16_000;
/// The API refuses a smaller thinking budget.
const LEAST_BUDGET: usize = 1024;

pub fn body(attempt: Attempt<'_>) -> Value {
    let Attempt { server, request, quirks, .. } = attempt;
    let prefix = request.prefix;
    let max_tokens = attempt.max_tokens.unwrap_or(MAX_TOKENS);
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for entry in request.history {
        let (role, blocks) = match entry {
            Entry::User { text, images } => ("user", content(text, images)),
            Entry::Reply(reply) => ("assistant", assistant(reply, &server.source(), prefix.serial)),
            Entry::Result { call, text, failed, images } => {
                let id = wire_id(call);
                let content = content(text, images);
                (
                    "user",
                    vec![
                        json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed }),
                    ],
                )
            }
            _ => continue,
        };
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    // The newest message writes the cache. The one before finds the last request's, however many
    // blocks lie between them.
    let cached = json!({ "type": "ephemeral" });
    let ends = turns.iter_mut().rev().filter(|(role, _)| *role == "user").take(2);
    ends.filter_map(|(_, blocks)| blocks.last_mut())
        .for_each(|block| block["cache_control"] = cached.clone());
    let mut body = json!({
        "model": server.endpoint.name,
        "max_tokens": max_tokens,
        "stream": true,
        "system": [{ "type": "text", "text": prefix.prompt, "cache_control": cached }],
    });
    body["messages"] = turns
        .into_iter()
        .map(|(role, content)| json!({ "role": role, "content": content }))
        .collect();
    match quirks.effort(&server.endpoint) {
        None => {}
        // The newer models think unless they are told not to.
        Some("none") => body["thinking"] = json!({ "type": "disabled" }),
        Some(level) if quirks.effort == Effort::AsBudget => {
            body["thinking"] =
                json!({ "type": "enabled", "budget_tokens": budget(level, max_tokens) });
        }
        Some(level) => {
            body["thinking"] = json!({ "type": "adaptive" });
            body["output_config"] = json!({ "effort": level });
        }
    }
    body
}

/// Thinking counts towards `max_tokens`, so a budget is a share of that.
fn budget(level: &str, max_tokens: usize) -> usize {
    let eighths = match level {
        "minimal" | "low" => 1,
        "medium" => 3,
        _ => 6,
    };
    (max_tokens / 8 * eighths).max(LEAST_BUDGET)
}

#[derive(Serialize)]
pub struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Schema,
}

pub fn tools(request: Request<'_>) -> Vec<Tool<'_>> {
    let tools = request.prefix.tools.iter();
    tools
        .map(|it| Tool {
            name: &it.name,
            description: &it.description,
            input_schema: &it.parameters,
        })
        .collect()
}

/// Empty text is refused.
fn words(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }))
}

fn content(text: &str, images: &[Image]) -> Vec<Value> {
    let pictures = images.iter().map(|image| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } })
    });
    pictures.chain(words(text)).collect()
}

fn assistant(reply: &Reply, source: &str, serial: u32) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(|call| {
        let id = wire_id(&call.id);
        let input = arguments(call).unwrap_or_default();
        json!({ "type": "tool_use", "id": id, "name": call.name, "input": input })
    });
    let vendor = reply.vendor.as_ref().filter(|it| it.source == source && it.serial == serial);
    let Some(blocks) = vendor.and_then(|vendor| vendor.message.get("content")?.as_array()) else {
        return words(&reply.text).into_iter().chain(calls).collect();
    };
    // Thinking goes back unchanged and in its place among the rest.
    let replayed = blocks.iter().filter_map(|block| match block["type"].as_str() {
        Some("tool_use") => calls.next(),
        Some("text") => words(block["text"].as_str()?),
        _ => Some(block.clone()),
    });
    replayed.collect()
}
