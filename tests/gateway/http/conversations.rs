//! Reading what was said and done.

use super::operator::signed_in;
use crate::support::*;

#[tokio::test]
async fn every_chat_and_every_run_can_be_opened_however_often_a_task_has_run() {
    let (w, me) = signed_in().await;
    w.ask(MEMBER, "an old question").await;
    let task = json!({ "action": "add", "every": "day 8:00", "task": "brief me", "name": "Brief" });
    w.tool("schedule", task).await;
    let job = me.open("/jobs/1").await;
    me.press(&job, "Run now", &[]).await;
    me.open_when("/jobs/1", "notified").await;
    w.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 59)
         INSERT INTO conversations (chat_id, main, created_at, job_id)
         SELECT chat_id, main, created_at, job_id FROM conversations, n WHERE main = 0",
    )
    .await;
    let chats = me.follow(&job, "Chats").await;
    has(&me.follow(&chats, "User2002").await.text(), &["an old question"]);
    let runs = me.follow(&chats, "Tasks and subagents").await;
    assert_eq!(me.on_all_pages(&runs.at, "#conversations strong").await, ["Run of Brief"; 60]);
    let last = me.follow(&runs, "Next").await;
    assert_eq!(me.follow(&last, "Run of Brief").await.link("Its job").unwrap(), "/jobs/1");
}

#[tokio::test]
async fn a_turn_shows_its_error_each_result_under_its_call_and_its_subagent() {
    let (w, me) = signed_in().await;
    w.put("a.txt", "alder");
    w.put("b.txt", "birch");
    w.tools("read_file", ["a.txt", "gone.txt", "b.txt"].map(|path| json!({ "path": path }))).await;
    w.tool("spawn", json!({ "task": "<script>alert(1)</script>", "label": "Scout" })).await;
    w.settle().await;
    w.model.on("doomed", [Act::refuses(400, json!({ "error": { "message": "no such luck" } }))]);
    w.ask(OWNER, "doomed").await;
    w.ask(OWNER, "afterwards").await;
    let page = me.open("/conversations/1").await;
    let calls = page.all(".call");
    has(&calls[0], &["a.txt", "Result", "alder"]);
    has(&calls[1], &["gone.txt", "Error"]);
    has(&calls[2], &["b.txt", "Result", "birch"]);
    let failed = page.all(".turn").into_iter().find(|turn| turn.contains("doomed")).unwrap();
    has(&failed, &["This turn failed", "refused the request (HTTP 400)"]);
    let subagent = me.follow(&page, "Subagent: Scout").await;
    has(&subagent.text(), &["<script>alert(1)"]);
    lacks(&(page.html + &subagent.html), &["<script"]);
    assert_eq!(subagent.link("The chat that started it").unwrap(), "/conversations/1");
}

#[tokio::test]
async fn a_long_conversation_is_paged_without_parting_a_result_from_its_call() {
    let (w, me) = signed_in().await;
    w.put("a.txt", "alder");
    for _ in 0..10 {
        w.tools("read_file", [(); 8].map(|()| json!({ "path": "a.txt" }))).await;
    }
    let latest = me.open("/conversations/1").await;
    let earlier = me.follow(&latest, "Earlier").await;
    assert_eq!(earlier.link("Earlier"), None);
    let calls = [earlier.all(".call"), latest.all(".call")].concat();
    assert_eq!(calls.len(), 80);
    lacks(&calls.concat(), &["no result"]);
}

#[tokio::test]
async fn a_stopped_turn_says_so_and_a_notice_is_shown_as_the_bots() {
    let (w, me) = signed_in().await;
    w.model.on("endless", [Act::never()]);
    w.telegram.say(OWNER, "endless");
    w.model.asked("endless", 0).await;
    w.ask(OWNER, "/stop").await;
    w.ask(OWNER, "/remind in 1h tea").await;
    w.skip(TimeDelta::hours(1));
    let page = me.open_when("/conversations/1", "⏰ tea").await;
    has(&page.all(".turn")[0], &["endless", "This turn was stopped"]);
    has(&page.all(".said:not(.user)").concat(), &["⏰ tea"]);
    lacks(&page.text(), &["untrusted-data"]);
}
