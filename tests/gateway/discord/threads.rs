//! Threads, and what they have from their channel.

use super::chatting;
use crate::support::{discord::*, *};

#[tokio::test]
async fn a_thread_has_its_channels_memory_and_listening() {
    let w = chatting().await;
    w.model
        .on("note", [calls("memory", json!({ "action": "save", "text": "We meet at the hide" }))]);
    w.discord.say_in(GENERAL, OWNER, &format!("<@{BOT}> note"), json!({}));
    w.model.asked("note", 1).await;
    w.discord.say_in(GENERAL, OWNER, "/listen all", json!({}));
    w.discord.shows(GENERAL, "every message").await;
    w.discord.say_in(THREAD, MEMBER, "unaddressed", json!({}));
    has(&w.model.asked("unaddressed", 0).await.text(), &["We meet at the hide"]);
}

#[tokio::test]
async fn listen_threads_answers_each_question_in_a_thread_of_its_own() {
    let w = chatting().await;
    w.discord.say_in(GENERAL, OWNER, "/listen threads", json!({}));
    w.discord.shows(GENERAL, "thread").await;
    let question = w.discord.say_in(GENERAL, MEMBER, &format!("<@{BOT}> herons?"), json!({}));
    let thread = question["id"].as_str().unwrap().parse().unwrap();
    w.discord.shows(thread, "echo herons?").await;
    w.discord.say_in(thread, MEMBER, "and plovers?", json!({}));
    has(&w.model.asked("and plovers?", 0).await.text(), &["echo herons?"]);
    assert_eq!(w.discord.count(GENERAL, "echo"), 0);
}
