//! The real binary under load, against the tests' stand-ins. `docs/performance.md` has the results.
//! Name parts to run only those: `cargo bench --bench load -- idle age`. It needs Linux's `/proc`.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed run")]

mod browser;
mod dashboard;
mod gauges;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/gateway/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use gauges::{Gauges, median};
use support::*;
use tokio::time::sleep;

/// Enough chats that no reply waits for one chat's rate limit.
const PEOPLE: std::ops::Range<i64> = 10_000..11_000;

#[tokio::main]
async fn main() {
    let named: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    if wants("idle") {
        idle().await;
    }
    if wants("age") {
        age().await;
    }
    if wants("watches") {
        for (count, changing) in [(1000, 0), (10_000, 0), (10_000, 10_000)] {
            watches(count, changing).await;
        }
    }
    if wants("browser") {
        browser::checks().await;
    }
    if wants("dashboard") {
        dashboard::pages().await;
    }
    if wants("soak") {
        soak(std::env::var("SOAK_TURNS").map_or(100_000, |turns| turns.parse().unwrap())).await;
    }
}

async fn world() -> World {
    let mut w = World::new().await;
    let owners = PEOPLE.chain([OWNER]).collect::<Vec<_>>();
    w.set(&format!("budget.daily_tokens = 1000000000000\ntelegram = {{ owners = {owners:?}, messages_per_second = 10000 }}"));
    w
}

/// Milliseconds from a message to its answer.
async fn reply(w: &World, user: i64) -> f64 {
    let began = Instant::now();
    w.telegram.say(user, "hello");
    let answer = until("an answer", async || {
        w.telegram.take_sent().into_iter().find(|sent| sent.chat == user)
    })
    .await;
    (answer.at - began).as_secs_f64() * 1000.0
}

async fn replies(w: &World, users: impl Iterator<Item = i64>, gap: Duration) -> f64 {
    let mut times = Vec::new();
    for user in users {
        times.push(reply(w, user).await);
        sleep(gap).await;
    }
    median(times)
}

async fn idle() {
    let mut w = World::with_discord().await;
    w.start().await;
    reply(&w, OWNER).await;
    // By then the greeting has been indexed.
    sleep(Duration::from_secs(65)).await;
    let before = Gauges::of(&w);
    sleep(Duration::from_secs(60)).await;
    let after = Gauges::of(&w);
    println!(
        "idle: {:.2}% of a core, {} bytes written, {:.1} MiB",
        after.load_since(&before),
        after.written - before.written,
        after.resident
    );
}

async fn age() {
    for stored in [0, 100_000, 1_000_000] {
        let mut w = world().await;
        w.start().await;
        replies(&w, PEOPLE.take(40), Duration::ZERO).await;
        w.terminate().await;
        // Spread over the chats that are timed, as compaction leaves them: indexed and out of view.
        w.sql(&format!(
            r#"WITH RECURSIVE n (i) AS (SELECT 0 WHERE {stored} > 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {stored})
            INSERT INTO entries (conversation_id, turn_id, body, created_at)
            SELECT 1 + i % 40, -i, '{{"kind":"user","text":"' || hex(randomblob(100)) || '"}}', 0 FROM n;
            INSERT INTO passages (source, place, body)
            SELECT 'chat' || conversation_id, 'the user', 'heron w' || id % 997 || ' w' || id % 50021
              || ' ' || substr(body, 24, 12) FROM entries WHERE turn_id <= 0;
            INSERT INTO passage_words (rowid, source, terms)
            SELECT id, source, body FROM passages WHERE place = 'the user';
            UPDATE conversations SET view_after = (SELECT MAX(id) FROM entries);
            INSERT INTO indexed SELECT MAX(id) FROM entries"#
        ))
        .await;
        let mut starts = Vec::new();
        for user in PEOPLE.take(9) {
            w.launch();
            starts.push(reply(&w, user).await);
            w.terminate().await;
        }
        w.start().await;
        let reply = replies(&w, PEOPLE.take(40), Duration::from_millis(20)).await;
        println!(
            "age: {stored} messages: start to first reply {:.1} ms, reply {reply:.1} ms",
            median(starts)
        );
    }
}

