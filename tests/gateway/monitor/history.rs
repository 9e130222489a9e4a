//! Uptime, charts and metrics.

use super::add;
use crate::{
    http::{TOKEN, answer, client, serving},
    support::{site::Page, *},
};

#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn check_now(w: &World) {
    let last = async || w.sql("SELECT CAST(MAX(id) AS TEXT) FROM runs").await;
    let before = last().await;
    assert!(w.cli(&["jobs", "run", "1"]).await.0);
    until("the check", async || (last().await != before).then_some(())).await;
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn uptime_weighs_by_time_and_leaves_out_pauses_and_time_not_watched() {
    let w = World::started().await;
    add(&w, &format!("{} every 10h when down confirm=1 name Club", w.site.html("/p", "fine")))
        .await;
    w.skip(TimeDelta::hours(3));
    w.site.put("/p", Page::status(503));
    check_now(&w).await;
    w.skip(TimeDelta::hours(1));
    w.site.html("/p", "fine");
    check_now(&w).await;
    w.telegram.shows(OWNER, "Club is up").await;
    w.ask(OWNER, "/jobs pause 1").await;
    w.skip(TimeDelta::hours(5));
    let uptime = w.ask(OWNER, "/uptime Club 7 days").await;
    has(&uptime, &["the last 7d", "up in 4h watched, down for 1h, 1 incident", "for 1h: HTTP 503"]);
    assert!(uptime.contains(": 75") || uptime.contains(": 74.9"), "{uptime}");
    has(&w.ask(OWNER, "/uptime 2h").await, &["not watched"]);
    has(&w.ask(OWNER, "/uptime Pub 30d").await, &["no watch or tag here"]);
    has(&w.ask(OWNER, "/uptime Club next week").await, &["`next week` is not a period"]);
}

#[tokio::test]
async fn four_hundred_days_of_a_one_minute_watch_are_rolled_up_whole_and_small() {
    let mut w = World::started().await;
    add(&w, &format!("{} every 1m when down", w.site.html("/p", "fine"))).await;
    w.terminate().await;
    // Beyond the last two days, ten checks share a row, which rolls up to the same.
    w.sql(
        "WITH RECURSIVE n (i, step) AS (SELECT 1, 1 UNION ALL
           SELECT i + step, CASE WHEN i < 2880 THEN 1 ELSE 10 END FROM n WHERE i < 576000)
         INSERT INTO samples SELECT 1, 0, created_at - CAST(i AS BIGINT) * 60000, 60000 * step,
           6000 * step, step, 20.5 * step, 10.5, 30.5 FROM n, jobs;
         UPDATE jobs SET next_at = 1, memory = REPLACE(memory, '\"hour\"', '\"x\"')",
    )
    .await;
    w.start().await;
    let rows = async || w.sql("SELECT CAST(COUNT(*) AS TEXT) FROM samples").await[0].parse::<u32>();
    until("the roll-up", async || (rows().await.unwrap() < 3500).then_some(())).await;
    has(
        &w.ask(OWNER, "/uptime 500d").await,
        &["90% up in 400d watched, down for 40d", "to 30.50 ms"],
    );
    let size = if std::env::var_os("LAPWING_TEST_POSTGRES").is_some() {
        w.sql("VACUUM FULL samples").await;
        "SELECT CAST(pg_total_relation_size('samples') AS TEXT)"
    } else {
        "SELECT CAST(SUM(pgsize) AS TEXT) FROM dbstat WHERE name = 'samples'"
    };
    assert!(w.sql(size).await[0].parse::<u32>().unwrap() < 500_000);
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn the_list_of_uptimes_agrees_with_each_watch_as_the_clock_moves_either_way() {
    let mut w = World::new().await;
    w.set("timezone = 'Asia/Kolkata'");
    w.skip_to(9);
    w.start().await;
    for _ in 0..2 {
        add(&w, &format!("{} every 100d when down", w.site.html("/p", "fine"))).await;
    }
    w.ask(OWNER, "/jobs pause 2").await;
    // A check every 97 minutes for 100 days, of which those of job 1 have failed now and then.
    w.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500)
         INSERT INTO samples SELECT id, 0, created_at - CAST(i AS BIGINT) * 5820000, 5820000,
           CASE WHEN id = 1 AND i * i % 7 < 2 THEN 5820000 ELSE 0 END, 0, 0, NULL, NULL FROM n, jobs",
    )
    .await;
    for hours in [1, 7, 30, -20, 50] {
        w.skip(TimeDelta::hours(hours));
        w.ask(OWNER, "/jobs resume 1").await;
        check_now(&w).await;
        // It then stays as it is between two looks.
        w.ask(OWNER, "/jobs pause 1").await;
        for period in ["today", "yesterday", "this month", "last month", "500d"] {
            let alone = w.ask(OWNER, &format!("/uptime 1 {period}")).await;
            let figures = alone.lines().next().unwrap().rsplit(": ").next().unwrap();
            let list = w.ask(OWNER, &format!("/uptime {period}")).await;
            let line = list.lines().find(|line| line.starts_with("#1 ")).unwrap();
            assert!(line.ends_with(&format!(": {figures}")), "{hours} h on: {alone}\n{list}");
        }
    }
    assert!(w.sql("SELECT 'a' FROM tallies WHERE job_id = 1").await.len() > 100);
}

