//! How the scripted model writes an act, in each API, and reads Anthropic's requests.

use super::{
    model::{Act, delta, finish},
    *,
};

pub fn openai(act: &Act) -> Vec<Vec<u8>> {
    let parts = |text: &str| -> Vec<String> {
        text.chars().collect::<Vec<_>>().chunks(40).map(|part| part.iter().collect()).collect()
    };
    let mut chunks = vec![delta(json!({ "role": "assistant", "content": null }))];
    chunks.extend(parts(&act.text).into_iter().map(|part| delta(json!({ "content": part }))));
    for (index, (name, arguments)) in act.calls.iter().enumerate() {
        let id = format!("call_{:x}", fastrand::u64(..));
        let head =
            json!({ "index": index, "id": id, "type": "function", "function": { "name": name } });
        let rest = parts(arguments).into_iter();
        let rest = rest.map(|part| json!({ "index": index, "function": { "arguments": part } }));
        chunks.extend(
            [head].into_iter().chain(rest).map(|call| delta(json!({ "tool_calls": [call] }))),
        );
    }
    chunks.extend(act.thinking.iter().map(|text| delta(json!({ "reasoning_content": text }))));
    chunks.push(finish(if act.calls.is_empty() { "stop" } else { "tool_calls" }));
    chunks
        .push(json!({ "choices": [], "usage": {
        "prompt_tokens": 150, "completion_tokens": 10, "prompt_tokens_details": { "cached_tokens": 50 },
    }}));
    let events = chunks.iter().map(|chunk| format!(": working\n\ndata: {chunk}\n\n"));
    events.chain(["data: [DONE]\n\n".to_owned()]).map(String::into_bytes).collect()
}

pub fn anthropic(act: &Act) -> Vec<Vec<u8>> {
    let thinking = act.thinking.iter().map(|text| {
        let deltas = [json!({ "thinking": text }), json!({ "signature": "c2ln" })];
        (json!({ "type": "thinking", "thinking": "" }), deltas.to_vec())
    });
    let text = (json!({ "type": "text", "text": "" }), vec![json!({ "text": act.text })]);
    let calls = act.calls.iter().map(|(name, arguments)| {
        let block = json!({ "type": "tool_use", "id": format!("toolu_{:x}", fastrand::u64(..)), "name": name });
        (block, arguments.chars().map(|c| json!({ "partial_json": c })).collect())
    });
    let usage = json!({ "input_tokens": 100, "cache_read_input_tokens": 50, "output_tokens": 1 });
    let mut events = vec![
        json!({ "type": "message_start", "message": { "usage": usage } }),
        json!({ "type": "ping" }),
    ];
    for (index, (block, deltas)) in thinking.chain([text]).chain(calls).enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas
                .iter()
                .map(|it| json!({ "type": "content_block_delta", "index": index, "delta": it })),
        );
    }
    let stop = json!({ "stop_reason": act.stop_reason.unwrap_or("end_turn") });
    events
        .push(json!({ "type": "message_delta", "delta": stop, "usage": { "output_tokens": 10 } }));
    events.push(json!({ "type": "message_stop" }));
    named_events(&events)
}

pub fn named_events(events: &[Value]) -> Vec<Vec<u8>> {
    events
        .iter()
        .map(|event| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()).into_bytes()
        })
        .collect()
}

/// A Messages request in the shape that scripts read. A misplaced result shows as a flaw there.
pub fn as_chat_completions(body: &Value) -> Value {
    let mut messages = vec![json!({ "role": "system", "content": body["system"][0]["text"] })];
    for message in body["messages"].as_array().unwrap() {
        let blocks = message["content"].as_array().unwrap();
        assert!(blocks.iter().all(|block| block["text"] != ""), "text blocks must be non-empty");
        if message["role"] == "assistant" {
            let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
            let calls = calls.map(|it| json!({ "id": it["id"], "function": { "arguments": it["input"].to_string() } }));
            messages.push(json!({ "role": "assistant", "content": "…", "tool_calls": calls.collect::<Value>() }));
            continue;
        }
        messages.extend(blocks.iter().filter_map(|block| match block["type"].as_str()? {
            "tool_result" => Some(json!({ "role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"][0]["text"] })),
            "text" => Some(json!({ "role": "user", "content": block["text"] })),
            _ => None,
        }));
    }
    json!({ "messages": messages, "original": body })
}