/// Of `count` pages, `changing` differ at every check in a part that is not selected.
async fn watches(count: i64, changing: i64) {
    const GAP: Duration = Duration::from_secs(1);
    let mut w = world().await;
    let page = |stamp: u64| {
        format!(
            "<p class=price>£40</p><p>{stamp}</p>{}",
            "<p>Fifty bytes of the kind that pages are full of.</p>".repeat(930)
        )
    };
    w.site.html("/same", &page(0));
    w.site.html("/changing", &page(0));
    w.start().await;
    let unloaded = replies(&w, PEOPLE.take(20), GAP / 5).await;
    w.ask(OWNER, &format!("/watch {}/same every 60s select .price", w.site.url())).await;
    // The rest are copies of the first, due evenly through the minute.
    let now = chrono::Utc::now().timestamp_millis() + 2000;
    w.sql(&format!(
        r#"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})
        INSERT INTO jobs (chat_id, to_chat_id, person, name, action, schedule, zone, state, next_at, memory, created_at, standing)
        SELECT chat_id, to_chat_id, person, name,
          replace(action, '/same', IIF(i * {changing} % {count} < {changing}, '/changing?', '/same?') || i),
          '{{"every":{{"length":60000,"from":' || ({now} + i * 60000 / {count} - 60000) || '}}}}',
          zone, state, {now} + i * 60000 / {count}, memory, created_at, standing FROM jobs, n;
        INSERT INTO baselines SELECT id, (SELECT body FROM baselines) FROM jobs WHERE id > 1"#
    ))
    .await;
    w.site.html("/changing", &page(1));
    sleep(Duration::from_secs(2)).await;
    let before = Gauges::of(&w);
    let asked = w.model.seen().len();
    let loaded = replies(&w, PEOPLE.skip(20).take(60), GAP).await;
    let after = Gauges::of(&w);
    let late =
        w.sql("SELECT CAST(started_at - slot AS TEXT) FROM runs ORDER BY started_at - slot").await;
    println!(
        "watches: {count}, {changing} changing: {} checks, 99% within {} ms, {:.1}% of a core, peak {:.1} MiB and {:.1} in children, \
         {} model calls, reply {loaded:.1} ms against {unloaded:.1} ms",
        late.len(),
        late[late.len() * 99 / 100],
        after.load_since(&before),
        after.peak,
        after.children,
        w.model.seen().len() - asked - 60,
    );
}

/// In each round a hundred people write. Ten have a file read, one a command run, and five a
/// subagent started, each of which is two more turns. `/new` keeps the stand-in's work even.
async fn soak(turns: usize) {
    const ROUND: usize = 100;
    const TOKEN: &str = "benchmark-token-0123456789";
    let mut w = world().await;
    let address = free_address();
    w.set(&format!("http = {{ listen = '{address}', token = '{TOKEN}' }}"));
    w.put("notes.txt", "some notes");
    w.model.on("do-read", [calls("read_file", json!({ "path": "notes.txt" }))]);
    w.model.on("do-exec", [calls("exec", json!({ "command": "echo hello" }))]);
    w.model.on("do-spawn", [calls("spawn", json!({ "task": "look around" }))]);
    w.start().await;
    let rounds = turns.div_ceil(ROUND + 10);
    let mut people = PEOPLE.cycle();
    for round in 1..=rounds {
        let is_fresh = round / 10 % 5 == 4;
        for (user, number) in people.by_ref().take(ROUND).zip(0..) {
            if is_fresh {
                w.telegram.say(user, "/new");
            }
            w.telegram.say(
                user,
                ["do-read", "do-spawn", "do-exec", "hello"]
                    [[10, 15, 16].partition_point(|end| *end <= number)],
            );
        }
        eventually("the round's answers", || {
            w.telegram.sent_count() >= ROUND * (1 + usize::from(is_fresh)) + 5
        })
        .await;
        w.telegram.take_sent();
        w.model.state().seen.clear();
        if round % rounds.div_ceil(10) == 0 || round == rounds {
            w.settle().await;
            let now = Gauges::of(&w);
            let tasks = gauges::tasks(address, TOKEN).await;
            println!(
                "soak: {} turns: {:.1} MiB, {} open files, {} threads, {tasks} tasks",
                round * (ROUND + 10),
                now.resident,
                now.files,
                now.threads
            );
        }
    }
}
