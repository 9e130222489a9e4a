//! A scripted model behind the Chat Completions, Responses and Messages APIs.
//!
//! A script belongs to a cue, a word in the newest user message. Each step of the turn plays its
//! next act, and without one the model echoes. It keeps no state, so a resumed turn gets the same.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::StreamExt;
use tokio::sync::watch;

use super::*;

pub const KEY: &str = "sk-test-4f1c9a7e2b6d8035";

pub type Model = Server<Script>;

#[derive(Default)]
pub struct Script {
    scripts: Vec<(String, Vec<Act>)>,
    /// Played first, one for each request.
    pub faults: VecDeque<Act>,
    pub seen: Vec<Seen>,
    /// Larger requests overflow the window.
    pub most_bytes: Option<usize>,
    /// Plays every request that has no tools.
    pub summary: Option<Act>,
    /// The names of the files sent for transcription.
    pub recordings: Vec<String>,
}

/// Holds an act back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub async fn passed(&self) {
        self.0.subscribe().wait_for(|open| *open).await.unwrap();
    }
}

type Decide = Arc<dyn Fn(&Seen) -> Act + Send + Sync>;

#[derive(Clone, Default)]
pub struct Act {
    pub(super) text: String,
    pub(super) calls: Vec<(String, String)>,
    pub(super) thinking: Option<&'static str>,
    pub(super) stop_reason: Option<&'static str>,
    /// The stream stops here, before its end, until this opens.
    pause: Option<Gate>,
    gate: Option<Gate>,
    /// The stream has only comments for this long.
    queued: Duration,
    refusal: Option<(u16, Value)>,
    headers: Vec<(&'static str, String)>,
    /// The stream's exact writes, in place of `text` and `calls`.
    writes: Option<Vec<Vec<u8>>>,
    decide: Option<Decide>,
}

pub fn says(text: &str) -> Act {
    Act { text: text.to_owned(), ..Act::default() }
}

pub fn calls(tool: &str, arguments: Value) -> Act {
    says("").and_calls(tool, arguments)
}

impl Act {
    /// A JSON string is sent as the arguments' exact text.
    pub fn and_calls(mut self, tool: &str, arguments: Value) -> Self {
        let text = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        self.calls.push((tool.to_owned(), text));
        self
    }

    pub fn behind(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    pub fn pausing_at(self, gate: &Gate) -> Self {
        Self { pause: Some(gate.clone()), ..self }
    }

    pub fn kept_alive_for(self, queued: Duration) -> Self {
        Self { queued, ..self }
    }

    pub fn thinking(self, text: &'static str) -> Self {
        Self { thinking: Some(text), ..self }
    }

    pub fn stopping_for(self, reason: &'static str) -> Self {
        Self { stop_reason: Some(reason), ..self }
    }

    pub fn never() -> Self {
        says("never").behind(&Gate::default())
    }

    pub fn refuses(status: u16, error: Value) -> Self {
        Self { refusal: Some((status, json!({ "error": error }))), ..Self::default() }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    /// Streams these chunks and nothing else, a few bytes at a time.
    pub fn streams(chunks: &[Value]) -> Self {
        let stream: String = chunks.iter().map(|chunk| format!("data: {chunk}\r\n\r\n")).collect();
        Self::writes(stream.as_bytes().chunks(7).map(<[u8]>::to_vec).collect())
    }

    pub fn writes(writes: Vec<Vec<u8>>) -> Self {
        Self { writes: Some(writes), ..Self::default() }
    }

    pub fn decides(decide: impl Fn(&Seen) -> Act + Send + Sync + 'static) -> Self {
        Self { decide: Some(Arc::new(decide)), ..Self::default() }
    }
}

pub fn delta(fields: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": fields, "finish_reason": null }] })
}

pub fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

/// One request to the model.
#[derive(Clone)]
pub struct Seen {
    pub body: Value,
    pub headers: HeaderMap,
    pub at: Instant,
}

impl Seen {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    /// The messages from the newest user message on.
    fn turn(&self) -> &[Value] {
        let all = self.messages();
        &all[all.iter().rposition(|message| message["role"] == "user").unwrap()..]
    }

    pub fn newest(&self) -> String {
        let content = &self.turn()[0]["content"];
        content.as_str().or(content[0]["text"].as_str()).unwrap().to_owned()
    }

    pub fn step(&self) -> usize {
        self.turn().iter().filter(|message| message["role"] == "assistant").count()
    }

    pub fn results(&self) -> Vec<String> {
        let results = self.turn().iter().filter(|message| message["role"] == "tool");
        results.map(|result| result["content"].as_str().unwrap().to_owned()).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }

    pub fn text(&self) -> String {
        self.body["messages"].to_string()
    }

    /// Why a real provider would refuse it.
    fn flaw(&self) -> Option<&'static str> {
        let mut open: Vec<&Value> = Vec::new();
        for message in self.messages() {
            if message["role"] == "tool" {
                let Some(at) = open.iter().position(|id| **id == message["tool_call_id"]) else {
                    return Some("a tool result has no call");
                };
                open.remove(at);
                continue;
            }
            if !open.is_empty() {
                break;
            }
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                if serde_json::from_str::<Value>(call["function"]["arguments"].as_str()?).is_err() {
                    return Some("a call's arguments are not JSON");
                }
                open.push(&call["id"]);
            }
            if open.is_empty() && (message["content"].is_null() || message["content"] == "") {
                return Some("a message is empty");
            }
        }
        (!open.is_empty()).then_some("a call has no result")
    }
}

impl Model {
    pub async fn start() -> Self {
        let routes = Router::new()
            .route("/v1/chat/completions", post(complete))
            .route("/v1/responses", post(complete))
            .route("/v1/messages", post(complete))
            .route("/v1/audio/transcriptions", post(transcribe))
            .route("/v1/embeddings", post(embed))
            .route("/v1/models", get(list))
            .merge(ollamas_own_routes());
        Self::serve(routes).await
    }

