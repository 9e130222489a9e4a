//! The scripted model behind the Responses API: what it refuses, and how it streams an act.

use super::{model::Act, *};

pub const SEALED: &str = "c2VhbGVk";
const PARAMETERS: [&str; 11] = [
    "model",
    "instructions",
    "input",
    "tools",
    "stream",
    "store",
    "include",
    "reasoning",
    "max_output_tokens",
    "temperature",
    "top_p",
];

/// Why OpenAI would refuse the request, or why it should not have been sent so.
pub fn flaw(body: &Value) -> Option<String> {
    let mut keys = body.as_object().unwrap().keys();
    if let Some(key) = keys.find(|key| !PARAMETERS.contains(&key.as_str())) {
        return Some(format!("Unknown parameter: '{key}'."));
    }
    assert_eq!(body["store"], false, "the provider would keep the conversation");
    for tool in body["tools"].as_array().into_iter().flatten() {
        assert!(tool["type"] == "function" && tool["name"].is_string() && tool["strict"] == false);
    }
    body["input"].as_array().unwrap().iter().find_map(|item| match item["type"].as_str() {
        Some("reasoning") if !item["summary"].is_array() => Some("Missing 'summary'.".to_owned()),
        Some("reasoning") if item["encrypted_content"] == SEALED => None,
        _ => Some(format!("Item with id '{}' not found.", item["id"].as_str()?)),
    })
}

/// The request in the shape that scripts read.
pub fn as_chat_completions(body: &Value) -> Value {
    let mut messages = vec![json!({ "role": "system", "content": body["instructions"] })];
    for item in body["input"].as_array().unwrap() {
        match item["type"].as_str().unwrap() {
            "message" => messages.push(json!({ "role": item["role"], "content": item["content"] })),
            "function_call" => {
                if messages.last().unwrap()["role"] != "assistant" {
                    messages.push(json!({ "role": "assistant" }));
                }
                let calls = &mut messages.last_mut().unwrap()["tool_calls"];
                let call = json!({ "id": item["call_id"], "function": { "arguments": item["arguments"] } });
                *calls = calls.as_array().into_iter().flatten().cloned().chain([call]).collect();
            }
            "function_call_output" => {
                let text = item["output"].as_str().or(item["output"][0]["text"].as_str());
                messages.push(
                    json!({ "role": "tool", "tool_call_id": item["call_id"], "content": text }),
                );
            }
            _ => {}
        }
    }
    let tools = body["tools"].as_array().map(|all| all.iter().map(|it| json!({ "function": it })));
    let mut shaped = json!({ "messages": messages, "original": body });
    if let Some(tools) = tools {
        shaped["tools"] = tools.collect();
    }
    shaped
}

pub fn stream(act: &Act) -> Vec<Vec<u8>> {
    let mut items = Vec::new();
    if act.thinking.is_some() {
        items.push(json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SEALED }));
    }
    if !act.text.is_empty() {
        let phase = if act.calls.is_empty() { "final_answer" } else { "commentary" };
        let content = json!([{ "type": "output_text", "text": act.text }]);
        items.push(json!({ "type": "message", "id": "msg_1", "phase": phase, "content": content }));
    }
    items.extend(act.calls.iter().map(|(name, arguments)| {
        let call_id = format!("call_{:x}", fastrand::u64(..));
        json!({ "type": "function_call", "id": "fc_1", "call_id": call_id, "name": name, "arguments": arguments })
    }));
    let mut events =
        vec![json!({ "type": "response.created", "response": { "status": "in_progress" } })];
    for item in items {
        let begun = json!({ "type": item["type"], "id": item["id"] });
        events.push(json!({ "type": "response.output_item.added", "item": begun }));
        if item["type"] == "message" {
            events.push(json!({ "type": "response.output_text.delta", "delta": act.text }));
        }
        events.push(json!({ "type": "response.output_item.done", "item": item }));
    }
    let details = json!({ "cached_tokens": 50, "cache_write_tokens": 40 });
    let usage =
        json!({ "input_tokens": 150, "input_tokens_details": details, "output_tokens": 10 });
    let status = if act.stop_reason.is_some() { "incomplete" } else { "completed" };
    let why = act.stop_reason.map(|reason| json!({ "reason": reason }));
    let response =
        json!({ "status": status, "error": null, "incomplete_details": why, "usage": usage });
    events.push(json!({ "type": format!("response.{status}"), "response": response }));
    wire::named_events(&events)
}
