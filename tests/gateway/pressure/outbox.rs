//! Which message goes first, and what becomes of a backlog.

use crate::{
    http::{TOKEN, answer, client, hook_in, serving},
    support::{site::Page, telegram::*, *},
};

#[tokio::test]
async fn replies_and_alerts_pass_a_backlog_which_is_merged_with_nothing_left_out() {
    let (w, _) = serving().await;
    let hook = hook_in(&w.ask(OWNER, "/watch push name CI").await);
    let heartbeat = hook_in(&w.ask(OWNER, "/watch push every 1h when down name Backup").await);
    let gate = Gate::default();
    w.telegram.fail("sendmessage", Fault::Hold(gate.clone()));
    let client = client();
    for build in 0..150 {
        answer(client.post(&hook).body(format!("build {build}."))).await;
    }
    answer(client.post(format!("{heartbeat}/fail"))).await;
    w.telegram.say(OWNER, "hello");
    let waiting = "SELECT body FROM outbox WHERE body LIKE '%is down%' OR body LIKE '%echo hello%'";
    until("both to be queued", async || (w.sql(waiting).await.len() == 2).then_some(())).await;
    gate.open();
    w.settle().await;

    const HELD: &str = "🔔 CI was called\nbuild 0.";
    let mut texts = w.telegram.texts(OWNER).split_off(2);
    // On a busy machine it is held past its deadline, and a send with no response is made again.
    texts.dedup_by(|next, last| next == HELD && last == HELD);
    assert_eq!(texts[..2], [HELD, "echo hello"]);
    has(&texts[2], &["Backup is down"]);
    assert!(texts.len() <= 6, "{}", texts.len());
    let all = texts.join("\n");
    let builds: Vec<&str> = all.lines().filter(|line| line.starts_with("build")).collect();
    assert_eq!(builds, (0..150).map(|build| format!("build {build}.")).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_long_backlog_arrives_as_a_file_and_keeps_its_keys() {
    let (w, url) = serving().await;
    w.ask(OWNER, "hello").await;
    let gate = Gate::default();
    w.telegram.fail("sendmessage", Fault::Hold(gate.clone()));
    let notify = async |number: usize| {
        let body =
            json!({ "to": "telegram:1001", "text": format!("<{number}> {}", "x ".repeat(900)) });
        let post = client().post(format!("{url}/api/notify")).bearer_auth(TOKEN);
        answer(post.header("Idempotency-Key", number).body(body.to_string())).await
    };
    for number in 0..30 {
        notify(number).await;
    }
    gate.open();
    w.settle().await;
    notify(20).await;
    w.settle().await;
    let sent = w.telegram.sent(OWNER);
    assert_eq!(sent.len(), 5);
    let file = String::from_utf8(sent[4].file.clone().unwrap().1).unwrap();
    assert!((2..30).all(|number| file.matches(&format!("<{number}>")).count() == 1));
}

#[tokio::test]
async fn an_unsent_reminder_is_not_queued_again() {
    let w = World::started().await;
    w.tool("schedule", json!({ "action": "add", "every": "1s", "say": "stretch" })).await;
    w.telegram.keep_failing("sendmessage", refusal(502, "Bad Gateway"));
    let skipped = "SELECT state FROM runs WHERE detail LIKE '%still waiting%'";
    until("skipped runs", async || (w.sql(skipped).await.len() >= 3).then_some(())).await;
    assert_eq!(w.sql("SELECT body FROM outbox WHERE state = 'queued'").await.len(), 1);
}

#[tokio::test]
async fn an_alert_is_sent_while_only_polling_fails() {
    let w = World::started().await;
    w.ask(OWNER, &format!("/watch {} every 200ms when down", w.site.html("/p", "up"))).await;
    w.telegram.keep_failing("getupdates", refusal(409, "Conflict: terminated by other getUpdates"));
    w.telegram.say(MEMBER, "ends the poll");
    w.logs("409 Conflict").await;
    w.site.put("/p", Page::status(503));
    w.telegram.shows(OWNER, "503 Service").await;
}

#[tokio::test]
async fn notices_push_no_instruction_out_of_the_summary() {
    let w = World::started().await;
    assert!(w.cli(&["send", "telegram:1001", &"tick ".repeat(500)]).await.0);
    w.settle().await;
    let more_notices = async |count: u32| {
        w.sql(&format!(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
             INSERT INTO entries (conversation_id, turn_id, body, created_at)
             SELECT conversation_id, 9000 + i, body, created_at FROM entries, n WHERE id = 1"
        ))
        .await
    };
    more_notices(30).await;
    w.ask(OWNER, "Always call me Captain").await;
    more_notices(1500).await;
    w.model.state().summary = Some(Act::decides(|seen| {
        says(if seen.text().contains("Always call me Captain") { "Say Captain" } else { "Lost" })
    }));
    has(&w.turn(OWNER, []).await.text(), &["Say Captain"]);
}

#[tokio::test]
async fn deeply_nested_markdown_arrives_as_it_was_written() {
    let w = World::started().await;
    let reply = format!("{}{}", "> ".repeat(16_000), "a\n".repeat(16_000));
    w.model.on("quote", [says(&reply)]);
    assert!(w.ask(OWNER, "quote").await.starts_with("> > > "));
    w.settle().await;
    assert_eq!(w.telegram.sent(OWNER)[1].file.clone().unwrap().1, reply.trim().as_bytes());
}
