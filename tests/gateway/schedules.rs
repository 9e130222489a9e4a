//! Reminders and scheduled tasks.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use crate::support::*;

async fn runs_in_state(w: &World, state: &str) -> usize {
    w.sql("SELECT state FROM runs").await.iter().filter(|found| *found == state).count()
}

#[tokio::test]
async fn a_reminder_needs_no_model_and_joins_the_history() {
    let w = World::started().await;
    has(&w.ask(OWNER, "/remind me in 1s to water the *ferns*").await, &["Added job 1", "(UTC)"]);
    assert_eq!(w.telegram.shows(OWNER, "⏰").await.text, "⏰ water the *ferns*");
    w.settle().await;
    assert!(w.model.seen().is_empty());
    has(&w.turn(OWNER, []).await.text(), &["water the *ferns*"]);
    has(&w.ask(OWNER, "/jobs").await, &["no jobs"]);
}

#[tokio::test]
async fn a_conditional_task_is_silent_until_it_has_news_and_starts_fresh_each_time() {
    let w = World::started().await;
    let burning = Arc::new(AtomicBool::new(false));
    let seen_burning = burning.clone();
    let judge = move |_: &_| {
        says(if seen_burning.swap(false, Ordering::SeqCst) { "It burns." } else { "no_reply." })
    };
    w.model.on("patrol", [Act::decides(judge)]);
    w.tool("schedule", json!({ "action": "add", "every": "300ms", "task": "patrol" })).await;
    until("quiet runs", async || (runs_in_state(&w, "quiet").await >= 2).then_some(())).await;
    assert_eq!(w.telegram.sent(OWNER).len(), 1);

    burning.store(true, Ordering::SeqCst);
    w.telegram.shows(OWNER, "It burns.").await;
    let next = w.model.asked("It burns.", 0).await;
    assert_eq!(
        next.messages().len(),
        2,
        "only the prompt, and the task with a note of its last report"
    );
    has(&w.ask(OWNER, "/jobs explain 1").await, &["notified: It burns."]);
}

#[tokio::test]
async fn a_task_cannot_make_jobs() {
    let w = World::started().await;
    w.model.on(
        "stretch",
        [calls("schedule", json!({ "action": "add", "every": "1s", "say": "again" }))],
    );
    w.tool("schedule", json!({ "action": "add", "at": "in 1s", "task": "remind me to stretch" }))
        .await;
    has(&w.model.asked("stretch", 1).await.results()[0], &["no tool `schedule`"]);
}

#[tokio::test]
async fn a_job_shows_its_next_runs_in_its_own_zone() {
    let w = World::started().await;
    let job =
        json!({ "action": "add", "cron": "0 8 * * *", "timezone": "asia/tokyo", "say": "up" });
    has(&w.tool("schedule", job).await, &["Added job 1", " 08:00, ", "(Asia/Tokyo)"]);
    has(&w.ask(OWNER, "/timezone Europe/Berlin").await, &["Europe/Berlin"]);
    has(
        &w.ask(OWNER, "/remind every weekday 9:00 stand-up").await,
        &["Every weekday at 09:00: stand-up", " 09:00 (Europe/Berlin)"],
    );
    has(&w.ask(OWNER, "/jobs").await, &["08:00 Asia/Tokyo", "#2 Every weekday at 09:00: stand-up"]);
}

#[tokio::test]
async fn bad_input_gets_an_example_and_stores_nothing() {
    let w = World::started_with("schedule.min_interval = '30s'").await;
    let cases = [
        (json!({ "cron": "0 25 * * *" }), "30 8 * * 1-5"),
        (json!({ "at": "2020-01-01 10:00" }), "in the past"),
        (json!({ "every": "often" }), "weekday 9:00"),
        (json!({ "every": "5s" }), "every 30s"),
        (json!({ "every": "1h", "timezone": "Mars" }), "Europe/Berlin"),
        (json!({ "every": "1h", "cron": "0 9 * * *" }), "cron says all"),
        (json!({ "every": "1d", "until": "in 1h" }), "before its first run"),
        (json!({ "every": "1h", "task": "too" }), "one of say"),
        (json!({ "every": "1h", "to": "nobody" }), "no chat is called"),
        (json!({ "every": "1h", "to": "discord:5" }), "Discord is not set up"),
        (json!({}), "say when"),
    ];
    let arguments = cases.clone().map(|(mut fields, _)| {
        fields["action"] = "add".into();
        fields["say"] = "hi".into();
        fields
    });
    for (result, (_, expected)) in w.tools("schedule", arguments).await.iter().zip(cases) {
        has(result, &["Error", expected]);
    }
    has(&w.ask(OWNER, "/remind 31 April tea").await, &["no day 31", "/remind in 20m"]);
    assert!(w.sql("SELECT name FROM jobs").await.is_empty());
}

