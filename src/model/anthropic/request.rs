//! Writes a conversation as a Messages request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    chat::{Entry, Image, Reply, Schema},
    model::{
        Request,
        http::Server,
        quirks::{Quirks, unseen},
        reply::{arguments, wire_id},
    },
};

const MAX_TOKENS: usize = 16_000;

pub fn body(server: &Server, request: Request<'_>, quirks: Quirks) -> Value {
    let (endpoint, prefix) = (&server.endpoint, request.prefix);
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for entry in request.history {
        let (role, blocks) = match entry {
            Entry::User { text, images } => ("user", content(text, images, quirks)),
            Entry::Reply(reply) => ("assistant", assistant(reply, &server.source(), prefix.serial)),
            Entry::Result { call, text, failed, images } => {
                let (id, content) = (wire_id(call, false), content(text, images, quirks));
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
        "model": endpoint.name,
        "max_tokens": endpoint.max_tokens.map_or(MAX_TOKENS, usize::from),
        "stream": true,
        "system": [{ "type": "text", "text": prefix.prompt, "cache_control": cached }],
    });
    body["messages"] = turns
        .into_iter()
        .map(|(role, content)| json!({ "role": role, "content": content }))
        .collect();
    if let Some(effort) = endpoint.reasoning_effort.as_ref().filter(|effort| *effort != "none") {
        (body["thinking"], body["output_config"]) =
            (json!({ "type": "adaptive" }), json!({ "effort": effort }));
    }
    body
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

fn content(text: &str, images: &[Image], quirks: Quirks) -> Vec<Value> {
    if quirks.no_images {
        return words(&unseen(text, images.len())).into_iter().collect();
    }
    let pictures = images.iter().map(|image| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } })
    });
    pictures.chain(words(text)).collect()
}

fn assistant(reply: &Reply, source: &str, serial: u32) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(|call| {
        let (id, input) = (wire_id(&call.id, false), arguments(call).unwrap_or_default());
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
