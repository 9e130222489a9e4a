//! Puts a streamed Messages reply together.

use std::ops::ControlFlow;

use reqwest::header::HeaderMap;
use serde_json::{Map, Value};

use crate::{
    domain::{Call, Reply, Usage, Vendor},
    model::{
        Fault, FaultKind, Listener,
        reply::{count, declined},
    },
};

#[derive(Default)]
pub struct Assembly {
    /// Each block, and for a call the arguments' text.
    blocks: Vec<(Map<String, Value>, String)>,
    /// Blocks before this one, and `earlier` usage, are from before a pause.
    first: usize,
    earlier: Usage,
    usage: Map<String, Value>,
    stop_reason: Option<String>,
    done: bool,
}

impl Assembly {
    pub fn take(&mut self, data: &str, listener: &dyn Listener) -> Result<ControlFlow<()>, Fault> {
        let event: Value =
            serde_json::from_str(data).map_err(|_| Fault::broken_off("it was not valid"))?;
        // The counts are running totals, so the last of each stands.
        let counts =
            [&event["message"]["usage"], &event["usage"]].into_iter().filter_map(Value::as_object);
        self.usage.extend(counts.flat_map(Map::clone).filter(|(_, count)| !count.is_null()));
        let reason = event["delta"]["stop_reason"].as_str().or(event["stop_reason"].as_str());
        self.stop_reason = reason.map(str::to_owned).or(self.stop_reason.take());
        let opened = |block: &Value| Some((block.as_object()?.clone(), String::new()));
        match event["type"].as_str().unwrap_or_default() {
            "error" => return Err(Fault::refusal(None, &HeaderMap::new(), data)),
            "content_block_start" => self.blocks.extend(opened(&event["content_block"])),
            "content_block_delta" => self.extend_block(&event, listener),
            // A server that does not stream sends the whole message.
            "message" | "message_stop" => {
                self.blocks
                    .extend(event["content"].as_array().into_iter().flatten().filter_map(opened));
                self.done = true;
                return Ok(ControlFlow::Break(()));
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn extend_block(&mut self, event: &Value, listener: &dyn Listener) {
        let numbered = count(&event["index"]).and_then(|index| usize::try_from(index).ok());
        let last = self.blocks.len().saturating_sub(1);
        let at = numbered.map_or(last, |index| (self.first + index).min(last));
        let (Some((block, arguments)), delta) = (self.blocks.get_mut(at), &event["delta"]) else {
            return;
        };
        *arguments += delta["partial_json"].as_str().unwrap_or_default();
        for key in ["text", "thinking", "signature"] {
            let Some(more) = delta[key].as_str() else { continue };
            match block.get_mut(key) {
                Some(Value::String(text)) => *text += more,
                _ => drop(block.insert(key.to_owned(), more.into())),
            }
        }
        delta["text"].as_str().into_iter().for_each(|more| listener.writes(more));
    }

    pub fn is_paused(&self) -> bool {
        self.done && self.stop_reason.as_deref() == Some("pause_turn")
    }

    /// Gets ready for one more response, and returns the blocks so far.
    pub fn resume(&mut self) -> Vec<Value> {
        self.earlier = self.usage().unwrap_or_default();
        self.first = self.blocks.len();
        self.usage = Map::new();
        self.stop_reason = None;
        self.done = false;
        self.content()
    }

    fn content(&self) -> Vec<Value> {
        let whole = |(block, arguments): &(Map<String, Value>, String)| {
            let mut block = block.clone();
            block.extend(serde_json::from_str(arguments).map(|input| ("input".to_owned(), input)));
            Value::from(block)
        };
        self.blocks.iter().map(whole).collect()
    }

    fn usage(&self) -> Option<Usage> {
        let of = |key| self.usage.get(key).and_then(count);
        let written = of("cache_creation_input_tokens").unwrap_or(0);
        Some(Usage {
            input: self.earlier.input + of("input_tokens")? + written,
            cache_written: self.earlier.cache_written + written,
            cached: self.earlier.cached + of("cache_read_input_tokens").unwrap_or(0),
            output: self.earlier.output + of("output_tokens").unwrap_or(0),
            ..Usage::default()
        })
    }

    pub fn finish(self, source: String, serial: u32) -> Result<(Reply, Option<Usage>), Fault> {
        if !self.done {
            return Err(Fault::broken_off("the connection closed"));
        }
        let mut reply = Reply::default();
        let mut has_thinking = false;
        for (block, arguments) in &self.blocks {
            let field = |key| block.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
            match &*field("type") {
                "text" => reply.text += &field("text"),
                "tool_use" => {
                    let given =
                        block.get("input").map(Value::to_string).filter(|_| arguments.is_empty());
                    reply.calls.push(Call {
                        id: field("id"),
                        name: field("name"),
                        arguments: given.unwrap_or(arguments.clone()),
                    });
                }
                _ => has_thinking = true,
            }
        }
        let message = Map::from_iter([("content".to_owned(), self.content().into())]);
        reply.vendor = has_thinking.then(|| Vendor { source, message, calls: Vec::new(), serial });
        match self.stop_reason.as_deref() {
            Some("refusal") => return Err(declined()),
            Some("model_context_window_exceeded") => {
                return Err(Fault::new(
                    FaultKind::Overflow(None),
                    "This is too long for the model, so send /new.",
                ));
            }
            reason => reply.cut_off = reason == Some("max_tokens"),
        }
        Ok((reply, self.usage()))
    }
}
