//! Typing, streaming, steering, stopping and buttons.

mod previews;

use crate::support::{discord::dm, *};

async fn on_discord() -> World {
    let mut w = World::with_discord().await;
    w.start().await;
    w
}

#[tokio::test]
async fn a_quick_answer_is_one_send_and_a_slow_one_is_drafted_without_its_thoughts() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model.on("slow", [says("<think>musing</think>It is **four**.").pausing_at(&gate)]);
    w.telegram.say(OWNER, "slow");
    let draft = until("a draft", async || w.telegram.calls("sendmessagedraft").pop()).await;
    assert_eq!(draft.0["text"], "It is <b>four</b>.");
    assert_eq!(w.telegram.calls("sendchataction")[0].0["action"], "typing");
    gate.open();
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), ["It is four."]);
    has(&w.telegram.calls("setmycommands")[0].0.to_string(), &["\"watch\"", "\"stop\""]);
}

#[tokio::test]
async fn a_preview_shows_the_tool_at_work_and_the_answer_replaces_it_after_a_crash() {
    let mut w = on_discord().await;
    let work = says("Let me see, @everyone.").and_calls("exec", json!({ "command": "sleep 600" }));
    w.model.on("slow", [work, says("All done")]);
    w.discord.say(OWNER, "slow");
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot slow", json!({}));
    let previews = (
        w.discord.shows(dm(OWNER), "exec sleep 600").await,
        w.telegram.shows(GROUP, "exec sleep 600").await,
    );
    let recorded = "SELECT message_id FROM previews WHERE message_id NOT LIKE '?%'";
    until("both to be recorded", async || (w.sql(recorded).await.len() == 2).then_some(())).await;
    w.restart().await;
    let answers =
        (w.discord.shows(dm(OWNER), "All done").await, w.telegram.shows(GROUP, "All done").await);
    assert_eq!((answers.0.id, answers.1.id), (previews.0.id, previews.1.id));
    assert_eq!(answers.0.request["allowed_mentions"]["parse"], json!([]));
    assert_eq!(w.discord.all_sent().len() + w.telegram.all_sent().len(), 2);
}

#[tokio::test]
async fn a_slash_command_stops_the_turn_and_leaves_no_preview() {
    let w = on_discord().await;
    w.model.on("slow", [says("Half an answer").pausing_at(&Gate::default())]);
    w.discord.say(OWNER, "slow");
    w.discord.shows(dm(OWNER), "Half an answer").await;
    w.discord.slash(OWNER, "stop", "");
    eventually("only the answer to /stop", || w.discord.texts(dm(OWNER)) == ["Stopped."]).await;
    w.discord.slash(OWNER, "remind", "in 1h tea");
    w.discord.shows(dm(OWNER), "Added job 1").await;
    assert_eq!(w.discord.state().responses[0]["type"], 5);
    has(&w.discord.state().commands.to_string(), &["\"remind\""]);
}

#[tokio::test]
async fn a_message_during_a_turn_joins_it_unless_it_is_someone_elses() {
    let w = World::started().await;
    let gate = Gate::default();
    let say = |from, text: &str| {
        w.telegram.say_in(GROUP, from, &format!("@lapwing_bot {text}"), json!({}))
    };
    w.model.on("begin", [calls("list_dir", json!({})).behind(&gate)]);
    say(OWNER, "begin");
    w.model.asked("begin", 0).await;
    say(MEMBER, "unrelated");
    say(OWNER, "correction");
    eventually("both to be taken in", || w.telegram.is_drained()).await;
    gate.open();
    w.settle().await;
    let steered = w.model.asked("correction", 0).await;
    assert_eq!(steered.messages()[steered.messages().len() - 2]["role"], "tool");
    lacks(&steered.text(), &["unrelated"]);
    assert_eq!(
        w.telegram.texts(GROUP),
        ["echo @\u{2060}lapwing_bot correction", "echo @\u{2060}lapwing_bot unrelated"]
    );
}

#[tokio::test]
async fn subagents_show_nothing_and_can_be_listed_and_cancelled() {
    let w = World::started().await;
    w.model.on("count nests", [says("nine nests").pausing_at(&Gate::default())]);
    w.tool("spawn", json!({ "task": "count nests", "label": "census" })).await;
    has(&w.ask(OWNER, "/tasks").await, &["#2 census"]);
    has(&w.ask(MEMBER, "/tasks cancel 2").await, &["no subagent 2"]);
    has(&w.ask(OWNER, "/tasks cancel 2").await, &["Cancelled census"]);
    has(&w.turn(OWNER, []).await.text(), &["cancelled the background work #2 census"]);
    lacks(&format!("{:?}", w.telegram.state().calls), &["nine nests"]);
}
