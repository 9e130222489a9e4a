//! Writes a conversation as a Chat Completions request.

use serde_json::{Map, Value, json};

use crate::{
    chat::{Call, Entry, Reply},
    config::{Endpoint, Provider},
    model::Request,
};

pub fn body(endpoint: &Endpoint, source: &str, request: Request<'_>) -> Value {
    let system = json!({ "role": "system", "content": request.prefix.prompt });
    let history = request.history.iter().filter_map(|entry| match entry {
        Entry::User { text } => Some(json!({ "role": "user", "content": text })),
        Entry::Reply(reply) => Some(assistant(reply, source)),
        Entry::Result { call, text, .. } => {
            Some(json!({ "role": "tool", "tool_call_id": call, "content": text }))
        }
        Entry::Started { .. } | Entry::SetAside => None,
    });
    let messages: Vec<Value> = [system].into_iter().chain(history).collect();
    let mut body = json!({ "model": endpoint.name, "stream": true });
    body["messages"] = messages.into();
    if endpoint.provider != Provider::Mistral {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if !request.prefix.tools.is_empty() {
        let tools = request.prefix.tools.iter();
        body["tools"] = tools.map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    body
}

fn assistant(reply: &Reply, source: &str) -> Value {
    let vendor = reply.vendor.as_ref().filter(|vendor| vendor.source == source);
    let mut message = Value::from(vendor.map(|vendor| vendor.message.clone()).unwrap_or_default());
    message["role"] = "assistant".into();
    message["content"] = Some(reply.text.as_str()).filter(|text| !text.is_empty()).into();
    if !reply.calls.is_empty() {
        let extras = |at: usize| vendor.and_then(|vendor| vendor.calls.get(at)).cloned();
        let calls = reply.calls.iter().enumerate();
        message["tool_calls"] =
            calls.map(|(at, call)| tool_call(call, extras(at).unwrap_or_default())).collect();
    }
    message
}

fn tool_call(call: &Call, extras: Map<String, Value>) -> Value {
    // Some servers refuse a whole request for one old call whose arguments are not an object.
    let valid = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
    let mut wire = Value::from(extras);
    wire["id"] = call.id.as_str().into();
    wire["type"] = "function".into();
    wire["function"] =
        json!({ "name": call.name, "arguments": if valid { &call.arguments } else { "{}" } });
    wire
}
