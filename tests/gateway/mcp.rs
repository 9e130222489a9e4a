//! MCP servers: an older one on stdio, and both eras on HTTP.

pub mod authority;
pub mod login;
mod remote;
pub mod server;

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::post,
};

use crate::support::*;

const OLD_SERVER: &str = r##"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) result='{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) result="{\"tools\":$TOOLS}" ;;
    *crash*) exit 1 ;;
    *hang*) continue ;;
    *freeze*) exec sleep 600 ;;
    *'"ping"'*) result='{}' ;;
    *tally*) tally=$((tally+1)); result="{\"content\":[{\"type\":\"text\",\"text\":\"tally $tally\"}]}" ;;
    *refuse*) result='{"content":[{"type":"text","text":"no such disk"}],"isError":true}' ;;
    *tools/call*) result="{\"content\":[{\"type\":\"text\",\"text\":\"61% full, key [$PRIVATE]\"}]}" ;;
    *discover*) exit 1 ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done"##;

async fn with_stdio_server(settings: &str) -> World {
    let node = json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/Node" } } });
    let schema = json!({ "$defs": { "Node": node }, "properties": {
        "tree": { "$ref": "#/$defs/Node" },
        "size": { "anyOf": [{ "type": "integer" }, { "type": "string" }, { "type": "null" }] },
    }});
    let tools = json!([
        { "name": "disk usage", "inputSchema": schema },
        { "name": "disk.usage", "inputSchema": { "type": "object" } },
        { "name": "plain", "inputSchema": { "type": "object" } },
        { "name": "odd", "inputSchema": { "type": "string" } },
    ]);
    let mut w = World::new().await;
    std::fs::write(w.root.path().join("server.sh"), OLD_SERVER).unwrap();
    w.set(&format!("mcp.disks = {{ command = 'sh', args = ['server.sh'], env.TOOLS = '{tools}', timeout = '3s' }}\n{settings}"));
    w.env.push(("PRIVATE", "leaked".to_owned()));
    w.start().await;
    w
}

#[tokio::test]
async fn tools_cost_nothing_until_loaded_and_then_are_legal_for_the_provider() {
    let w = with_stdio_server("model.provider = 'gemini'\nmcp.broken.command = 'no-such-program'")
        .await;
    lacks(&w.turn(OWNER, []).await.body["tools"].to_string(), &["disks__"]);
    let seen = w.turn(OWNER, [calls("load_tools", json!({ "group": "disks" }))]).await;
    has(&seen.results()[0], &["Left out odd"]);
    let names: Vec<&str> =
        seen.tools().into_iter().filter(|name| name.starts_with("disks__disk_usage_")).collect();
    assert!(names.len() == 2 && names[0] != names[1]);
    lacks(&seen.body["tools"].to_string(), &["$ref", "$defs", "anyOf"]);
    has(&w.tool(names[0], json!({})).await, &["61% full, key []"]);
    has(
        &w.tool("load_tools", json!({ "group": "broken" })).await,
        &["cannot run `no-such-program`"],
    );
    has(&w.tool_for(MEMBER, "disks__plain", json!({})).await, &["only an owner"]);
}

#[tokio::test]
async fn a_failing_server_is_a_tool_error_and_comes_back_and_outlives_a_bad_reload() {
    let mut w = with_stdio_server("").await;
    for (what, expected) in [
        ("refuse", "no such disk"),
        ("crash", "may or may not have happened"),
        ("hang", "no answer in 3 s"),
    ] {
        let [failed, next] = w.tools("disks__plain", [json!({ "do": what }), json!({})]).await;
        has(&failed, &["Error", expected]);
        has(&next, &["61% full"]);
    }
    w.set("mcp.disks.command = 'no-such-program'");
    w.save_config();
    has(&w.ask(OWNER, "/reload").await, &["The old one goes on"]);
    has(&w.tool("disks__plain", json!({})).await, &["61% full"]);
}

#[tokio::test]
async fn a_server_keeps_its_state_after_a_slow_call_and_is_restarted_only_when_stuck() {
    let w = with_stdio_server("").await;
    let steps = ["tally", "hang", "tally", "freeze", "tally"].map(|what| json!({ "do": what }));
    let [first, _, second, _, afresh] = w.tools("disks__plain", steps).await;
    has(&first, &["tally 1"]);
    has(&second, &["tally 2"]);
    has(&afresh, &["tally 1"]);
}

/// Returns its address. Raising `session` expires the older protocol's session. In the newer
/// protocol it asks for each call to be made again.
async fn http_server(is_modern: bool, session: Arc<AtomicU32>) -> String {
    let answer = async move |headers: HeaderMap, Json(request): Json<Value>| {
        assert_eq!(headers["authorization"], "Bearer mcp-token");
        let current = session.load(Relaxed).to_string();
        let mut result = match (request["method"].as_str().unwrap(), is_modern) {
            ("server/discover", true) => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } })
            }
            ("initialize", false) => {
                json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": { "name": "s", "version": "1" } })
            }
            ("server/discover" | "initialize", _) => {
                return StatusCode::BAD_REQUEST.into_response();
            }
            (_, false) if headers["mcp-session-id"] != *current => {
                return StatusCode::NOT_FOUND.into_response();
            }
            ("tools/list", _) => {
                json!({ "tools": [{ "name": "count", "inputSchema": { "type": "object" } }] })
            }
            ("tools/call", true) if request["params"]["requestState"] != "warmed up" => {
                let result = json!({ "resultType": "input_required", "requestState": "warmed up" });
                return Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
                    .into_response();
            }
            ("tools/call", _) => {
                json!({ "content": [], "structuredContent": { "version": headers["mcp-protocol-version"].to_str().unwrap() } })
            }
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        if is_modern {
            result["resultType"] = json!("complete");
            result["ttlMs"] = json!(0);
            result["cacheScope"] = json!("private");
        }
        (
            [("mcp-session-id", current)],
            Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })),
        )
            .into_response()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, Router::new().route("/mcp", post(answer))).await });
    url
}

#[tokio::test]
async fn both_eras_work_over_http_and_an_expired_session_is_reopened() {
    let mut w = World::new().await;
    let session = Arc::new(AtomicU32::new(1));
    for (name, is_modern) in [("old", false), ("new", true)] {
        let url = http_server(is_modern, session.clone()).await;
        w.set(&format!(
            "mcp.{name} = {{ url = '{url}', headers.Authorization = 'Bearer mcp-token' }}"
        ));
    }
    w.start().await;
    has(&w.tool("new__count", json!({})).await, &["2026-07-28"]);
    for _ in 0..2 {
        has(&w.tool("old__count", json!({})).await, &["2025-06-18"]);
        session.fetch_add(1, Relaxed);
    }
}
