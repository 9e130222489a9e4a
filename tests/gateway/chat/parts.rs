//! What a person sends as one thing is one question with one answer.

use crate::support::*;

const NOON: i64 = 1_800_000_000;

fn write(w: &World, chat: i64, text: &str, date: i64) {
    w.telegram.say_in(chat, OWNER, text, json!({ "date": date }));
}

fn forward(w: &World, chat: i64, from: i64, text: &str, date: i64) {
    let origin = json!({ "type": "hidden_user", "date": 1, "sender_user_name": "Ann" });
    w.telegram.say_in(chat, from, text, json!({ "date": date, "forward_origin": origin }));
}

/// An item of an album in the group, with or without the caption that mentions the bot.
fn photo(w: &World, album: &str, caption: Option<&str>) {
    let entities = caption.map(|_| json!([{ "type": "mention", "offset": 0, "length": 12 }]));
    let fields = json!({
        "text": null, "photo": [w.telegram.upload("p.png", &picture(2, 2))],
        "media_group_id": album, "caption": caption, "caption_entities": entities,
    });
    w.telegram.say_in(GROUP, OWNER, "", fields);
}

async fn confirmed(w: &World) {
    eventually("the updates to be confirmed", || w.telegram.is_drained()).await;
}

fn pictures_seen(w: &World) -> Vec<usize> {
    w.model.seen().iter().map(|seen| seen.text().matches("data:image/").count()).collect()
}

#[tokio::test]
async fn an_album_in_a_group_is_whole_wherever_its_mention_is() {
    for mention in 0..3 {
        let w = World::started().await;
        photo(&w, "other", None);
        for item in 0..3 {
            photo(&w, "9", (item == mention).then_some("@lapwing_bot compare"));
            confirmed(&w).await;
        }
        w.settle().await;
        assert_eq!(pictures_seen(&w), [3]);
        assert_eq!(w.telegram.texts(GROUP).len(), 1);
    }
}

#[tokio::test]
async fn an_album_survives_a_restart_before_or_after_its_mention() {
    for mention in [0, 2] {
        let mut w = World::started().await;
        w.model.on("compare", [Act::never()]);
        let caption = |item| (item == mention).then_some("@lapwing_bot compare");
        photo(&w, "9", caption(0));
        confirmed(&w).await;
        w.kill().await;
        w.model.on("compare", [says("Alike.")]);
        (1..3).for_each(|item| photo(&w, "9", caption(item)));
        w.start().await;
        w.settle().await;
        assert_eq!(pictures_seen(&w).last(), Some(&3));
        assert_eq!(w.telegram.texts(GROUP).len(), 1);
    }
}

#[tokio::test]
async fn a_forward_supersedes_the_call_about_its_comment() {
    for (chat, comment) in [(OWNER, "translate this"), (GROUP, "@lapwing_bot translate this")] {
        let w = World::started().await;
        w.model.on("translate", [Act::never()]);
        w.model.on("ferry", [says("La navette.")]);
        write(&w, chat, comment, NOON);
        w.model.asked("translate", 0).await;
        forward(&w, chat, OWNER, "the ferry", NOON + 1);
        w.settle().await;
        assert_eq!(w.telegram.texts(chat), ["La navette."]);
        let asked = w.model.asked("ferry", 0).await.text();
        assert_eq!(asked.matches("translate this").count(), 1);
    }
}

#[tokio::test]
async fn of_a_backlog_only_the_parts_of_one_thing_share_an_answer() {
    let mut w = World::new().await;
    for cue in ["ferry", "tram", "bus"] {
        w.model.on(cue, [says(cue)]);
    }
    write(&w, OWNER, "hello", NOON);
    write(&w, OWNER, "translate this", NOON);
    forward(&w, OWNER, OWNER, "the ferry", NOON);
    forward(&w, OWNER, OWNER, "the tram", NOON + 1);
    write(&w, OWNER, "thanks", NOON + 1);
    forward(&w, OWNER, OWNER, "the bus", NOON + 60);
    w.start().await;
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["echo hello", "tram", "echo thanks", "bus"]);
    assert_eq!(w.model.seen().len(), 4);
}

#[tokio::test]
async fn in_a_group_a_later_forward_or_someone_elses_is_not_part_of_the_question() {
    let mut w = World::new().await;
    write(&w, GROUP, "@lapwing_bot hello", NOON);
    forward(&w, GROUP, MEMBER, "the ferry", NOON);
    forward(&w, GROUP, OWNER, "the tram", NOON + 60);
    w.start().await;
    w.settle().await;
    assert_eq!(w.telegram.texts(GROUP), ["echo @\u{2060}lapwing_bot hello"]);
    lacks(&w.model.seen()[0].text(), &["ferry", "tram"]);
}

#[tokio::test]
async fn a_split_paste_is_whole_wherever_its_mention_is() {
    let cases = [(OWNER, "", ""), (GROUP, "@lapwing_bot ", ""), (GROUP, "", " @lapwing_bot")];
    for (chat, opening, ending) in cases {
        let w = World::started().await;
        let log = "heron ".repeat(670);
        for part in [format!("{opening}{log}"), log, format!("the end{ending}")] {
            write(&w, chat, &part, NOON);
            confirmed(&w).await;
        }
        w.settle().await;
        assert_eq!(
            w.telegram.texts(chat),
            [format!("echo the end{ending}").replace('@', "@\u{2060}")]
        );
        assert_eq!(w.model.asked("the end", 0).await.text().matches("heron").count(), 1340);
    }
}

#[tokio::test]
async fn a_turn_drops_only_a_few_calls_and_later_parts_are_still_answered() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("piece", [says("Read.").behind(&gate)]);
    for number in 0..4 {
        forward(&w, OWNER, OWNER, &format!("piece {number}"), NOON);
        w.model.asked(&format!("piece {number}"), 0).await;
    }
    forward(&w, OWNER, OWNER, "piece 4", NOON);
    confirmed(&w).await;
    gate.open();
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["Read.", "Read."]);
    assert_eq!(w.model.seen().len(), 5);
}
