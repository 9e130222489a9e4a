//! A page that has changed, a call to a push watch, an approved command and a compaction.

use crate::{
    http::{TOKEN, client, hook_in},
    support::*,
};

const QUESTION: &str = "outside the sandbox?";

struct Scenario {
    w: World,
    was_killed: bool,
}

impl Scenario {
    /// Waits for `holds`, and starts the gateway again if it is killed meanwhile.
    async fn until(&mut self, what: &str, holds: impl AsyncFn(&World) -> bool) {
        until(what, async || {
            if self.w.exit_status().is_some() {
                assert!(!self.was_killed, "the gateway exited by itself");
                self.was_killed = true;
                self.w.env.clear();
                self.w.launch();
            }
            holds(&self.w).await.then_some(())
        })
        .await;
    }

    async fn shows(&mut self, chat: i64, text: &str) -> Sent {
        self.until(text, async |w| w.telegram.count(chat, text) > 0).await;
        self.w.telegram.shows(chat, text).await
    }
}

/// Returns the stopped gateway, with a page watch that is due, and the push watch's address.
async fn with_watches() -> (World, String) {
    let http = format!("http = {{ listen = '{}', token = '{TOKEN}' }}", free_address());
    let mut w = World::started_with(&http).await;
    w.ask(OWNER, &format!("/watch {} every 1h", w.site.html("/p", "old"))).await;
    let hook = hook_in(&w.ask(MEMBER, "/watch push name Deploy").await);
    w.settle().await;
    w.kill().await;
    w.site.html("/p", "new");
    w.skip(TimeDelta::minutes(61));
    (w, hook)
}

/// Plays the scenario with a kill at `point`. Returns false if it ends before that point.
pub async fn survives_a_kill_at(point: u32) -> bool {
    let (mut w, hook) = with_watches().await;
    let ledger = w.root.path().join("ledger");
    let pay = json!({ "command": format!("echo paid >> {}", ledger.display()), "host": true });
    w.model.on("cue-pay", [calls("exec", pay), says("SETTLED")]);
    w.model.state().summary = Some(says("THE NOTES"));
    w.env.push(("LAPWING_FAULT_KILL_AT", point.to_string()));
    w.launch();
    let mut scenario = Scenario { w, was_killed: false };

    scenario.shows(OWNER, "+ new").await;
    // Like any sender of webhooks, this one tries until it is answered 200.
    let call = || client().post(&hook).body("v2").send();
    scenario.until("a 200", async |_| call().await.is_ok_and(|it| it.status() == 200)).await;
    scenario.w.telegram.say(OWNER, "cue-pay");
    // A kill between the call's start and its question leaves it interrupted, with no one asked.
    let is_there = |w: &World, text| w.telegram.count(OWNER, text) > 0;
    scenario
        .until("a question or an answer", async |w| is_there(w, QUESTION) || is_there(w, "SETTLED"))
        .await;
    let was_asked = is_there(&scenario.w, QUESTION);
    if was_asked {
        let question = scenario.shows(OWNER, QUESTION).await;
        scenario.w.telegram.press(OWNER, &question, "Allow");
    }
    scenario.shows(OWNER, "SETTLED").await;
    scenario.w.telegram.say(OWNER, "/compact");
    scenario.until("the compaction", async |w| w.is_idle().await).await;
    scenario.w.telegram.say(OWNER, "cue-after");
    scenario.shows(OWNER, "echo cue-after").await;
    scenario.until("the end", async |w| w.is_idle().await).await;

    let Scenario { w, was_killed } = scenario;
    let mut shown = [w.telegram.texts(OWNER), w.telegram.texts(MEMBER)].concat();
    let with_twins = shown.len();
    // A send that the kill cut off from its record is repeated at once.
    shown.dedup();
    assert!(with_twins - shown.len() <= 1, "point {point}");
    for part in ["+ new", "Deploy was called\nv2", "SETTLED", "ompact"] {
        let count = shown.iter().filter(|text| text.contains(part)).count();
        assert_eq!(count, 1, "{part} at point {point}: {shown:?}");
    }
    let questions = shown.iter().filter(|text| text.contains(QUESTION)).count();
    assert_eq!(questions, usize::from(was_asked), "point {point}");
    let mut steps = w.model.about("cue-pay").into_iter().filter(|seen| seen.step() == 1);
    let was_interrupted = steps.next_back().unwrap().results()[0].contains("interrupted");
    let payments = std::fs::read_to_string(ledger).unwrap_or_default().lines().count();
    assert!(payments <= questions, "{payments} payments at point {point}");
    assert!(payments == 1 || was_interrupted, "no payment at point {point}");
    let view = w.model.about("cue-after").pop().unwrap().text();
    assert!(view.contains("THE NOTES") && !view.contains("SETTLED"), "point {point}: {view}");
    was_killed
}