    /// Of several cues in one message, the one that was given its script last wins.
    pub fn on(&self, cue: &str, acts: impl IntoIterator<Item = Act>) {
        self.state().scripts.push((cue.to_owned(), acts.into_iter().collect()));
    }

    pub fn fail(&self, times: usize, act: Act) {
        self.state().faults.extend(std::iter::repeat_n(act, times));
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state().seen.clone()
    }

    pub fn about(&self, cue: &str) -> Vec<Seen> {
        self.state().seen.iter().filter(|seen| seen.newest().contains(cue)).cloned().collect()
    }

    pub async fn asked(&self, cue: &str, step: usize) -> Seen {
        let find = async || self.about(cue).into_iter().find(|seen| seen.step() == step);
        until(&format!("step {step} of {cue:?} at the model"), find).await
    }

    fn choose(&self, seen: &Seen) -> Act {
        let mut state = self.state();
        state.seen.push(seen.clone());
        let newest = seen.newest();
        if let Some(most) = state.most_bytes.filter(|most| seen.body.to_string().len() > *most) {
            let message = format!("This model's maximum context length is {} tokens.", most / 4);
            return Act::refuses(400, json!({ "message": message }));
        }
        let summary = state.summary.clone().filter(|_| seen.body.get("tools").is_none());
        let scripted = summary.or_else(|| state.faults.pop_front()).or_else(|| {
            let script = state.scripts.iter().rfind(|(cue, _)| newest.contains(cue))?;
            script.1.get(seen.step()).cloned()
        });
        drop(state);
        let act =
            scripted.unwrap_or_else(|| says(&format!("echo {}", newest.lines().last().unwrap())));
        act.decide.clone().map_or(act, |decide| decide(seen))
    }
}

async fn list() -> Json<Value> {
    Json(json!({ "data": [
        { "id": "stand-in", "shutdown_date": null },
        { "id": "other", "shutdown_date": "2099-02-26" },
        { "id": "an-old-one", "shutdown_date": "2020-01-01" },
        { "id": "an-embedding-model" },
    ]}))
}

fn ollamas_own_routes() -> Router<Model> {
    let shown = json!({ "parameters": "stop      \"<end>\"\ntemperature      0.6" });
    let running = json!({ "models": [{ "name": "stand-in:latest", "context_length": 32768 }] });
    Router::new()
        .route("/api/show", post(Json(shown)))
        .route("/api/generate", post(Json(json!({ "done_reason": "load" }))))
        .route("/api/ps", get(Json(running)))
}

async fn complete(
    State(model): State<Model>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let is_anthropic = uri.path().ends_with("messages");
    assert_eq!(is_anthropic, headers.contains_key("anthropic-version"));
    let (shaped, flaw, stream): (_, _, fn(&Act) -> _) = match uri.path() {
        "/v1/messages" => (wire::as_chat_completions(&body), None, wire::anthropic),
        "/v1/responses" => {
            (responses::as_chat_completions(&body), responses::flaw(&body), responses::stream)
        }
        _ => (body, None, wire::openai),
    };
    let seen = Seen { body: shaped, headers: headers.clone(), at: Instant::now() };
    let (header, key) = if is_anthropic {
        ("x-api-key", KEY.to_owned())
    } else {
        ("authorization", format!("Bearer {KEY}"))
    };
    let act = match flaw.as_deref().or(seen.flaw()) {
        _ if headers.get(header).is_none_or(|given| *given != *key) => {
            Act::refuses(401, json!({ "message": "Incorrect API key provided" }))
        }
        Some(flaw) => Act::refuses(400, json!({ "message": flaw })),
        None => model.choose(&seen),
    };
    if let Some(gate) = &act.gate {
        gate.passed().await;
    }
    if let Some((status, body)) = act.refusal {
        let headers = axum::response::AppendHeaders(act.headers);
        return (StatusCode::from_u16(status).unwrap(), headers, Json(body)).into_response();
    }
    let writes = act.writes.clone().unwrap_or_else(|| stream(&act));
    let pause_at = writes.len().saturating_sub(3);
    let pause = act.pause;
    let writes = futures_util::stream::iter(writes).enumerate().then(move |(at, write)| {
        let pause = pause.clone().filter(|_| at == pause_at);
        async move {
            match pause {
                Some(gate) => gate.passed().await,
                None => tokio::task::yield_now().await,
            }
            Ok::<_, std::io::Error>(write)
        }
    });
    let comments = futures_util::stream::iter(0..act.queued.as_millis() / 100).then(async |_| {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(b": queued\n\n".to_vec())
    });
    ([("content-type", "text/event-stream")], Body::from_stream(comments.chain(writes)))
        .into_response()
}

/// A recording's bytes are its words.
async fn transcribe(State(model): State<Model>, request: axum::extract::Request) -> Json<Value> {
    let (name, content) = read_request(request).await.1.unwrap();
    model.state().recordings.push(name);
    Json(json!({ "text": String::from_utf8_lossy(&content) }))
}

/// It knows one thing: that a guarantee is a warranty.
async fn embed(Json(body): Json<Value>) -> Json<Value> {
    let vector = |text: &Value| {
        let is_about_it =
            ["guarantee", "warranty"].iter().any(|word| text.as_str().unwrap().contains(word));
        json!({ "embedding": if is_about_it { [2, 0] } else { [0, 2] } })
    };
    Json(json!({ "data": body["input"].as_array().unwrap().iter().map(vector).collect::<Value>() }))
}