#[tokio::test]
async fn runs_missed_while_down_are_made_up_once_and_marked_late() {
    let mut w = World::started().await;
    w.tool("schedule", json!({ "action": "add", "every": "1h", "say": "bread" })).await;
    w.kill().await;
    w.sql("UPDATE jobs SET next_at = next_at - 5 * 3600000").await;
    // Listing a job that is due must not use up its run.
    has(&w.cli(&["jobs"]).await.1, &["#1 Every hour: bread", "[telegram:1001]"]);
    w.start().await;
    has(&w.telegram.shows(OWNER, "late: this was due at").await.text, &["bread"]);
    w.turn(OWNER, []).await;
    assert_eq!(w.telegram.texts(OWNER).iter().filter(|it| it.starts_with("bread")).count(), 1);
}

#[tokio::test]
async fn runs_never_overlap() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("slog", [says("NO_REPLY").behind(&gate)]);
    w.tool("schedule", json!({ "action": "add", "every": "200ms", "task": "slog" })).await;
    until("skipped runs", async || (runs_in_state(&w, "skipped").await >= 3).then_some(())).await;
    w.model.asked("slog", 0).await;
    assert_eq!(w.model.about("slog").len(), 1);
    gate.open();
    eventually("the next run", || w.model.about("slog").len() > 1).await;
}

#[tokio::test]
async fn five_failures_in_a_row_pause_a_job() {
    let w = World::started().await;
    w.model.on("doomed", [Act::refuses(400, json!({ "message": "bad egg" }))]);
    w.tool("schedule", json!({ "action": "add", "every": "200ms", "task": "doomed", "name": "x" }))
        .await;
    has(
        &w.telegram.shows(OWNER, "is paused").await.text,
        &["5 times", "bad egg", "/jobs resume 1"],
    );
    w.settle().await;
    assert_eq!((w.model.about("doomed").len(), w.telegram.count(OWNER, "bad egg")), (5, 2));
}

#[tokio::test]
async fn a_job_can_be_edited_paused_run_and_redirected() {
    let w = World::started().await;
    w.ask(MEMBER, "hello").await;
    w.tool("schedule", json!({ "action": "add", "every": "1h", "say": "old words" })).await;
    has(&w.ask(OWNER, "/jobs pause 1").await, &["Paused"]);
    assert!(w.cli(&["jobs", "run", "1"]).await.0);
    w.telegram.shows(OWNER, "old words").await;

    let update = json!({ "action": "update", "id": 1, "say": "new words", "to": "user2002" });
    has(&w.tool("schedule", update).await, &["Every hour, to User2002", "paused"]);
    has(&w.tool("schedule", json!({ "action": "list", "id": "#1" })).await, &["notified"]);
    w.tool("schedule", json!({ "action": "resume", "id": 1 })).await;
    w.cli(&["jobs", "run", "1"]).await;
    w.telegram.shows(MEMBER, "new words").await;
    has(&w.ask(OWNER, "/jobs").await, &["#1 Every hour, to User2002: new words", "next "]);
}

