//! Nothing waits behind slow work, and every failure reaches a person.
//!
//! The slow work waits at a gate that stays shut, so whatever queued behind it would never come.

mod budgets;
mod damage;
mod outbox;
mod parsers;

use crate::{
    http::{answer, client, hook_in, serving},
    process::{is_running, unique_sleep},
    support::{site::Page, *},
};

fn hanging(gate: &Gate) -> Page {
    Page { gate: Some(gate.clone()), ..Page::of("text/html", "fine") }
}

/// Adds watches in one message, and waits for them all.
async fn add_all(w: &World, commands: &[String]) {
    let before = w.sql("SELECT name FROM jobs").await.len();
    for (lines, user) in commands.chunks(5).zip(CROWD.cycle()) {
        w.telegram.say(user, &lines.join("\n"));
    }
    let goal = before + commands.len();
    until("the watches", async || {
        (w.sql("SELECT name FROM jobs").await.len() == goal).then_some(())
    })
    .await;
}

/// With the crowd as owners, so that they may reach any local port.
async fn with_many_owners() -> World {
    let mut w = World::new().await;
    let owners: Vec<i64> = [OWNER].into_iter().chain(CROWD).collect();
    w.set(&format!(
        "web.allow_private = ['127.0.0.1']
         telegram = {{ owners = {owners:?}, members = [{MEMBER}], messages_per_second = 1000 }}"
    ));
    w
}

#[tokio::test]
async fn more_hanging_hosts_than_start_at_once_are_all_asked_and_delay_no_other() {
    let mut w = with_many_owners().await;
    w.start().await;
    let mut sites = Vec::new();
    for _ in 0..80 {
        sites.push(site::Site::start().await);
    }
    let watch = |site: &site::Site| format!("/watch {} every 1s when down", site.html("/", "fine"));
    add_all(&w, &sites.iter().map(watch).collect::<Vec<_>>()).await;
    w.ask(OWNER, &format!("/watch {} every 200ms", w.site.html("/p", "closed"))).await;
    let gate = Gate::default();
    sites.iter().for_each(|site| drop(site.put("/hang", hanging(&gate))));
    sites.iter().for_each(|site| drop(site.put("/", Page::redirect("/hang"))));
    eventually("all to hang", || sites.iter().all(|site| !site.visits("/hang").is_empty())).await;
    w.site.html("/p", "open today");
    w.telegram.shows(OWNER, "+ open today").await;
    // No request has had to time out for that.
    assert_eq!(w.sql("SELECT name FROM jobs WHERE failures > 0").await, [""; 0]);
}

#[tokio::test]
async fn slow_commands_delay_no_heartbeat_and_no_quick_command() {
    let (w, _) = serving().await;
    let slow = format!("[ -e slow ] && touch began-$$-$RANDOM && {}; echo 1", unique_sleep());
    let add = |command: &str| json!({ "action": "add", "command": command, "every": "300ms" });
    w.tools("watch", std::array::from_fn::<_, 10, _>(|_| add(&slow))).await;
    w.tool("watch", add("cat news || true")).await;
    w.put("slow", "");
    let begun = || std::fs::read_dir(w.workspace()).unwrap().count();
    eventually("the slow commands", || begun() > 10).await;
    w.put("news", "the kettle boils");
    w.ask(OWNER, "/watch push every 1s when down name Backup").await;
    w.telegram.shows(OWNER, "Backup is down").await;
    w.telegram.shows(OWNER, "+ the kettle boils").await;
}

#[tokio::test]
async fn a_hanging_watch_command_delays_no_stop_command_or_message() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("ponder", [Act::never()]);
    w.telegram.say(OWNER, "ponder");
    w.model.asked("ponder", 0).await;
    w.telegram.say(OWNER, &format!("/watch {}", w.site.put("/slow", hanging(&gate))));
    eventually("the first check", || !w.site.visits("/slow").is_empty()).await;
    assert_eq!(w.ask(OWNER, "/stop").await, "Stopped.");
    has(&w.ask(OWNER, "/jobs").await, &["There are no jobs"]);
    assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
    gate.open();
    w.telegram.shows(OWNER, "Added job 1").await;
}

#[tokio::test]
async fn a_flood_of_then_turns_delays_nobody_and_loses_no_news() {
    let (w, _) = serving().await;
    w.model.on("Judge it", [Act::never()]);
    let add = json!({ "action": "add", "url": "push", "name": "CI", "then": "Judge it" });
    let hook = hook_in(&w.tool("watch", add).await);
    let client = client();
    for event in 0..103 {
        assert_eq!(answer(client.post(&hook).body(format!("event {event}."))).await.0, 200);
    }
    w.telegram.shows(OWNER, "event 102.\nThe model is too far behind").await;
    assert_eq!(w.ask(MEMBER, "hello").await, "echo hello");
    w.tool("spawn", json!({ "task": "count the nests" })).await;
    w.model.asked("count the nests", 0).await;
    assert_eq!(
        w.model.about("Judge it").iter().filter(|it| it.newest().contains("event")).count(),
        8
    );
    w.telegram.say(OWNER, "/tasks");
    has(&w.telegram.shows(OWNER, "judging the news of job 1 (CI)").await.text, &["70 more"]);

    w.telegram.say(OWNER, "/stop");
    w.telegram.shows(OWNER, "along with 100 job runs").await;
    w.settle().await;
    for event in 0..103 {
        assert_eq!(w.telegram.count(OWNER, &format!("event {event}.")), 1, "{event}");
    }
}

