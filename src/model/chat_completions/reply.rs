//! Puts a streamed Chat Completions reply together, however the server numbers and splits it.

use std::ops::ControlFlow;

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    domain::{Call, Reply, Usage, Vendor},
    model::{
        Fault, FaultKind, Listener,
        reply::{MOST_CALLS, count, filtered},
    },
};

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    error: Option<Value>,
    usage: Option<Value>,
    x_groq: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    /// A server that does not stream sends the same fields as `message`.
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    /// A string, or from Mistral a list of parts.
    content: Option<Value>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
    #[serde(flatten)]
    extras: Map<String, Value>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    #[serde(flatten)]
    extras: Map<String, Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// A string, or from some servers the object itself.
    arguments: Option<Value>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    call: Call,
    extras: Map<String, Value>,
}

#[derive(Default)]
pub struct Assembly {
    text: String,
    extras: Map<String, Value>,
    usage: Option<Usage>,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    done: bool,
}

impl Assembly {
    pub fn take(&mut self, data: &str, listener: &dyn Listener) -> Result<ControlFlow<()>, Fault> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(ControlFlow::Break(()));
        }
        let chunk: Chunk =
            serde_json::from_str(data).map_err(|_| Fault::broken_off("it was not valid"))?;
        if chunk.error.is_some() {
            return Err(Fault::refusal(None, &HeaderMap::new(), data));
        }
        if let Some(why) = chunk.x_groq.as_ref().and_then(|groq| groq["error"].as_str()) {
            return Err(Fault::broken_off(why));
        }
        let reported =
            chunk.usage.as_ref().or(chunk.x_groq.as_ref().and_then(|it| it.get("usage")));
        self.usage = reported.and_then(usage).or(self.usage.take());
        let Some(choice) = chunk.choices.into_iter().flatten().next() else {
            return Ok(ControlFlow::Continue(()));
        };
        if let Some(delta) = choice.delta.or(choice.message) {
            let content = delta.content.unwrap_or_default();
            let parts =
                content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
            for more in content.as_str().into_iter().chain(parts).chain(delta.refusal.as_deref()) {
                self.text += more;
                listener.writes(more);
            }
            delta.extras.into_iter().for_each(|(key, value)| self.take_extra(key, value));
            delta.tool_calls.into_iter().flatten().for_each(|part| self.take_call(part));
        }
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn take_extra(&mut self, key: String, value: Value) {
        if value.is_null() || !(key.starts_with("reasoning") || key == "extra_content") {
            return;
        }
        match (self.extras.get_mut(&key), value) {
            (Some(Value::String(text)), Value::String(more)) => *text += &more,
            (Some(Value::Array(details)), Value::Array(more)) => {
                more.into_iter().for_each(|it| add_detail(details, it))
            }
            (_, value) => drop(self.extras.insert(key, value)),
        }
    }

    fn take_call(&mut self, mut part: CallDelta) {
        let function = part.function.unwrap_or_default();
        let id = part.id.unwrap_or_default();
        let name = function.name.unwrap_or_default();
        let same_index = |known: &PartialCall| part.index.is_none() || known.index == part.index;
        let mut latest = (0..self.calls.len()).rev().take(MOST_CALLS);
        let continued = latest.find(|at| same_index(&self.calls[*at])).filter(|at| {
            let known = &self.calls[*at].call;
            let is_whole = || serde_json::from_str::<Value>(&known.arguments).is_ok();
            let other_id = !id.is_empty() && !known.id.is_empty() && id != known.id;
            // With no id to go by, a name after complete arguments starts another call.
            !(other_id || (id.is_empty() && !name.is_empty() && is_whole()))
        });
        let at = continued.unwrap_or_else(|| {
            self.calls.push(PartialCall { index: part.index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let PartialCall { call, extras, .. } = &mut self.calls[at];
        if call.id.is_empty() {
            call.id = id;
        }
        if call.name != name {
            call.name += &name;
        }
        match function.arguments {
            Some(Value::String(more)) => call.arguments += &more,
            Some(object) => call.arguments += &object.to_string(),
            None => {}
        }
        part.extras.retain(|key, value| key != "type" && !value.is_null());
        extras.append(&mut part.extras);
    }

    pub fn finish(self, source: String, serial: u32) -> Result<(Reply, Option<Usage>), Fault> {
        let (calls, extras): (Vec<_>, Vec<_>) =
            self.calls.into_iter().map(|partial| (partial.call, partial.extras)).unzip();
        let has_fields = !self.extras.is_empty() || extras.iter().any(|fields| !fields.is_empty());
        let vendor =
            has_fields.then_some(Vendor { source, message: self.extras, calls: extras, serial });
        let mut reply = Reply { text: self.text, calls, cut_off: false, vendor };
        // Gemini adds the particular cause after a colon.
        let reason = self.finish_reason.as_deref().and_then(|reason| reason.split(':').next());
        match reason.map(str::trim) {
            None if !self.done => return Err(Fault::broken_off("the connection closed")),
            Some("error") => return Err(Fault::broken_off("the provider reported an error")),
            Some(why @ ("insufficient_system_resource" | "aborted" | "abort")) => {
                return Err(Fault::broken_off(why));
            }
            Some("function_call_filter" | "malformed_function_call") => {
                let sentence = "The model garbled a tool call, so please try again.";
                return Err(Fault::new(FaultKind::Passing(None), sentence));
            }
            Some("content_filter") => reply = filtered(reply)?,
            Some("length" | "model_length") => reply.cut_off = true,
            _ => {}
        }
        Ok((reply, self.usage))
    }
}

/// OpenRouter streams one block of reasoning as many, and wants it back as one.
fn add_detail(details: &mut Vec<Value>, more: Value) {
    let continues = |last: &&mut Value| {
        ["type", "index"].iter().all(|key| last[key] == more[key]) && more.get("data").is_none()
    };
    let (Some(Value::Object(last)), Some(fields)) =
        (details.last_mut().filter(continues), more.as_object())
    else {
        return details.push(more);
    };
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match (last.get_mut(key), value.as_str()) {
            (Some(Value::String(text)), Some(more)) if key == "text" || key == "summary" => {
                *text += more
            }
            _ => drop(last.insert(key.clone(), value.clone())),
        }
    }
}

fn usage(reported: &Value) -> Option<Usage> {
    let prompt = count(&reported["prompt_tokens"])?;
    let cached = count(&reported["prompt_tokens_details"]["cached_tokens"]);
    let cached = cached.or(count(&reported["prompt_cache_hit_tokens"])).unwrap_or(0).min(prompt);
    let written = count(&reported["prompt_tokens_details"]["cache_write_tokens"]);
    // Gemini counts its thinking only in the total.
    let beyond_prompt = count(&reported["total_tokens"]).map(|total| total - prompt);
    let output = count(&reported["completion_tokens"]).max(beyond_prompt).unwrap_or(0).max(0);
    Some(Usage {
        input: prompt - cached,
        cache_written: written.unwrap_or(0).min(prompt - cached),
        cached,
        output,
        cost: reported["cost"].as_f64(),
        ..Usage::default()
    })
}
