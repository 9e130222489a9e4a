//! Receiving from Telegram, and its faults.

mod reading;

use crate::support::{telegram::*, *};

#[tokio::test]
async fn a_redelivered_message_is_answered_once() {
    let mut w = World::started().await;
    let message = w.telegram.say(OWNER, "hello");
    w.settle().await;
    w.restart().await;
    w.telegram.push(json!({ "message": message }));
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["echo hello"]);
}

#[tokio::test]
async fn unfamiliar_updates_stop_nothing_and_lose_no_words() {
    let w = World::started().await;
    w.telegram.push(json!({ "from_the_future": { "id": 1 } }));
    w.telegram.say_in(OWNER, OWNER, "", json!({ "text": null, "new_service_message": {} }));
    let unknown = json!({ "entities": [{ "type": "hologram", "offset": 0, "length": 1 }] });
    w.telegram.say_in(OWNER, OWNER, "still here", unknown);
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["echo still here"]);
}

#[tokio::test]
async fn a_group_is_answered_only_when_it_addresses_the_bot() {
    let w = World::started_with(&format!("telegram.groups = [{GROUP}]")).await;
    let say = |from, text, fields| w.telegram.say_in(GROUP, from, text, fields);
    say(OWNER, "chatter", json!({}));
    say(OWNER, "/help@other_bot", json!({}));
    say(OWNER, "/roll", json!({}));
    say(
        OWNER,
        "@lapwing_bot anonymous",
        json!({ "sender_chat": { "id": GROUP, "type": "supergroup" } }),
    );
    let mut earlier = say(STRANGER, "😀 @LAPWING_BOT mention", json!({}));
    w.settle().await;
    earlier["from"] = user(BOT);
    say(MEMBER, "reply", json!({ "reply_to_message": earlier }));
    w.settle().await;
    say(OWNER, "/timezone@Lapwing_Bot Asia/Tokyo", json!({}));
    w.settle().await;
    let texts = w.telegram.texts(GROUP);
    assert_eq!(texts[..2], ["echo 😀 @\u{2060}LAPWING_BOT mention", "echo reply"]);
    assert!(texts.len() == 3 && texts[2].contains("Asia/Tokyo"), "{texts:?}");
}

#[tokio::test]
async fn only_a_real_topic_gets_a_thread_id() {
    let w = World::started().await;
    for (text, fields, thread) in [
        ("general", json!({ "message_thread_id": 1, "is_topic_message": true }), Value::Null),
        ("chain", json!({ "message_thread_id": 55 }), Value::Null),
        ("topic", json!({ "message_thread_id": 77, "is_topic_message": true }), 77.into()),
    ] {
        w.telegram.say_in(GROUP, OWNER, &format!("@lapwing_bot {text}"), fields);
        assert_eq!(w.telegram.shows(GROUP, text).await.request["message_thread_id"], thread);
    }
    lacks(&w.model.asked("topic", 0).await.text(), &["chain"]);
}

#[tokio::test]
async fn refused_markup_is_sent_again_as_plain_text() {
    let w = World::started().await;
    w.model.on("mail", [says("**From:** Ann, `a < b`")]);
    w.telegram
        .fail("sendmessage", refusal(400, "Bad Request: can't parse entities: Unexpected end tag"));
    assert_eq!(w.ask(OWNER, "mail").await, "From: Ann, a < b");
    assert!(w.telegram.sent(OWNER)[0].request["parse_mode"].is_null());
}

#[tokio::test]
async fn a_conflict_is_explained_and_polling_recovers() {
    let mut w = World::new().await;
    w.telegram.state().has_webhook = true;
    w.start().await;
    w.logs("removing the Telegram bot's webhook").await;
    w.telegram.keep_failing("getupdates", refusal(409, CONFLICT));
    // This ends the poll that is open, if there is one.
    w.telegram.say(OWNER, "first");
    let status = async || w.cli(&["status"]).await.1;
    let cause = "another program is using this bot's token (409";
    until("the conflict in the status", async || status().await.contains(cause).then_some(()))
        .await;
    w.telegram.stop_failing("getupdates");
    w.telegram.shows(OWNER, "echo first").await;
    assert_eq!(w.ask(OWNER, "second").await, "echo second");
    has(&w.ask(OWNER, "/status").await, &["Telegram: connected"]);
}

#[tokio::test]
async fn a_stalled_poll_is_noticed_and_restarted() {
    let w = World::started().await;
    w.telegram.fail("getupdates", Fault::Hold(Gate::default()));
    w.ask(OWNER, "first").await;
    w.settle().await;
    assert_eq!(w.ask(OWNER, "second").await, "echo second");
    has(&w.log(), &["Telegram retrying: no answer"]);
    lacks(&w.log(), &["TestToken"]);
}

#[tokio::test]
async fn a_bad_token_stops_telegram_and_discord_says_so() {
    let mut w = World::with_discord().await;
    w.start().await;
    w.discord.say(OWNER, "hello");
    w.discord.shows(discord::dm(OWNER), "echo hello").await;
    w.kill().await;
    w.set("telegram.token = '424242:revoked'");
    w.launch();
    has(&w.discord.shows(discord::dm(OWNER), "Telegram has stopped").await.text, &["@BotFather"]);
    w.discord.say(OWNER, "still there?");
    w.discord.shows(discord::dm(OWNER), "echo still there?").await;
}

#[tokio::test]
async fn a_group_keeps_its_history_jobs_and_members_under_a_new_id() {
    const NEW: i64 = -100_600;
    const NEWER: i64 = -100_700;
    let w = World::started_with(&format!("telegram.groups = [{GROUP}]")).await;
    w.telegram.say_in(GROUP, STRANGER, "@lapwing_bot before", json!({}));
    w.telegram.say_in(GROUP, STRANGER, "/remind in 1h lunch", json!({}));
    w.settle().await;
    w.telegram.say_in(GROUP, OWNER, "", json!({ "text": null, "migrate_to_chat_id": NEW }));
    w.telegram.say_in(NEW, STRANGER, "@lapwing_bot after", json!({}));
    w.telegram.shows(NEW, "after").await;
    has(&w.model.asked("after", 0).await.text(), &["before"]);

    // This time only a refused send tells of the move.
    let why = "Bad Request: group chat was upgraded to a supergroup chat";
    w.telegram
        .state()
        .refusing
        .insert(NEW, Fault::Refuse(400, why, json!({ "migrate_to_chat_id": NEWER })));
    w.cli(&["jobs", "run", "1"]).await;
    w.telegram.shows(NEWER, "lunch").await;
}
