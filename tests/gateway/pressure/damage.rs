//! Damaged rows, and a damaged or vanished database.

use std::os::unix::fs::FileExt;

use crate::{
    http::{TOKEN, answer, client, hook_in, serving},
    support::*,
};

#[tokio::test]
async fn a_damaged_job_is_paused_told_listed_and_removable() {
    let (w, _) = serving().await;
    let watch = format!("/watch {} every 1h", w.site.html("/p", "old"));
    for command in ["/remind in 1h tea", "/remind in 1h cake", &watch, &watch, &watch, &watch] {
        w.ask(OWNER, command).await;
    }
    let hook = hook_in(&w.ask(OWNER, "/watch push").await);
    w.sql(
        r#"UPDATE jobs SET action = '{' WHERE id IN (1, 7); UPDATE jobs SET zone = '?' WHERE id = 3;
           UPDATE jobs SET memory = '[' WHERE id = 4; UPDATE baselines SET body = '' WHERE job_id = 5"#,
    )
    .await;
    w.site.html("/p", "new");
    w.sql("UPDATE jobs SET next_at = 1 WHERE id < 7").await;
    w.telegram.shows(OWNER, "⏰ cake").await;
    w.telegram.shows(OWNER, "+ new").await;
    for _ in 0..2 {
        assert_eq!(answer(client().post(&hook).body("hello")).await.0, 503);
    }
    for id in [1, 3, 4, 5, 7] {
        w.telegram.shows(OWNER, &format!("/jobs remove {id}")).await;
    }
    w.settle().await;
    assert_eq!(w.telegram.count(OWNER, "cannot run, and is paused"), 5);
    has(&w.ask(OWNER, "/jobs").await, &["#1 tea. It cannot be read", "#6 Every hour"]);
    has(&w.ask(OWNER, "/jobs resume 1").await, &["its stored `action` is damaged"]);
    has(&w.ask(OWNER, "/jobs remove 1").await, &["Removed job 1"]);
    assert!(w.cli(&["jobs", "remove", "3"]).await.0);
}

#[tokio::test]
async fn a_job_that_has_lost_its_time_is_paused_and_told() {
    let mut w = World::started_on_sqlite().await;
    for text in ["tea", "cake", "toast"] {
        w.ask(OWNER, &format!("/remind every 1h {text}")).await;
    }
    w.terminate().await;
    w.sql("UPDATE jobs SET next_at = NULL WHERE id = 1").await;
    w.sql("UPDATE jobs SET next_at = 'soon' WHERE id = 2").await;
    w.start().await;
    w.telegram.shows(OWNER, "Job 2 (cake) cannot run").await;
    assert_eq!(w.telegram.count(OWNER, "its next run is damaged"), 2);
    has(&w.ask(OWNER, "/jobs resume 1").await, &["Resumed job 1"]);
}

#[tokio::test]
async fn a_damaged_message_alert_or_entry_holds_up_nothing_behind_it() {
    let w = World::started().await;
    w.ask(OWNER, &format!("/watch {} every 1h name Menu", w.site.html("/p", "old"))).await;
    w.ask(OWNER, "my cat is Marmalade").await;
    w.settle().await;
    w.sql(
        "INSERT INTO inbox (chat_id, conversation_id, person, kind, body, created_at)
           VALUES (1, 1, 'telegram:1001', 'message', '{', 1);
         INSERT INTO outbox (chat_id, body, proactive, created_at) VALUES (1, '{', 0, 4000000000000);
         INSERT INTO alerts (run_id, chat_id, body, due_at, created_at) VALUES (1, 1, '{', 1, 1);
         UPDATE entries SET body = '{' WHERE id = 2",
    )
    .await;
    has(&w.turn(OWNER, []).await.text(), &["Marmalade", "damaged here"]);
    for told in ["is set aside", "It is parked", "Menu had news"] {
        w.telegram.shows(OWNER, told).await;
    }
    has(&w.cli(&["outbox"]).await.1, &["3 parked", "damaged"]);
    assert!(w.cli(&["outbox", "drop", "3"]).await.0);
}

async fn with_a_reminder() -> (World, impl AsyncFn() -> (u16, String)) {
    let address = free_address();
    let mut w = World::on_sqlite().await;
    w.set(&format!("http = {{ listen = '{address}', token = '{TOKEN}' }}"));
    w.start().await;
    w.ask(OWNER, "/remind in 1h tea").await;
    w.settle().await;
    (w, async move || answer(client().get(format!("http://{address}/healthz"))).await)
}

async fn overwrite_root(w: &World, tree: &str, page: &[u8]) {
    let root = format!("SELECT CAST(rootpage AS TEXT) FROM sqlite_master WHERE name = '{tree}'");
    let root: u64 = w.sql(&root).await[0].parse().unwrap();
    let file = std::fs::File::options().write(true).open(w.home().join("lapwing.db")).unwrap();
    file.write_all_at(page, (root - 1) * 4096).unwrap();
}

#[tokio::test]
async fn a_damaged_index_turns_health_red_and_is_told() {
    // An empty leaf gives no error, and garbage does.
    let empty_leaf = [[0x0a, 0, 0, 0, 0, 0x10, 0, 0].as_slice(), &[0; 4088]].concat();
    for page in [empty_leaf, vec![7; 4096]] {
        let (mut w, health) = with_a_reminder().await;
        w.terminate().await;
        overwrite_root(&w, "jobs_due", &page).await;
        w.start().await;
        has(&w.telegram.shows(OWNER, "is damaged").await.text, &["restore a backup"]);
        assert_eq!(health().await, (503, "stuck: database\n".to_owned()));
        has(&w.cli(&["doctor"]).await.1, &["damaged"]);
    }
}

#[tokio::test]
async fn a_command_that_meets_a_damaged_table_names_the_remedy() {
    let (mut w, _) = with_a_reminder().await;
    w.terminate().await;
    overwrite_root(&w, "jobs", &[0xff; 4096]).await;
    w.start().await;
    w.telegram.say(OWNER, "/status");
    w.telegram.shows(OWNER, "That did not work: my database is damaged").await;
}

#[tokio::test]
async fn a_deleted_database_turns_health_red_is_told_and_is_saved() {
    let (mut w, health) = with_a_reminder().await;
    for name in ["lapwing.db", "lapwing.db-wal", "lapwing.db-shm"] {
        std::fs::remove_file(w.home().join(name)).unwrap();
    }
    has(&w.telegram.shows(OWNER, "deleted or replaced").await.text, &["lapwing.rescued.db"]);
    assert_eq!(health().await.0, 503);
    has(&w.ask(OWNER, "/remind in 1h cake").await, &["Added job 2"]);
    assert!(w.terminate().await.success());
    assert_eq!(w.telegram.count(OWNER, "deleted or replaced"), 1);

    has(&w.cli(&["jobs"]).await.1, &["has been deleted", "lapwing.rescued.db"]);
    w.start().await;
    has(&w.ask(OWNER, "/jobs").await, &["tea", "cake"]);
}
