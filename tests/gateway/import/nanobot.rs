//! Coming over from nanobot.

use std::fs;

use crate::support::*;

#[tokio::test]
async fn an_import_brings_what_it_can_lists_the_rest_and_adds_nothing_twice() {
    let mut w = World::on_sqlite().await;
    w.config.clear();
    let own = format!("# mine\n[telegram]\napi_url = '{}'\n", w.telegram.url());
    fs::write(w.home().join("config.toml"), &own).unwrap();
    w.put("MEMORY.md", "- Lives in Kiel\n");
    let config = json!({
        "agents": { "defaults": { "model": "custom/local", "provider": "auto", "timezone": "Asia/Tokyo" } },
        "providers": { "openai": { "apiKey": "" }, "custom": { "apiKey": model::KEY, "api_base": format!("{}/v1", w.model.url()) } },
        "channels": {
            "telegram": { "enabled": true, "token": telegram::TOKEN, "allowFrom": ["1001|ann", 2002, "*"] },
            "slack": { "enabled": true },
        },
        "tools": { "mcpServers": {
            "notes": { "command": "cat", "env": { "NOTES_KEY": "it's \"$ecret\"" } },
            "old": { "type": "sse", "url": "http://localhost/sse" },
            "unset": { "command": "cat", "env": { "KEY": "${NOT_SET}" } },
        }},
    });
    let job = |name: &str, schedule: Value| json!({ "name": name, "schedule": schedule, "payload": { "message": "Brief me", "originChannel": "telegram", "originChatId": "1001" } });
    let jobs = json!({ "jobs": [
        job("briefing", json!({ "kind": "cron", "expr": "0 8 * * *", "tz": "Europe/Oslo" })),
        job("hourly", json!({ "kind": "every", "every_ms": 3_600_000 })),
        job("past", json!({ "kind": "at", "atMs": 5 })),
        job("heartbeat", json!({ "kind": "every", "everyMs": 60_000 })),
    ]});
    for (path, content) in [
        ("config.json", format!("\u{feff}{config}")),
        ("workspace/cron/jobs.json", jobs.to_string()),
        ("workspace/SOUL.md", "Speak like a heron".into()),
        ("workspace/HEARTBEAT.md", "tasks".into()),
        ("workspace/memory/MEMORY.md", "- Allergic to walnuts\n- Lives in Kiel".into()),
        ("workspace/skills/notes/SKILL.md", "---\ndescription: Takes notes\n---\n".into()),
    ] {
        let path = w.root.path().join(".nanobot").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    has(
        &w.cli(&["import", "nanobot", "--dry-run"]).await.1,
        &["Would bring", "telegram.token", "the job briefing"],
    );
    assert!(
        fs::read_to_string(w.home().join("config.toml")).unwrap() == own
            && !w.home().join("lapwing.db").exists()
    );

    let output = w.cli(&["import", "nanobot"]).await.1;
    let (brought, left) = output.split_once("Not carried").unwrap();
    has(brought, &["model", "mcp.notes", "SOUL.md", "MEMORY.md", "skills/notes", "hourly"]);
    has(
        left,
        &[
            "slack",
            "`*`",
            "mcp.old",
            "NOT_SET",
            "past: its time has passed",
            "heartbeat",
            "HEARTBEAT.md",
        ],
    );
    lacks(
        &fs::read_to_string(w.home().join("config.toml")).unwrap(),
        &[telegram::TOKEN, model::KEY, "ecret"],
    );
    has(&w.cli(&["import", "nanobot"]).await.1, &["nothing new"]);
    assert_eq!(w.file("MEMORY.md"), "- Lives in Kiel\n- Allergic to walnuts\n");

    w.start().await;
    let seen = w.turn(OWNER, []).await;
    has(&seen.text(), &["heron", "walnuts", "Takes notes", "Asia/Tokyo"]);
    assert_eq!(seen.body["model"], "local");
    has(
        &w.ask(OWNER, "/jobs").await,
        &["briefing. Every day at 08:00: work on", "Europe/Oslo", "Every hour"],
    );
}

#[tokio::test]
async fn jobs_keep_their_timing_and_those_of_an_earlier_release_are_not_added_again() {
    let w = World::new().await;
    let job = |name: &str, chat: i64, schedule: Value| json!({ "name": name, "schedule": schedule, "payload": { "message": "Brief me", "channel": "telegram", "to": chat } });
    let all = json!({ "jobs": [
        job("daily", OWNER, json!({ "kind": "every", "everyMs": 86_400_000 })),
        job("once", MEMBER, json!({ "kind": "at", "atMs": 4_102_444_800_123_i64, "tz": "Asia/Tokyo" })),
        job("cron", GROUP, json!({ "kind": "cron", "expr": "0 8 * * 1" })),
        job("stranger's", STRANGER, json!({ "kind": "every", "everyMs": 90_500 })),
    ]});
    let folder = w.root.path().join(".nanobot");
    fs::create_dir_all(folder.join("cron")).unwrap();
    fs::write(folder.join("config.json"), "{}").unwrap();
    fs::write(folder.join("cron/jobs.json"), all.to_string()).unwrap();
    let report = w.cli(&["import", "nanobot"]).await.1;
    has(&report, &["paused since telegram:6006 is not admitted"]);
    lacks(&report, &["Not carried"]);
    let jobs = super::jobs(&w).await;
    super::has_job(&jobs, "once", json!({ "at": "2100-01-01 09:00", "to": "telegram:2002" }));
    super::has_job(&jobs, "cron", json!({ "cron": "0 8 * * 1", "state": "active" }));
    has(&w.sql("SELECT schedule FROM jobs WHERE name = 'daily'").await[0], &["86400000"]);

    w.sql("DELETE FROM job_links").await;
    has(&w.cli(&["import", "--dry-run", "nanobot"]).await.1, &["nothing new"]);
    has(&w.cli(&["import", "nanobot"]).await.1, &["nothing new"]);
    assert_eq!(super::jobs(&w).await.len(), 4);
}