#[tokio::test]
async fn calls_that_a_pause_or_a_removal_drops_are_named() {
    let (w, _) = serving().await;
    w.model.on("Judge it", [Act::never()]);
    let add = json!({ "action": "add", "url": "push", "then": "Judge it" });
    let hook = hook_in(&w.tool("watch", add).await);
    let call = async |body| answer(client().post(&hook).body(body)).await;
    call("one").await;
    call("two").await;
    w.ask(OWNER, "/jobs pause 1").await;
    assert_eq!(call("three").await, (200, "ok, but ignored: the watch is paused\n".to_owned()));
    has(&w.ask(OWNER, "/jobs explain 1").await, &["a call was ignored: the watch is paused"]);
    has(&w.ask(OWNER, "/status").await, &["job runs: 2"]);
    has(&w.ask(OWNER, "/jobs remove 1").await, &["along with 2 unfinished runs"]);
}

#[tokio::test]
async fn a_running_task_is_listed_and_ends_with_stop_or_with_its_job() {
    let w = World::started().await;
    let sleep = unique_sleep();
    w.model.on("Tidy up", [calls("exec", json!({ "command": sleep }))]);
    w.tool("schedule", json!({ "action": "add", "every": "1h", "task": "Tidy up" })).await;
    let start = async || {
        w.ask(OWNER, "/jobs run 1").await;
        eventually("the task's command", || is_running(&sleep)).await;
    };
    start().await;
    has(&w.ask(OWNER, "/tasks").await, &["the run of job 1 (Tidy up)"]);
    has(&w.ask(OWNER, "/stop").await, &["along with 1 job run"]);
    eventually("the command's end", || !is_running(&sleep)).await;
    has(&w.ask(OWNER, "/jobs explain 1").await, &["skipped: it was stopped"]);

    start().await;
    assert!(w.cli(&["jobs", "remove", "1"]).await.0);
    eventually("the command's end", || !is_running(&sleep)).await;
    has(&w.ask(OWNER, "/tasks").await, &["No subagent is running, and no command or job"]);
}

#[tokio::test]
async fn a_person_goes_before_a_programs_wakeups() {
    let (w, url) = serving().await;
    let gate = Gate::default();
    w.ask(OWNER, "hello").await;
    w.model.on("wake 0", [says("first").behind(&gate)]);
    for number in 0..3 {
        let body = json!({ "to": "telegram:1001", "text": format!("wake {number}") });
        let wake = client().post(format!("{url}/api/wake")).bearer_auth(crate::http::TOKEN);
        answer(wake.body(body.to_string())).await;
    }
    w.model.asked("wake 0", 0).await;
    w.telegram.say(OWNER, "me too");
    eventually("the message to be taken in", || w.telegram.is_drained()).await;
    gate.open();
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER)[1..3], ["first", "echo me too"]);
}

#[tokio::test]
async fn one_blip_checks_no_watch_outside_its_own_times() {
    let w = World::started().await;
    for (path, every) in [("/weekly", "monday 9:00"), ("/daily", "1d"), ("/often", "10m")] {
        let add = format!("/watch {} every {every}", w.site.html(path, "same"));
        has(&w.ask(OWNER, &add).await, &["Added"]);
    }
    w.ask(OWNER, &format!("/watch {} every 200ms when down", w.site.html("/p", "up"))).await;
    w.site.put("/p", Page::status(502));
    w.telegram.shows(OWNER, "is down").await;
    let visits = ["/weekly", "/daily", "/often"].map(|path| w.site.visits(path).len().min(2));
    assert_eq!(visits, [1, 1, 2]);
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn checks_that_wait_too_long_turn_health_red_and_are_told_once() {
    let address = free_address();
    let mut w = World::new().await;
    w.set(&format!("http = {{ listen = '{address}', token = '{}' }}", crate::http::TOKEN));
    w.env.push(("LAPWING_FAULT_LATE", "1".into()));
    w.start().await;
    let add = json!({ "action": "add", "url": w.site.html("/p", "fine"), "every": "300ms" });
    w.tools("watch", std::array::from_fn::<_, 10, _>(|_| add.clone())).await;
    let gate = Gate::default();
    w.site.put("/p", hanging(&gate));
    w.telegram.shows(OWNER, "Checks are running late").await;
    let health = async || answer(client().get(format!("http://{address}/healthz"))).await;
    assert_eq!(health().await, (503, "stuck: checks\n".to_owned()));
    has(&w.ask(OWNER, "/status").await, &["had to wait too long"]);
    gate.open();
    until("a 200", async || (health().await.0 == 200).then_some(())).await;
    assert_eq!(w.telegram.count(OWNER, "⚠️ Checks are running late"), 1);
}
