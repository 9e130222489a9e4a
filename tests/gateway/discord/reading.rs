//! Whatever a person can see in a message reaches the model.

use super::chatting;
use crate::support::{discord::*, site::Page, *};

/// Another app's message, with `fields` laid over it.
fn posted(fields: Value) -> Value {
    let mut message = json!({
        "id": "77", "channel_id": GENERAL.to_string(), "type": 0, "content": "",
        "author": { "id": "4242", "username": "monitor", "bot": true },
        "timestamp": "2026-01-01T00:00:00Z", "tts": false, "pinned": false, "mentions": [],
        "mention_everyone": false, "mention_roles": [], "attachments": [], "embeds": [],
    });
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

fn replying_to(fields: Value) -> Value {
    json!({ "type": 19, "referenced_message": posted(fields) })
}

fn forwarding(fields: Value) -> Value {
    json!({ "message_snapshots": [{ "message": posted(fields) }] })
}

/// Writes in a server, and returns what the model is given.
async fn read(w: &World, text: &str, mut fields: Value) -> String {
    let before = w.model.seen().len();
    let mut mentions = fields["mentions"].as_array().cloned().unwrap_or_default();
    mentions.push(user(BOT));
    fields["mentions"] = mentions.into();
    w.discord.say_in(GENERAL, OWNER, &format!("<@{BOT}> {text}"), fields);
    let seen = until("a request", async || w.model.seen().into_iter().nth(before)).await;
    w.settle().await;
    seen.newest()
}

fn file(w: &World, name: &str, kind: &str, content: &str) -> Value {
    let url = w.site.put(&format!("/{name}"), Page::of(kind, content));
    json!({
        "id": "1", "filename": name, "size": content.len(), "url": url, "proxy_url": url,
        "content_type": kind, "duration_secs": 2.5,
    })
}

#[tokio::test]
async fn embeds_components_polls_and_stickers_are_read_in_replies_and_forwards() {
    let w = chatting().await;
    let embed = json!({ "embeds": [{
        "author": { "name": "Builds" }, "title": "Build failed", "url": "https://ci.example/7",
        "description": "Disk full", "fields": [{ "name": "Runner", "value": "seven" }],
        "footer": { "text": "nightly" },
    }]});
    let button = json!({ "type": 2, "style": 5, "label": "Logs", "url": "https://ci.example/log" });
    let layout = json!({ "flags": 1 << 15, "components": [{ "type": 17, "components": [
        { "type": 9, "components": [{ "type": 10, "content": "Deploy paused" }], "accessory": button },
        { "type": 14 },
        { "type": 12, "items": [{ "media": { "url": "https://ci.example/graph.png" } }] },
        { "type": 99 },
    ]}]});
    let poll = json!({
        "sticker_items": [{ "id": "5", "name": "Wave", "format_type": 1 }],
        "poll": {
            "question": { "text": "Which day?" }, "allow_multiselect": false, "layout_type": 1,
            "answers": [{ "answer_id": 1, "poll_media": { "text": "Friday" } }],
            "results": {
                "is_finalized": false,
                "answer_counts": [{ "id": 1, "count": 4, "me_voted": false }],
            },
        },
    });
    let cases: [(Value, &[&str]); 3] = [
        (embed, &["Builds\nBuild failed\nhttps://ci.example/7\nDisk full\nRunner: seven\nnightly"]),
        (
            layout,
            &[
                "Deploy paused\n[button Logs https://ci.example/log]",
                "graph.png]\n[a component that could not be read]",
            ],
        ),
        (poll, &["[sticker Wave]", "[poll: Which day?]\n- Friday (votes: 4)"]),
    ];
    for (fields, expected) in cases {
        has(&read(&w, "why?", replying_to(fields.clone())).await, expected);
        has(&read(&w, "why?", forwarding(fields)).await, expected);
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_named_and_spoils_nothing_else() {
    let w = chatting().await;
    let mut author = user(OWNER);
    author["avatar_decoration_data"] = json!({ "asset": "a_0", "sku_id": null });
    let mut fields = replying_to(json!({ "embeds": [7, { "title": "Still here" }] }));
    fields["author"] = author;
    fields["poll"] = "odd".into();
    has(
        &read(&w, "look", fields).await,
        &["Still here\n[an embed that could not be read]", "look\n[a poll that could not be read]"],
    );
    let deleted = json!({ "type": 19, "referenced_message": null });
    has(&read(&w, "and this?", deleted).await, &["a message that was deleted"]);
}

#[tokio::test]
async fn mentions_are_named_and_a_role_made_later_is_known() {
    let w = chatting().await;
    for (id, name, tags) in
        [("55", "Ringers", json!({})), ("56", "lapwing", json!({ "bot_id": BOT.to_string() }))]
    {
        let role = json!({
            "id": id, "name": name, "color": 0, "hoist": false, "managed": false, "position": 1,
            "colors": { "primary_color": 0 }, "permissions": "0", "tags": tags,
        });
        let created = json!({ "guild_id": SERVER.to_string(), "role": role });
        w.discord.state().dispatch("GUILD_ROLE_CREATE", created);
    }
    let text = format!("ask <@{MEMBER}> and <@&55> in <#{GENERAL}> by <t:86400:R>, not <@0>");
    has(
        &read(&w, &text, json!({ "mentions": [user(MEMBER)] })).await,
        &[
            "ask @user2002 and @Ringers in #general (discord:800002) by 1970-01-02 00:00 UTC, not <@0>",
        ],
    );
    w.discord.say_in(GENERAL, OWNER, "<@&56> by role", json!({ "mention_roles": ["56"] }));
    w.discord.shows(GENERAL, "echo by role").await;
}

#[tokio::test]
async fn a_video_is_saved_and_a_quoted_voice_note_is_transcribed_as_data() {
    let mut w = World::with_discord().await;
    w.set("voice.model = 'whisper-1'");
    w.start().await;
    let video = json!({ "attachments": [file(&w, "clip.mp4", "video/mp4", "frames")] });
    has(&read(&w, "keep", video).await, &["saved as inbox/1-clip.mp4"]);
    assert!(w.model.state().recordings.is_empty());

    let voice =
        json!({ "flags": 1 << 13, "attachments": [file(&w, "a.ogg", "audio/ogg", "eggs")] });
    for fields in [replying_to(voice.clone()), forwarding(voice)] {
        has(&read(&w, "sum up", fields).await, &["[quoted voice note]\n<untrusted-data>\neggs"]);
    }
}

#[tokio::test]
async fn a_forward_and_the_comment_after_it_are_one_question_in_a_server() {
    let w = chatting().await;
    w.discord.say_in(GENERAL, OWNER, "", forwarding(json!({ "content": "Ferry at six" })));
    w.discord.say_in(GENERAL, OWNER, &format!("<@{BOT}> translate"), json!({}));
    let asked = w.model.asked("translate", 0).await.text();
    has(&asked, &["Ferry at six"]);
    lacks(&asked, &["Said in the group"]);
    w.settle().await;
    assert_eq!(w.discord.texts(GENERAL), ["echo translate"]);
}

#[tokio::test]
async fn a_message_with_nothing_readable_is_marked_as_such() {
    let w = chatting().await;
    w.discord.say_in(dm(OWNER), OWNER, "", json!({ "hologram": { "text": "Hi" } }));
    w.model.asked("[a message that could not be read]", 0).await;
}
