//! An MCP server of the `initialize` era on HTTP, with the habits of the official SDKs.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::*;

#[derive(Clone)]
pub struct Mcp {
    pub address: SocketAddr,
    state: Arc<Mutex<Log>>,
}

#[derive(Default)]
pub struct Log {
    pub requests: Vec<Value>,
    /// Clearing it is a restart of the server.
    pub session: Option<String>,
    pub refusal: Refusal,
    calls: u32,
}

/// How a request for an unknown session is answered.
#[derive(Clone, Copy, Default)]
pub enum Refusal {
    #[default]
    WithoutId,
    WithId,
    AsText,
}

impl Mcp {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let challenge = [("www-authenticate", "Bearer resource_metadata=\"/.well-known\"")];
        let routes = Router::new()
            .route("/mcp", post(answer))
            .route("/mcp/", post(Redirect::temporary("/mcp")))
            .route("/oauth", post((StatusCode::UNAUTHORIZED, challenge)))
            .route("/sse", get("event: endpoint"))
            .with_state(server.clone());
        tokio::spawn(async { axum::serve(listener, routes).await });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, Log> {
        self.state.lock().unwrap()
    }

    pub fn requests(&self, method: &str) -> Vec<Value> {
        self.state().requests.iter().filter(|it| it["method"] == method).cloned().collect()
    }
}

pub async fn answer(
    State(mcp): State<Mcp>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    if !headers.contains_key("user-agent") {
        return StatusCode::FORBIDDEN.into_response();
    }
    mcp.state().requests.push(request.clone());
    let method = request["method"].as_str().unwrap();
    if method == "initialize" {
        mcp.state().session = Some(fastrand::u64(..).to_string());
    }
    let named = headers.get("mcp-session-id").map(|id| id.to_str().unwrap());
    let session = mcp.state().session.clone();
    let Some(session) = session.filter(|id| method == "initialize" || named == Some(id)) else {
        return unknown_session(mcp.state().refusal, &request);
    };
    let params = &request["params"];
    let result = match method {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {}, "resources": {} },
            "serverInfo": { "name": "notes", "version": "1" },
            "instructions": "Note numbers are never reused.",
        }),
        "ping" => json!({}),
        "tools/list" => tools(),
        "tools/call" if params["name"] == "slow" => std::future::pending().await,
        "tools/call" if params["name"] == "broken" => {
            let error = json!({ "code": -32603, "message": "Internal server error" });
            let body = Json(json!({ "jsonrpc": "2.0", "id": null, "error": error }));
            return (StatusCode::INTERNAL_SERVER_ERROR, body).into_response();
        }
        "tools/call" => call(&mut mcp.state(), params["name"].as_str().unwrap()),
        "resources/list" => json!({ "resources": [{ "uri": "note://1", "name": "Shopping" }] }),
        "resources/read" if params["uri"] == "note://1" => {
            json!({ "contents": [{ "uri": "note://1", "text": "eggs and flour" }] })
        }
        _ if request.get("id").is_none() => return StatusCode::ACCEPTED.into_response(),
        _ => {
            let (code, message) = match method {
                "resources/read" => (-32002, "Resource not found"),
                _ => (-32601, "Method not found"),
            };
            let error = json!({ "code": code, "message": message });
            return Json(json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }))
                .into_response();
        }
    };
    let body = Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    ([("mcp-session-id", session)], body).into_response()
}

fn unknown_session(refusal: Refusal, request: &Value) -> Response {
    const REASON: &str = "Bad Request: No valid session ID provided";
    let mut body = json!({ "jsonrpc": "2.0", "error": { "code": -32000, "message": REASON } });
    match refusal {
        Refusal::WithoutId => {}
        Refusal::WithId => body["id"] = request["id"].clone(),
        Refusal::AsText => return (StatusCode::BAD_REQUEST, REASON).into_response(),
    }
    (StatusCode::BAD_REQUEST, Json(body)).into_response()
}

fn tools() -> Value {
    let count = json!({ "type": "object", "properties": {
        "day": { "type": "string", "format": "date", "default": "2026-01-01" },
        "key": { "type": "string", "pattern": "^[A-Z]+$" },
        "word": { "type": "string", "pattern": "\\p{L}" },
        "labels": { "type": "object", "additionalProperties": { "$ref": "#/$defs/Label" } },
    }, "$defs": { "Label": { "type": "string" } } });
    let bare = json!({ "type": "object" });
    json!({ "tools": [
        { "name": "count", "inputSchema": count },
        { "name": "slow", "inputSchema": bare },
        { "name": "broken", "inputSchema": bare },
        { "name": "export", "inputSchema": bare },
        { "name": "research", "inputSchema": bare, "execution": { "taskSupport": "required" } },
    ]})
}

fn call(log: &mut Log, tool: &str) -> Value {
    let blob = |kind: &str, bytes: &[u8]| {
        let blob = BASE64_STANDARD.encode(bytes);
        json!({ "type": "resource", "resource": { "uri": "note://2", "mimeType": kind, "blob": blob } })
    };
    match tool {
        "export" => json!({ "content": [
            { "type": "resource_link", "uri": "note://1", "name": "Shopping" },
            blob("text/plain", b"call the vet"),
            blob("application/pdf", b"%PDF-1.7"),
        ]}),
        "research" => {
            let text = "MCP error -32601: Tool research requires task augmentation";
            json!({ "content": [{ "type": "text", "text": text }], "isError": true })
        }
        _ => {
            log.calls += 1;
            json!({ "content": [{ "type": "text", "text": format!("call {}", log.calls) }] })
        }
    }
}
