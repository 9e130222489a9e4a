//! Nothing is lost and nothing is done twice, wherever the gateway dies.

use crate::support::*;

#[tokio::test]
async fn a_cut_off_call_is_run_again_only_if_it_just_reads() {
    let mut w = World::started().await;
    let gate = Gate::default();
    let url = w.site.put(
        "/slow",
        site::Page { gate: Some(gate.clone()), ..site::Page::of("text/plain", "page") },
    );
    w.model.on("pay", [calls("exec", json!({ "command": "echo paid >> ledger; sleep 600" }))]);
    w.model.on("read", [calls("web_fetch", json!({ "url": url }))]);
    w.telegram.say(OWNER, "pay");
    w.telegram.say_in(
        OWNER,
        OWNER,
        "read",
        json!({ "message_thread_id": 5, "is_topic_message": true }),
    );
    eventually("both calls", || !w.file("ledger").is_empty() && w.site.visits("/slow").len() == 1)
        .await;
    w.restart().await;
    gate.open();
    has(&w.model.asked("pay", 1).await.results()[0], &["interrupted", "may or may not"]);
    has(&w.model.asked("read", 1).await.results()[0], &["page"]);
    assert_eq!(w.file("ledger"), "paid\n");
}

#[tokio::test]
async fn a_task_run_resumes_and_outside_kills_set_nothing_aside() {
    let mut w = World::started().await;
    let gate = Gate::default();
    w.model.on("brief", [calls("list_dir", json!({})), says("Good morning").behind(&gate)]);
    w.tool("schedule", json!({ "action": "add", "at": "in 1s", "task": "brief" })).await;
    w.settle_outbox().await;
    for asked in 2..7 {
        eventually("the task's second step", || w.model.about("brief").len() >= asked).await;
        w.restart().await;
    }
    gate.open();
    w.settle().await;
    assert_eq!(w.telegram.count(OWNER, "Good morning"), 1);
    assert_eq!(w.model.about("brief").iter().filter(|seen| seen.step() == 0).count(), 1);
}

#[cfg(any(debug_assertions, feature = "failpoints"))]
mod staged {
    use futures_util::StreamExt;

    use crate::support::*;

    #[tokio::test]
    async fn a_message_that_crashes_the_process_three_times_is_set_aside_and_bystanders_are_not() {
        let mut w = World::new().await;
        let gate = Gate::default();
        w.env.push(("LAPWING_FAULT_ABORT", "poison".into()));
        w.start().await;
        w.model.on("ponder", [says("thought").behind(&gate)]);
        w.telegram.say(MEMBER, "ponder");
        w.model.asked("ponder", 0).await;
        w.telegram.say(OWNER, "poison");
        for _ in 0..3 {
            assert!(!w.exited().await.success());
            w.launch();
        }
        w.telegram.shows(OWNER, "crashed Lapwing 3 times").await;
        gate.open();
        w.telegram.shows(MEMBER, "thought").await;
        lacks(&w.turn(OWNER, []).await.text(), &["poison"]);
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
    async fn survives_a_kill_at(point: u32, on_discord: bool) -> bool {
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
                assert!(
                    !journal.contains(&reply),
                    "{reply} was paid for twice after point {point}"
                );
            }
        }
        check_promises(&w, point, on_discord, &words).await;
        killed
    }

    async fn check_promises(w: &World, point: u32, on_discord: bool, words: &[String]) {
        let mut shown =
            if on_discord { w.discord.texts(discord::dm(OWNER)) } else { w.telegram.texts(OWNER) };
        let with_twins = shown.len();
        if !on_discord {
            // The one exception: a send that the kill cut off from its record is repeated at once.
            shown.dedup();
        }
        assert!(with_twins - shown.len() <= 1, "point {point}");
        let screen = shown.join(" ");
        for part in ["PROGRESS", "REMINDER", "REPORT"] {
            assert_eq!(screen.matches(part).count(), 1, "{part} at point {point}");
        }
        let arrived: Vec<&str> =
            screen.split_whitespace().filter(|word| word.ends_with('x')).collect();
        assert_eq!(arrived, words, "point {point}");
        for (ledger, cue) in [("ledger", "cue-main"), ("subledger", "cue-sub")] {
            let interrupted =
                w.model.about(cue).pop().unwrap().results()[0].contains("interrupted");
            let payments = w.file(ledger).lines().count();
            assert!(
                payments == 1 || (payments == 0 && interrupted),
                "{payments} in {ledger} at point {point}"
            );
        }
        let made = w
            .sql("SELECT 'job' FROM jobs UNION ALL SELECT kind FROM inbox WHERE parent_id > 0")
            .await;
        assert_eq!(made, ["job", "subagent", "wakeup"], "point {point}");
    }

    /// A point is either side of a commit, counted from the gateway's start.
    async fn kill_at_every_point(on_discord: bool) {
        let runs =
            futures_util::stream::iter(1..).map(|point| survives_a_kill_at(point, on_discord));
        let points =
            runs.buffered(3).take_while(|killed| std::future::ready(*killed)).count().await;
        assert!(points >= 40, "the scenario had only {points} points");
    }

    #[tokio::test]
    async fn the_promises_hold_at_every_commit_on_telegram() {
        kill_at_every_point(false).await;
    }

    #[tokio::test]
    async fn the_promises_hold_at_every_commit_on_discord() {
        kill_at_every_point(true).await;
    }
}
