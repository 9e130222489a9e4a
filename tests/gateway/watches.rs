//! Watches, from the sentence that adds one to the notice.

use crate::support::{site::Page, *};

/// Adds a fast watch, and returns the tool's result.
async fn add(w: &World, mut arguments: Value) -> String {
    arguments["action"] = "add".into();
    arguments["every"] = "150ms".into();
    w.tool("watch", arguments).await
}

/// What the owner's chat has been told, apart from answers.
fn notices(w: &World) -> Vec<String> {
    let is_notice = |text: &String| text.contains(['🔔', '🔴', '🟢', '⚠']);
    w.telegram.texts(OWNER).into_iter().filter(is_notice).collect()
}

/// Lets a few more checks pass, and returns the notices so far.
async fn after_more_checks(w: &World, path: &str) -> Vec<String> {
    w.site.visited(path, 4).await;
    w.settle_outbox().await;
    notices(w)
}

fn shop(price: &str) -> String {
    format!(
        r#"<h1>Kettle</h1><p class="big price">{price}</p><p>Visitor {}</p>
        <script type="application/ld+json">{{"offers":[{{"availability":"InStock"}}]}}</script>"#,
        fastrand::u32(..)
    )
}

#[tokio::test]
async fn a_price_is_watched_by_command_with_no_model_and_across_a_restart() {
    let mut w = World::started().await;
    let url = w.site.html("/kettle", &shop("1.299,00 €"));
    let command =
        format!("/watch {url} every 150ms select h1 + .price when below 1.000 € name Kettle");
    has(&w.ask(OWNER, &command).await, &["Added job 1", "1.299,00 €", "the number 1299"]);
    w.kill().await;
    w.site.html("/kettle", &shop("999,00 €"));
    w.start().await;
    w.telegram.shows(OWNER, "Kettle is below 1000\n999,00 €").await;
    w.settle_outbox().await;
    w.restart().await;
    assert_eq!(after_more_checks(&w, "/kettle").await.len(), 1);
    w.site.html("/kettle", &shop("1.100 €"));
    w.telegram.shows(OWNER, "no longer below 1000, after").await;
    has(&w.ask(OWNER, "/jobs explain 1").await, &["notified: is below", "already told"]);
    assert!(w.model.seen().is_empty());
}

#[tokio::test]
async fn adding_suggests_selectors_and_bad_input_stores_nothing() {
    let w = World::started_with("browser.program = '/nowhere/chromium'").await;
    let url = w.site.html("/kettle", &shop("£40"));
    let app = w.site.html("/app", "<div id=root></div><script src=app.js></script>");
    for (arguments, expected) in [
        (json!({ "url": url, "select": ".cost" }), ".price → £40"),
        (json!({ "url": url, "select": "p[" }), "like `.price`"),
        (json!({ "url": url, "select": "$..[" }), "like `$.release.version`"),
        (json!({ "url": url, "ignore": "(" }), "not a valid regex"),
        (json!({ "url": url, "when": "below" }), "needs a value"),
        (
            json!({ "url": url, "select": "h1", "when": "below", "value": 4 }),
            "no number in: Kettle",
        ),
        (json!({ "url": url, "until": "2020-01-01T00:00" }), "until"),
        (json!({ "url": "tcp://127.0.0.1" }), "tcp://example.org:22"),
        (json!({ "url": app }), "needs JavaScript"),
    ] {
        has(&add(&w, arguments).await, &["Error", expected]);
    }
    has(&w.cli(&["jobs"]).await.1, &["There are no jobs"]);
    let hints = ["untrusted-data", ".price → £40", "$..availability → InStock", "h1 → Kettle"];
    has(&w.tool("watch", json!({ "action": "add", "url": url })).await, &hints);
    let narrowed = json!({ "action": "update", "id": 1, "select": "$..availability" });
    has(
        &w.tool("watch", narrowed).await,
        &["Updated job 1", "Every 5 minutes", "Seen now: InStock"],
    );
}

#[tokio::test]
async fn a_challenge_or_an_empty_page_keeps_the_baseline_and_breaks_the_watch() {
    let w = World::started().await;
    let url = w.site.html("/p", "<p>a</p><p>b</p><p>Updated 1</p>");
    add(&w, json!({ "url": url, "ignore": "^Updated" })).await;
    w.site.html("/p", "<title>Just a moment...</title><p>Checking</p>");
    has(&w.telegram.shows(OWNER, "is broken").await.text, &["bot challenge"]);
    w.site.html("/p", "<body> </body>");
    w.site.visited("/p", 2).await;
    w.site.html("/p", "<p>b</p><p>a</p><p>Updated 2</p>");
    w.telegram.shows(OWNER, "works again").await;
    assert_eq!(after_more_checks(&w, "/p").await.len(), 2);
    w.site.html("/p", "<p>b</p><p>c</p>");
    w.telegram.shows(OWNER, "changed\n− a\n+ c").await;
}

