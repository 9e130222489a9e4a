//! Background subagents, and the wakeups that bring their results back.

use crate::support::*;

fn spawn(task: &str) -> Act {
    calls("spawn", json!({ "task": task, "label": "census" }))
}

#[tokio::test]
async fn a_result_wakes_its_topic_once_the_turn_there_is_over() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("go", [spawn("count"), says("Started.").behind(&gate)]);
    w.model.on("count", [says("17 nests")]);
    w.model.on("17 nests", [says("There are seventeen.")]);
    let topic = json!({ "message_thread_id": 77, "is_topic_message": true });
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot go", topic);
    let subagent = w.model.asked("count", 0).await;
    assert!(!subagent.tools().iter().any(|tool| ["spawn", "schedule"].contains(tool)));
    lacks(&subagent.text(), &["@lapwing_bot"]);
    let wakeups = "SELECT kind FROM inbox WHERE kind = 'wakeup'";
    until("the wakeup to be queued", async || w.sql(wakeups).await.pop()).await;
    assert!(w.model.about("17 nests").is_empty());

    gate.open();
    assert_eq!(w.telegram.shows(GROUP, "seventeen").await.request["message_thread_id"], 77);
    assert_eq!(w.telegram.texts(GROUP), ["Started.", "There are seventeen."]);
}

#[tokio::test]
async fn a_subagent_cannot_spawn_or_write_elsewhere() {
    let w = World::started().await;
    let act = spawn("again")
        .and_calls("message", json!({ "content": "leak", "to": format!("telegram:{MEMBER}") }))
        .and_calls("message", json!({ "content": "halfway" }));
    w.model.on("count", [act]);
    w.turn(OWNER, [spawn("count")]).await;
    let results = w.model.asked("count", 1).await.results();
    has(&results[0], &["no tool `spawn`"]);
    has(&results[1], &["only to the chat that started it"]);
    w.telegram.shows(OWNER, "halfway").await;
}

#[tokio::test]
async fn an_unannounced_result_only_joins_the_history() {
    let w = World::started().await;
    w.model.on("count", [says("17 nests")]);
    w.tool("spawn", json!({ "task": "count", "announce": false })).await;
    w.settle().await;
    assert_eq!((w.telegram.sent(OWNER).len(), w.model.about("17 nests").len()), (1, 0));
    has(&w.turn(OWNER, []).await.text(), &["17 nests"]);
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn a_failure_and_a_timeout_each_come_back_once() {
    let mut w = World::new().await;
    w.env.push(("LAPWING_FAULT_DEADLINE", "3".into()));
    w.start().await;
    w.model.on("break", [Act::refuses(400, json!({ "message": "bad egg" }))]);
    w.model.on("dawdle", [Act::never()]);
    w.model.on("bad egg", [says("Neither worked.")]);
    let both = spawn("break").and_calls("spawn", json!({ "task": "dawdle" }));
    w.turn(OWNER, [both]).await;
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER)[1..], ["Neither worked."]);
    has(&w.model.asked("bad egg", 0).await.newest(), &["timed out"]);
}

#[tokio::test]
async fn a_result_arrives_even_if_the_model_then_fails_or_says_nothing() {
    let w = World::started().await;
    for (result, wakeup) in [("17 nests", Act::refuses(401, json!({}))), ("4 eggs", says(""))] {
        w.model.on("count", [says(result)]);
        w.model.on(result, [wakeup]);
        w.turn(OWNER, [spawn("count")]).await;
        w.settle().await;
        assert_eq!(w.telegram.count(OWNER, result), 1);
    }
}

#[tokio::test]
async fn a_wakeup_may_stay_silent() {
    let w = World::started().await;
    w.model.on("finished", [says("NO_REPLY")]);
    w.turn(OWNER, [spawn("count")]).await;
    w.settle().await;
    assert_eq!((w.model.about("finished").len(), w.telegram.sent(OWNER).len()), (1, 1));
}

#[tokio::test]
async fn eight_can_run_and_stop_ends_them_with_their_processes() {
    let w = World::started().await;
    let sleep = crate::process::unique_sleep();
    w.model.on("linger", [calls("exec", json!({ "command": sleep }))]);
    let results =
        w.tools("spawn", std::array::from_fn::<_, 9, _>(|_| json!({ "task": "linger" }))).await;
    has(&results[7], &["has started"]);
    has(&results[8], &["8 subagents"]);
    has(&w.tool("spawn", json!({ "task": "linger" })).await, &["8 subagents running"]);
    eventually("a command", || crate::process::is_running(&sleep)).await;

    has(&w.ask(OWNER, "/stop").await, &["8 subagents"]);
    eventually("the commands to end", || !crate::process::is_running(&sleep)).await;
    w.settle().await;
    assert!(w.model.about("linger").iter().all(|seen| seen.step() == 0));
}

/// Starts `ferries`, which ends at once, and `trains`, which ends when the gate opens.
async fn team(w: &World) -> Gate {
    let gate = Gate::default();
    w.model.on("by sea", [says("ferry at six")]);
    w.model.on("by rail", [says("train at nine").behind(&gate)]);
    let both = calls("spawn", json!({ "task": "by sea", "label": "ferries" }))
        .and_calls("spawn", json!({ "task": "by rail", "label": "trains" }));
    w.turn(OWNER, [both]).await;
    let waiting = "SELECT kind FROM inbox WHERE kind = 'wakeup'";
    until("the first report", async || w.sql(waiting).await.pop()).await;
    gate
}

#[tokio::test]
async fn a_team_wakes_the_chat_once_even_across_a_kill() {
    let mut w = World::started().await;
    let gate = team(&w).await;
    w.settle_outbox().await;
    w.restart().await;
    has(&w.ask(OWNER, "meanwhile").await, &["echo meanwhile"]);
    gate.open();
    w.settle().await;
    let wakeups = w.model.about("ferry at six");
    assert_eq!(wakeups.len(), 1);
    has(&wakeups[0].newest(), &["(ferries) finished", "train at nine"]);
    lacks(&wakeups[0].newest(), &["Still running"]);
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn a_report_waits_five_minutes_and_then_says_who_is_still_running() {
    let w = World::started().await;
    let gate = team(&w).await;
    w.skip(TimeDelta::seconds(301));
    has(&w.model.asked("ferry at six", 0).await.newest(), &["Still running: #", " trains."]);
    gate.open();
    lacks(&w.model.asked("train at nine", 0).await.newest(), &["ferry at six", "Still running"]);
}

#[tokio::test]
async fn cancelling_the_last_of_a_team_lets_the_others_report() {
    let w = World::started().await;
    team(&w).await;
    has(&w.ask(OWNER, "/tasks").await, &["trains, for ", "thinking (0 tokens"]);
    has(&w.tool("subagents", json!({ "action": "cancel", "id": "buses" })).await, &["no subagent"]);
    w.tool("subagents", json!({ "action": "cancel", "id": "Trains" })).await;
    lacks(&w.model.asked("ferry at six", 0).await.newest(), &["Still running"]);
}

#[tokio::test]
async fn a_subagent_hears_what_it_is_told_at_its_next_step() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("count", [calls("list_dir", json!({})).behind(&gate)]);
    w.turn(OWNER, [spawn("count")]).await;
    w.model.asked("count", 0).await;
    w.tool("subagents", json!({ "action": "tell", "id": "census", "text": "only plovers" })).await;
    gate.open();
    let heard = w.model.asked("only plovers", 0).await;
    has(&heard.text(), &["count", "list_dir", "your whole report"]);
    assert!(!heard.tools().contains(&"spawn"));
}
