//! Conversations and the agent loop.

mod parts;

use crate::support::{model::*, *};

#[tokio::test]
async fn each_chat_has_its_own_history_which_new_clears() {
    let w = World::started().await;
    assert_eq!(w.ask(OWNER, "my cat is Marmalade").await, "echo my cat is Marmalade");
    has(&w.turn(OWNER, []).await.text(), &["my cat is Marmalade", "echo my cat"]);
    lacks(&w.turn(MEMBER, []).await.text(), &["Marmalade"]);

    // In one batch, so the message must wait for the command before it.
    w.telegram.say(OWNER, "/new");
    lacks(&w.turn(OWNER, []).await.text(), &["Marmalade"]);
}

#[tokio::test]
async fn a_chat_is_answered_in_order_and_holds_up_no_other() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("slow", [says("first").behind(&gate)]);
    w.telegram.say(OWNER, "slow");
    w.model.asked("slow", 0).await;
    w.telegram.say(OWNER, "second");
    assert_eq!(w.ask(MEMBER, "meanwhile").await, "echo meanwhile");
    has(&w.ask(OWNER, "/status").await, &["Turns open: 2", "Telegram: connected"]);
    gate.open();
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER)[1..], ["first", "echo second"]);
}

#[tokio::test]
async fn strangers_get_only_a_code_and_the_log_says_how_to_admit_them() {
    let mut w = World::with_discord().await;
    w.start().await;
    w.telegram.say(STRANGER, "let me in");
    w.discord.say(STRANGER, "let me in");
    w.logs("`members = [6006]` under [telegram]").await;
    w.logs("`members = [6006]` under [discord]").await;
    w.settle().await;
    for texts in [w.telegram.texts(STRANGER), w.discord.texts(discord::dm(STRANGER))] {
        assert_eq!(texts.len(), 1);
        has(&texts[0], &["pairing code"]);
    }
    assert!(w.model.seen().is_empty());
}

#[tokio::test]
async fn long_replies_arrive_whole_and_in_order() {
    let mut w = World::with_discord().await;
    w.start().await;
    let words: Vec<String> = (0..1100).map(|n| format!("w{n}😀")).collect();
    w.model.on("long", [says(&words.join(" "))]);
    w.telegram.say(OWNER, "long");
    w.discord.say(OWNER, "long");
    w.discord.shows(discord::dm(OWNER), "w1099").await;
    w.settle().await;
    for pieces in [w.telegram.texts(OWNER), w.discord.texts(discord::dm(OWNER))] {
        assert!(pieces.len() > 1);
        assert_eq!(pieces.join(" "), words.join(" "));
    }
}