#[tokio::test]
async fn feeds_tell_new_and_edited_items_and_requests_are_conditional() {
    let w = World::started().await;
    let atom = |state: &str| {
        let entry =
            format!("<entry><id>1</id><title>Outage</title><summary>{state}</summary></entry>");
        let feed = format!(
            "<?xml version='1.0'?><feed xmlns='http://www.w3.org/2005/Atom'>{entry}</feed>"
        );
        w.site.put("/atom", Page::of("text/xml", feed).header("etag", state))
    };
    let json_feed = |items: Value| {
        let feed =
            json!({ "version": "https://jsonfeed.org/version/1.1", "title": "t", "items": items });
        w.site.put("/json", Page::of("application/json", feed.to_string()))
    };
    add(&w, json!({ "url": atom("Investigating") })).await;
    add(&w, json!({ "url": json_feed(json!([{ "id": "1", "title": "Alder" }])) })).await;
    assert_eq!(after_more_checks(&w, "/atom").await.len(), 0);
    assert_eq!(w.site.visits("/atom").last().unwrap()["if-none-match"], "Investigating");
    atom("Resolved");
    w.telegram.shows(OWNER, "Edited: Outage\nResolved").await;
    json_feed(json!([{ "id": "2", "title": "Birch", "url": "https://example.org/b" }]));
    w.telegram.shows(OWNER, "New: Birch\nhttps://example.org/b").await;
    json_feed(json!([{ "id": "1", "title": "Alder" }]));
    assert_eq!(after_more_checks(&w, "/json").await.len(), 2);
}

#[tokio::test]
async fn watches_that_fail_together_send_one_summary_each_way() {
    let w = World::started().await;
    let paths: Vec<String> = (0..8).map(|number| format!("/site{number}")).collect();
    for (path, number) in paths.iter().zip(0..) {
        let every = if number == 0 { "500ms" } else { "2s" };
        w.ask(OWNER, &format!("/watch {} every {every} when down", w.site.html(path, "up"))).await;
    }
    paths.iter().for_each(|path| drop(w.site.put(path, Page::status(502))));
    has(
        &w.telegram.shows(OWNER, "8 watches failed together").await.text,
        &["site7 is down", "502"],
    );
    paths.iter().for_each(|path| drop(w.site.html(path, "up")));
    w.telegram.shows(OWNER, "8 watches are back").await;
    assert_eq!(after_more_checks(&w, "/site0").await.len(), 2);
}

#[tokio::test]
async fn a_port_that_closes_is_down_even_in_quiet_hours_which_hold_other_news() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let w = World::started_with("web.allow_private = ['127.0.0.1']").await;
    let hour = |shift| (chrono::Utc::now() + chrono::TimeDelta::hours(shift)).format("%H:%M");
    has(&w.ask(OWNER, &format!("/quiet {}-{}", hour(-1), hour(1))).await, &["Quiet hours are"]);
    add(&w, json!({ "url": format!("tcp://{}", listener.local_addr().unwrap()) })).await;
    add(&w, json!({ "url": w.site.html("/p", "old") })).await;
    w.site.html("/p", "new");
    drop(listener);
    has(&w.telegram.shows(OWNER, "is down").await.text, &["refused"]);
    assert_eq!(after_more_checks(&w, "/p").await.len(), 1);
    w.telegram.say(OWNER, "/quiet off");
    w.telegram.shows(OWNER, "+ new").await;
}

#[tokio::test]
async fn a_fix_runs_once_and_its_output_is_in_the_notice_even_after_a_crash() {
    let mut w = World::started().await;
    w.put("alive", "");
    let fix = "echo ran >> fixes; test -e hang && sleep 600; touch alive; echo restarted";
    add(&w, json!({ "command": "test -e alive", "when": "down", "fix": fix })).await;
    std::fs::remove_file(w.workspace().join("alive")).unwrap();
    has(&w.telegram.shows(OWNER, "is down").await.text, &["exit code 1", "restarted"]);
    w.telegram.shows(OWNER, "is up, after").await;
    w.put("hang", "");
    std::fs::remove_file(w.workspace().join("alive")).unwrap();
    eventually("the second fix", || w.file("fixes") == "ran\nran\n").await;
    w.restart().await;
    w.telegram.shows(OWNER, "A restart interrupted the fix").await;
    assert_eq!(w.file("fixes"), "ran\nran\n");
    let theirs = json!({ "action": "add", "url": "example.org", "fix": "true" });
    has(&w.tool_for(MEMBER, "watch", theirs).await, &["only an owner"]);
}

#[tokio::test]
async fn the_model_judges_news_with_nothing_to_leak_and_its_failure_loses_none() {
    let w = World::started().await;
    w.ask(OWNER, "my PIN is 4471").await;
    add(&w, json!({ "url": w.site.html("/p", "fee 1%"), "then": "judge the fee" })).await;
    w.model.on("+ fee 2%", [calls("read_file", json!({ "path": "x" })), says("NO_REPLY")]);
    w.site.html("/p", "fee 2%");
    let seen = w.model.asked("+ fee 2%", 1).await;
    assert_eq!(seen.tools(), ["web_search", "web_fetch"]);
    has(&seen.text(), &["judge the fee", "<untrusted-data>", "no tool `read_file`"]);
    lacks(&seen.text(), &["4471"]);
    w.model.on("+ fee 3%", [Act::refuses(401, json!({}))]);
    w.site.html("/p", "fee 3%");
    w.telegram.shows(OWNER, "− fee 2%\n+ fee 3%").await;
    assert_eq!(notices(&w).len(), 1);
}

#[tokio::test]
async fn news_can_go_to_another_chat_and_a_chat_sees_only_its_own_watches() {
    let w = World::started().await;
    add(&w, json!({ "url": w.site.html("/p", "v1"), "to": format!("telegram:{GROUP}") })).await;
    w.site.html("/p", "v2");
    w.telegram.shows(GROUP, "+ v2").await;
    has(&w.ask(MEMBER, "/jobs pause 1").await, &["no job"]);
    has(&w.ask(MEMBER, &format!("/watch {}/p", w.site.url())).await, &["private address"]);
    has(&w.cli(&["jobs", "pause", "1"]).await.1, &["Paused"]);
}
