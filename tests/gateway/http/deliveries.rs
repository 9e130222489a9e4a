//! Messages that a platform refuses.

use super::{TOKEN, answer, client, hook_in, operator::signed_in};
use crate::support::*;

pub fn block(w: &World, chat: i64) {
    let refusal = telegram::refusal(403, "Forbidden: bot was blocked by the user");
    w.telegram.state().refusing.insert(chat, refusal);
}

#[tokio::test]
async fn a_refused_reminder_says_so_on_its_run_until_it_is_delivered() {
    let (w, me) = signed_in().await;
    w.ask(MEMBER, "/remind in 1h tea").await;
    w.settle().await;
    block(&w, MEMBER);
    w.skip(TimeDelta::hours(1));
    let page = me.open_when("/jobs/1", "undelivered").await;
    let explained = async || w.cli(&["jobs", "explain", "1"]).await.1;
    let api = client().get(format!("{}/api/jobs/1/history", me.url)).bearer_auth(TOKEN);
    for text in [page.all(".runs").concat(), explained().await, answer(api).await.1] {
        has(&text, &["undelivered", "bot was blocked"]);
        lacks(&text, &["notified"]);
    }
    has(&me.open("/?state=ended").await.all("#jobs").concat(), &["Unsent", "bot was blocked"]);
    w.telegram.state().refusing.clear();
    let outbox = me.open("/outbox").await;
    assert_eq!(outbox.link("Job 1").unwrap(), "/jobs/1");
    me.press(&outbox, "Retry", &[]).await;
    w.telegram.shows(MEMBER, "⏰ tea").await;
    has(&explained().await, &["notified"]);
    has(&me.press(&outbox, "Retry", &[]).await.report(), &["Not done", "no longer parked"]);
}

#[tokio::test]
async fn so_do_a_watchs_notice_and_a_tasks_report_even_once_they_are_discarded() {
    let (w, me) = signed_in().await;
    let hook = hook_in(&w.ask(MEMBER, "/watch push").await);
    w.model.on("tell-me", [calls("message", json!({ "text": "told" })), says("told")]);
    for task in ["report", "tell-me"] {
        let add = json!({ "action": "add", "every": "day 8:00", "task": task });
        w.tool_for(MEMBER, "schedule", add).await;
    }
    w.settle().await;
    block(&w, MEMBER);
    answer(client().post(hook).body("news")).await;
    w.ask(OWNER, "hello").await;
    for id in ["2", "3"] {
        assert!(w.cli(&["jobs", "run", id]).await.0);
    }
    let outbox = me.open_when("/outbox", "3 parked messages").await;
    w.settle().await;
    has(&me.press(&outbox, "Discard 3 messages", &[]).await.report(), &["Discarded 3 messages"]);
    for path in ["/jobs/1", "/jobs/2", "/jobs/3"] {
        has(&me.open(path).await.all(".runs li")[0], &["undelivered", "bot was blocked"]);
    }
}

#[tokio::test]
async fn parked_messages_are_counted_listed_oldest_first_discarded_and_retried_in_order() {
    let (w, me) = signed_in().await;
    w.ask(MEMBER, "hello").await;
    w.settle().await;
    block(&w, MEMBER);
    let texts: Vec<String> = (1..=53).map(|number| format!("note {number}")).collect();
    let to = format!("telegram:{MEMBER}");
    for text in &texts {
        let notify = client().post(format!("{}/api/notify", me.url)).bearer_auth(TOKEN);
        answer(notify.json(&json!({ "to": to, "text": text }))).await;
        w.settle_outbox().await;
    }
    let front = me.open("/").await;
    has(&front.text(), &["53 messages could not be delivered"]);
    assert_eq!(me.on_all_pages("/outbox", "#messages p:nth-child(2)").await, texts);
    let after = me.press(&me.follow(&front, "Review").await, "Discard", &[]).await;
    has(&after.text(), &["52 parked messages", "Discarded 1 message"]);
    w.telegram.state().refusing.clear();
    has(&me.press(&after, "Retry all", &[]).await.report(), &["52 messages"]);
    w.settle().await;
    // A long backlog is sent as fewer messages.
    assert_eq!(w.telegram.texts(MEMBER)[1..].join("\n\n"), texts[1..].join("\n\n"));
}

#[tokio::test]
async fn notices_that_are_merged_and_then_refused_each_say_so() {
    let (w, me) = signed_in().await;
    let hook = hook_in(&w.ask(MEMBER, "/watch push").await);
    w.settle().await;
    block(&w, MEMBER);
    for number in 0..12 {
        answer(client().post(&hook).body(format!("call {number}"))).await;
        w.settle_outbox().await;
    }
    me.press(&me.open_when("/outbox", "12 parked").await, "Retry all", &[]).await;
    w.settle().await;
    assert_eq!(me.open("/outbox").await.all("h1"), ["2 parked messages"]);
    assert_eq!(me.open("/jobs/1").await.all(".runs strong"), ["undelivered"; 12]);
}
