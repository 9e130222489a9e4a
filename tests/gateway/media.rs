//! Pictures, files and voice, in and out.

use base64::Engine;

use crate::support::{discord::dm, site::Page, *};

fn send(w: &World, mut fields: Value) {
    fields["text"] = Value::Null;
    w.telegram.say_in(OWNER, OWNER, "", fields);
}

#[tokio::test]
async fn an_album_is_one_turn_with_every_caption_and_pictures_scaled() {
    let w = World::started().await;
    for (caption, width) in [("first", 10), ("second", 4000), ("third", 10)] {
        let photo = w.telegram.upload("photo.png", &picture(width, 10));
        send(&w, json!({ "photo": [photo], "caption": caption, "media_group_id": "9" }));
    }
    let seen = w.model.asked("third", 0).await;
    has(&seen.text(), &["first", "second", "saved as inbox/1-photo.png"]);
    assert!(w.model.seen().len() == 1 && seen.text().matches("data:image/").count() == 3);
    let url = seen.messages()[2]["content"][1]["image_url"]["url"].as_str().unwrap();
    let scaled = base64::prelude::BASE64_STANDARD.decode(url.split_once(',').unwrap().1).unwrap();
    assert_eq!(image::load_from_memory(&scaled).unwrap().width(), 1568);
}

#[tokio::test]
async fn a_model_that_cannot_see_is_told_in_words_and_that_is_remembered() {
    let w = World::started().await;
    w.model.fail(1, Act::refuses(500, json!({ "message": "image input is not supported" })));
    send(&w, json!({ "photo": [w.telegram.upload("p.png", &picture(5, 5))], "caption": "look" }));
    w.settle().await;
    let later = w.turn(OWNER, []).await.text();
    has(&later, &["you cannot see images"]);
    lacks(&later, &["data:image"]);
    assert_eq!(w.model.seen().len(), 3);
}

#[tokio::test]
async fn files_are_saved_safely_and_what_cannot_be_taken_in_is_answered() {
    let w = World::started().await;
    send(&w, json!({ "document": w.telegram.upload("../../a b;$(x).csv", b"1,2") }));
    w.model.asked("inbox/1-a_b___x_.csv", 0).await;
    assert_eq!(w.file("inbox/1-a_b___x_.csv"), "1,2");
    let mut huge = w.telegram.upload("film.mkv", b"");
    huge["file_size"] = 30_000_000.into();
    send(&w, json!({ "document": huge }));
    w.telegram.shows(OWNER, "film.mkv: it is too large; a bot can fetch 20 MB").await;
    send(&w, json!({ "voice": w.telegram.upload("v.oga", b"words") }));
    w.telegram.shows(OWNER, "no transcriber is set up").await;
    assert_eq!(w.model.seen().len(), 1);
    send(&w, json!({ "location": { "latitude": 52.5, "longitude": 13.4 } }));
    w.model.asked("[location: 52.5, 13.4]", 0).await;
    send(&w, json!({ "sticker": { "emoji": "👍" } }));
    w.model.asked("[sticker 👍]", 0).await;
}

#[tokio::test]
async fn voice_notes_are_transcribed_on_both_channels() {
    let mut w = World::with_discord().await;
    w.set("voice.model = 'whisper-1'");
    w.start().await;
    send(&w, json!({ "voice": w.telegram.upload("v.oga", b"buy milk") }));
    w.telegram.shows(OWNER, "[voice note] buy milk").await;
    let url = w.site.put("/voice", Page::of("audio/ogg", "buy eggs"));
    let file = json!({ "id": "1", "filename": "voice-message.ogg", "size": 8, "url": url, "proxy_url": url });
    w.discord.say_in(dm(OWNER), OWNER, "", json!({ "attachments": [file] }));
    w.discord.shows(dm(OWNER), "buy eggs").await;
    assert_eq!(w.model.state().recordings, ["v.ogg", "voice-message.ogg"]);
}

#[tokio::test]
async fn files_go_out_through_the_outbox_as_they_were_when_queued() {
    let mut w = World::with_discord().await;
    w.start().await;
    w.put("chart.png", picture(5, 5));
    w.put("out/data.csv", "1,2");
    w.telegram.state().refusing.insert(MEMBER, telegram::refusal(408, "Request Timeout"));
    for to in ["telegram:2002".to_owned(), format!("discord:{}", discord::GENERAL)] {
        w.tool(
            "message",
            json!({ "content": "Here", "files": ["chart.png", "out/data.csv"], "to": to }),
        )
        .await;
    }
    w.put("out/data.csv", "changed");
    w.telegram.state().refusing.clear();
    w.settle().await;
    for sent in [w.telegram.sent(MEMBER), w.discord.sent(discord::GENERAL)] {
        assert_eq!(
            (sent.len(), &sent[2].file),
            (3, &Some(("data.csv".to_owned(), b"1,2".to_vec())))
        );
    }
    assert_eq!(w.telegram.calls("sendphoto").len(), 1);
}

#[tokio::test]
async fn a_very_long_reply_goes_as_its_opening_and_a_file() {
    let (w, long) = (World::started().await, "A line of the report.\n".repeat(1500));
    w.model.on("report", [says(&long)]);
    w.ask(OWNER, "report").await;
    w.settle().await;
    let sent = w.telegram.sent(OWNER);
    assert!(sent.len() == 2 && sent[1].file.as_ref().unwrap().1 == long.trim().as_bytes());
}
