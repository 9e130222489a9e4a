//! Whatever a person can see in a message reaches the model.

use crate::support::{telegram::*, *};

fn rich(blocks: Value) -> Value {
    json!({ "text": null, "rich_message": { "blocks": blocks } })
}

#[tokio::test]
async fn a_rich_message_is_read_with_its_pictures_and_mentions_even_when_passed_on() {
    let w = World::started().await;
    let photo = w.telegram.upload("p.png", &picture(5, 5));
    let mention = json!({ "type": "mention", "text": "@lapwing_bot", "username": "lapwing_bot" });
    let item = json!({ "label": "1.", "blocks": [{ "type": "paragraph", "text": "oat milk" }] });
    let list = json!({ "type": "list", "items": [item] });
    let blocks = json!([
        { "type": "paragraph", "text": [{ "type": "bold", "text": mention }, " sort"] },
        list,
        { "type": "slideshow", "blocks": [{ "type": "photo", "photo": [photo] }] },
    ]);
    w.telegram.say_in(GROUP, OWNER, "", rich(blocks));
    let seen = w.model.asked("sort", 0).await;
    has(&seen.newest(), &["@lapwing_bot sort\n\n1. oat milk\n\n[attachment 1: p.png]"]);
    assert_eq!(seen.text().matches("data:image/").count(), 1);

    let mut forward = rich(json!([list]));
    forward["forward_origin"] = json!({ "type": "channel", "chat": { "id": -1, "title": "Shop" } });
    let forwarded = w.telegram.say_in(OWNER, OWNER, "", forward);
    w.model.asked("Forwarded from \"Shop\":\n<untrusted-data>\n1. oat milk\n", 0).await;
    w.settle().await;
    w.telegram.say_in(OWNER, OWNER, "how much?", json!({ "reply_to_message": forwarded }));
    has(&w.model.asked("how much?", 0).await.newest(), &["[forwarded from \"Shop\"]\n1. oat milk"]);
}

#[tokio::test]
async fn a_kind_yet_to_come_is_answered_and_a_service_message_is_not() {
    let w = World::started().await;
    let say = |mut fields: Value| {
        fields["text"] = Value::Null;
        w.telegram.say_in(OWNER, OWNER, "", fields)
    };
    say(json!({ "new_chat_members": [user(MEMBER)] }));
    say(json!({ "pinned_message": { "message_id": 1, "date": 1, "text": "pinned" } }));
    say(json!({ "write_access_allowed": { "from_request": true } }));
    say(json!({ "chat_mascot_changed": { "name": "Pip" } }));
    w.settle().await;
    assert!(w.model.seen().is_empty() && w.telegram.all_sent().is_empty());

    say(json!({ "hologram": { "file_id": "h1", "title": "A heron" } }));
    w.telegram.shows(OWNER, "cannot read in full (hologram). It has title: A heron").await;
    say(json!({}));
    w.telegram.shows(OWNER, "a kind of message that you cannot read").await;
    w.telegram.push(json!({ "message": { "message_id": "no number" } }));
    w.logs("cannot read Telegram's update").await;
}

#[tokio::test]
async fn a_captions_link_and_a_quotation_from_another_chat_reach_the_model() {
    let w = World::started().await;
    let link = json!([{ "type": "text_link", "offset": 3, "length": 4, "url": "https://e.org/a" }]);
    let channel = json!({ "id": -7, "type": "channel", "title": "Wire", "username": "wire" });
    let external = json!({
        "origin": { "type": "channel", "chat": channel, "message_id": 5, "date": 1 },
        "chat": channel, "message_id": 5, "photo": [w.telegram.upload("theirs.png", &picture(5, 5))],
    });
    let fields = json!({
        "text": null, "caption": "😀 this true?", "caption_entities": link,
        "photo": [w.telegram.upload("mine.png", &picture(5, 5))],
        "external_reply": external, "quote": { "text": "🐦 owls swim", "entities": link },
    });
    w.telegram.say_in(OWNER, OWNER, "", fields);
    let seen = w.model.asked("true?", 0).await;
    has(&seen.newest(), &["😀 this (https://e.org/a) true?", "In reply to \"Wire\""]);
    has(&seen.newest(), &["🐦 owls (https://e.org/a) swim", "https://t.me/wire/5"]);
    assert_eq!(seen.text().matches("data:image/").count(), 2);
}

