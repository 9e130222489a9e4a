//! Puts a streamed Chat Completions reply together, however the server numbers and splits it.

use std::ops::ControlFlow;

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    chat::{Call, Reply, Vendor},
    model::{Fault, FaultKind},
};

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    error: Option<Value>,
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
    content: Option<String>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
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
    reasoning: Option<String>,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    done: bool,
}

impl Assembly {
    pub fn take(&mut self, data: &str) -> Result<ControlFlow<()>, Fault> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(ControlFlow::Break(()));
        }
        let chunk: Chunk =
            serde_json::from_str(data).map_err(|_| Fault::broken_off("it was not valid"))?;
        if chunk.error.is_some() {
            return Err(Fault::refusal(None, &HeaderMap::new(), data));
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else {
            return Ok(ControlFlow::Continue(()));
        };
        if let Some(delta) = choice.delta.or(choice.message) {
            self.text.extend(delta.content.into_iter().chain(delta.refusal));
            if let Some(more) = delta.reasoning_content {
                *self.reasoning.get_or_insert_default() += &more;
            }
            delta.tool_calls.into_iter().flatten().for_each(|part| self.take_call(part));
        }
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn take_call(&mut self, mut part: CallDelta) {
        let function = part.function.unwrap_or_default();
        let (id, name) = (part.id.unwrap_or_default(), function.name.unwrap_or_default());
        let same_index = |known: &PartialCall| part.index.is_none() || known.index == part.index;
        let continued = self.calls.iter().rposition(same_index).filter(|at| {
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

    pub fn finish(self, source: &str) -> Result<Reply, Fault> {
        match self.finish_reason.as_deref() {
            None if !self.done => return Err(Fault::broken_off("the connection closed")),
            Some("error") => return Err(Fault::broken_off("the provider reported an error")),
            _ => {}
        }
        let (calls, extras): (Vec<_>, Vec<_>) =
            self.calls.into_iter().map(|partial| (partial.call, partial.extras)).unzip();
        let message: Map<_, _> = self
            .reasoning
            .into_iter()
            .map(|text| ("reasoning_content".into(), text.into()))
            .collect();
        let has_fields = !message.is_empty() || extras.iter().any(|fields| !fields.is_empty());
        let reply = Reply {
            text: self.text.trim().to_owned(),
            calls: replayable(calls),
            cut_off: self.finish_reason.as_deref() == Some("length"),
            vendor: has_fields.then(|| Vendor {
                source: source.to_owned(),
                message,
                calls: extras,
            }),
        };
        if reply.text.is_empty() && reply.calls.is_empty() {
            return Err(Fault::new(
                FaultKind::Empty,
                "The model gave an empty answer, so please try again.",
            ));
        }
        Ok(reply)
    }
}

/// Gives each call a distinct id and a legal name, without which no later request is accepted.
fn replayable(mut calls: Vec<Call>) -> Vec<Call> {
    let mut seen = std::collections::HashSet::new();
    for call in &mut calls {
        if call.id.is_empty() || !seen.insert(call.id.clone()) {
            call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
        let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        call.name = call.name.trim().chars().map(legal).take(64).collect();
        if call.name.is_empty() {
            call.name = "unnamed".to_owned();
        }
    }
    calls
}
