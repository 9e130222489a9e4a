//! Whatever comes in takes effect or is named in an error, and what was stored is said back.

mod feeds;
mod pages;
mod sites;

use crate::support::*;

async fn without_a_model() -> World {
    let mut w = World::new().await;
    w.config.remove("model");
    w.start().await;
    w
}

/// Adds a watch that is checked several times a second, and returns the answer.
async fn watch(w: &World, source_and_clauses: &str) -> String {
    w.ask(OWNER, &format!("/watch {source_and_clauses} every 150ms")).await
}

/// Lets a few more checks pass, and returns what the owner has been told apart from answers.
async fn notices_after_more_checks(w: &World, path: &str) -> Vec<String> {
    w.site.visited(path, 5).await;
    w.settle_outbox().await;
    let is_notice = |text: &String| text.starts_with(['🔔', '🔴', '🟢', '⚠']);
    w.telegram.texts(OWNER).into_iter().filter(is_notice).collect()
}

#[tokio::test]
async fn a_reminder_is_said_back_in_words_and_keeps_its_hours() {
    let w = without_a_model().await;
    w.skip_to(6);
    let answer = w.ask(OWNER, "/remind me to take the pills every day at 8 a.m. and 8 p.m.").await;
    has(&answer, &["Added job 1. Every day at 08:00 and 20:00: take the pills\nNext: "]);
    has(&w.ask(OWNER, "/jobs").await, &["#1 Every day at 08:00 and 20:00: take the pills"]);
    for (hour, count) in [(8, 1), (20, 2)] {
        w.skip_to(hour);
        eventually("the reminder", || w.telegram.count(OWNER, "⏰ take the pills") == count).await;
    }
    let twin = w.ask(OWNER, "/remind daily 8:00 and 20:00 take the pills").await;
    has(&twin, &["Added job 2", "Job 1 does the same"]);
}

#[tokio::test]
async fn a_time_that_is_not_read_whole_goes_to_the_model_or_is_refused() {
    let typed = "/remind friday before lunch call the vet";
    let w = without_a_model().await;
    has(&w.ask(OWNER, typed).await, &["That did not work", "`before`"]);
    assert!(w.sql("SELECT name FROM jobs").await.is_empty());

    let w = World::started().await;
    let add = json!({ "action": "add", "at": "friday 11:30", "say": "call the vet" });
    w.model.on("before lunch", [calls("schedule", add), says("It is set.")]);
    has(&w.ask(OWNER, typed).await, &["It is set.\n\n🧾 Added job 1"]);
    has(&w.ask(OWNER, "/jobs").await, &["On Friday ", "at 11:30: call the vet"]);
}

#[tokio::test]
async fn each_command_of_a_message_is_carried_out_and_stray_words_are_named() {
    let w = without_a_model().await;
    w.telegram.say(OWNER, "/remind in 1h soak\nthe beans\n/remind in 2h boil them");
    w.telegram.shows(OWNER, "Added job 2").await;
    has(&w.ask(OWNER, "/jobs").await, &[": soak the beans", ": boil them"]);
    has(&w.cli(&["chat", "-m", "/timezone\n/quiet"]).await.1, &["UTC", "no quiet hours"]);
    let price = w.site.html("/p", "<p class=price>12,50 €</p>");
    let dear = w.site.html("/d", "<h1>Piano</h1><p class=price>1.450,00 €</p>");
    for (typed, named) in [
        (format!("/watch {price} when down status 401"), "`status 401` has no effect"),
        (format!("/watch {price} select .price when below 10%"), "`10%` is a percentage"),
        (format!("/watch {price} select .price when below 1k"), "`1k` is not one plain number"),
        (format!("/watch {price} select .price when below $10"), "`$10` is in another currency"),
        (format!("/watch {dear} when below 1.200"), "for thousands write 1200"),
        ("/jobs pause 1 untill monday".to_owned(), "`untill monday` has no effect"),
        ("/jobs puase 1".to_owned(), "did you mean /jobs pause 1?"),
        ("/jobs remove 1 until friday".to_owned(), "only a pause or a snooze has an end"),
        ("/new topic".to_owned(), "`topic` has no effect"),
        ("/stop now".to_owned(), "I ignored `now`"),
    ] {
        has(&w.ask(OWNER, &typed).await, &[named]);
    }
    assert_eq!(w.sql("SELECT name FROM jobs").await.len(), 2);
}

