//! Telegram's Bot API: an update is kept until a poll confirms it, and sends have no nonce.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use tokio::sync::watch;

use super::*;

pub const TOKEN: &str = "424242:TestTokenTestTokenTestTokenTestToken0";
pub const BOT: i64 = 424_242;

type Upload = Option<(String, Vec<u8>)>;

pub type Telegram = Server<Api>;

#[derive(Default)]
pub struct Api {
    updates: Vec<Value>,
    last_id: i64,
    news: watch::Sender<()>,
    sent: Vec<Sent>,
    pub polls: u32,
    /// The method in lower case, its parameters, and when it came.
    pub calls: Vec<(String, Value, Instant)>,
    faults: Vec<(&'static str, Fault)>,
    lasting_faults: HashMap<&'static str, Fault>,
    /// What the last poll subscribed to.
    allowed_updates: Value,
    /// Makes this a server of one's own, which says where a file is and does not serve it.
    pub path_on_disk: Option<std::path::PathBuf>,
    /// Chats in which every send is refused like this.
    pub refusing: HashMap<i64, Fault>,
    /// Every connection breaks.
    pub down: bool,
    pub has_webhook: bool,
    files: Vec<Vec<u8>>,
}

#[derive(Clone)]
pub enum Fault {
    Refuse(u16, &'static str, Value),
    /// Carry the call out, then lose its answer.
    LoseAnswer,
    /// Carry the call out, and answer once the gate opens.
    Hold(Gate),
}

pub fn refusal(status: u16, description: &'static str) -> Fault {
    Fault::Refuse(status, description, Value::Null)
}

pub fn rate_limit(seconds: u64) -> Fault {
    Fault::Refuse(429, "Too Many Requests: retry after N", json!({ "retry_after": seconds }))
}

pub fn user(id: i64) -> Value {
    json!({ "id": id, "is_bot": id == BOT, "first_name": format!("User{id}") })
}

fn chat(id: i64) -> Value {
    if id > 0 {
        json!({ "id": id, "type": "private", "first_name": format!("User{id}") })
    } else {
        json!({ "id": id, "type": "supergroup", "title": "Birders" })
    }
}

impl Screen for Telegram {
    fn all_sent(&self) -> Vec<Sent> {
        self.state().sent.clone()
    }
}

impl Telegram {
    pub async fn start() -> Self {
        Self::serve(
            Router::new()
                .route("/{token}/{method}", post(call))
                .route("/file/{token}/{*path}", get(download))
                .fallback(ping),
        )
        .await
    }

    pub fn say(&self, from: i64, text: &str) -> Value {
        self.say_in(from, from, text, json!({}))
    }

