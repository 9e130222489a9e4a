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
    let w = World::started().await;
    let long = "A line of the report.\n".repeat(1500);
    w.model.on("report", [says(&long)]);
    w.ask(OWNER, "report").await;
    w.settle().await;
    let sent = w.telegram.sent(OWNER);
    assert!(sent.len() == 2 && sent[1].file.as_ref().unwrap().1 == long.trim().as_bytes());
}

#[tokio::test]
async fn a_gif_keeps_moving_and_an_empty_file_holds_nothing_up() {
    let w = World::started().await;
    w.put("wave.gif", b"GIF89a");
    w.put("none.txt", "");
    w.tool("message", json!({ "content": "Here", "files": ["none.txt", "wave.gif"] })).await;
    let sent = w.telegram.sent(OWNER);
    has(&sent[1].text, &["none.txt is empty"]);
    assert_eq!(sent[2].file.as_ref().unwrap().0, "wave.gif");
    assert!(w.telegram.calls("sendphoto").is_empty());
}

#[tokio::test]
async fn a_bot_api_server_of_ones_own_has_its_files_read_from_the_named_folder_only() {
    let mut w = World::started().await;
    let folder = w.root.path().join("server");
    let documents = folder.join(telegram::TOKEN).join("documents");
    std::fs::create_dir_all(&documents).unwrap();
    std::fs::write(documents.join("file_0"), "tide table").unwrap();
    let outside = w.root.path().join("private");
    std::fs::write(&outside, "not for the chat").unwrap();
    std::os::unix::fs::symlink(&outside, documents.join("link")).unwrap();
    let answer = async |w: &World, path: std::path::PathBuf| {
        w.telegram.take_sent();
        w.telegram.state().path_on_disk = Some(path);
        let mut file = w.telegram.upload("tides.txt", b"");
        file["file_size"] = 1.into();
        send(w, json!({ "document": file }));
        w.settle().await;
        let text = w.telegram.texts(OWNER).concat();
        lacks(&text, &["TestToken"]);
        text
    };
    has(&answer(&w, "documents/file_0".into()).await, &["HTTP 404", "--local"]);
    let told = answer(&w, documents.join("file_0")).await;
    has(&told, &["HTTP 404", "telegram.files_dir", folder.to_str().unwrap()]);

    w.set(&format!("telegram.files_dir = '{}'", folder.display()));
    w.restart().await;
    has(&answer(&w, outside).await, &["outside telegram.files_dir"]);
    for escape in [folder.join("../private"), documents.join("link")] {
        has(&answer(&w, escape).await, &["cannot read it from telegram.files_dir"]);
    }
    assert!(w.model.seen().is_empty());
    has(&answer(&w, documents.join("file_0")).await, &["saved as inbox/6-tides.txt"]);
    assert_eq!(w.file("inbox/6-tides.txt"), "tide table");
}