#[tokio::test]
async fn an_idle_argument_stops_a_job_and_is_named_by_other_tools() {
    let w = World::started().await;
    let [unknown, idle, added] = w
        .tools(
            "schedule",
            [
                json!({ "action": "add", "evrey": "1h", "at": "in 1h", "say": "x" }),
                json!({ "action": "remove", "id": "1", "every": "1h" }),
                json!({ "action": "add", "every": "1h", "say": "x", "flavour": null, "cron": "" }),
            ],
        )
        .await;
    has(&unknown, &["nothing was run", "`evrey` (did you mean `every`?)"]);
    has(&idle, &["nothing was run", "`every` (no effect with remove)"]);
    has(&added, &["Added job 1"]);
    let same = json!({ "action": "update", "id": "1", "every": "60m", "say": "x" });
    has(&w.tool("schedule", same).await, &["Nothing changed in job 1"]);
    let written =
        w.tool("write_file", json!({ "path": "a", "content": "b", "append": true })).await;
    has(&written, &["Ignored arguments: `append`"]);
    assert_eq!(w.file("a"), "b");
    has(
        &w.tool("message", json!({ "content": "hi", "silent": true })).await,
        &["Queued", "`silent`"],
    );
    has(&w.tool("message", json!({ "text": "hi" })).await, &["content is empty", "`text`"]);
}

#[tokio::test]
async fn a_pause_with_an_end_resumes_even_after_a_restart() {
    let mut w = World::started().await;
    w.ask(OWNER, "/remind every 10m stretch").await;
    w.ask(OWNER, "/remind every 10m blink").await;
    has(&w.ask(OWNER, "/jobs pause 1 for 2h").await, &["Paused job 1 (stretch) until "]);
    has(
        &w.tool("schedule", json!({ "action": "pause", "id": 2, "until": "in 2h" })).await,
        &["until"],
    );
    w.ask(OWNER, "/jobs pause 2").await;
    has(&w.ask(OWNER, "/jobs pause 2").await, &["Nothing changed"]);
    w.settle().await;
    w.restart().await;
    w.skip(TimeDelta::minutes(121));
    let states = async || w.sql("SELECT state FROM jobs ORDER BY id").await;
    until("the pause to end", async || (states().await == ["active", "paused"]).then_some(()))
        .await;
    assert_eq!(w.telegram.count(OWNER, "⏰"), 0);
}

#[tokio::test]
async fn lists_show_what_is_down_or_holding_and_the_first_check_is_a_run() {
    let w = without_a_model().await;
    let gone = w.site.put("/gone", site::Page::status(503));
    let up = w.site.html("/up", "<p class=price>£30</p>");
    let answer = w.ask(OWNER, &format!("/watch {up} when down name Shop")).await;
    has(
        &answer,
        &[&format!("Added job 1 (Shop). Every 5 minutes: check {up}, and tell when it goes down")],
    );
    lacks(&answer, &["is down"]);
    has(&w.ask(OWNER, "/jobs explain 1").await, &["The last check found it up", "the first check"]);
    w.ask(OWNER, &format!("/watch {gone} when down name Wiki")).await;
    w.ask(OWNER, &format!("/watch {up} select .price when below 40 name Hoe")).await;
    has(&w.ask(OWNER, "/jobs").await, &["– down since ", "– below 40 since "]);
    has(&w.ask(OWNER, &format!("/watch {up} ignore ^Ad")).await, &["lines that match ^Ad"]);
    let status = w.ask(OWNER, "/status").await;
    has(&status, &["#2 Wiki: down since ", "#3 Hoe: below 40 since "]);
    lacks(&status, &["Shop"]);
}

#[tokio::test]
async fn a_full_memory_says_so() {
    let w = World::started().await;
    assert_eq!(w.ask(OWNER, "/memory save I keep bees").await, "Saved.");
    w.put("MEMORY.md", "- an old fact\n".repeat(600));
    has(&w.ask(OWNER, "/memory save I keep hens").await, &["Saved, but MEMORY.md is full"]);
}
