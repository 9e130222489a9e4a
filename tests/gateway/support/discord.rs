//! Discord: a gateway that can resume but keeps nothing for an absent bot, and the REST routes.

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use axum::{
    Json, Router,
    extract::{
        Path, Query, Request, State,
        ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade},
    },
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::*;

pub const TOKEN: &str = "discord.test.token-0a1b2c3d4e5f";
pub const BOT: i64 = 900_001;
pub const SERVER: i64 = 800_001;
pub const GENERAL: i64 = 800_002;
/// A thread in `GENERAL`.
pub const THREAD: i64 = 800_003;
pub const BOT_ROLE: i64 = 800_004;
/// The category that `GENERAL` is in.
pub const CATEGORY: i64 = 800_005;

pub const ON_CALL: i64 = 800_006;

/// The channel of a person's direct messages.
pub fn dm(user: i64) -> i64 {
    700_000 + user
}

pub type Discord = Server<Api>;

#[derive(Default)]
pub struct Api {
    history: Vec<Value>,
    /// The current session's events, for replay.
    events: Vec<Value>,
    socket: Option<UnboundedSender<Message>>,
    sent: Vec<Sent>,
    last_id: i64,
    pub identified: u32,
    pub resumed: u32,
    pub resume_tries: u32,
    /// When each WebSocket connection was tried.
    pub connections: Vec<Instant>,
    /// Each REST request, as its method and path.
    pub calls: Vec<(String, Instant)>,
    pub refuse_connections: bool,
    pub close_at_identify: Option<u16>,
    /// `Some(None)` closes with no code, which clients see as 1005.
    pub close_at_resume: Option<Option<u16>>,
    pub identifies_left: Option<u64>,
    /// The next sends get these answers. A 5xx still delivers the message.
    pub send_faults: VecDeque<(u16, Value)>,
    pub history_fails_for: Option<i64>,
    /// The next request whose method and path start like this gets this response.
    pub overrides: Vec<(&'static str, Response)>,
    /// Each channel takes this many sends in this long, and responses say what is left.
    pub send_limit: Option<(usize, Duration)>,
    /// When each channel's allowance of sends began, and how much of it is used.
    windows: HashMap<String, (Instant, usize)>,
    pub sends_over_limit: usize,
    /// What the gateway's address is said to be, in place of this server's own.
    pub gateway_url: Option<String>,
    pub interactions_endpoint_url: Option<&'static str>,
    pub commands: Value,
    /// The first response to each interaction.
    pub responses: Vec<Value>,
}

pub fn user(id: i64) -> Value {
    json!({ "id": id.to_string(), "username": format!("user{id}"), "avatar": null, "bot": id == BOT })
}

pub fn channel(id: i64) -> Value {
    let id_text = id.to_string();
    let server = SERVER.to_string();
    match id {
        GENERAL => {
            json!({ "id": id_text, "type": 0, "guild_id": server, "name": "general", "parent_id": CATEGORY.to_string() })
        }
        THREAD => json!({
            "id": id_text, "type": 11, "guild_id": server, "name": "plovers",
            "parent_id": GENERAL.to_string(),
        }),
        // A thread that was opened on a message has that message's id.
        1_000_000_000.. => json!({
            "id": id_text, "type": 11, "guild_id": server, "name": "question",
            "parent_id": GENERAL.to_string(),
        }),
        _ => json!({ "id": id_text, "type": 1 }),
    }
}

fn server() -> Value {
    let role = json!({
        "id": BOT_ROLE.to_string(), "name": "lapwing", "color": 0, "hoist": false, "managed": true,
        "colors": { "primary_color": 0 }, "permissions": "1024", "position": 1,
        "tags": { "bot_id": BOT.to_string() },
    });
    let mut on_call = role.clone();
    on_call["id"] = ON_CALL.to_string().into();
    on_call["name"] = "On call".into();
    on_call["tags"] = json!({});
    on_call["managed"] = false.into();
    let mut server = json!({
        "id": SERVER.to_string(), "name": "Birders", "owner_id": "1", "roles": [role, on_call],
        "joined_at": "2026-01-01T00:00:00Z", "large": false, "member_count": 1,
        "preferred_locale": "en-GB", "premium_progress_bar_enabled": false,
    });
    let lists = "emojis features stickers voice_states members channels threads presences \
        stage_instances guild_scheduled_events";
    lists.split(' ').for_each(|list| server[list] = json!([]));
    let levels = "verification_level default_message_notifications explicit_content_filter \
        mfa_level system_channel_flags premium_tier nsfw_level";
    levels.split(' ').for_each(|level| server[level] = 0.into());
    server["channels"] = json!([channel(GENERAL)]);
    server
}

fn in_the_server(place: i64, from: i64) -> Value {
    json!({
        "context": 0, "guild_id": SERVER.to_string(), "channel_id": place.to_string(),
        "channel": channel(place), "user": null, "member": { "user": user(from) },
    })
}

fn close(code: Option<u16>) -> Message {
    Message::Close(code.map(|code| CloseFrame { code, reason: "".into() }))
}

fn frame(payload: &Value) -> Message {
    Message::text(payload.to_string())
}

impl Api {
    pub fn dispatch(&mut self, kind: &str, data: Value) {
        let event = json!({ "op": 0, "t": kind, "s": self.events.len() + 1, "d": data });
        self.socket.iter().for_each(|socket| _ = socket.send(frame(&event)));
        self.events.push(event);
    }

