//! Drafts and their Stop button, and previews that are refused or limited.

use std::time::Duration;

use super::on_discord;
use crate::support::{discord::dm, telegram::*, *};

/// Longer than any test waits, so an answer that sat it out would never come.
const HOUR: u64 = 3600;

/// Starts a turn that streams "Half" and goes on when the gate opens.
fn half_an_answer(w: &World) -> Gate {
    let gate = Gate::default();
    w.model.on("slow", [says("Half").pausing_at(&gate)]);
    gate
}

/// Lets the previews tick a few times.
async fn a_while() {
    tokio::time::sleep(Duration::from_secs(3)).await;
}

#[tokio::test]
async fn a_drafts_stop_button_stops_its_turn_even_in_a_topic_that_the_press_does_not_name() {
    let w = World::started().await;
    half_an_answer(&w);
    w.telegram.say(MEMBER, "slow");
    let draft = w.telegram.called("sendmessagedraft", 1).await;
    w.telegram.press_stop(&draft, draft["draft_id"].clone());
    w.settle().await;
    assert_eq!(w.telegram.texts(MEMBER), ["Stopped."]);

    w.telegram.take_sent();
    let topic = json!({ "message_thread_id": 77, "is_topic_message": true });
    w.telegram.say_in(OWNER, OWNER, "slow", topic);
    let draft = w.telegram.called("sendmessagedraft", 1).await;
    w.telegram.press_stop(&draft, draft["draft_id"].to_string().into());
    assert_eq!(w.telegram.shows(OWNER, "Stopped.").await.request["message_thread_id"], 77);
}

#[tokio::test]
async fn a_running_tool_shows_as_typing_and_not_as_a_draft() {
    let w = World::started().await;
    w.model.on("slow", [calls("exec", json!({ "command": "sleep 600" }))]);
    w.telegram.say(OWNER, "slow");
    w.telegram.called("sendchataction", 2).await;
    assert!(w.telegram.calls("sendmessagedraft").is_empty() && w.telegram.all_sent().is_empty());
    assert_eq!(w.ask(OWNER, "/stop").await, "Stopped.");
}

#[tokio::test]
async fn with_drafts_off_or_refused_the_answer_streams_into_an_edited_message() {
    for (setting, drafts) in [("telegram.drafts = false", 0), ("", 1)] {
        let w = World::started_with(setting).await;
        w.telegram.keep_failing("sendmessagedraft", refusal(400, "Bad Request: PEER_INVALID"));
        let gate = half_an_answer(&w);
        w.telegram.say(OWNER, "slow");
        let preview = w.telegram.shows(OWNER, "Half").await;
        a_while().await;
        gate.open();
        w.settle().await;
        assert_eq!(w.telegram.calls("sendmessagedraft").len(), drafts);
        assert_eq!(w.telegram.called("editmessagetext", 1).await["message_id"], preview.id);
        assert_eq!(w.telegram.texts(OWNER), ["Half"]);
    }
}

#[tokio::test]
async fn a_limit_on_drafts_or_typing_silences_the_chats_previews_and_delays_no_answer() {
    for method in ["sendmessagedraft", "sendchataction"] {
        let w = World::started().await;
        w.telegram.keep_failing(method, rate_limit(HOUR));
        let gate = half_an_answer(&w);
        w.telegram.say(OWNER, "slow");
        w.telegram.called(method, 1).await;
        let topic = json!({ "message_thread_id": 77, "is_topic_message": true });
        w.telegram.say_in(OWNER, OWNER, "slow", topic);
        a_while().await;
        gate.open();
        w.settle().await;
        assert_eq!(w.telegram.texts(OWNER), ["Half", "Half"]);
        assert_eq!(w.telegram.calls(method).len(), 1);
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_edited_in_comes_as_a_new_message() {
    let w = World::started().await;
    w.telegram.keep_failing("editmessagetext", rate_limit(HOUR));
    w.telegram.fail("deletemessage", rate_limit(1));
    let gate = half_an_answer(&w);
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot slow", json!({}));
    let preview = w.telegram.shows(GROUP, "Half").await;
    gate.open();
    let is_replaced = || matches!(&w.telegram.sent(GROUP)[..], [only] if only.id != preview.id);
    eventually("the answer alone", is_replaced).await;
}

#[tokio::test]
async fn on_discord_a_refused_or_limited_preview_is_not_tried_again() {
    let forbidden = (403, json!({ "code": 50013, "message": "Missing Permissions" }));
    let limited = (429, json!({ "message": "Slow down", "retry_after": HOUR, "global": false }));
    for fault in [forbidden, limited] {
        let w = on_discord().await;
        w.discord.state().send_faults.push_back(fault);
        let gate = half_an_answer(&w);
        w.discord.say(OWNER, "slow");
        eventually("the refusal", || w.discord.state().send_faults.is_empty()).await;
        a_while().await;
        assert!(w.discord.all_sent().is_empty());
        gate.open();
        w.discord.shows(dm(OWNER), "Half").await;
        let writes = w
            .discord
            .state()
            .calls
            .clone()
            .into_iter()
            .filter(|(call, _)| call.contains("/messages") && !call.starts_with("GET"));
        assert_eq!(writes.count(), 2);
    }
}
