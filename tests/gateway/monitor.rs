//! What people use other monitors for, through the front door.

mod alerts;
mod history;
mod hunting;
mod push;
mod services;

use crate::support::*;

/// Types `/watch`, and fails unless that adds a job.
async fn add(w: &World, command: &str) -> String {
    let answer = w.ask(OWNER, &format!("/watch {command}")).await;
    has(&answer, &["Added job"]);
    answer
}

/// Waits until `path` has been fetched often enough for any news of it to have been told.
async fn calm(w: &World, path: &str) {
    w.site.visited(path, 3).await;
    w.settle_outbox().await;
}

#[tokio::test]
async fn a_bad_key_is_named_with_an_example_and_stores_nothing() {
    let w = World::started().await;
    let url = w.site.html("/p", "<p>Kettle £40");
    for (keys, named) in [
        ("status=ok", "status=200-299,401"),
        ("timeout=soon", "timeout=10s"),
        ("headers=token", "Authorization: Bearer TOKEN"),
        ("when down repeat=5", "repeat=1h"),
        ("when down repeat=1ms", "schedule.min_interval"),
        ("repeat=1h", "`repeat` has no effect"),
        ("grace=5m", "`grace` has no effect"),
        ("tags=all", "tags=rack,home"),
        ("depends_on=Router", "depends_on=3"),
        ("extract=(", "extract is not a valid regex"),
        ("remove=..", "remove: `..` is not a CSS selector"),
        ("say={price}", "{$.id}"),
        ("say={$.price}", "it is not JSON"),
        ("when available", "does not say clearly"),
        ("when drops 5$", "another currency"),
    ] {
        has(&w.ask(OWNER, &format!("/watch {url} {keys}")).await, &["That did not work", named]);
    }
    has(&w.ask(OWNER, "/jobs").await, &["There are no jobs"]);
}

#[tokio::test]
async fn jobs_set_changes_a_watch_or_a_reminder_and_says_it_back() {
    let w = World::started().await;
    add(&w, &format!("{} tags=Rack,home name Club site", w.site.html("/p", "fine"))).await;
    w.ask(OWNER, "/remind every day 9:00 tea").await;
    let set = w.ask(OWNER, "/jobs set Club site when=down every=\"10 minutes\" expect=fine").await;
    has(
        &set,
        &["Updated job 1", "Every 10 minutes", "goes down", "expects \"fine\"", "rack, home"],
    );
    lacks(&w.ask(OWNER, "/jobs set 1 tags=none expect=none").await, &["rack", "expects"]);
    has(&w.ask(OWNER, "/jobs set 2 say=\"green tea\"").await, &["Every day at 09:00: green tea"]);
    has(&w.ask(OWNER, "/jobs set 2 status=200").await, &["`status` is not a key"]);
    has(&w.ask(OWNER, "/jobs pause “Club site” 2h").await, &["Paused job 1 (Club site) until"]);
    has(&w.ask(OWNER, "/jobs set 1").await, &["/jobs set 3 every=10m"]);
}

#[tokio::test]
async fn the_model_is_shown_the_further_keys_once_it_asks_and_keeps_them() {
    let w = World::started().await;
    let offers_status = |seen: &model::Seen| seen.body["tools"].to_string().contains("\"status\"");
    assert!(!offers_status(&w.turn(OWNER, []).await));
    assert!(offers_status(
        &w.turn(OWNER, [calls("load_tools", json!({ "group": "monitoring" }))]).await
    ));
    assert!(offers_status(&w.turn(OWNER, []).await));
}
