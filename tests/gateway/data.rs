//! Backups, upgrades and pruning.

use std::fs;

use crate::support::*;

#[tokio::test]
async fn a_backup_taken_while_running_can_be_restored() {
    let w = World::started_on_sqlite().await;
    w.ask(OWNER, "my cat is Marmalade").await;
    w.settle().await;
    assert!(w.cli(&["backup", "it's a copy.db"]).await.0);
    has(&w.cli(&["backup", "it's a copy.db"]).await.1, &["exists already"]);

    let mut restored = World::on_sqlite().await;
    fs::copy(w.root.path().join("it's a copy.db"), restored.home().join("lapwing.db")).unwrap();
    restored.start().await;
    restored.telegram.say_in(OWNER, OWNER, "who?", json!({ "message_id": 500 }));
    has(&restored.model.asked("who?", 0).await.text(), &["Marmalade"]);
}

#[tokio::test]
async fn a_newer_or_damaged_database_is_refused_untouched() {
    let w = World::on_sqlite().await;
    let path = w.home().join("lapwing.db");
    w.cli(&["jobs"]).await;
    w.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'future', 0, 1, x'00', 0)").await;
    let newer = fs::read(&path).unwrap();
    let truncated = newer[..5000].to_vec();
    for (content, why) in
        [(newer, "newer Lapwing"), (truncated, "damaged"), (vec![7; 9000], "damaged")]
    {
        fs::write(&path, &content).unwrap();
        let (started, output) = w.cli(&["run"]).await;
        has(&output, &[why, "lapwing.db", "backup"]);
        assert!(!started && fs::read(&path).unwrap() == content);
    }
}

#[tokio::test]
async fn old_queue_rows_are_pruned_but_not_history_or_keys_that_still_matter() {
    let mut w = World::started_on_sqlite().await;
    w.ask(OWNER, "ancient").await;
    w.settle().await;
    w.sql("UPDATE inbox SET finished_at = 1; UPDATE outbox SET created_at = 1").await;
    let recent = w.telegram.say(OWNER, "recent");
    w.settle().await;
    w.sql("UPDATE inbox SET finished_at = finished_at - 2 * 86400000 WHERE id = 2").await;
    w.restart().await;
    let rows = "SELECT body ->> 'text' FROM inbox UNION ALL SELECT body ->> 'text' FROM outbox";
    until("the pruning", async || (w.sql(rows).await == ["recent", "echo recent"]).then_some(()))
        .await;
    w.telegram.push(json!({ "message": recent }));
    has(&w.turn(OWNER, []).await.text(), &["ancient"]);
    assert_eq!(w.telegram.count(OWNER, "echo recent"), 1);
}

/// The model's side of the work that `tests/fixtures/format1.db` holds unfinished.
fn fixture_script(w: &World, gate: &Gate) {
    let pay = calls("exec", json!({ "command": "echo paid >> ledger; echo receipt" }));
    w.model.on("half done", [pay, says("Turn resumed").behind(gate)]);
    w.model.on("count nests", [says("17 nests").behind(gate)]);
    w.model.on("17 nests", [says("Subagent resumed")]);
    w.model.on("brief me", [says("Task resumed").behind(gate)]);
}

#[tokio::test]
async fn a_database_of_the_first_format_opens_whole() {
    let (mut w, gate) = (World::on_sqlite().await, Gate::default());
    gate.open();
    fixture_script(&w, &gate);
    fs::write(w.home().join("lapwing.db"), include_bytes!("../fixtures/format1.db")).unwrap();
    has(&w.cli(&["outbox"]).await.1, &["waiting for telegram:3000", "parked for telegram:2002"]);
    has(
        &w.cli(&["jobs"]).await.1,
        &["stand-up (reminder, cron 0 9 * * 1-5)", "Asia/Tokyo", "every 1d"],
    );
    w.start().await;
    for text in ["Turn resumed", "Subagent resumed", "Task resumed"] {
        w.telegram.shows(OWNER, text).await;
    }
    w.telegram.shows(CROWD.start, "echo held up").await;
    has(&w.model.asked("half done", 1).await.text(), &["Marmalade", "receipt"]);
    assert_eq!(w.file("ledger"), "");
    assert!(w.home().join("lapwing.format1.db").exists(), "no copy was made before migrating");
}

/// Run once for each new format, and add a test like the one above. Old fixtures never change.
#[tokio::test]
#[ignore = "writes a fixture"]
async fn write_fixture() {
    let w = World::started_on_sqlite().await;
    fixture_script(&w, &Gate::default());
    w.ask(OWNER, "my cat is Marmalade, 橘猫").await;
    w.ask(OWNER, "/timezone Asia/Tokyo").await;
    w.ask(OWNER, "/remind every weekday 9:00 stand-up").await;
    w.telegram.state().refusing.extend([
        (MEMBER, telegram::refusal(403, "Forbidden: bot was blocked by the user")),
        (CROWD.start, telegram::refusal(408, "Request Timeout")),
    ]);
    w.telegram.say(MEMBER, "blocked");
    w.telegram.shows(OWNER, "parked").await;
    w.telegram.say(CROWD.start, "held up");
    w.tool("spawn", json!({ "task": "count nests", "label": "census" })).await;
    w.tool("schedule", json!({ "action": "add", "every": "1d", "task": "brief me" })).await;
    w.ask(OWNER, "/jobs run 2").await;
    w.model.asked("brief me", 0).await;
    w.telegram.say(OWNER, "half done");
    w.model.asked("half done", 1).await;
    let format = w.sql("SELECT CAST(MAX(version) AS TEXT) FROM _sqlx_migrations").await.remove(0);
    let path = format!("{}/tests/fixtures/format{format}.db", env!("CARGO_MANIFEST_DIR"));
    let (written, output) = w.cli(&["backup", &path]).await;
    assert!(written, "{output}");
}