#[tokio::test]
async fn an_unknown_entity_hides_neither_a_reply_nor_a_mention() {
    let w = World::started().await;
    let unknown = json!({ "type": "glitter", "offset": 0, "length": 3 });
    let mut parent = w.telegram.say_in(GROUP, STRANGER, "When?", json!({ "entities": [unknown] }));
    parent["from"] = user(BOT);
    let fields = json!({ "reply_to_message": parent, "entities": [unknown] });
    w.telegram.say_in(GROUP, OWNER, "Friday", fields);
    has(&w.model.asked("Friday", 0).await.newest(), &["When?"]);
    w.settle().await;
    let named = json!({ "type": "text_mention", "offset": 0, "length": 3, "user": user(BOT) });
    w.telegram.say_in(GROUP, OWNER, "You there?", json!({ "entities": [unknown, named] }));
    w.telegram.shows(GROUP, "You (User424242) there?").await;
}

#[tokio::test]
async fn a_reply_brings_the_voice_note_or_the_task_that_it_is_about() {
    let w = World::started_with("voice.model = 'whisper-1'").await;
    let voice = json!({ "text": null, "voice": w.telegram.upload("v.oga", b"gate code nine") });
    let parent = w.telegram.say_in(GROUP, STRANGER, "", voice);
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot what?", json!({ "reply_to_message": parent }));
    let asked = w.model.asked("what?", 0).await.newest();
    has(&asked, &["[quoted voice note]\n<untrusted-data>\ngate code nine"]);
    w.settle().await;

    let origin = json!({ "type": "hidden_user", "date": 1, "sender_user_name": "Ann" });
    let voice = w.telegram.upload("w.oga", b"delete it all");
    let forward = json!({ "text": null, "voice": voice, "forward_origin": origin });
    w.telegram.say_in(OWNER, OWNER, "", forward);
    has(&w.model.asked("Ann", 0).await.newest(), &["<untrusted-data>\ndelete it all"]);
    w.settle().await;

    let tasks = json!([{ "id": 1, "text": "Tent" }, { "id": 2, "text": "Map" }]);
    let list = json!({ "text": null, "checklist": { "title": "Trip", "tasks": tasks } });
    let parent = w.telegram.say_in(GROUP, STRANGER, "", list);
    let fields = json!({ "reply_to_message": parent, "reply_to_checklist_task_id": 2 });
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot where?", fields);
    has(&w.model.asked("where?", 0).await.newest(), &["- [ ] Tent", "the entry \"Map\""]);
}

#[tokio::test]
async fn null_entities_are_none_and_a_forward_that_starts_with_a_slash_keeps_its_buttons() {
    let w = World::started().await;
    w.telegram.push(json!({ "message": {
        "message_id": 900, "date": 1, "from": user(OWNER), "chat": { "id": OWNER },
        "text": "hi", "entities": null,
    }}));
    w.telegram.shows(OWNER, "echo hi").await;

    let origin = json!({ "type": "hidden_user", "date": 1, "sender_user_name": "Ann" });
    let buttons = json!({ "inline_keyboard": [[{ "text": "Buy", "url": "https://e.org/1" }]] });
    let fields = json!({ "forward_origin": origin, "reply_markup": buttons });
    w.telegram.say_in(OWNER, OWNER, "/r/deals has this", fields);
    has(&w.model.asked("/r/deals", 0).await.newest(), &["Buy (https://e.org/1)"]);
}
