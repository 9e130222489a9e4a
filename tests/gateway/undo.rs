//! Taking words back: `/undo`, `/retry` and edited questions.

use crate::support::*;

#[tokio::test]
async fn undo_hides_an_exchange_keeps_it_stored_and_says_what_stays_done() {
    let w = World::started().await;
    has(&w.ask(OWNER, "/undo").await, &["nothing"]);
    w.ask(OWNER, "herons").await;
    let write = calls("write_file", json!({ "path": "list.txt", "content": "eggs" }));
    w.model.on("plovers", [write, says("Noted down.")]);
    w.ask(OWNER, "plovers").await;
    has(&w.ask(OWNER, "/undo").await, &["“plovers”", "stay done", "list.txt"]);
    let seen = w.turn(OWNER, []).await.text();
    has(&seen, &["herons", "stays done"]);
    lacks(&seen, &["plovers", "Noted down."]);
    has(&w.sql("SELECT body FROM entries").await.concat(), &["Noted down."]);
}

#[tokio::test]
async fn retry_asks_the_same_without_the_first_answer() {
    let w = World::started().await;
    w.model.on("riddle", [says("first try")]);
    w.ask(OWNER, "riddle").await;
    w.model.on("riddle", [says("second try")]);
    assert_eq!(w.ask(OWNER, "/retry").await, "second try");
    let seen = w.model.seen().pop().unwrap().text();
    assert_eq!((seen.matches("riddle").count(), seen.contains("first try")), (1, false));
}

#[tokio::test]
async fn a_member_cannot_undo_anothers_exchange() {
    let w = World::started().await;
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot herons", json!({}));
    w.telegram.shows(GROUP, "bot herons").await;
    w.telegram.say_in(GROUP, MEMBER, "/undo", json!({}));
    w.telegram.shows(GROUP, "someone else's").await;
}

fn edit(w: &World, mut message: Value, text: &str) {
    message["text"] = text.into();
    message["edit_date"] = 1_800_000_001.into();
    w.telegram.push(json!({ "edited_message": message }));
}

#[tokio::test]
async fn a_question_is_answered_as_edited_unless_it_has_its_answer() {
    let w = World::started().await;
    w.model.on("Prais", [Act::never()]);
    w.model.on("Paris", [says("Sunny.")]);
    let question = w.telegram.say(OWNER, "weather in Prais");
    w.model.asked("Prais", 0).await;
    edit(&w, question.clone(), "weather in Paris");
    w.settle().await;
    edit(&w, question, "weather in Rome");
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["Sunny."]);
}
