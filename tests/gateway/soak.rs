//! Random `kill -9` under traffic on both channels. `docs/reliability.md` has its command.

use std::time::Duration;

use crate::support::{discord::dm, *};

/// One message, and the token that each of its answers carries.
struct Question {
    on_discord: bool,
    user: i64,
    number: usize,
    answers: &'static [&'static str],
}

/// A message can join a turn under way, so the model deals with all that is still unanswered.
fn decide(seen: &model::Seen) -> Act {
    let is_an_answer =
        |message: &Value| message["role"] == "assistant" && message.get("tool_calls").is_none();
    let open = seen.messages().rsplit(is_an_answer).next().unwrap();
    let of = |role: &str| {
        open.iter().filter(|it| it["role"] == role).map(Value::to_string).collect::<String>()
    };
    let asked = of("user");
    let done = of("assistant");
    let mut answer = String::new();
    let mut act = None;
    for found in regex::Regex::new(r"do-([a-z]+) (n[0-9]+x)").unwrap().captures_iter(&asked) {
        let [kind, token] = found.extract().1;
        answer += &match kind {
            "subagent" => format!("do-wakeup {token} "),
            "wakeup" => format!("report-{token} "),
            _ => format!("answer-{token} "),
        };
        if kind == "spawn" && was_refused(open, token) {
            answer += &format!("report-{token} ");
        }
        let (tool, arguments) = match kind {
            _ if done.contains(token) => continue,
            "exec" => ("exec", json!({ "command": format!("echo {token} >> ledger") })),
            "spawn" => ("spawn", json!({ "task": format!("do-subagent {token}"), "label": "x" })),
            "remind" => (
                "schedule",
                json!({ "action": "add", "at": "in 300ms", "say": format!("reminder-{token}") }),
            ),
            _ => continue,
        };
        act = Some(act.unwrap_or(says("")).and_calls(tool, arguments));
    }
    act.unwrap_or(says(&answer))
}

/// A backlog can ask one turn for more subagents than it may start. The model then reports itself.
fn was_refused(messages: &[Value], token: &str) -> bool {
    let calls = messages.iter().filter_map(|message| message["tool_calls"].as_array()).flatten();
    calls.filter(|call| call.to_string().contains(token)).any(|call| {
        messages.iter().any(|message| {
            message["tool_call_id"] == call["id"]
                && message.to_string().contains("do the rest yourself")
        })
    })
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn soak() {
    const KINDS: [(&str, &[&str]); 4] = [
        ("do-plain", &["answer"]),
        ("do-exec", &["answer"]),
        ("do-spawn", &["answer", "report"]),
        ("do-remind", &["answer", "reminder"]),
    ];
    let kills: usize = std::env::var("SOAK_KILLS").map_or(1000, |count| count.parse().unwrap());
    let mut w = World::with_discord().await;
    let crowd: Vec<i64> = CROWD.collect();
    w.set(&format!("telegram.owners = {crowd:?}\ndiscord.owners = {crowd:?}"));
    w.model.on("do-", vec![Act::decides(decide); 3]);
    w.model.state().summary = Some(says("Notes."));
    w.start().await;
    for user in CROWD {
        w.discord.say(user, "hello");
        w.discord.shows(dm(user), "echo hello").await;
    }
    let mut dice = fastrand::Rng::with_seed(1);
    let mut questions = Vec::new();
    for _ in 0..kills {
        for _ in 0..4 {
            let (cue, answers) = KINDS[dice.usize(..KINDS.len())];
            let question = Question {
                on_discord: dice.bool(),
                user: dice.i64(CROWD),
                number: questions.len(),
                answers,
            };
            let text = format!("{cue} n{}x", question.number);
            if question.on_discord {
                w.discord.say(question.user, &text)
            } else {
                drop(w.telegram.say(question.user, &text))
            }
            questions.push(question);
            // Mostly within the few milliseconds that handling a message takes.
            let longest = if dice.u8(..4) == 0 { 300_000 } else { 25_000 };
            tokio::time::sleep(Duration::from_micros(dice.u64(..longest))).await;
        }
        w.kill().await;
        w.launch();
    }
    let all_in = async || {
        let taken = w.sql("SELECT key FROM inbox WHERE key IS NOT NULL").await.len();
        let waiting = w.sql("SELECT name FROM jobs WHERE state = 'active'").await.len();
        (taken == questions.len() + crowd.len() && waiting == 0 && w.is_idle().await).then_some(())
    };
    until("everything to be taken in and answered", all_in).await;
    report(&w, kills, &questions);
}

fn report(w: &World, kills: usize, questions: &[Question]) {
    for (on_discord, sent) in [(false, w.telegram.all_sent()), (true, w.discord.all_sent())] {
        let mut copies = Vec::new();
        for question in questions.iter().filter(|question| question.on_discord == on_discord) {
            let chat = if on_discord { dm(question.user) } else { question.user };
            for answer in question.answers {
                let text = format!("{answer}-n{}x", question.number);
                copies.push(
                    sent.iter()
                        .filter(|sent| sent.chat == chat && sent.text.contains(&text))
                        .count(),
                );
            }
        }
        let lost = copies.iter().filter(|count| **count == 0).count();
        let doubled = copies.iter().filter(|count| **count > 1).count();
        let name = if on_discord { "Discord" } else { "Telegram" };
        println!(
            "{name}: {kills} kills, {} messages due, {lost} lost, {doubled} doubled",
            copies.len()
        );
        assert!(lost == 0 && (doubled == 0 || !on_discord));
    }
    let ledger = w.file("ledger");
    let distinct: std::collections::HashSet<&str> = ledger.lines().collect();
    println!("Commands: {} ran, {} twice", distinct.len(), ledger.lines().count() - distinct.len());
    assert_eq!(distinct.len(), ledger.lines().count());
}
