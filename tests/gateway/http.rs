//! The API, push watches, health and the dashboard.

mod browsing;
mod chromium;
mod cluster;
mod conversations;
mod deliveries;
mod forms;
mod furnished;
mod jobs;
mod operator;
mod sessions;

use reqwest::{Client, RequestBuilder, redirect::Policy};

use crate::support::*;

pub const TOKEN: &str = "operator-token-0123456789";

/// Returns the server's address too.
pub async fn serving() -> (World, String) {
    let address = free_address();
    let w =
        World::started_with(&format!("http = {{ listen = '{address}', token = '{TOKEN}' }}")).await;
    (w, format!("http://{address}"))
}

pub fn client() -> Client {
    Client::builder().no_proxy().redirect(Policy::none()).build().unwrap()
}

pub async fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test]
async fn notify_and_wake_need_the_token_happen_once_and_explain_bad_input() {
    let (w, url) = serving().await;
    w.ask(OWNER, "hello").await;
    w.model.on(
        "Build broke",
        [calls("exec", json!({ "command": "touch pwned" })), says("It was the linker")],
    );
    for (route, text) in [("notify", "<b>Deployed</b>"), ("wake", "Build broke")] {
        let post = || {
            client()
                .post(format!("{url}/api/{route}"))
                .body(json!({ "to": "User1001", "text": text }).to_string())
        };
        assert_eq!(answer(post().bearer_auth("wrong")).await.0, 401);
        for _ in 0..2 {
            assert_eq!(
                answer(post().bearer_auth(TOKEN).header("Idempotency-Key", "1")).await.0,
                202
            );
        }
        w.settle().await;
    }
    assert_eq!(w.telegram.texts(OWNER)[1..], ["<b>Deployed</b>", "It was the linker"]);
    has(&w.model.asked("Build broke", 1).await.results()[0], &["only an owner"]);
    let post = |body: String| {
        answer(client().post(format!("{url}/api/notify")).bearer_auth(TOKEN).body(body))
    };
    has(&post("{".into()).await.1, &["send JSON like"]);
    has(&post(r#"{"to": "nobody", "text": "x"}"#.into()).await.1, &["telegram:1001 (User1001)"]);
    assert_eq!(post("x".repeat(1 << 20 | 1)).await.0, 413);
}

pub fn hook_in(text: &str) -> String {
    regex::Regex::new(r"http\S+/hook/\w+").unwrap().find(text).unwrap().as_str().to_owned()
}

#[tokio::test]
async fn a_heartbeat_that_stops_or_reports_failure_is_down() {
    let (w, url) = serving().await;
    let hook = hook_in(&w.ask(OWNER, "/watch push every 1s when down name Backup").await);
    w.telegram.shows(OWNER, "Backup is down\nits call is overdue").await;
    w.tool("watch", json!({ "action": "update", "id": 1, "every": "1h" })).await;
    assert_eq!(answer(client().get(&hook)).await.0, 200);
    w.telegram.shows(OWNER, "Backup is up, after").await;
    answer(client().post(format!("{hook}/fail")).body("disk full")).await;
    w.telegram.shows(OWNER, "it reported a failure\ndisk full").await;
    assert_eq!(answer(client().get(format!("{url}/hook/GUESS"))).await.0, 404);
}

#[tokio::test]
async fn a_webhook_goes_through_select_and_each_new_call_is_news() {
    let (w, _) = serving().await;
    let add =
        json!({ "action": "add", "url": "push", "select": "$.release.name", "name": "Releases" });
    let hook = hook_in(&w.tool("watch", add).await);
    for body in [
        r#"{"zen": "ping"}"#,
        r#"{"release": {"name": "v1"}}"#,
        r#"{"release": {"name": "v1"}}"#,
        "payload=%7B%22release%22%3A%7B%22name%22%3A%22v2%22%7D%7D",
    ] {
        assert_eq!(answer(client().post(&hook).body(body)).await.0, 200);
    }
    w.settle().await;
    assert_eq!(
        w.telegram.texts(OWNER)[1..],
        ["🔔 Releases was called\nv1", "🔔 Releases was called\nv2"]
    );
}

#[tokio::test]
async fn health_and_status_tell_the_truth_about_a_channel() {
    let (mut w, url) = serving().await;
    let health = async || answer(client().get(format!("{url}/healthz"))).await;
    assert_eq!(health().await.0, 200);
    w.telegram.state().down = true;
    w.telegram.say(OWNER, "ends the poll");
    until("a 503", async || {
        (health().await == (503, "stuck: telegram\n".to_owned())).then_some(())
    })
    .await;
    let metrics = answer(client().get(format!("{url}/metrics")).bearer_auth(TOKEN)).await.1;
    has(
        &metrics,
        &["# TYPE lapwing_channel_up gauge", "lapwing_channel_up{channel=\"telegram\"} 0"],
    );
    assert_eq!(answer(client().get(format!("{url}/metrics"))).await.0, 401);
    let status: Value = w.cli(&["status", "--json"]).await.1.parse().unwrap();
    has(status["nodes"][0]["channels"]["telegram"].as_str().unwrap(), &["retrying"]);
    assert!(w.terminate().await.success());
    has(&w.cli(&["status"]).await.1, &["not running", "Outbox:", "Today:"]);
}
