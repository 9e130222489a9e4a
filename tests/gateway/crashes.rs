//! Nothing is lost and nothing is done twice, wherever the gateway dies.

#[cfg(any(debug_assertions, feature = "failpoints"))]
mod every_commit;

use crate::support::*;

#[tokio::test]
async fn a_cut_off_call_is_run_again_only_if_it_just_reads() {
    let mut w = World::started().await;
    let gate = Gate::default();
    let url = w.site.put(
        "/slow",
        site::Page { gate: Some(gate.clone()), ..site::Page::of("text/plain", "page") },
    );
    w.model.on("pay", [calls("exec", json!({ "command": "echo paid >> ledger; sleep 600" }))]);
    w.model.on("read", [calls("web_fetch", json!({ "url": url }))]);
    w.telegram.say(OWNER, "pay");
    w.telegram.say_in(
        OWNER,
        OWNER,
        "read",
        json!({ "message_thread_id": 5, "is_topic_message": true }),
    );
    eventually("both calls", || !w.file("ledger").is_empty() && w.site.visits("/slow").len() == 1)
        .await;
    w.restart().await;
    gate.open();
    has(&w.model.asked("pay", 1).await.results()[0], &["interrupted", "may or may not"]);
    has(&w.model.asked("read", 1).await.results()[0], &["page"]);
    assert_eq!(w.file("ledger"), "paid\n");
}

#[tokio::test]
async fn a_task_run_resumes_and_outside_kills_set_nothing_aside() {
    let mut w = World::started().await;
    let gate = Gate::default();
    w.model.on("brief", [calls("list_dir", json!({})), says("Good morning").behind(&gate)]);
    w.tool("schedule", json!({ "action": "add", "at": "in 1s", "task": "brief" })).await;
    w.settle_outbox().await;
    for asked in 2..7 {
        eventually("the task's second step", || w.model.about("brief").len() >= asked).await;
        w.restart().await;
    }
    gate.open();
    w.settle().await;
    assert_eq!(w.telegram.count(OWNER, "Good morning"), 1);
    assert_eq!(w.model.about("brief").iter().filter(|seen| seen.step() == 0).count(), 1);
}

#[cfg(any(debug_assertions, feature = "failpoints"))]
#[tokio::test]
async fn a_message_that_crashes_the_process_three_times_is_set_aside_and_bystanders_are_not() {
    let mut w = World::new().await;
    let gate = Gate::default();
    w.env.push(("LAPWING_FAULT_ABORT", "poison".into()));
    w.start().await;
    w.model.on("ponder", [says("thought").behind(&gate)]);
    w.telegram.say(MEMBER, "ponder");
    w.model.asked("ponder", 0).await;
    w.telegram.say(OWNER, "poison");
    for _ in 0..3 {
        assert!(!w.exited().await.success());
        w.launch();
    }
    w.telegram.shows(OWNER, "crashed Lapwing 3 times").await;
    gate.open();
    w.telegram.shows(MEMBER, "thought").await;
    lacks(&w.turn(OWNER, []).await.text(), &["poison"]);
}