#[tokio::test]
async fn a_name_or_a_tag_that_looks_like_a_period_is_taken_first() {
    let w = World::started().await;
    let url = w.site.html("/p", "fine");
    for keys in ["name Today", "tags=7d name Ash", "tags=7d name Elm"] {
        add(&w, &format!("{url} when down {keys}")).await;
    }
    has(&w.ask(OWNER, "/uptime today").await, &["#1 Today, the last 30d"]);
    let tagged = w.ask(OWNER, "/uptime 7d").await;
    has(&tagged, &["the last 30d", "#2 Ash: 100% up", "#3 Elm: 100% up"]);
    lacks(&tagged, &["Today"]);
    has(&w.ask(OWNER, "/uptime 8d").await, &["the last 8d", "Today", "Ash", "Elm"]);
}

#[tokio::test]
async fn the_list_of_uptimes_has_the_worst_fifty() {
    let w = World::started().await;
    add(&w, &format!("{} every 1d when down", w.site.html("/p", "fine"))).await;
    w.sql(
        "WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 53)
         INSERT INTO jobs (chat_id, to_chat_id, person, name, action, schedule, zone, state,
           next_at, memory, created_at, standing)
         SELECT chat_id, to_chat_id, person, 'Site ' || i, action, schedule, zone, state, next_at,
           memory, created_at, standing FROM jobs, n;
         INSERT INTO samples SELECT id, 0, created_at - 9, 360000000, 3600000 * id, 0, 0, NULL, NULL
           FROM jobs",
    )
    .await;
    let list = w.ask(OWNER, "/uptime").await;
    has(&list, &["30d:\n#53 Site 53: 47% up", "#4 Site 4: 96% up", "and 3 more"]);
}

#[tokio::test]
async fn an_outage_shows_in_the_chart_the_metrics_and_a_tasks_report() {
    let (w, url) = serving().await;
    let page = w.site.html("/p", "fine");
    add(&w, &format!("{page} every 200ms when down name The \"Club\" site")).await;
    w.site.visited("/p", 3).await;
    w.site.put("/p", Page::status(503));
    w.telegram.shows(OWNER, "is down").await;
    let metrics = answer(client().get(format!("{url}/metrics")).bearer_auth(TOKEN)).await.1;
    has(&metrics, &[r#"lapwing_watch_up{id="1",name="The \"Club\" site"} 0"#]);

    w.telegram.say(OWNER, "/jobs chart 1 24h");
    let picture = async || w.telegram.sent(OWNER).into_iter().find_map(|sent| sent.file);
    let png = image::load_from_memory(&until("the chart", picture).await.1).unwrap().into_rgb8();
    let count = |is_it: fn([u8; 3]) -> bool| png.pixels().filter(|it| is_it(it.0)).count();
    assert!(count(|[red, _, blue]| blue > 150 && red < 50) > 100, "there is no line");
    assert!(count(|[red, green, _]| red > 220 && green < 200) > 1000, "there is no incident");

    let report = calls("watch", json!({ "action": "history", "period": "this month" }));
    w.model.on("Report", [report.and_calls("watch", json!({ "action": "remove", "id": "1" }))]);
    w.tool("schedule", json!({ "action": "add", "at": "in 1s", "task": "Report" })).await;
    let results = w.model.asked("Report", 1).await.results();
    has(&results[0], &["% up in", "so far: HTTP 503"]);
    has(&results[1], &["nothing was run"]);
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn a_heartbeat_counts_again_once_it_is_resumed() {
    let (w, _) = serving().await;
    let hook = crate::http::hook_in(&add(&w, "push every 1d when down").await);
    answer(client().get(hook)).await;
    w.ask(OWNER, "/jobs pause 1").await;
    w.skip(TimeDelta::hours(5));
    w.ask(OWNER, "/jobs resume 1").await;
    w.skip(TimeDelta::hours(2));
    has(&w.ask(OWNER, "/uptime").await, &["100% up in 2h watched"]);
}

#[tokio::test]
async fn an_address_or_a_version_is_no_value() {
    let w = World::started().await;
    add(&w, &w.site.html("/p", "127.0.0.1")).await;
    lacks(&w.ask(OWNER, "/uptime 1").await, &["on average"]);
}
