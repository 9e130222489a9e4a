//! When a watch speaks: repeats, dependencies, tags and snoozes.

use super::{add, calm};
use crate::{
    http::{answer, client, hook_in, serving},
    support::{site::Page, *},
};

#[tokio::test]
async fn an_outage_is_repeated_until_it_is_acknowledged_and_the_next_one_again() {
    let (w, _) = serving().await;
    let hook = hook_in(&add(&w, "push every 1d when down repeat=300ms name Backup").await);
    has(&w.ask(OWNER, "/jobs ack 1").await, &["nothing to acknowledge"]);
    answer(client().post(format!("{hook}/fail")).body("tape jam")).await;
    let repeat = w.telegram.shows(OWNER, "Backup is still down").await;
    has(&repeat.text, &["tape jam"]);
    w.telegram.press(OWNER, &repeat, "Acknowledge");
    w.telegram.shows(OWNER, "Acknowledged job 1").await;
    let far = "SELECT name FROM jobs WHERE next_at > acknowledged_at + 3600000";
    until("the repeats to end", async || w.sql(far).await.pop()).await;
    answer(client().post(&hook)).await;
    answer(client().post(format!("{hook}/fail")).body("no tape")).await;
    let is_repeated = |text: &String| text.contains("still down") && text.contains("no tape");
    eventually("a repeat", || w.telegram.texts(OWNER).iter().any(is_repeated)).await;
}

#[tokio::test]
async fn one_notice_names_the_cause_and_what_outlasts_it_is_told() {
    let w = World::started().await;
    let [router, nas, films] = ["/router", "/nas", "/films"].map(|path| w.site.html(path, "fine"));
    add(&w, &format!("{router} every 1h when down confirm=1 name Router")).await;
    add(&w, &format!("{nas} every 1h when down confirm=1 depends_on=router name NAS")).await;
    add(&w, &format!("{films} every 200ms depends_on=#2 name Films")).await;
    has(&w.ask(OWNER, "/jobs set 1 depends_on=2").await, &["would then depend on itself"]);
    has(&w.ask(OWNER, "/jobs set 1 depends_on=3").await, &["name a watch with when down"]);
    for path in ["/router", "/nas", "/films"] {
        w.site.put(path, Page::status(503));
    }
    w.telegram
        .shows(OWNER, "Router is down\nHTTP 503 Service Unavailable\nBehind it: NAS, Films")
        .await;
    w.site.visited("/films", 5).await;
    has(&w.ask(OWNER, "/jobs explain 3").await, &["it failed, and Router was down"]);
    assert_eq!(w.telegram.sent(OWNER).len(), 7);

    w.site.html("/router", "fine");
    w.ask(OWNER, "/jobs run 1 2").await;
    w.telegram.shows(OWNER, "Router is up").await;
    w.telegram.shows(OWNER, "NAS is down").await;
    assert_eq!(w.telegram.count(OWNER, "Films is broken"), 0);
    has(&w.ask(OWNER, "/jobs remove 1").await, &["go on alone: #2, #3"]);
}

#[tokio::test]
async fn a_tags_pause_ends_by_itself_and_wakes_nothing_that_was_paused_for_good() {
    let w = World::started().await;
    let url = w.site.html("/p", "fine");
    for tags in ["rack", "Rack,home", "home"] {
        add(&w, &format!("{url} every 200ms when down tags={tags}")).await;
    }
    w.ask(OWNER, "/jobs pause 2").await;
    let paused = w.ask(OWNER, "/jobs pause RACK for 1s").await;
    has(&paused, &["Paused 1 job until", "Left #2 as it was"]);
    let states = async || w.sql("SELECT state FROM jobs ORDER BY id").await;
    until("its end", async || (states().await == ["active", "paused", "active"]).then_some(()))
        .await;
    has(&w.ask(OWNER, "/jobs remove 1, 9").await, &["no job 9 here, so nothing was done"]);
    has(&w.ask(MEMBER, "/jobs remove all").await, &["there is no job"]);
    has(&w.ask(OWNER, "/jobs resume all").await, &["Resumed 1 job."]);
    has(&w.ask(OWNER, "/jobs remove home").await, &["Removed 2 jobs"]);
    calm(&w, "/p").await;
    assert_eq!(states().await, ["active"]);
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn a_snoozed_webhook_keeps_its_news_for_the_length_that_is_chosen() {
    let (w, _) = serving().await;
    let hook = hook_in(&add(&w, "push when called name Door").await);
    let call = async |body| answer(client().post(&hook).body(body)).await;
    call("one").await;
    w.telegram.press(OWNER, &w.telegram.shows(OWNER, "was called\none").await, "Snooze");
    let choice = w.telegram.shows(OWNER, "Snoozed job 1").await;
    call("two").await;
    w.telegram.press(OWNER, &choice, "4 hours");
    eventually("the longer snooze", || w.telegram.count(OWNER, "Snoozed job 1") == 2).await;
    w.skip(TimeDelta::hours(3));
    w.logs("set ahead").await;
    has(
        &w.ask(OWNER, "/jobs explain 1").await,
        &["snoozed until", "waiting for its snooze to end"],
    );
    w.skip(TimeDelta::hours(2));
    w.telegram.shows(OWNER, "was called\ntwo").await;
}

#[tokio::test]
async fn a_reminders_snooze_can_be_made_longer() {
    let w = World::started().await;
    w.ask(OWNER, "/remind in 1s tea").await;
    w.telegram.press(OWNER, &w.telegram.shows(OWNER, "⏰ tea").await, "Snooze");
    w.telegram.press(OWNER, &w.telegram.shows(OWNER, "Snoozed").await, "3 hours");
    let hours =
        "SELECT name FROM jobs WHERE (next_at - created_at) / 3600000 = 3 AND state = 'active'";
    until("the longer snooze", async || w.sql(hours).await.pop()).await;
}

#[tokio::test]
async fn resuming_everything_leaves_a_snoozed_reminder_due() {
    let w = World::started().await;
    w.ask(OWNER, "/remind every 30 days tea").await;
    w.ask(OWNER, "/jobs snooze 1 for 2h").await;
    has(&w.ask(OWNER, "/jobs resume all").await, &["Resumed 0 jobs"]);
    let hours = "SELECT name FROM jobs WHERE (next_at - created_at) / 3600000 = 2";
    assert_eq!(w.sql(hours).await, ["tea"]);
}

#[tokio::test]
async fn a_recovery_behind_a_parent_has_the_parent_checked() {
    let w = World::started().await;
    let [router, nas] = ["/router", "/nas"].map(|path| w.site.html(path, "fine"));
    add(&w, &format!("{router} every 1h when down confirm=1 name Router")).await;
    add(&w, &format!("{nas} every 200ms when down depends_on=1 name NAS")).await;
    ["/router", "/nas"].iter().for_each(|path| drop(w.site.put(path, Page::status(503))));
    w.telegram.shows(OWNER, "Router is down").await;
    w.site.visited("/nas", 2).await;
    ["/router", "/nas"].iter().for_each(|path| drop(w.site.html(path, "fine")));
    w.telegram.shows(OWNER, "Router is up").await;
}