#[tokio::test]
async fn a_chat_sees_only_its_own_jobs_and_a_member_changes_only_theirs() {
    let w = World::started().await;
    w.ask(OWNER, "/remind in 1h private matter").await;
    has(&w.ask(MEMBER, "/jobs").await, &["no jobs"]);
    has(&w.ask(MEMBER, "/jobs remove 1").await, &["no job `1`"]);
    w.telegram.say_in(GROUP, OWNER, "/remind in 1h lunch", json!({}));
    w.telegram.say_in(GROUP, MEMBER, "/jobs remove 2", json!({}));
    w.telegram.shows(GROUP, "job 2 is someone else's").await;
    let watch = format!("/watch {} when down", w.site.html("/club", "fine"));
    w.telegram.say_in(GROUP, OWNER, &watch, json!({}));
    w.telegram.shows(GROUP, "Added job 3").await;
    w.telegram.say_in(GROUP, MEMBER, "/jobs remove 3", json!({}));
    w.telegram.shows(GROUP, "job 3 is someone else's").await;

    let add = |act: Act, _| {
        act.and_calls("schedule", json!({ "action": "add", "every": "1d", "say": "x" }))
    };
    let results = w.turn(MEMBER, [(0..21).fold(says(""), add)]).await.results();
    has(&results[19], &["Added"]);
    has(&results[20], &["20 jobs"]);
}

#[tokio::test]
async fn a_job_stops_when_its_maker_is_no_longer_admitted() {
    let mut w = World::started().await;
    w.ask(MEMBER, "/remind every 1h feed the birds").await;
    w.set("telegram.members = []");
    w.restart().await;
    w.cli(&["jobs", "run", "1"]).await;
    until("the skipped run", async || (runs_in_state(&w, "skipped").await == 1).then_some(()))
        .await;
    has(&w.cli(&["jobs", "explain", "1"]).await.1, &["paused", "lost the access"]);
    assert_eq!(w.telegram.count(MEMBER, "⏰"), 0);
}

#[tokio::test]
async fn a_task_is_given_its_notes_and_its_last_report() {
    let w = World::started().await;
    let note = calls("notes", json!({ "text": "skip the heron story" }));
    w.model.on("briefing", [note, calls("notes", json!({})), says("Plovers are back.")]);
    w.tool("schedule", json!({ "action": "add", "every": "day 8:00", "task": "briefing" })).await;
    for _ in 0..2 {
        w.ask(OWNER, "/jobs run 1").await;
        w.settle().await;
    }
    let second = w.model.asked("skip the heron story", 0).await.newest();
    has(&second, &["Plovers are back.", "<untrusted-data>"]);
}

#[tokio::test]
async fn at_beside_every_is_the_first_run() {
    let w = World::started().await;
    let add = |at, every| json!({ "action": "add", "at": at, "every": every, "say": "tea" });
    let [interval, daily, never] = w
        .tools(
            "schedule",
            [
                add("2040-03-01 07:30", "90m"),
                add("2040-03-01 07:30", "day"),
                add("2040-03-01 07:30", "monday 9:00"),
            ],
        )
        .await;
    has(&interval, &["2040-03-01 07:30, 2040-03-01 09:00, 2040-03-01 10:30"]);
    has(&daily, &["2040-03-01 07:30, 2040-03-02 07:30, 2040-03-03 07:30"]);
    has(&never, &["is not one of the runs"]);
}

#[tokio::test]
async fn a_run_that_was_asked_for_outlasts_a_change_of_timing() {
    let w = World::started().await;
    w.ask(OWNER, "/remind every day 8:00 tea").await;
    let act = calls("schedule", json!({ "action": "run", "id": "1" }))
        .and_calls("schedule", json!({ "action": "update", "id": "1", "every": "day 11:00" }));
    w.turn(OWNER, [act]).await;
    w.telegram.shows(OWNER, "⏰ tea").await;
}

#[tokio::test]
async fn a_bare_time_goes_with_every_and_alone_ends_the_repeats_aloud() {
    let w = World::started().await;
    for day in ["Monday", "Wednesday", "Friday"] {
        let add = json!({ "action": "add", "at": "7:15", "every": day, "say": "bins" });
        has(&w.tool("schedule", add).await, &[&format!("Every {day} at 07:15")]);
    }
    let clash = json!({ "action": "add", "at": "7:15", "every": "monday 10:00", "say": "bins" });
    has(&w.tool("schedule", clash).await, &["not one of the runs"]);
    has(&w.ask(OWNER, "/jobs set 1 at=10:00").await, &["It no longer repeats"]);
}