    /// `fields` are laid over the message, and a null removes one.
    pub fn say_in(&self, chat_id: i64, from: i64, text: &str, fields: Value) -> Value {
        let mut message = json!({
            "message_id": self.next_id(), "date": 1_800_000_000, "from": user(from),
            "chat": chat(chat_id), "text": text,
        });
        if let Some((before, after)) =
            text.split_once(" @").or(text.strip_prefix('@').map(|rest| ("", rest)))
        {
            let offset = before.encode_utf16().count() + usize::from(!before.is_empty());
            let length = 1 + after.split(' ').next().unwrap().len();
            message["entities"] =
                json!([{ "type": "mention", "offset": offset, "length": length }]);
        }
        let all = message.as_object_mut().unwrap();
        all.extend(fields.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        self.push(json!({ "message": message }));
        message
    }

    /// A file for a message to carry.
    pub fn upload(&self, name: &str, content: &[u8]) -> Value {
        let mut api = self.state();
        api.files.push(content.to_vec());
        let id = (api.files.len() - 1).to_string();
        json!({
            "file_id": id, "file_unique_id": id, "file_name": name, "file_size": content.len(),
            "width": 1, "height": 1, "duration": 1,
        })
    }

    pub fn press(&self, from: i64, on: &Sent, label: &str) {
        let buttons = on.request["reply_markup"]["inline_keyboard"][0].as_array().unwrap();
        let button = buttons.iter().find(|button| button["text"] == label).unwrap();
        let message =
            json!({ "message_id": on.id, "date": 1, "chat": chat(on.chat), "text": on.text });
        self.push(json!({ "callback_query": {
            "id": self.next_id().to_string(), "from": user(from), "message": message,
            "chat_instance": "1", "data": button["callback_data"],
        }}));
    }

    /// Presses Stop on a draft. The update names no sender, and need not name the topic.
    pub fn press_stop(&self, draft: &Value, draft_id: Value) {
        assert_eq!(draft["can_stop"], true, "the draft has no Stop button");
        has(&self.state().allowed_updates.to_string(), &["stopped_message_generation"]);
        let chat = chat(draft["chat_id"].as_i64().unwrap());
        self.push(json!({ "stopped_message_generation": { "chat": chat, "draft_id": draft_id } }));
    }

    fn change(&self, method: &str, params: &Value) -> Result<Value, Fault> {
        let mut api = self.state();
        let at = api.sent.iter().position(|sent| params["message_id"] == sent.id);
        let at = at.ok_or(refusal(400, "Bad Request: message to edit not found"))?;
        let sent = &mut api.sent[at];
        match method {
            "deletemessage" => return Ok(json!(api.sent.remove(at).id > 0)),
            "editmessagetext" => sent.text = visible(params)?,
            _ => sent.request["reply_markup"] = Value::Null,
        }
        Ok(json!({ "message_id": sent.id, "date": 1, "chat": chat(sent.chat), "text": sent.text }))
    }

    pub fn push(&self, mut update: Value) {
        update["update_id"] = self.next_id().into();
        let mut api = self.state();
        api.updates.push(update);
        api.news.send_replace(());
    }

    fn next_id(&self) -> i64 {
        let mut api = self.state();
        api.last_id += 1;
        api.last_id
    }

    pub fn sent_count(&self) -> usize {
        self.state().sent.len()
    }

    /// Hands over what has been sent, and forgets it and every call.
    pub fn take_sent(&self) -> Vec<Sent> {
        let mut api = self.state();
        api.calls.clear();
        std::mem::take(&mut api.sent)
    }

    /// Whether every update has been confirmed.
    pub fn is_drained(&self) -> bool {
        self.state().updates.is_empty()
    }

    /// The next call of `method`, in lower case, meets this fault.
    pub fn fail(&self, method: &'static str, fault: Fault) {
        self.state().faults.push((method, fault));
    }

    /// Every call of `method` from now on meets this fault.
    pub fn keep_failing(&self, method: &'static str, fault: Fault) {
        self.state().lasting_faults.insert(method, fault);
    }

    pub fn stop_failing(&self, method: &str) {
        self.state().lasting_faults.remove(method);
    }

    /// Waits for call number `count` of `method`, and returns its parameters.
    pub async fn called(&self, method: &str, count: usize) -> Value {
        until(method, async || self.calls(method).into_iter().nth(count - 1)).await.0
    }

    pub fn calls(&self, method: &str) -> Vec<(Value, Instant)> {
        let api = self.state();
        api.calls
            .iter()
            .filter(|call| call.0 == method)
            .map(|call| (call.1.clone(), call.2))
            .collect()
    }

    async fn poll(&self, params: &Value) -> Result<Value, Fault> {
        let (number, mut news) = {
            let mut api = self.state();
            if api.has_webhook {
                let why = "Conflict: can't use getUpdates method while webhook is active; use \
                    deleteWebhook to delete the webhook first";
                return Err(refusal(409, why));
            }
            let offset = params["offset"].as_i64().unwrap_or(0);
            api.updates.retain(|update| update["update_id"].as_i64().unwrap() >= offset);
            api.polls += 1;
            api.allowed_updates = params["allowed_updates"].clone();
            api.news.send_replace(());
            (api.polls, api.news.subscribe())
        };
        if self.is_drained() {
            let hold = Duration::from_secs(params["timeout"].as_u64().unwrap_or(0));
            let _ = tokio::time::timeout(hold, news.changed()).await;
        }
        let api = self.state();
        if api.polls != number {
            return Err(refusal(409, CONFLICT));
        }
        Ok(api.updates.iter().take(100).cloned().collect())
    }

    fn send(&self, params: &Value, file: Upload) -> Result<Value, Fault> {
        let to = params["chat_id"].as_i64().unwrap();
        if let Some(fault) = self.state().refusing.get(&to) {
            return Err(fault.clone());
        }
        if params["message_thread_id"] == 1 {
            return Err(refusal(400, "Bad Request: message thread not found"));
        }
        if file.as_ref().is_some_and(|(_, content)| content.is_empty()) {
            return Err(refusal(400, "Bad Request: file must be non-empty"));
        }
        let id = self.next_id();
        let text = if file.is_some() { String::new() } else { visible(params)? };
        let message = json!({ "message_id": id, "date": 1, "from": user(BOT), "chat": chat(to), "text": text });
        self.state().sent.push(Sent {
            id,
            chat: to,
            text,
            request: params.clone(),
            at: Instant::now(),
            file,
        });
        Ok(message)
    }

    async fn answer(&self, method: &str, params: &Value, file: Upload) -> Result<Value, Fault> {
        match method {
            "getme" => Ok(json!({
                "id": BOT, "is_bot": true, "first_name": "Lapwing", "username": "lapwing_bot",
                "can_join_groups": true, "can_read_all_group_messages": true,
                "supports_inline_queries": false, "has_main_web_app": false,
            })),
            "getupdates" => self.poll(params).await,
            "sendmessage" | "sendphoto" | "senddocument" => self.send(params, file),
            "editmessagetext" | "editmessagereplymarkup" | "deletemessage" => {
                self.change(method, params)
            }
            "sendmessagedraft" if params["chat_id"].as_i64() < Some(0) => {
                Err(refusal(400, "Bad Request: TEXTDRAFT_PEER_INVALID"))
            }
            "sendmessagedraft" => visible(params).map(|_| true.into()),
            "sendchataction" | "setmycommands" | "answercallbackquery" => Ok(true.into()),
            "getfile" => {
                let on_disk = self.state().path_on_disk.clone();
                let path = on_disk.map_or(params["file_id"].clone(), |path| json!(path));
                Ok(json!({
                    "file_id": params["file_id"], "file_unique_id": "1", "file_size": 1, "file_path": path,
                }))
            }
            "deletewebhook" => {
                self.state().has_webhook = false;
                Ok(true.into())
            }
            _ => Err(refusal(404, "Not Found")),
        }
    }
}

pub const CONFLICT: &str = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";

/// The text that the chat would show.
fn visible(params: &Value) -> Result<String, Fault> {
    let mut text = params["text"].as_str().unwrap().to_owned();
    if params["parse_mode"] == "HTML" {
        let tags = regex::Regex::new("</?(b|i|s|a|code|pre|blockquote)( [^<>]*)?>").unwrap();
        let bare = tags.replace_all(&text, "");
        if bare.contains('<') {
            return Err(refusal(400, "Bad Request: can't parse entities: Unsupported start tag"));
        }
        text = html_escape::decode_html_entities(&bare).into_owned();
    }
    match text.trim().encode_utf16().count() {
        0 => Err(refusal(400, "Bad Request: message text is empty")),
        1..=4096 => Ok(text),
        _ => Err(refusal(400, "Bad Request: message is too long")),
    }
}

async fn call(
    State(telegram): State<Telegram>,
    Path((token, method)): Path<(String, String)>,
    request: Request,
) -> Response {
    let (params, file) = read_request(request).await;
    let method = method.to_lowercase();
    let fault = {
        let mut api = telegram.state();
        api.calls.push((method.clone(), params.clone(), Instant::now()));
        if api.down {
            return broken_response();
        }
        let at = api.faults.iter().position(|(name, _)| *name == method);
        at.map(|at| api.faults.remove(at).1).or_else(|| api.lasting_faults.get(&*method).cloned())
    };
    let answer = match fault {
        _ if token != format!("bot{TOKEN}") => Err(refusal(401, "Unauthorized")),
        Some(refused @ Fault::Refuse(..)) => Err(refused),
        Some(Fault::Hold(gate)) => {
            let answer = telegram.answer(&method, &params, file).await;
            gate.passed().await;
            answer
        }
        Some(Fault::LoseAnswer) => {
            telegram.answer(&method, &params, file).await.and(Err(Fault::LoseAnswer))
        }
        None => telegram.answer(&method, &params, file).await,
    };
    match answer {
        Ok(result) => Json(json!({ "ok": true, "result": result })).into_response(),
        Err(Fault::Refuse(status, description, parameters)) => {
            let body = json!({ "ok": false, "error_code": status, "description": description, "parameters": parameters });
            (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
        }
        Err(_) => broken_response(),
    }
}

async fn ping(State(telegram): State<Telegram>) -> StatusCode {
    let mut api = telegram.state();
    api.calls.push(("ping".to_owned(), Value::Null, Instant::now()));
    if api.down { StatusCode::BAD_GATEWAY } else { StatusCode::NOT_FOUND }
}

async fn download(
    State(telegram): State<Telegram>,
    Path((_, path)): Path<(String, String)>,
) -> Result<Vec<u8>, StatusCode> {
    let api = telegram.state();
    let file = path.parse().ok().and_then(|id: usize| api.files.get(id));
    file.filter(|_| api.path_on_disk.is_none()).cloned().ok_or(StatusCode::NOT_FOUND)
}
