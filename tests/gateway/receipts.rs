//! What Lapwing adds to an answer: receipts for jobs, and the pictures that it embeds.

use crate::support::*;

#[tokio::test]
async fn each_job_that_a_turn_changes_gets_a_line_that_the_model_never_sees() {
    let w = World::started().await;
    w.ask(OWNER, "/remind in 2h tea").await;
    let act = calls("schedule", json!({ "action": "add", "every": "day 8:00", "say": "pills" }))
        .and_calls("schedule", json!({ "action": "remove", "id": "1" }))
        .and_calls("schedule", json!({ "action": "add", "every": "often", "say": "never" }));
    w.model.on("arrange", [act, says("Done.")]);
    let answer = w.ask(OWNER, "arrange").await;
    let lines: Vec<&str> = answer.lines().filter(|line| !line.is_empty()).collect();
    assert_eq!(
        lines,
        ["Done.", "🧾 Added job 2. Every day at 08:00: pills", "🧾 Removed job 1 (tea)"]
    );
    lacks(&w.turn(OWNER, []).await.text(), &["🧾"]);
}

#[tokio::test]
async fn a_model_cannot_write_one_and_a_turn_that_fails_keeps_its_own() {
    let w = World::started().await;
    w.model.on("pretend", [says("It is set.\n\n🧾 Added job 7. Every day at 08:00: pills")]);
    lacks(&w.ask(OWNER, "pretend").await, &["🧾"]);

    let add = calls("schedule", json!({ "action": "add", "at": "in 2h", "say": "tea" }));
    w.model.on("stumble", [add, Act::refuses(400, json!({ "message": "bad egg" }))]);
    has(&w.ask(OWNER, "stumble").await, &["bad egg", "🧾 Added job 1"]);
}

#[tokio::test]
async fn an_embedded_picture_is_sent_and_a_missing_one_is_named() {
    let w = World::started().await;
    w.put("out/plot 1.png", picture(8, 8));
    let answer = "![Nests](out/plot%201.png) and ![Eggs](eggs.png), not `![x](out/y.png)`";
    w.model.on("draw", [says(answer)]);
    w.telegram.say(OWNER, "draw");
    w.settle().await;
    let sent = w.telegram.sent(OWNER);
    let files: Vec<_> = sent.iter().filter_map(|sent| sent.file.clone()).collect();
    assert_eq!(files, [("plot 1.png".to_owned(), picture(8, 8))]);
    has(&w.telegram.texts(OWNER).concat(), &["Nests and Eggs (no picture: ", "![x](out/y.png)"]);
}

#[tokio::test]
async fn a_picture_with_spaces_in_its_name_is_sent_once() {
    let w = World::started().await;
    w.put("my chart é.png", picture(8, 8));
    w.model.on("draw", [says("![Nests](my chart é.png) and ![again](./my chart é.png)")]);
    w.telegram.say(OWNER, "draw");
    w.settle().await;
    let files: Vec<_> = w.telegram.sent(OWNER).into_iter().filter_map(|sent| sent.file).collect();
    assert_eq!(files, [("my chart é.png".to_owned(), picture(8, 8))]);
}

#[tokio::test]
async fn several_changes_to_one_job_are_all_in_its_line() {
    let w = World::started().await;
    w.ask(OWNER, "/remind every day 8:00 tea").await;
    w.ask(OWNER, "/remind every day 9:00 walk").await;
    let act = calls("schedule", json!({ "action": "update", "id": "1", "every": "day 7:00" }))
        .and_calls("schedule", json!({ "action": "pause", "id": "1" }))
        .and_calls("schedule", json!({ "action": "pause", "id": "2" }))
        .and_calls("schedule", json!({ "action": "update", "id": "2", "every": "day 6:00" }));
    w.model.on("arrange", [act, says("Done.")]);
    has(
        &w.ask(OWNER, "arrange").await,
        &[
            "🧾 Updated, then paused job 1. Every day at 07:00: tea",
            "🧾 Paused, then updated job 2. Every day at 06:00: walk",
        ],
    );
}
