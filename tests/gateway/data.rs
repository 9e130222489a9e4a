//! Backups and pruning.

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
