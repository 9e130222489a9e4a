//! What takes hours or days, tested by moving the gateway's clock.

#![cfg(any(debug_assertions, feature = "failpoints"))]

use rustix::process::{Signal, kill_process};

use crate::support::{site::Page, telegram::rate_limit, *};

async fn until_empty(w: &World, query: &str) {
    until(query, async || w.sql(query).await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn quiet_hours_hold_a_notice_until_they_end() {
    let mut w = World::new().await;
    w.skip_to(1);
    w.start().await;
    w.ask(OWNER, "/quiet 23:00-07:00").await;
    w.ask(OWNER, &format!("/watch {} every 150ms", w.site.html("/p", "old"))).await;
    w.site.html("/p", "new");
    until("the held notice", async || w.sql("SELECT 'held' FROM alerts").await.pop()).await;

    w.skip_to(6);
    w.site.visited("/p", 3).await;
    w.settle().await;
    assert_eq!(w.telegram.count(OWNER, "+ new"), 0);

    w.skip_to(7);
    w.telegram.shows(OWNER, "+ new").await;
}

#[tokio::test]
async fn a_long_rate_limit_is_waited_out() {
    let w = World::started().await;
    w.telegram.fail("sendmessage", rate_limit(3600));
    w.telegram.say(OWNER, "hello");
    let postponed = "SELECT error FROM outbox WHERE not_before > 0";
    until("the wait to be stored", async || w.sql(postponed).await.pop()).await;

    w.skip(TimeDelta::minutes(55));
    assert_eq!(w.ask(MEMBER, "meanwhile").await, "echo meanwhile");
    assert!(w.telegram.sent(OWNER).is_empty());

    w.skip(TimeDelta::minutes(5));
    w.telegram.shows(OWNER, "echo hello").await;
}

#[tokio::test]
async fn queues_are_kept_for_a_week_ended_jobs_for_a_month_and_history_for_ever() {
    let mut w = World::started().await;
    w.ask(OWNER, "my cat is Marmalade").await;
    w.ask(OWNER, "/remind in 200ms tea").await;
    w.telegram.shows(OWNER, "⏰ tea").await;
    w.settle().await;

    w.skip(TimeDelta::days(8));
    w.restart().await;
    until_empty(&w, "SELECT body FROM inbox UNION ALL SELECT body FROM outbox").await;
    assert_eq!(w.sql("SELECT state FROM jobs").await, ["done"]);

    w.skip(TimeDelta::days(23));
    w.restart().await;
    until_empty(&w, "SELECT state FROM jobs").await;
    has(&w.turn(OWNER, []).await.text(), &["Marmalade"]);
}

#[tokio::test]
async fn a_snoozed_reminder_comes_again_in_ten_minutes() {
    let w = World::started().await;
    w.ask(OWNER, "/remind in 200ms tea").await;
    w.telegram.press(OWNER, &w.telegram.shows(OWNER, "⏰ tea").await, "Snooze");
    w.telegram.shows(OWNER, "remind you again").await;
    w.skip(TimeDelta::minutes(10));
    eventually("the reminder again", || w.telegram.count(OWNER, "⏰ tea") == 2).await;
}

#[tokio::test]
async fn a_snoozed_watch_rests_for_an_hour_and_a_paused_one_for_good() {
    let w = World::started().await;
    w.ask(OWNER, &format!("/watch {} every 200ms", w.site.html("/p", "first"))).await;
    // The checks of this one show that the scheduler has seen each move of the clock.
    w.ask(OWNER, &format!("/watch {} every 200ms", w.site.html("/other", "same"))).await;
    let visits_after = async |length| {
        w.site.visited("/other", 2).await;
        let before = w.site.visits("/p").len();
        w.skip(length);
        w.site.visited("/other", 3).await;
        w.site.visits("/p").len() - before
    };
    w.site.html("/p", "second");
    let notice = w.telegram.shows(OWNER, "+ second").await;

    w.telegram.press(OWNER, &notice, "Snooze");
    w.telegram.shows(OWNER, "Snoozed job 1 until").await;
    w.site.html("/p", "third");
    assert_eq!(visits_after(TimeDelta::minutes(55)).await, 0);
    w.skip(TimeDelta::minutes(5));
    w.telegram.shows(OWNER, "+ third").await;

    w.telegram.press(OWNER, &notice, "Pause");
    w.telegram.shows(OWNER, "Paused job 1").await;
    assert_eq!(visits_after(TimeDelta::days(2)).await, 0);
}

#[tokio::test]
async fn a_repeating_job_ends_at_its_until() {
    let w = World::started().await;
    let add = json!({ "action": "add", "every": "1h", "until": "in 150m", "say": "stretch" });
    w.tool("schedule", add).await;
    for runs in 1..=2 {
        assert_eq!(w.sql("SELECT state FROM jobs").await, ["active"]);
        w.skip(TimeDelta::hours(1));
        eventually("the next run", || w.telegram.count(OWNER, "stretch") == runs).await;
    }
    assert_eq!(w.sql("SELECT state FROM jobs").await, ["done"]);
}

#[tokio::test]
async fn after_a_sleep_checks_wait_for_the_network() {
    let w = World::started().await;
    w.ask(OWNER, &format!("/watch {} every 150ms when down", w.site.html("/p", "up"))).await;
    kill_process(w.pid(), Signal::STOP).unwrap();
    w.skip(TimeDelta::hours(8));
    w.telegram.state().down = true;
    w.site.put("/p", Page::status(503));
    kill_process(w.pid(), Signal::CONT).unwrap();
    eventually("a few tries of the network", || w.telegram.calls("ping").len() >= 5).await;
    w.site.html("/p", "up");
    w.telegram.state().down = false;
    w.site.visited("/p", 4).await;
    w.settle_outbox().await;
    assert_eq!(w.telegram.sent(OWNER).len(), 1);
}

#[tokio::test]
async fn jobs_go_on_when_the_clock_is_set_back_running_or_stopped() {
    let mut w = World::started().await;
    w.ask(OWNER, &format!("/watch {} every 300ms", w.site.html("/p", "first"))).await;
    w.tool("schedule", json!({ "action": "add", "every": "2s", "say": "stretch" })).await;
    eventually("the reminder", || w.telegram.texts(OWNER).contains(&"stretch".to_owned())).await;
    for (text, is_running) in [("second", true), ("third", false)] {
        if !is_running {
            w.kill().await;
        }
        w.skip(TimeDelta::days(-1));
        if !is_running {
            w.start().await;
        }
        w.site.visited("/p", 3).await;
        w.site.html("/p", text);
        w.telegram.shows(OWNER, &format!("+ {text}")).await;
        let goal = w.telegram.count(OWNER, "stretch") + 2;
        eventually("more reminders", || w.telegram.count(OWNER, "stretch") >= goal).await;
    }
}

#[tokio::test]
async fn a_small_step_back_repeats_no_run_and_a_step_ahead_misses_no_heartbeat() {
    let (w, _) = crate::http::serving().await;
    w.skip_to(8);
    w.logs("set ahead").await;
    w.ask(OWNER, "/remind every day 9:00 stand-up").await;
    w.ask(OWNER, "/watch push every 10m when down name Backup").await;
    w.skip_to(9);
    w.telegram.shows(OWNER, "⏰ stand-up").await;
    let next = async || w.sql("SELECT CAST(next_at AS TEXT) FROM jobs WHERE id = 1").await;
    let tomorrow = next().await;
    w.skip(TimeDelta::minutes(-5));
    until("the new plan", async || (next().await != tomorrow).then_some(())).await;
    w.skip(TimeDelta::minutes(5));
    until("the slot to pass", async || (next().await == tomorrow).then_some(())).await;
    w.settle().await;
    assert_eq!(["⏰ stand-up", "is down"].map(|text| w.telegram.count(OWNER, text)), [1, 0]);
}
