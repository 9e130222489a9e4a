//! Discord's gateway, and its faults.

mod commands;
mod limits;
mod reading;
mod threads;

use std::time::Duration;

use crate::support::{discord::*, *};

async fn chatting() -> World {
    let mut w = World::with_discord().await;
    w.start().await;
    answered(&w, "hello").await;
    w.settle().await;
    w
}

async fn answered(w: &World, text: &str) {
    w.discord.say(OWNER, text);
    w.discord.shows(dm(OWNER), &format!("echo {text}")).await;
}

/// What people wrote, in the order in which it was stored.
async fn stored(w: &World) -> Vec<String> {
    let rows = w.sql("SELECT body FROM inbox WHERE kind = 'message' ORDER BY id").await;
    rows.iter()
        .map(|body| body.parse::<Value>().unwrap()["text"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn a_server_is_answered_on_mention_and_a_thread_is_admitted_by_its_parent() {
    let mut w = World::with_discord().await;
    w.set(&format!("discord.groups = ['{GENERAL}']"));
    w.start().await;
    let say = |channel, text: &str, fields| w.discord.say_in(channel, STRANGER, text, fields);
    say(GENERAL, "chatter", json!({}));
    say(GENERAL, &format!("<@{BOT}> pinned"), json!({ "type": 6 }));
    say(
        GENERAL,
        &format!("<@&{BOT_ROLE}> by role"),
        json!({ "mention_roles": [BOT_ROLE.to_string()] }),
    );
    w.discord.shows(GENERAL, "echo by role").await;
    say(THREAD, &format!("<@{BOT}> @everyone"), json!({ "reactions": "unreadable" }));
    let reply = w.discord.shows(THREAD, "echo @everyone").await;
    assert_eq!(reply.request["allowed_mentions"]["parse"], json!([]));
    assert_eq!(stored(&w).await, ["by role", "@everyone"]);
}

#[tokio::test]
async fn a_category_admits_the_threads_of_its_channels() {
    let mut w = World::with_discord().await;
    w.set(&format!("discord.groups = ['{CATEGORY}']"));
    w.start().await;
    w.discord.say_in(THREAD, STRANGER, &format!("<@{BOT}> hello"), json!({}));
    w.discord.shows(THREAD, "echo hello").await;
}

#[tokio::test]
async fn the_gateway_is_reached_and_resumed_through_the_proxy() {
    let mut w = World::with_discord().await;
    // The name exists nowhere, and the stand-in serves as the proxy that knows it.
    w.discord.state().gateway_url = Some("ws://gateway.test".to_owned());
    w.set(&format!("proxy = '{}'", w.discord.url()));
    w.start().await;
    answered(&w, "hello").await;
    w.discord.disconnect(Some(4000));
    answered(&w, "meanwhile").await;
    assert_eq!(w.discord.state().resumed, 1);
}

#[tokio::test]
async fn an_event_of_any_size_passes() {
    let w = chatting().await;
    w.discord.say_in(dm(OWNER), OWNER, "padded", json!({ "padding": "x".repeat(200_000) }));
    w.discord.shows(dm(OWNER), "echo padded").await;
}

#[tokio::test]
async fn a_burst_is_taken_in_gateway_order() {
    let w = chatting().await;
    w.model.on("burst", [Act::never()]);
    let burst: Vec<String> = (0..300).map(|n| format!("burst {n}")).collect();
    burst.iter().for_each(|text| w.discord.say(OWNER, text));
    let all =
        until("the burst", async || Some(stored(&w).await).filter(|all| all.len() > 300)).await;
    assert_eq!(all[1..], burst);
}

#[tokio::test]
async fn a_dropped_connection_is_resumed() {
    let w = chatting().await;
    w.discord.disconnect(Some(4000));
    answered(&w, "meanwhile").await;
    assert_eq!(w.discord.state().identified, 1);
    assert_eq!(w.discord.state().resumed, 1);
}

#[tokio::test]
async fn a_session_that_cannot_be_resumed_is_given_up_and_nothing_is_missed() {
    for code in [None, Some(4000)] {
        let w = chatting().await;
        w.discord.state().close_at_resume = Some(code);
        w.discord.disconnect(Some(4000));
        answered(&w, "meanwhile").await;
        let api = w.discord.state();
        // A fourth can slip through as the session is being ended.
        assert!(api.identified == 2 && (1..=4).contains(&api.resume_tries), "{}", api.resume_tries);
    }
}

#[tokio::test]
async fn reconnections_are_spaced_out() {
    let mut w = World::with_discord().await;
    w.discord.state().refuse_connections = true;
    w.launch();
    eventually("a second try", || w.discord.state().connections.len() >= 2).await;
    has(&w.ask(OWNER, "/status").await, &["Discord: retrying", "HTTP 502"]);
    let tries = w.discord.state().connections.clone();
    assert!(tries[1] - tries[0] > Duration::from_secs(2));
    w.discord.state().refuse_connections = false;
    w.logs("Discord connected").await;
}

#[tokio::test]
async fn missed_messages_are_read_in_order_before_live_ones() {
    let mut w = chatting().await;
    w.kill().await;
    w.model.on("missed", [Act::never()]);
    let mut expected: Vec<String> = (0..230).map(|n| format!("missed {n}")).collect();
    expected.iter().for_each(|text| w.discord.say(OWNER, text));
    w.start().await;
    w.discord.say(OWNER, "live");
    expected.push("live".to_owned());
    let all = until("the live message", async || {
        Some(stored(&w).await).filter(|all| all.ends_with(&["live".into()]))
    })
    .await;
    assert_eq!(all[1..], expected);
}

#[tokio::test]
async fn a_chat_whose_history_fails_keeps_its_place_and_delays_no_other() {
    let mut w = chatting().await;
    w.kill().await;
    w.discord.say(OWNER, "missed");
    w.discord.state().history_fails_for = Some(dm(OWNER));
    w.start().await;
    w.discord.say(OWNER, "live");
    w.discord.say(MEMBER, "other");
    w.discord.shows(dm(MEMBER), "echo other").await;
    w.logs("will be read later").await;
    w.kill().await;
    w.discord.state().history_fails_for = None;
    w.start().await;
    w.discord.shows(dm(OWNER), "echo live").await;
    assert_eq!(stored(&w).await, ["hello", "other", "missed", "live"]);
}

#[tokio::test]
async fn a_fault_that_needs_a_person_stops_discord_alone_and_names_the_fix() {
    for (code, fix) in [
        (4014, "Message Content"),
        (4004, "DISCORD_BOT_TOKEN"),
        (4010, "shard as invalid"),
        (4011, "more servers than"),
        (4012, "version of its API"),
    ] {
        let mut w = World::with_discord().await;
        w.discord.state().close_at_identify = Some(code);
        w.start().await;
        has(&w.telegram.shows(OWNER, "Discord has stopped").await.text, &[fix]);
        has(&w.ask(OWNER, "/status").await, &["Discord: stopped", "Telegram: connected"]);
        assert_eq!(w.discord.state().identified, 1);
    }
}

#[tokio::test]
async fn a_crash_loop_leaves_the_last_identify_calls_unspent() {
    let mut w = World::with_discord().await;
    w.discord.state().identifies_left = Some(30);
    for starts in 1..=3 {
        w.launch();
        eventually("the warning", || w.log().matches("only 30 of today's").count() == starts).await;
        w.kill().await;
    }
    assert!(w.discord.state().connections.is_empty());
}

#[tokio::test]
async fn a_lost_response_sends_no_twin_and_a_rate_limit_is_obeyed() {
    let w = chatting().await;
    let limited =
        json!({ "message": "You are being rate limited.", "retry_after": 1.5, "global": false });
    w.discord.state().send_faults.extend([(429, limited), (502, Value::Null)]);
    answered(&w, "once").await;
    w.settle().await;
    assert_eq!(w.discord.count(dm(OWNER), "echo once"), 1);
    let api = w.discord.state();
    let sends: Vec<_> = api
        .calls
        .iter()
        .filter(|call| call.0.starts_with("POST") && call.0.ends_with("messages"))
        .collect();
    assert!(sends.len() == 4 && sends[2].1 - sends[1].1 >= Duration::from_millis(1500));
}

#[tokio::test]
async fn a_refused_send_is_parked_with_its_remedy() {
    let w = chatting().await;
    w.discord
        .state()
        .send_faults
        .push_back((403, json!({ "code": 50013, "message": "Missing Permissions" })));
    w.discord.say_in(GENERAL, OWNER, &format!("<@{BOT}> hi"), json!({}));
    let notice = w.discord.shows(dm(OWNER), "could not be delivered").await;
    has(&notice.text, &["#general", "Missing Permissions", "send messages"]);
}
