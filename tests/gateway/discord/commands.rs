//! Slash commands: how they are registered, and where they work.

use axum::{http::StatusCode, response::IntoResponse};

use super::chatting;
use crate::support::{discord::*, *};

#[tokio::test]
async fn registration_is_tried_again_and_names_only_the_bots_own_places() {
    let mut w = World::with_discord().await;
    let outage = StatusCode::BAD_GATEWAY.into_response();
    w.discord.state().overrides.push(("PUT applications", outage));
    w.start().await;
    let all = until("the commands", async || w.discord.state().commands.as_array().cloned()).await;
    assert!(!all.is_empty() && w.discord.state().identified == 1);
    for command in all {
        assert_eq!(command["contexts"], json!([0, 1]));
        assert_eq!(command["integration_types"], json!([0]));
    }
}

#[tokio::test]
async fn a_command_is_refused_privately_where_the_bot_is_not() {
    let w = chatting().await;
    let elsewhere = [
        json!({ "context": 2, "channel_id": "5", "channel": { "id": "5", "type": 3 } }),
        json!({ "context": 2, "channel_id": "6", "channel": { "id": "6", "type": 1 } }),
        json!({
            "context": 0, "guild_id": "7", "channel_id": "8", "channel": { "id": "8", "type": 0 },
            "authorizing_integration_owners": { "1": OWNER.to_string() },
        }),
    ];
    for fields in elsewhere {
        w.discord.slash_with(OWNER, "memory", "", fields);
    }
    eventually("the refusals", || w.discord.state().responses.len() == 3).await;
    for response in w.discord.state().responses.clone() {
        has(response["data"]["content"].as_str().unwrap(), &["only in a direct chat with me"]);
        assert_eq!(response["data"]["flags"], 64);
    }
    assert!(w.sql("SELECT body FROM inbox WHERE kind = 'command'").await.is_empty());
}

#[tokio::test]
async fn a_command_works_in_a_categorys_thread_despite_a_cosmetic_field() {
    let mut w = World::with_discord().await;
    w.set(&format!("discord.groups = ['{CATEGORY}']"));
    w.start().await;
    let mut person = user(STRANGER);
    person["avatar_decoration_data"] = json!({ "asset": "a_0", "sku_id": null });
    let fields = json!({
        "context": 0, "guild_id": SERVER.to_string(), "channel_id": THREAD.to_string(),
        "channel": channel(THREAD), "user": null, "member": { "user": person },
    });
    w.discord.slash_with(STRANGER, "remind", "in 1h tea", fields);
    w.discord.shows(THREAD, "Added job 1").await;

    w.discord.state().dispatch("INTERACTION_CREATE", json!({ "id": "1" }));
    w.logs("cannot read an event from Discord: INTERACTION_CREATE").await;
}

#[tokio::test]
async fn doctor_warns_of_an_endpoint_that_takes_the_commands_away() {
    let w = World::with_discord().await;
    w.discord.state().interactions_endpoint_url = Some("https://old.example/hook");
    has(&w.cli(&["doctor"]).await.1, &["warn discord", "clear the Interactions Endpoint URL"]);
}