#[tokio::test]
async fn bad_calls_become_results() {
    let w = World::started().await;
    let act = calls("no such tool", json!({}))
        .and_calls("read_file", json!({}))
        .and_calls("read_file", json!({ "path": "missing" }))
        .and_calls("write_file", json!(r#"{"path": "a", "content": "b"#));
    let results = w.turn(OWNER, [act]).await.results();
    has(&results[0], &["no tool", "read_file"]);
    has(&results[1], &["missing field `path`"]);
    has(&results[2], &["missing does not exist"]);
    has(&results[3], &["cut off"]);
    assert_eq!(w.file("a"), "");
}

#[tokio::test]
async fn nothing_runs_from_a_reply_that_hit_the_output_limit() {
    let w = World::started().await;
    let function = json!({ "name": "write_file", "arguments": r#"{"path":"a","content":"b"}"# });
    let call = delta(json!({ "tool_calls": [{ "index": 0, "id": "1", "function": function }] }));
    let results = w.turn(OWNER, [Act::streams(&[call, finish("length")])]).await.results();
    has(&results[0], &["cut off by the output limit"]);
    assert_eq!(w.file("a"), "");
}

#[tokio::test]
async fn a_turn_ends_at_the_step_limit_or_when_it_repeats_itself() {
    let w = World::started().await;
    w.model.on("wander", (0..99).map(|n| calls("list_dir", json!({ "depth": n }))));
    has(&w.ask(OWNER, "wander").await, &["limit of 50 steps"]);
    assert_eq!(w.model.about("wander").len(), 50);

    w.model.on("circle", (0..99).map(|_| calls("list_dir", json!({}))));
    has(&w.ask(OWNER, "circle").await, &["same step 5 times"]);
    assert_eq!(w.model.about("circle").len(), 5);
}

#[tokio::test]
async fn each_request_extends_the_one_before() {
    let mut w = World::started().await;
    let first = w.turn(OWNER, [calls("list_dir", json!({}))]).await;
    w.settle().await;
    w.restart().await;
    let second = w.turn(OWNER, []).await;
    assert_eq!(second.body["tools"], first.body["tools"]);
    assert!(second.messages().starts_with(first.messages()));
}

#[tokio::test]
async fn stop_ends_the_turn_and_leaves_a_valid_history() {
    let w = World::started().await;
    let act = calls("exec", json!({ "command": "touch started; sleep 600" }));
    w.model.on("work", [act.and_calls("write_file", json!({ "path": "later", "content": "x" }))]);
    w.telegram.say(OWNER, "work");
    eventually("the command", || w.workspace().join("started").exists()).await;
    assert_eq!(w.ask(OWNER, "/stop").await, "Stopped.");
    has(&w.turn(OWNER, []).await.text(), &["stopped during this call"]);
    assert_eq!((w.model.about("work").len(), w.file("later")), (1, String::new()));
}

#[tokio::test]
async fn a_message_to_another_chat_joins_its_history_and_silences_nothing() {
    let mut w = World::with_discord().await;
    w.start().await;
    let there = discord::dm(OWNER);
    w.discord.say(OWNER, "hello");
    w.discord.shows(there, "echo hello").await;
    let [by_address, by_name, unknown] = w
        .tools(
            "message",
            [
                json!({ "content": "Build is green", "to": format!("discord:{there}") }),
                json!({ "content": "So are the tests", "to": "terminal" }),
                json!({ "content": "lost", "to": "nowhere" }),
            ],
        )
        .await;
    has(&by_address, &["Queued"]);
    has(&by_name, &["terminal"]);
    has(&unknown, &["no chat is called `nowhere`", &format!("discord:{there} (user1001)")]);
    w.discord.shows(there, "Build is green").await;
    let sent = "SELECT body FROM outbox WHERE state = 'sent' AND body LIKE '%Build is green%'";
    until("the delivery to be recorded", async || w.sql(sent).await.pop()).await;
    w.discord.say(OWNER, "what was that about?");
    has(&w.model.asked("what was that", 0).await.text(), &["Build is green"]);
}

#[tokio::test]
async fn text_that_was_both_sent_and_said_arrives_once() {
    let w = World::started().await;
    w.model.on("twice", [calls("message", json!({ "content": "All done" })), says("All done")]);
    w.telegram.say(OWNER, "twice");
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["All done"]);
}

#[tokio::test]
async fn a_member_has_no_shell_no_other_chat_and_a_workspace_of_their_own() {
    let w = World::started().await;
    w.put("diary", "private");
    let act = calls("exec", json!({ "command": "echo ran" }))
        .and_calls("message", json!({ "content": "forged", "to": format!("telegram:{OWNER}") }))
        .and_calls("read_file", json!({ "path": "diary" }))
        .and_calls("web_fetch", json!({ "url": w.site.html("/", "inside") }));
    let seen = w.turn(MEMBER, [act]).await;
    assert!(!seen.tools().contains(&"exec"));
    let results = seen.results();
    has(&results[0], &["only an owner"]);
    has(&results[1], &["only an owner"]);
    has(&results[2], &["does not exist"]);
    has(&results[3], &["private address"]);
    assert!(w.site.visits("/").is_empty() && w.telegram.sent(OWNER).is_empty());
}
