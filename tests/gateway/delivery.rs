//! The outbox: order, pacing, retries and parking.

use std::time::Duration;

use crate::support::{telegram::*, *};

#[tokio::test]
async fn retry_after_holds_its_chat_across_a_restart_and_no_other() {
    let mut w = World::started().await;
    w.telegram.fail("sendmessage", rate_limit(5));
    w.telegram.say(OWNER, "first");
    until("the wait to be stored", async || {
        w.sql("SELECT error FROM outbox WHERE not_before > 0").await.pop()
    })
    .await;
    w.restart().await;
    w.telegram.say(OWNER, "second");
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["echo first", "echo second"]);
    let refused_at = w.telegram.calls("sendmessage")[0].1;
    assert!(w.telegram.sent(OWNER)[0].at - refused_at >= Duration::from_secs(5));

    w.telegram.state().refusing.insert(OWNER, rate_limit(3600));
    w.telegram.say(OWNER, "stuck");
    w.logs("rate limited for 3600 s").await;
    assert_eq!(w.ask(MEMBER, "free").await, "echo free");
}

#[tokio::test]
async fn an_outage_only_delays_the_reply() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("hello", [says("kept").behind(&gate)]);
    w.telegram.say(OWNER, "hello");
    w.model.asked("hello", 0).await;
    w.telegram.state().down = true;
    gate.open();
    // More tries than a send with an unknown outcome is allowed.
    for tries in 1..=6 {
        w.skip(TimeDelta::seconds(20));
        eventually("the next try", || w.telegram.calls("sendmessage").len() >= tries).await;
    }
    has(&w.cli(&["outbox"]).await.1, &["waiting for telegram:1001", "no answer from Telegram"]);
    w.telegram.state().down = false;
    w.settle().await;
    assert_eq!((w.telegram.texts(OWNER), w.model.seen().len()), (vec!["kept".to_owned()], 1));
}

#[tokio::test]
async fn sends_with_an_unknown_outcome_are_bounded_and_recorded() {
    let w = World::started().await;
    (0..5).for_each(|_| w.telegram.fail("sendmessage", Fault::LoseAnswer));
    w.telegram.say(MEMBER, "hello");
    w.telegram.shows(OWNER, "may have arrived").await;
    assert_eq!(w.telegram.count(MEMBER, "echo hello"), 5);
    assert!(w.cli(&["outbox", "drop", "1"]).await.0);
    w.settle().await;
    has(&w.cli(&["outbox"]).await.1, &["Everything has been delivered"]);
}

#[tokio::test]
async fn a_permanent_failure_is_parked_told_once_and_can_be_retried() {
    let w = World::started().await;
    w.telegram
        .state()
        .refusing
        .insert(MEMBER, refusal(403, "Forbidden: bot was blocked by the user"));
    for text in ["first", "second"] {
        w.telegram.say(MEMBER, text);
        w.settle().await;
    }
    let told = w.telegram.texts(OWNER);
    assert_eq!(told.len(), 1);
    has(&told[0], &["telegram:2002", "blocked by the user", "lapwing outbox retry 1"]);
    has(&w.cli(&["outbox"]).await.1, &["1 parked for telegram:2002", "echo second", "blocked"]);
    has(&w.ask(OWNER, "/status").await, &["2 parked"]);
    assert!(!w.cli(&["outbox", "retry", "99"]).await.0);

    w.telegram.state().refusing.clear();
    assert!(w.cli(&["outbox", "retry"]).await.0);
    w.settle().await;
    assert_eq!(w.telegram.texts(MEMBER), ["echo first", "echo second"]);
    assert_eq!(w.model.seen().len(), 2);
}

#[tokio::test]
async fn a_failed_delivery_never_reruns_a_task() {
    let w = World::started().await;
    w.telegram.state().refusing.insert(77, refusal(400, "Bad Request: chat not found"));
    w.tool(
        "schedule",
        json!({ "action": "add", "at": "in 1s", "task": "brief", "to": "telegram:77" }),
    )
    .await;
    w.telegram.shows(OWNER, "chat not found").await;
    w.settle().await;
    assert_eq!(w.model.about("brief").len(), 1);
}

#[tokio::test]
async fn a_run_of_messages_is_paced_and_stays_in_order() {
    let w = World::started().await;
    let texts: [String; 7] = std::array::from_fn(|n| format!("part {n}"));
    w.tools("message", texts.clone().map(|content| json!({ "content": content }))).await;
    let sent = w.telegram.sent(OWNER);
    assert_eq!(w.telegram.texts(OWNER)[..7], texts);
    assert!(sent[5].at - sent[0].at >= Duration::from_secs(4));
}
