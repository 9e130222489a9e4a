//! Compaction and memory.

mod isolation;

use crate::support::*;

fn essay(number: usize) -> String {
    format!("Essay {number}. {}", "Words and more words. ".repeat(150))
}

#[tokio::test]
async fn a_long_conversation_is_summarised_and_its_originals_stay_searchable() {
    let w = World::started_with("model.context_tokens = 8000").await;
    w.model.state().summary = Some(says("Always answer in rhyme."));
    w.model.on("Essay", [says("Read.")]);
    w.ask(OWNER, "Always answer in rhyme. The boiler's serial is KX-4471, 锅炉在地下室.").await;
    for number in 0..8 {
        w.ask(OWNER, &essay(number)).await;
    }
    let asked_for = w.model.seen().into_iter().find(|seen| seen.tools().is_empty()).unwrap();
    has(&asked_for.text(), &["standing instructions", "KX-4471"]);
    let last = w.turn(OWNER, []).await.text();
    has(&last, &["Your notes", "Always answer in rhyme.", "Essay 7"]);
    lacks(&last, &["KX-4471", "Essay 0"]);
    for query in ["boilers' serials?", "锅炉", "NEAR(\"boiler\" OR *) -"] {
        has(&w.tool("memory", json!({ "action": "search", "text": query })).await, &["KX-4471"]);
    }
    lacks(&w.ask(MEMBER, "/memory search boiler").await, &["KX-4471"]);
}

#[tokio::test]
async fn one_turn_of_many_large_results_finishes_in_a_window_that_an_error_teaches() {
    let w = World::started().await;
    w.model.state().most_bytes = Some(30_000);
    w.model.state().summary = Some(says("Notes."));
    w.put("big", "a line of no importance at all\n".repeat(600));
    let reads =
        (0..12).map(|number| calls("read_file", json!({ "path": "big", "offset": number + 1 })));
    let last = w.turn(OWNER, reads).await;
    assert!(
        last.results().len() == 12
            && last.results()[11].len() > 2000
            && last.results()[0].len() < 400
    );
    assert!(w.model.seen().iter().filter(|seen| seen.body.to_string().len() > 30_000).count() <= 2);
    has(&w.ask(OWNER, &format!("{}\nthe end", "huge ".repeat(20_000))).await, &["echo the end"]);
}

#[tokio::test]
async fn a_failed_summary_shortens_the_view_and_says_so() {
    let w = World::started().await;
    w.model.state().summary = Some(Act::refuses(400, json!({ "message": "no" })));
    has(&w.ask(OWNER, "/compact").await, &["nothing to compact"]);
    w.ask(OWNER, &format!("Call me Captain. {} SECRET-END", essay(0))).await;
    has(&w.ask(OWNER, "/compact").await, &["Compacted from", "No summary could be made"]);
    let after = w.turn(OWNER, []).await.text();
    assert!(after.contains("Call me Captain") && !after.contains("SECRET-END"));
    has(&w.sql("SELECT body FROM entries").await.concat(), &["SECRET-END"]);
}

#[tokio::test]
async fn facts_are_kept_in_a_file_that_people_edit_and_stay_in_their_workspace() {
    let w = World::started().await;
    w.put("MEMORY.md", "# Facts\r\n- Lives in Kiel");
    let save = |text| json!({ "action": "save", "text": text });
    w.tools(
        "memory",
        [save("Allergic to walnuts"), save("Likes walnut cake"), save("allergic to walnuts")],
    )
    .await;
    assert_eq!(w.file("MEMORY.md").to_lowercase().matches("walnut").count(), 2);
    has(&w.ask(OWNER, "/memory forget walnut").await, &["2 facts"]);
    has(&w.ask(OWNER, "/memory forget cake").await, &["Forgot: Likes walnut cake"]);
    assert_eq!(
        w.file("MEMORY.md").to_lowercase(),
        "# facts\r\n- lives in kiel\r\n- allergic to walnuts\r\n"
    );
    w.ask(OWNER, "/new").await;
    has(&w.turn(OWNER, []).await.text(), &["Kiel", "to walnuts"]);
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot in the group", json!({}));
    let elsewhere = json!({ "action": "add", "at": "in 100ms", "task": "post news", "to": format!("telegram:{GROUP}") });
    w.tool("schedule", elsewhere).await;
    for cue in ["in the group", "post news"] {
        lacks(&w.model.asked(cue, 0).await.text(), &["walnuts"]);
    }
}
