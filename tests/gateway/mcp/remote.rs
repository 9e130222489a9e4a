//! Reaching a server over HTTP, and what the model gets from it.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::server::{Mcp, Refusal};
use crate::support::{site::Page, *};

async fn with_server() -> (World, Mcp) {
    let mcp = Mcp::start().await;
    let settings = format!("mcp.notes = {{ url = '{}', timeout = '3s' }}", mcp.url("/mcp/"));
    (World::started_with(&settings).await, mcp)
}

#[tokio::test]
async fn loading_gives_the_servers_instructions_and_whole_schemas() {
    let (w, mcp) = with_server().await;
    let seen = w.turn(OWNER, [calls("load_tools", json!({ "group": "notes" }))]).await;
    has(&seen.results()[0], &["Note numbers are never reused."]);
    assert_eq!(mcp.requests("initialize")[0]["params"]["clientInfo"]["name"], "lapwing");
    let tools = seen.body["tools"].as_array().unwrap();
    let count = tools.iter().find(|tool| tool["function"]["name"] == "notes__count").unwrap();
    assert_eq!(
        count["function"]["parameters"]["properties"],
        json!({
            "day": { "type": "string", "format": "date", "default": "2026-01-01" },
            "key": { "type": "string", "pattern": "^[A-Z]+$" },
            "word": { "type": "string", "description": "(must match \\p{L})" },
            "labels": { "type": "object", "properties": {}, "additionalProperties": { "type": "string" } },
        })
    );
}

#[tokio::test]
async fn a_restarted_server_gets_the_next_call_once_however_it_refuses_the_old_session() {
    let (w, mcp) = with_server().await;
    has(&w.tool("notes__count", json!({})).await, &["call 1"]);
    for (refusal, expected) in
        [(Refusal::WithoutId, "call 2"), (Refusal::WithId, "call 3"), (Refusal::AsText, "call 4")]
    {
        mcp.state().session = None;
        mcp.state().refusal = refusal;
        has(&w.tool("notes__count", json!({})).await, &[expected]);
    }
}

#[tokio::test]
async fn an_error_without_an_id_fails_the_call_and_is_not_repeated() {
    let (w, mcp) = with_server().await;
    has(&w.tool("notes__broken", json!({})).await, &["Internal server error", "may or may not"]);
    assert_eq!(mcp.requests("tools/call").len(), 1);
}

#[tokio::test]
async fn a_slow_call_is_cancelled_and_the_session_goes_on() {
    let (w, mcp) = with_server().await;
    has(&w.tool("notes__slow", json!({})).await, &["no answer in 3 s", "mcp.notes.timeout"]);
    let cancelled =
        until("the cancellation", async || mcp.requests("notifications/cancelled").pop()).await;
    assert_eq!(cancelled["params"]["requestId"], mcp.requests("tools/call")[0]["id"]);
    has(&w.tool("notes__count", json!({})).await, &["call 1"]);
    assert_eq!(mcp.requests("initialize").len(), 1);
}

#[tokio::test]
async fn links_can_be_opened_and_blobs_are_shown_or_saved() {
    let (w, _mcp) = with_server().await;
    let exported = w.tool("notes__export", json!({})).await;
    has(&exported, &["notes__read_resource opens] note://1 (Shopping)", "call the vet"]);
    let saved = exported.split([' ', ']']).find(|word| word.starts_with("downloads/")).unwrap();
    assert_eq!(w.file(saved), "%PDF-1.7");
    let arguments = [json!({}), json!({ "uri": "note://1" }), json!({ "uri": "note://9" })];
    let [listed, read, missing] = w.tools("notes__read_resource", arguments).await;
    has(&listed, &["note://1 (Shopping)"]);
    has(&read, &["eggs and flour"]);
    has(&missing, &["Resource not found"]);
    has(&w.tool_for(MEMBER, "notes__read_resource", json!({})).await, &["only an owner"]);
}

#[tokio::test]
async fn a_tool_that_needs_tasks_is_set_aside() {
    let (w, _mcp) = with_server().await;
    has(&w.tool("notes__research", json!({})).await, &["runs only as an MCP task"]);
    let seen = w.turn(OWNER, [calls("load_tools", json!({ "group": "notes" }))]).await;
    has(&seen.results()[0], &["Left out research"]);
    assert!(seen.tools().contains(&"notes__count") && !seen.tools().contains(&"notes__research"));
}

#[tokio::test]
async fn a_server_that_cannot_be_used_is_explained_in_plain_words() {
    let mut w = World::new().await;
    let mcp = Mcp::start().await;
    let moved = w.site.put("/mcp", Page::status(307).header("location", &mcp.url("/mcp")));
    let cases = [
        ("oauth", mcp.url("/oauth"), "/login oauth"),
        ("sse", mcp.url("/sse"), "SSE transport is not supported"),
        ("down", format!("http://{}/secret-path", free_address()), "Connection refused"),
        ("moved", moved, "set its url to the new address"),
    ];
    for (name, url, _) in &cases {
        w.set(&format!("mcp.{name}.url = '{url}'"));
    }
    w.start().await;
    for (name, _, expected) in cases {
        let result = w.tool("load_tools", json!({ "group": name })).await;
        has(&result, &[expected]);
        lacks(&result, &["rmcp", "::", "secret-path"]);
    }
    assert!(mcp.state().requests.is_empty());
}

/// A SOCKS 5 proxy that notes each name it is asked for, and connects all of them to `target`.
pub async fn socks_proxy(target: SocketAddr, names: Arc<Mutex<Vec<String>>>) -> SocketAddr {
    async fn counted(client: &mut TcpStream) -> std::io::Result<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await.map(|_| bytes)
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let mut client = listener.accept().await.unwrap().0;
            let names = names.clone();
            tokio::spawn(async move {
                assert_eq!(client.read_u8().await?, 5);
                counted(&mut client).await?;
                client.write_all(&[5, 0]).await?;
                assert_eq!(client.read_u32().await?.to_be_bytes(), [5, 1, 0, 3]);
                let name = String::from_utf8(counted(&mut client).await?).unwrap();
                names.lock().unwrap().push(name);
                client.read_u16().await?;
                client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
                let mut server = TcpStream::connect(target).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    address
}

#[tokio::test]
async fn a_socks_proxy_as_gnome_writes_it_is_used_except_for_exempt_hosts() {
    let mut w = World::new().await;
    let names = Arc::new(Mutex::new(Vec::new()));
    let proxy = socks_proxy(Mcp::start().await.address, names.clone()).await;
    // A label of this length cannot be put in a DNS query, so the lookup fails on this machine.
    let exempt = format!("{}.example.com", "x".repeat(64));
    w.env.push(("ALL_PROXY", format!("socks://{proxy}/")));
    w.env.push(("NO_PROXY", exempt.clone()));
    w.set(&format!(
        "mcp.notes.url = 'http://notes.example.com/mcp'\nmcp.near.url = 'http://{exempt}/mcp'"
    ));
    w.start().await;
    has(&w.tool("notes__count", json!({})).await, &["call 1"]);
    has(&w.tool("load_tools", json!({ "group": "near" })).await, &["is not running"]);
    assert!(!names.lock().unwrap().contains(&exempt));

    w.kill().await;
    w.env.push(("ALL_PROXY", "gopher://127.0.0.1".to_owned()));
    has(&w.cli(&["run"]).await.1, &["the variable ALL_PROXY", "socks5://HOST:PORT"]);
}
