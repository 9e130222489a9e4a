//! Discord's rate limits.

use std::time::Duration;

use axum::{http::StatusCode, response::IntoResponse};

use super::chatting;
use crate::support::{discord::*, *};

#[tokio::test]
async fn the_allowance_in_the_headers_is_never_exceeded() {
    let w = chatting().await;
    w.discord.state().send_limit = Some((1, Duration::from_millis(700)));
    w.model.on("long", [says(&format!("{} END", "word ".repeat(1000)))]);
    w.discord.say(OWNER, "long");
    w.discord.shows(dm(OWNER), "END").await;
    w.settle().await;
    assert_eq!(w.discord.count(dm(OWNER), "word"), 1000);
    assert_eq!(w.discord.state().sends_over_limit, 0);
}

#[tokio::test]
async fn a_block_by_cloudflare_pauses_every_chat_but_no_slash_command() {
    let w = chatting().await;
    w.discord.say(MEMBER, "hello");
    w.discord.shows(dm(MEMBER), "echo hello").await;
    w.settle().await;
    let page = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "600")], "<html>Error 1015</html>");
    w.discord.state().overrides.push(("POST channels/701001/messages", page.into_response()));
    w.discord.say(OWNER, "first");
    w.logs("to discord:701001 will be tried again: rate limited").await;
    w.discord.say(MEMBER, "second");
    w.logs("to discord:702002 will be tried again: rate limited").await;
    assert_eq!(w.discord.texts(dm(MEMBER)), ["echo hello"]);

    w.discord.slash(OWNER, "status", "");
    eventually("the first response", || w.discord.state().responses.len() == 1).await;
}
