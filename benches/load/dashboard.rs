//! The dashboard's pages and `/uptime`, with 1,000 watches and a year of their history.

use std::time::{Duration, Instant};

use crate::{gauges::median, support::*};

const TOKEN: &str = "benchmark-token-0123456789";
const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

fn numbers(count: i64) -> String {
    format!("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})")
}

pub async fn pages() {
    let address = free_address();
    let mut w = World::on_sqlite().await;
    w.set(&format!("http = {{ listen = '{address}', token = '{TOKEN}' }}"));
    w.start().await;
    w.ask(OWNER, &format!("/watch {} every 1h when down tags=rack", w.site.html("/", "up"))).await;
    w.terminate().await;
    w.sql(&format!(
        "{} INSERT INTO jobs (chat_id, to_chat_id, person, name, action, schedule, zone, state,
           next_at, memory, created_at, standing)
         SELECT chat_id, to_chat_id, person, 'Site ' || i, action, schedule, zone, state, next_at,
           memory, created_at, standing FROM jobs, n",
        numbers(999)
    ))
    .await;
    let now = chrono::Utc::now().timestamp_millis();
    // As a check every five minutes leaves them.
    for (span, gap, count, age) in
        [(0, 5 * MINUTE, 288, 0), (HOUR, HOUR, 62 * 24, 1), (DAY, DAY, 302, 63)]
    {
        let last = (now - age * DAY) / gap * gap;
        w.sql(&format!(
            "{} INSERT INTO samples SELECT id, {span}, {last} - i * {gap}, {gap},
               ((i + id) % 50 = 0) * {MINUTE}, 1, 90 + i % 20, 80, 120
             FROM jobs CROSS JOIN n",
            numbers(count)
        ))
        .await;
    }
    w.sql(&format!(
        "{} INSERT INTO runs (job_id, slot, state, detail, started_at, fine)
         SELECT id, i, 'quiet', 'the condition does not hold', {now}, 1 FROM n CROSS JOIN jobs",
        numbers(100)
    ))
    .await;
    // Each is checked once, which sums up its history as every hour's first check does.
    w.sql("UPDATE jobs SET next_at = 1, memory = REPLACE(memory, '\"hour\"', '\"x\"')").await;
    w.start().await;
    while !w.sql(&format!("SELECT 'due' FROM jobs WHERE next_at < {now} LIMIT 1")).await.is_empty()
    {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    // A gateway that had been running yesterday would have kept those hours' totals too.
    let since = |column: &str| {
        format!(
            "{column} + (SELECT SUM({column}) FROM samples s WHERE s.job_id = t.job_id
               AND span IN (0, {HOUR}) AND s.at >= t.at AND s.at < t.at + i * {HOUR})"
        )
    };
    w.sql(&format!(
        "{} INSERT OR IGNORE INTO tallies SELECT job_id, at + i * {HOUR}, {}, {}
         FROM tallies t CROSS JOIN n WHERE at = {}",
        numbers(23),
        since("watched"),
        since("down"),
        now / DAY * DAY - DAY
    ))
    .await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    for path in
        ["/", "/?q=site+99", "/?tag=rack&skip=950", "/jobs/9?period=365d", "/conversations/1"]
    {
        let mut times = Vec::new();
        for _ in 0..15 {
            let began = Instant::now();
            let page = client.get(format!("http://{address}{path}")).bearer_auth(TOKEN).send();
            page.await.unwrap().error_for_status().unwrap().text().await.unwrap();
            times.push(began.elapsed().as_secs_f64() * 1000.0);
        }
        println!("dashboard: {path} in {:.1} ms", median(times));
    }
    for command in ["/uptime", "/uptime 24h", "/uptime 365d", "/uptime rack"] {
        let mut times = Vec::new();
        for _ in 0..5 {
            // The chat's own pace is no part of it.
            tokio::time::sleep(Duration::from_secs(2)).await;
            w.telegram.take_sent();
            let began = Instant::now();
            w.telegram.say(OWNER, command);
            times.push((w.telegram.shows(OWNER, "Site").await.at - began).as_secs_f64() * 1000.0);
        }
        println!("dashboard: {command} in {:.1} ms", median(times));
    }
}
