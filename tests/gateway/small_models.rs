//! The slips of small local models, and what is done so that they make fewer.

use crate::support::*;

#[tokio::test]
async fn the_model_is_told_the_senders_role_and_its_copy_of_that_line_goes_nowhere() {
    let w = World::started().await;
    has(&w.turn(MEMBER, []).await.newest(), &["\"User2002\", a member", "(UTC)"]);
    let copies =
        Act::decides(|seen| says(&format!("{}\nHello!", seen.newest().lines().next().unwrap())));
    w.model.on("greet me", [copies]);
    assert_eq!(w.ask(OWNER, "greet me").await, "Hello!");
    let next = w.turn(OWNER, []).await;
    has(&next.newest(), &["an owner"]);
    assert_eq!(next.messages()[2]["content"], "Hello!");
}

#[tokio::test]
async fn a_call_written_as_text_is_made_and_an_example_is_not() {
    let w = World::started().await;
    let call =
        r#"{"name": "schedule", "arguments": {"at": "in 100ms", "say": "Bread", "id": null}}"#;
    let slipped = says(&format!("[Fri 2026-12-25 18:17 UTC, \"Lapwing\"]\n{call}"));
    has(&w.turn(OWNER, [slipped]).await.results()[0], &["Added job 1"]);
    eventually("the reminder", || w.telegram.texts(OWNER).contains(&"Bread".to_owned())).await;
    assert_eq!(w.telegram.count(OWNER, "arguments"), 0);

    w.settle().await;
    w.model.on("how", [says(&format!("Like this:\n```json\n{call}\n```"))]);
    has(&w.ask(OWNER, "how").await, &["Like this", "arguments"]);
    assert_eq!(w.sql("SELECT name FROM jobs").await.len(), 1);
}

#[tokio::test]
async fn a_preview_shows_neither_a_copied_heading_nor_a_call_written_as_text() {
    let w = World::started().await;
    let gate = Gate::default();
    let heading = "I am \"Ann\", an owner, and it is Friday 2026-12-25 18:17 (UTC).";
    let call = r#"{"name": "list_dir", "arguments": {}}"#;
    w.model.on("look", [says(call).pausing_at(&gate), says("Empty.")]);
    w.model.on("greet", [says(&format!("{heading}\nHello!")).pausing_at(&gate)]);
    w.telegram.say(MEMBER, "look");
    w.model.asked("look", 0).await;
    w.telegram.say(OWNER, "greet");
    // The second turn began later, so the first has had its chance to show something.
    let drafts = || w.telegram.calls("sendmessagedraft");
    eventually("the greeting's draft", || drafts().iter().any(|it| it.0["chat_id"] == OWNER)).await;
    assert!(drafts().iter().all(|draft| draft.0["text"] == "Hello!"), "{:?}", drafts());
    gate.open();
    w.telegram.shows(MEMBER, "Empty.").await;
}

#[tokio::test]
async fn a_missing_action_is_inferred_only_where_one_fits() {
    let w = World::started().await;
    let whole = json!({ "id": 1, "every": "2h", "say": "Coffee" });
    for (tool, arguments, expected) in [
        ("schedule", json!({ "every": "1h", "say": "Tea", "action": "" }), "Added job 1"),
        ("schedule", json!({ "id": 1, "every": "3h" }), "Updated job 1"),
        ("schedule", json!({ "id": 1 }), "with an action: add, update, list"),
        ("schedule", whole, "with an action: add, update, list"),
        ("schedule", json!({ "name": null }), "Tea"),
        ("watch", json!({ "url": w.site.html("/p", "open"), "id": "" }), "Added job 2"),
        ("memory", json!({ "text": "walnuts" }), "with an action: save, search, forget"),
    ] {
        has(&w.tool(tool, arguments).await, &[expected]);
    }
}

#[tokio::test]
async fn only_tools_that_are_set_up_are_offered_and_every_argument_is_described() {
    let mut w = World::new().await;
    w.config.remove("search");
    w.start().await;
    let groups = ["files", "web", "debug"].map(|it| calls("load_tools", json!({ "group": it })));
    let seen = w.turn(OWNER, groups).await;
    assert!(!seen.tools().contains(&"web_search"));

    w.set("search.api_key = 'some-key'");
    w.put("skills/tea/SKILL.md", "---\nname: tea\ndescription: Brews tea\n---\nBoil water.");
    w.save_config();
    w.ask(OWNER, "/reload").await;
    let seen = w.turn(OWNER, [calls("list_dir", json!({}))]).await;
    assert!(seen.tools().contains(&"web_search") && seen.tools().contains(&"skill"));
    for tool in seen.body["tools"].as_array().unwrap() {
        let function = &tool["function"];
        for (name, schema) in function["parameters"]["properties"].as_object().unwrap() {
            assert!(schema["description"].is_string(), "{} {name}", function["name"]);
        }
    }
}
