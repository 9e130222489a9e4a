//! A gateway with something in every part of the dashboard.

use super::{
    deliveries::block,
    operator::{Operator, signed_in},
};
use crate::support::{site::Page, *};

/// One of each kind of page that `furnished` fills.
pub async fn pages(me: &Operator) -> Vec<(&'static str, String)> {
    let diff = me.open("/jobs/3").await.link("Whole change").unwrap();
    let others = [
        ("list", "/"),
        ("tag", "/?tag=rack"),
        ("site", "/jobs/1"),
        ("price", "/jobs/2"),
        ("text", "/jobs/3"),
        ("reminder", "/jobs/9"),
        ("add", "/jobs/new"),
        ("edit", "/jobs/9/edit"),
        ("chats", "/conversations?background=all"),
        ("chat", "/conversations/1"),
        ("outbox", "/outbox"),
        ("usage", "/usage"),
        ("error", "/jobs/999"),
    ];
    others.into_iter().map(|(name, path)| (name, path.to_owned())).chain([("diff", diff)]).collect()
}

pub async fn furnished() -> (World, Operator) {
    let (w, me) = signed_in().await;
    add_watches(&w, &me).await;
    add_history(&w).await;
    w.ask(OWNER, "/remind every weekday 9:00 Stand-up").await;
    w.put("packing.txt", "Boots, map, flask");
    w.tools("read_file", ["packing.txt", "tickets.txt"].map(|path| json!({ "path": path }))).await;
    w.tool("spawn", json!({ "task": "Compare the ferry fares", "label": "Fares" })).await;
    w.settle().await;
    w.model.on("weather", [Act::refuses(400, json!({ "error": { "message": "Unknown model" } }))]);
    w.ask(OWNER, &format!("What is the weather at https://example.org/{}?", "x".repeat(90))).await;
    block(&w, MEMBER);
    w.telegram.say(MEMBER, "hello");
    w.telegram.say(MEMBER, "/help");
    w.ask(STRANGER, "hello").await;
    w.settle().await;
    (w, me)
}

async fn add_watches(w: &World, me: &Operator) {
    let up = async |path, name, tags| {
        let url = w.site.html(path, "up");
        me.add(&[("url", &url), ("when", "down"), ("name", name), ("tags", tags)]).await;
    };
    let below = async |url: String, name, limit| {
        let rule = [("when", "below"), ("value", limit), ("tags", "shopping")];
        me.add(&[&[("url", &*url), ("select", "b"), ("name", name)], &rule[..]].concat()).await;
    };
    up("/club", "Club website", "public").await;
    below(w.site.html("/kettle", "<b>£39.00</b>"), "Kettle price", "40").await;
    let ferry = w.site.html("/ferry", "<p>Last ferry: 18:40<p>Bicycles go free");
    me.add(&[("url", &ferry), ("name", "Ferry timetable")]).await;
    below(w.site.html("/tent", "<b>£255.00</b>"), "Tent price", "200").await;
    up("/nas", "File server", "rack").await;
    up("/router", "Router", "rack, home").await;
    up("/printer", "Printer", "home").await;
    me.add(&[("url", "push"), ("when", "down"), ("every", "1d"), ("name", "Nightly backup")]).await;
    w.site.put("/club", Page::status(502));
    w.site.put("/tent", Page::status(404));
    w.site.html("/ferry", "<p>Last ferry: 17:55<p>Bicycles: £2");
    w.ask(OWNER, "/jobs run 1 3 4").await;
    w.telegram.shows(OWNER, "17:55").await;
    me.open_when("/jobs/4", "404").await;
    until("the outage to be confirmed", async || {
        w.cli(&["jobs", "run", "1"]).await;
        me.open("/jobs/1").await.text().contains("Down since").then_some(())
    })
    .await;
    w.settle().await;
    w.ask(OWNER, "/jobs pause 7").await;
}

/// A month of hourly samples, and the last few checks.
async fn add_history(w: &World) {
    let hour = 3_600_000;
    let now = chrono::Utc::now().timestamp_millis();
    let hours = "WITH RECURSIVE n (i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < 700)";
    w.sql(&format!(
        "{hours} INSERT INTO samples
         SELECT id, {hour}, {now} - i * {hour}, {hour}, CASE WHEN id = 1 AND i = 9 THEN 1500000 ELSE 0 END,
           1, value, value - spread, value + 2 * spread
         FROM (SELECT id, i, CASE WHEN id = 2 THEN 44 + i / 90 * 7 % 15 ELSE 120 + i * i * 37 % 61 END AS value,
             CASE WHEN id = 2 THEN 0 ELSE 10 + i * 7 % 23 END AS spread
           FROM jobs, n WHERE id IN (1, 2, 5, 6)) made;
         {hours} INSERT INTO runs (job_id, slot, state, detail, started_at, fine)
         SELECT id, {now} - i * 300000, 'quiet', 'the condition does not hold', {now} - i * 300000, 1
         FROM jobs, n WHERE id < 8 AND i < 30;
         INSERT INTO incidents VALUES (1, {now} - 9 * {hour}, {now} - 9 * {hour} + 1500000, 'it timed out after 30s')"
    ))
    .await;
}