    fn post(&mut self, channel: i64, author: i64, text: &str, fields: &Value) -> Value {
        let now = chrono::Utc::now();
        self.last_id = (self.last_id + 1).max((now.timestamp_millis() - 1_420_070_400_000) << 22);
        let mentions: Vec<Value> =
            text.contains(&format!("<@{BOT}>")).then(|| user(BOT)).into_iter().collect();
        let mut message = json!({
            "id": self.last_id.to_string(), "channel_id": channel.to_string(), "type": 0,
            "author": user(author), "content": text, "timestamp": now, "edited_timestamp": null,
            "tts": false, "pinned": false, "mention_everyone": false, "mentions": mentions,
            "mention_roles": [], "attachments": [], "embeds": [],
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.history.push(message.clone());
        // Only the event names the server; the same message in the history does not.
        if channel > SERVER {
            message["guild_id"] = SERVER.to_string().into();
        }
        self.dispatch("MESSAGE_CREATE", message.clone());
        message
    }

    fn on_frame(&mut self, payload: &Value, socket: &UnboundedSender<Message>, url: &str) {
        let reply = |message| _ = socket.send(message);
        match payload["op"].as_u64().unwrap() {
            1 => reply(frame(&json!({ "op": 11 }))),
            2 => {
                self.identified += 1;
                if self.close_at_identify.is_some() {
                    return reply(close(self.close_at_identify));
                }
                self.events = Vec::new();
                self.socket = Some(socket.clone());
                let ready = json!({
                    "v": 10, "user": user(BOT), "guilds": [], "resume_gateway_url": url,
                    "session_id": self.identified.to_string(),
                    "application": { "id": BOT.to_string(), "flags": 0 },
                });
                self.dispatch("READY", ready);
                self.dispatch("GUILD_CREATE", server());
            }
            6 => {
                self.resume_tries += 1;
                if let Some(code) = self.close_at_resume {
                    return reply(close(code));
                }
                let missed =
                    self.events.iter().skip(payload["d"]["seq"].as_u64().unwrap() as usize);
                missed.for_each(|event| reply(frame(event)));
                self.resumed += 1;
                self.socket = Some(socket.clone());
                self.dispatch("RESUMED", json!({}));
            }
            _ => {}
        }
    }

    fn send(&mut self, channel: i64, body: Value, file: Option<(String, Vec<u8>)>) -> (u16, Value) {
        let text = body["content"].as_str().unwrap_or_default().to_owned();
        let fault = self.send_faults.pop_front();
        if let Some(refusal @ (..500, _)) = fault {
            return refusal;
        }
        if text.chars().count() > 2000
            || body["nonce"].as_str().is_some_and(|nonce| nonce.len() > 25)
        {
            return (400, json!({ "code": 50035, "message": "Invalid Form Body" }));
        }
        let twin = self.sent.iter().find(|sent| sent.request["nonce"] == body["nonce"]);
        let message = match twin.filter(|_| body["enforce_nonce"] == true) {
            Some(twin) => json!({ "id": twin.id.to_string() }),
            None => {
                let message = self.post(channel, BOT, &text, &json!({}));
                self.sent.push(Sent {
                    id: self.last_id,
                    chat: channel,
                    text,
                    request: body,
                    at: Instant::now(),
                    file,
                });
                message
            }
        };
        fault.unwrap_or((200, message))
    }

    fn change(&mut self, method: &str, id: &str, body: Value) -> (u16, Value) {
        let Some(at) = self.sent.iter().position(|sent| sent.id.to_string() == id) else {
            return (404, json!({ "code": 10008, "message": "Unknown Message" }));
        };
        match body["content"].as_str().filter(|_| method == "PATCH") {
            Some(text) => {
                self.sent[at].text = text.to_owned();
                self.sent[at].request["allowed_mentions"] = body["allowed_mentions"].clone();
            }
            None => drop(self.sent.remove(at)),
        }
        (200, json!({ "id": id }))
    }

    /// Counts a send. Returns how many more are allowed, or `None` if it is one too many, and the
    /// seconds until the allowance is reset.
    fn count_send(&mut self, path: &str) -> Option<(Option<usize>, f64)> {
        let (most, length) = self.send_limit?;
        let window = self.windows.entry(path.to_owned()).or_insert((Instant::now(), 0));
        if window.0.elapsed() >= length {
            *window = (Instant::now(), 0);
        }
        window.1 += 1;
        Some((most.checked_sub(window.1), length.saturating_sub(window.0.elapsed()).as_secs_f64()))
    }

    /// The page nearest `after`, newest first.
    fn page(&self, channel: i64, query: &HashMap<String, i64>) -> (u16, Value) {
        if self.history_fails_for == Some(channel) {
            return (500, Value::Null);
        }
        let number = |field: &Value| field.as_str().unwrap().parse::<i64>().unwrap();
        let later = |message: &&Value| {
            number(&message["channel_id"]) == channel && number(&message["id"]) > query["after"]
        };
        let page: Vec<_> =
            self.history.iter().filter(later).take(query["limit"].min(100) as usize).collect();
        (200, page.into_iter().rev().cloned().collect())
    }
}

impl Screen for Discord {
    fn all_sent(&self) -> Vec<Sent> {
        self.state().sent.clone()
    }
}

impl Discord {
    pub async fn start() -> Self {
        Self::serve(Router::new().route("/", get(gateway)).route("/api/v10/{*path}", any(rest)))
            .await
    }

    pub fn say(&self, from: i64, text: &str) {
        self.say_in(dm(from), from, text, json!({}));
    }

    pub fn say_in(&self, channel: i64, from: i64, text: &str, fields: Value) -> Value {
        self.state().post(channel, from, text, &fields)
    }

    /// `fields` are laid over an interaction in a direct chat. Its token is its channel.
    fn interact(&self, from: i64, fields: Value) {
        let mut api = self.state();
        api.last_id += 1;
        let mut interaction = json!({
            "id": api.last_id.to_string(), "application_id": BOT.to_string(), "version": 1,
            "user": user(from), "locale": "en-US", "entitlements": [], "attachment_size_limit": 1,
            "channel_id": dm(from).to_string(), "channel": channel(dm(from)), "context": 1,
            "authorizing_integration_owners": { "0": "0" },
        });
        let all = interaction.as_object_mut().unwrap();
        all.extend(fields.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        interaction["token"] = interaction["channel_id"].clone();
        api.dispatch("INTERACTION_CREATE", interaction);
    }

    pub fn slash(&self, from: i64, name: &str, text: &str) {
        self.slash_with(from, name, text, json!({}));
    }

    pub fn slash_in(&self, place: i64, from: i64, name: &str, text: &str) {
        self.slash_with(from, name, text, in_the_server(place, from));
    }

    /// Types into a slash command's option in a direct chat.
    pub fn complete(&self, from: i64, name: &str, text: &str) {
        let options = json!([{ "name": "text", "type": 3, "value": text, "focused": true }]);
        let data = json!({ "id": "1", "name": name, "type": 1, "options": options });
        self.interact(from, json!({ "type": 4, "data": data }));
    }

    pub fn slash_with(&self, from: i64, name: &str, text: &str, mut fields: Value) {
        let options = json!([{ "name": "text", "type": 3, "value": text }]);
        fields["type"] = 2.into();
        fields["data"] = json!({ "id": "1", "name": name, "type": 1, "options": options });
        self.interact(from, fields);
    }

    pub fn press(&self, from: i64, on: &Sent, label: &str) {
        let buttons = on.request["components"][0]["components"].as_array().unwrap();
        let button = buttons.iter().find(|button| button["label"] == label).unwrap();
        let message = self.state().history.last().unwrap().clone();
        let data = json!({ "custom_id": button["custom_id"], "component_type": 2 });
        self.interact(from, json!({ "type": 3, "data": data, "message": message }));
    }

    pub fn disconnect(&self, code: Option<u16>) {
        self.state().socket.take().unwrap().send(close(code)).unwrap();
    }

    fn gateway_url(&self) -> String {
        self.state().gateway_url.clone().unwrap_or_else(|| format!("ws://{}", self.address))
    }

    async fn converse(self, mut socket: WebSocket) {
        let (sender, mut outgoing) = unbounded_channel();
        sender.send(frame(&json!({ "op": 10, "d": { "heartbeat_interval": 41_250 } }))).unwrap();
        loop {
            tokio::select! {
                Some(message) = outgoing.recv() => {
                    let closes = matches!(message, Message::Close(_));
                    if socket.send(message).await.is_err() || closes {
                        return;
                    }
                }
                incoming = socket.recv() => match incoming {
                    Some(Ok(Message::Text(text))) => {
                        let url = self.gateway_url();
                        self.state().on_frame(&text.parse().unwrap(), &sender, &url);
                    }
                    _ => return,
                },
            }
        }
    }
}

async fn gateway(State(discord): State<Discord>, upgrade: WebSocketUpgrade) -> Response {
    discord.state().connections.push(Instant::now());
    if discord.state().refuse_connections {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    upgrade.on_upgrade(|socket| discord.converse(socket))
}

async fn rest(
    State(discord): State<Discord>,
    Path(path): Path<String>,
    Query(query): Query<HashMap<String, i64>>,
    request: Request,
) -> Response {
    let method = request.method().to_string();
    let authorised =
        request.headers().get("authorization").is_some_and(|it| *it == *format!("Bot {TOKEN}"));
    let (body, file) = read_request(request).await;
    let gateway_url = discord.gateway_url();
    let mut api = discord.state();
    let call = format!("{method} {path}");
    api.calls.push((call.clone(), Instant::now()));
    if let Some(at) = api.overrides.iter().position(|(start, _)| call.starts_with(start)) {
        return api.overrides.remove(at).1;
    }
    let is_send = method == "POST" && path.ends_with("/messages");
    let allowance = if is_send { api.count_send(&path) } else { None };
    let parts: Vec<&str> = path.split('/').collect();
    let (status, answer) = match (method.as_str(), &parts[..]) {
        _ if !authorised => (401, json!({ "code": 0, "message": "401: Unauthorized" })),
        _ if let Some((None, wait)) = allowance => {
            api.sends_over_limit += 1;
            (429, json!({ "message": "You are being rate limited.", "retry_after": wait }))
        }
        ("GET", ["gateway", "bot"]) => {
            let limit = json!({ "remaining": api.identifies_left.unwrap_or(999), "reset_after": 3_600_000 });
            (200, json!({ "url": gateway_url, "shards": 1, "session_start_limit": limit }))
        }
        ("GET", ["channels", id]) => (200, channel(id.parse().unwrap())),
        ("GET", ["channels", id, "messages"]) => api.page(id.parse().unwrap(), &query),
        ("POST", ["channels", id, "messages"]) | ("PATCH", ["webhooks", _, id, ..]) => {
            api.send(id.parse().unwrap(), body, file)
        }
        ("POST", ["channels", _, "messages", id, "threads"]) => (201, channel(id.parse().unwrap())),
        ("POST", ["users", "@me", "channels"]) => {
            (200, channel(dm(body["recipient_id"].as_str().unwrap().parse().unwrap())))
        }
        (_, ["channels", _, "messages", id]) => api.change(&method, id, body),
        ("POST", ["channels", _, "typing"]) | ("DELETE", ["webhooks", ..]) => (200, Value::Null),
        ("GET", ["applications", "@me"]) => {
            let flags = if api.close_at_identify == Some(4014) { 0 } else { 1 << 19 };
            let application = json!({
                "id": BOT.to_string(), "name": "lapwing", "flags": flags,
                "interactions_endpoint_url": api.interactions_endpoint_url,
            });
            (200, application)
        }
        ("PUT", ["applications", _, "commands"]) => {
            (200, std::mem::replace(&mut api.commands, body))
        }
        ("POST", ["interactions", ..]) => {
            api.responses.push(body);
            (200, Value::Null)
        }
        _ => (404, json!({ "code": 0, "message": "404: Not Found" })),
    };
    let headers = allowance.map(|(left, wait)| {
        [
            ("x-ratelimit-remaining", left.unwrap_or(0).to_string()),
            ("x-ratelimit-reset-after", wait.to_string()),
        ]
    });
    (StatusCode::from_u16(status).unwrap(), headers, Json(answer)).into_response()
}
