//! Heartbeats and webhooks.

use super::add;
use crate::{
    http::{answer, client, hook_in, serving},
    support::*,
};

#[tokio::test]
async fn other_monitors_scripts_work_and_a_preview_is_no_heartbeat() {
    let (w, _) = serving().await;
    let hook = hook_in(&add(&w, "push every 1h when down name Backup").await);
    let get = async |rest: &str| answer(client().get(format!("{hook}{rest}"))).await;
    let log = "x".repeat(2 << 20);
    assert_eq!(answer(client().post(format!("{hook}/3?rid=1")).body(log)).await.0, 200);
    w.telegram.shows(OWNER, "Backup is down\nit reported a failure, with exit code 3").await;
    let preview = client().get(&hook).header("user-agent", "TelegramBot (like TwitterBot)");
    has(&answer(preview).await.1, &["link preview"]);
    assert_eq!([get("/log").await.0, get("/start").await.0], [200, 200]);
    assert_eq!([get("/256").await.0, get("/stop").await.0], [400, 404]);
    has(&w.ask(OWNER, "/jobs explain 1").await, &["down since", "it started", "link preview"]);
    assert_eq!(get("?status=up&msg=OK&ping=42").await, (200, r#"{"ok":true}"#.to_owned()));
    w.telegram.shows(OWNER, "Backup is up").await;
    has(&w.ask(OWNER, "/uptime 1").await, &["Run time: 42 ms"]);
    get("?status=down&msg=tape+jam&ping=").await;
    w.telegram.shows(OWNER, "tape jam").await;
}

#[tokio::test]
async fn a_run_that_never_ends_is_down_after_its_grace_even_across_a_kill() {
    let (mut w, _) = serving().await;
    let hook = hook_in(&add(&w, "push every 1d when down grace=2s name Backup").await);
    answer(client().post(format!("{hook}/start"))).await;
    w.restart().await;
    has(&w.telegram.shows(OWNER, "Backup is down").await.text, &["ago, and has not ended"]);
    answer(client().post(format!("{hook}/0"))).await;
    w.telegram.shows(OWNER, "Backup is up").await;
}

#[tokio::test]
async fn every_call_is_news_with_called_and_say_gives_its_words() {
    let (w, _) = serving().await;
    let hook = hook_in(&add(&w, "push when called name CI").await);
    let release = json!({ "action": "published", "release": { "tag_name": "v2" },
        "repository": { "full_name": "a/b" } });
    let post = async |body: String| {
        answer(client().post(&hook).header("x-github-event", "release").body(body)).await
    };
    post(release.to_string()).await;
    post(release.to_string()).await;
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER)[1..], ["🔔 CI was called\na/b: release published\nv2"; 2]);
    w.ask(OWNER, "/jobs set 1 say=\"<b>{$.release.tag_name}</b> by {$.who}\"").await;
    post(release.to_string()).await;
    post("plain words".to_owned()).await;
    w.telegram.shows(OWNER, "🔔 <b>v2</b> by [no $.who]").await;
    w.telegram.shows(OWNER, "plain words\nThere was no JSON").await;
    assert_eq!(post("x".repeat(2 << 20)).await.0, 413);
}

#[tokio::test]
async fn the_items_of_a_webhooks_first_call_are_new() {
    let (w, _) = serving().await;
    let hook = hook_in(&add(&w, "push when new name Orders").await);
    for body in [
        r#"[{"id": 1, "name": "Tea"}]"#,
        r#"[{"id": 1, "name": "Tea"}, {"id": 2, "name": "Cake"}]"#,
    ] {
        answer(client().post(&hook).body(body)).await;
    }
    w.settle().await;
    let told = ["🔔 Orders has 1 new item\nTea", "🔔 Orders has 1 new item\nCake"];
    assert_eq!(w.telegram.texts(OWNER)[1..], told);
}

#[tokio::test]
async fn an_edit_keeps_a_heartbeats_deadline_and_only_grace_moves_it() {
    let (w, _) = serving().await;
    add(&w, "push every 1d when down grace=1h").await;
    let deadline =
        async || w.sql("SELECT CAST(next_at AS TEXT) FROM jobs").await[0].parse::<i64>().unwrap();
    let before = deadline().await;
    w.ask(OWNER, "/jobs set 1 tags=rack, home").await;
    assert_eq!(deadline().await, before);
    w.ask(OWNER, "/jobs set 1 grace=3h").await;
    assert_eq!(deadline().await, before + 7_200_000);
}
