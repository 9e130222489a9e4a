//! The API, push watches, health and the dashboard.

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

/// A gateway with something in every part of the dashboard.
async fn furnished() -> (World, String) {
    let (w, url) = serving().await;
    let shop = |price: u32| w.site.html("/kettle", &format!("<p class=price>£{price}</p>"));
    w.ask(
        OWNER,
        &format!("/watch {} every 100ms select .price when below 40 name Kettle price", shop(55)),
    )
    .await;
    w.ask(
        OWNER,
        &format!("/watch {} every 100ms when down name Club website", w.site.html("/site", "up")),
    )
    .await;
    w.ask(
        OWNER,
        &format!(
            "/watch {} every 100ms name Ferry timetable",
            w.site.html("/ferry", "Last ferry: 18:40")
        ),
    )
    .await;
    for (price, status) in
        [(55, 200), (52, 200), (52, 200), (58, 200), (49, 502), (46, 200), (46, 200), (39, 200)]
    {
        shop(price);
        w.site.put("/site", site::Page::status(status));
        w.site.visited("/kettle", 7).await;
    }
    w.site.html("/ferry", "Last ferry: 17:55");
    w.telegram.shows(OWNER, "17:55").await;
    for id in ["1", "2", "3"] {
        w.tool("watch", json!({ "action": "update", "id": id, "every": "5m" })).await;
    }
    w.ask(OWNER, "/remind every weekday 9:00 stand-up").await;
    w.tool("spawn", json!({ "task": "<script>alert(1)</script>" })).await;
    w.telegram
        .state()
        .refusing
        .insert(MEMBER, telegram::refusal(403, "Forbidden: bot was blocked by the user"));
    w.telegram.say(MEMBER, "hello");
    w.ask(STRANGER, "hello").await;
    w.settle().await;
    (w, url)
}

#[tokio::test]
async fn the_dashboard_is_guarded_shows_text_as_text_and_its_buttons_work() {
    let (w, url) = furnished().await;
    assert_eq!(answer(client().get(&url)).await.0, 401);
    let sign_in = |token| client().post(format!("{url}/login")).form(&[("token", token)]).send();
    assert_eq!(sign_in("wrong").await.unwrap().status(), 401);
    let cookie = sign_in(TOKEN).await.unwrap().headers()["set-cookie"].to_str().unwrap().to_owned();
    let get = |path: &str| client().get(format!("{url}{path}")).header("cookie", &cookie);
    let page = answer(get("/")).await.1;
    has(
        &page,
        &[
            "connected",
            "Kettle price",
            "<polyline",
            "+ Last ferry: 17:55",
            "stand-up",
            "bot was blocked",
            "User6006",
            "Tokens by day",
        ],
    );
    has(&answer(get("/jobs/2")).await.1, &["502 Bad Gateway"]);
    let conversation = answer(get("/conversations/1")).await.1;
    has(&conversation, &["spawn", "&lt;script&gt;", "subagent or task"]);
    lacks(&(conversation + &page), &["<script", TOKEN]);
    assert_eq!(answer(get("/").header("host", "evil.example")).await.0, 403);

    let field =
        |pattern| regex::Regex::new(pattern).unwrap().captures(&page).unwrap()[1].to_owned();
    let proof = field(r#"name="proof" value="(\w+)""#);
    let code = field(r"code (\w+-\w+)");
    let press = |verb: &str, id: &str, proof: &str| {
        client().post(format!("{url}/do")).header("cookie", &cookie).form(&[
            ("verb", verb),
            ("id", id),
            ("proof", proof),
        ])
    };
    assert_eq!(answer(press("pause", "1", "forged")).await.0, 403);
    assert_eq!(
        answer(press("pause", "1", &proof).header("origin", "http://evil.example")).await.0,
        403
    );
    w.telegram.state().refusing.clear();
    let parked = field(r#"value="(\d+)"><button name="verb" value="retry""#);
    for (verb, id) in [("pause", "1"), ("run", "4"), ("pair", &code), ("retry", &parked)] {
        assert_eq!(answer(press(verb, id, &proof).header("origin", &url)).await.0, 303);
    }
    w.telegram.shows(OWNER, "⏰ stand-up").await;
    w.telegram.shows(STRANGER, "You are in").await;
    w.telegram.shows(MEMBER, "echo hello").await;
    has(&w.cli(&["jobs", "explain", "1"]).await.1, &["paused"]);
}

#[tokio::test]
async fn the_dashboard_explains_a_job_and_says_when_there_is_none() {
    let (w, url) = serving().await;
    w.ask(OWNER, "/remind in 1h <b>tea</b>").await;
    let signed_in = client().post(format!("{url}/login")).form(&[("token", TOKEN)]).send();
    let cookie = signed_in.await.unwrap().headers()["set-cookie"].clone();
    let get = |path| client().get(format!("{url}{path}")).header("cookie", &cookie).send();
    let page = get("/jobs/1").await.unwrap();
    assert!(page.headers().contains_key("content-security-policy"));
    has(&page.text().await.unwrap(), &["Says: ⏰ &lt;b&gt;tea"]);
    assert_eq!(get("/jobs/2").await.unwrap().status(), 404);
    assert_eq!(answer(client().get(format!("{url}/jobs/1"))).await.0, 401);
}

#[tokio::test]
#[ignore = "serves the dashboard for ten minutes, to be looked at"]
async fn show_the_dashboard() {
    let (_w, url) = furnished().await;
    note(&format!("{url} with the token {TOKEN}"));
    tokio::time::sleep(std::time::Duration::from_secs(600)).await;
}
