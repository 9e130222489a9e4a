//! Puts a streamed Responses reply together from its finished items.

use std::ops::ControlFlow;

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    domain::{Call, Reply, Usage, Vendor},
    model::{
        Fault, Listener,
        reply::{count, filtered},
    },
};

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text { delta: String },
    #[serde(rename = "response.output_item.done")]
    Item { item: Item },
    #[serde(
        rename = "response.completed",
        alias = "response.incomplete",
        alias = "response.failed"
    )]
    End { response: Response },
    #[serde(rename = "error")]
    Error,
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    status: Option<String>,
    output: Option<Vec<Item>>,
    error: Option<Value>,
    incomplete_details: Option<Incomplete>,
    usage: Value,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        content: Option<Vec<Part>>,
        phase: Option<String>,
    },
    FunctionCall {
        call_id: Option<String>,
        name: String,
        #[serde(default)]
        arguments: String,
    },
    Reasoning {
        id: Option<String>,
        summary: Option<Vec<Value>>,
        encrypted_content: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Part {
    #[serde(alias = "refusal")]
    text: Option<String>,
}

#[derive(Default)]
pub struct Assembly {
    /// What the deltas have said, for a stream that ends before its message is finished.
    streamed: String,
    items: Vec<Item>,
    end: Option<Response>,
}

impl Assembly {
    pub fn take(&mut self, data: &str, listener: &dyn Listener) -> Result<ControlFlow<()>, Fault> {
        if data.trim() == "[DONE]" {
            return Ok(ControlFlow::Break(()));
        }
        let event = serde_json::from_str(data).ok().or_else(|| unstreamed(data));
        let event = event.ok_or_else(|| Fault::broken_off("it was not valid"))?;
        match event {
            Event::Text { delta } => {
                listener.writes(&delta);
                self.streamed += &delta;
            }
            Event::Item { item } => self.items.push(item),
            Event::End { response } => {
                self.end = Some(response);
                return Ok(ControlFlow::Break(()));
            }
            Event::Error => return Err(Fault::refusal(None, &HeaderMap::new(), data)),
            Event::Other => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    pub fn finish(self, source: String, serial: u32) -> Result<(Reply, Option<Usage>), Fault> {
        let end = self.end.ok_or_else(|| Fault::broken_off("the connection closed"))?;
        if let Some(error) = &end.error {
            return Err(Fault::refusal(None, &HeaderMap::new(), &error.to_string()));
        }
        let items = if self.items.is_empty() { end.output.unwrap_or_default() } else { self.items };
        let mut reply = assembled(items, source, serial);
        if reply.text.is_empty() && !self.streamed.is_empty() {
            reply.text = self.streamed;
            reply.vendor = None;
        }
        let reason = end.incomplete_details.and_then(|details| details.reason);
        match (end.status.as_deref(), reason.as_deref()) {
            (_, Some("max_output_tokens" | "max_tokens")) => reply.cut_off = true,
            (_, Some("content_filter")) => reply = filtered(reply)?,
            (_, Some(reason)) => return Err(Fault::broken_off(reason)),
            (None | Some("completed"), None) => {}
            (Some(status), None) => return Err(Fault::broken_off(&format!("it is {status}"))),
        }
        Ok((reply, usage(&end.usage)))
    }
}

/// A server that does not stream sends the response itself, which has no `type`.
fn unstreamed(data: &str) -> Option<Event> {
    let response: Response = serde_json::from_str(data).ok()?;
    (response.status.is_some() || response.error.is_some()).then_some(Event::End { response })
}

/// The items are kept in their order too, if they hold anything that the reply itself does not.
fn assembled(items: Vec<Item>, source: String, serial: u32) -> Reply {
    let mut texts = Vec::new();
    let mut calls = Vec::new();
    let mut output = Vec::new();
    let mut has_vendor_fields = false;
    for item in items {
        match item {
            Item::Message { content, phase } => {
                let text: String = content.into_iter().flatten().filter_map(|it| it.text).collect();
                has_vendor_fields |= phase.is_some();
                output.push(json!({ "type": "message", "text": text, "phase": phase }));
                texts.push(text);
            }
            Item::FunctionCall { call_id, name, arguments } => {
                output.push(json!({ "type": "function_call" }));
                calls.push(Call { id: call_id.unwrap_or_default(), name, arguments });
            }
            Item::Reasoning { id: Some(id), summary, encrypted_content: Some(sealed) } => {
                has_vendor_fields = true;
                output.push(json!({
                    "type": "reasoning",
                    "id": id,
                    "summary": summary.unwrap_or_default(),
                    "encrypted_content": sealed,
                }));
            }
            // Reasoning without its content could only be looked up by its id, and nothing is stored.
            Item::Reasoning { .. } | Item::Other => {}
        }
    }
    let message = Map::from_iter([("output".to_owned(), output.into())]);
    let vendor = has_vendor_fields.then(|| Vendor { source, message, calls: Vec::new(), serial });
    Reply { text: texts.join("\n\n"), calls, cut_off: false, vendor }
}

fn usage(reported: &Value) -> Option<Usage> {
    let prompt = count(&reported["input_tokens"])?;
    let details = &reported["input_tokens_details"];
    let cached = count(&details["cached_tokens"]).unwrap_or(0).min(prompt);
    Some(Usage {
        input: prompt - cached,
        cache_written: count(&details["cache_write_tokens"]).unwrap_or(0).min(prompt - cached),
        cached,
        output: count(&reported["output_tokens"]).unwrap_or(0),
        cost: reported["cost"].as_f64(),
        ..Usage::default()
    })
}
