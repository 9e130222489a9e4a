//! A turn with tool calls, a subagent, a reminder and a reply in several pieces.

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    Telegram,
    Discord,
}

/// Every reply of the scenario is named, so that it can be looked for in the journal.
fn script(w: &World, long_reply: &str) {
    let step = |name: &str, tool, arguments| says(name).and_calls(tool, arguments);
    let pay = |ledger: &str| json!({ "command": format!("echo paid >> {ledger}") });
    let remind = json!({ "action": "add", "at": "in 200ms", "say": "REMINDER" });
    w.model.on(
        "cue-main",
        [
            step("main/0", "exec", pay("ledger")).and_calls("list_dir", json!({})),
            step("main/1", "spawn", json!({ "task": "cue-sub", "label": "helper" }))
                .and_calls("schedule", remind)
                .and_calls("message", json!({ "content": "PROGRESS" })),
            says(&format!("main/2 {long_reply}")),
        ],
    );
    w.model.on("cue-sub", [step("sub/0", "exec", pay("subledger")), says("sub/1 cue-wake")]);
    w.model.on("cue-wake", [says("wake/0 REPORT")]);
}

async fn is_over(w: &World) -> bool {
    let ran = !w.sql("SELECT state FROM runs").await.is_empty();
    ran && w.is_idle().await
}

/// Plays the scenario with a kill at `point`. Returns false if it ends before that point.
pub async fn survives_a_kill_at(point: u32, platform: Platform) -> bool {
    let on_discord = platform == Platform::Discord;
    let mut dice = fastrand::Rng::with_seed(point.into());
    let count = if on_discord { dice.usize(300..500) } else { dice.usize(600..1000) };
    let words: Vec<String> = (0..count).map(|n| format!("w{n:04}x")).collect();
    let mut w = if on_discord { World::with_discord().await } else { World::new().await };
    script(&w, &words.join(" "));
    if on_discord {
        // Only a known chat can be caught up on.
        w.start().await;
        w.discord.say(OWNER, "hello");
        w.discord.shows(discord::dm(OWNER), "echo hello").await;
        w.settle().await;
        w.kill().await;
        w.discord.say(OWNER, "cue-main");
    } else {
        w.telegram.say(OWNER, "cue-main");
    }
    w.env.push(("LAPWING_FAULT_KILL_AT", point.to_string()));
    w.launch();
    let killed = until("the kill or the end", async || match w.exit_status() {
        Some(_) => Some(true),
        None => (w.telegram.state().polls > 0 && is_over(&w).await).then_some(false),
    })
    .await;
    if killed {
        let journal = w.sql("SELECT body FROM entries").await.concat();
        let asked_before = w.model.seen().len();
        w.env.clear();
        w.launch();
        until("the scenario to end", async || is_over(&w).await.then_some(())).await;
        for seen in &w.model.seen()[asked_before..] {
            let turn = ["wake", "sub", "main"]
                .into_iter()
                .find(|name| seen.newest().contains(&format!("cue-{name}")));
            let reply = format!("{}/{}", turn.unwrap(), seen.step());
            assert!(!journal.contains(&reply), "{reply} was paid for twice after point {point}");
        }
    }
    check_promises(&w, point, platform, &words).await;
    killed
}

async fn check_promises(w: &World, point: u32, platform: Platform, words: &[String]) {
    let on_discord = platform == Platform::Discord;
    let mut shown =
        if on_discord { w.discord.texts(discord::dm(OWNER)) } else { w.telegram.texts(OWNER) };
    let with_twins = shown.len();
    if !on_discord {
        // The one exception: a send that the kill cut off from its record is repeated. A reply
        // may go before the repeat of a reminder.
        let mut seen = std::collections::HashSet::new();
        shown.retain(|text| seen.insert(text.clone()));
    }
    assert!(with_twins - shown.len() <= 1, "point {point}");
    // On PostgreSQL, a transaction that is killed uses up an id.
    const RECEIPT: &str = "Added job ";
    shown.iter_mut().for_each(|text| *text = text.replace(": REMINDER", ""));
    let screen = shown.join(" ");
    for part in ["PROGRESS", "REMINDER", "REPORT", RECEIPT] {
        assert_eq!(screen.matches(part).count(), 1, "{part} at point {point}");
    }
    let arrived: Vec<&str> = screen.split_whitespace().filter(|word| word.ends_with('x')).collect();
    assert_eq!(arrived, words, "point {point}");
    for (ledger, cue) in [("ledger", "cue-main"), ("subledger", "cue-sub")] {
        let interrupted = w.model.about(cue).pop().unwrap().results()[0].contains("interrupted");
        let payments = w.file(ledger).lines().count();
        assert!(
            payments == 1 || (payments == 0 && interrupted),
            "{payments} in {ledger} at point {point}"
        );
    }
    let made =
        w.sql("SELECT 'job' FROM jobs UNION ALL SELECT kind FROM inbox WHERE parent_id > 0").await;
    assert_eq!(made, ["job", "subagent", "wakeup"], "point {point}");
}
