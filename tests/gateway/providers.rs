//! Each provider's ways, and what a turn costs.

mod refusals;
mod responses;

use crate::support::{
    model::{delta, finish},
    *,
};

async fn with_provider(name: &str) -> World {
    let mut w = World::new().await;
    let path = if name == "anthropic" { "" } else { "/v1" };
    w.set(&format!(
        "model = {{ provider = '{name}', base_url = '{}{path}', context_tokens = 100000 }}",
        w.model.url()
    ));
    w.start().await;
    w
}

fn look() -> Act {
    calls("list_dir", json!({}))
}

fn refuses(message: &str) -> Act {
    Act::refuses(400, json!({ "message": message }))
}

#[tokio::test]
async fn anthropic_gets_its_thinking_back_only_under_the_same_prefix() {
    let w = with_provider("anthropic").await;
    let seen =
        w.turn(OWNER, [look().and_calls("read_file", json!({ "path": "x" })).thinking("")]).await;
    let body = &seen.body["original"];
    assert_eq!(
        body["messages"][1]["content"][0],
        json!({ "type": "thinking", "thinking": "", "signature": "c2ln" })
    );
    assert_eq!(body["messages"][2]["content"][1]["is_error"], true);
    assert!(
        body["max_tokens"].is_u64()
            && body.get("temperature").is_none()
            && body.get("thinking").is_none()
    );
    assert_eq!(body.to_string().matches("cache_control").count(), 3);
    has(&w.ask(OWNER, "/usage").await, &["Today: 200 tokens in, 100 cached, 20 out"]);
    has(&w.turn(OWNER, []).await.body.to_string(), &["c2ln"]);
    let loaded = w.turn(OWNER, [calls("load_tools", json!({ "group": "files" }))]).await;
    lacks(&loaded.body.to_string(), &["c2ln"]);
}

#[tokio::test]
async fn stale_thinking_is_dropped_for_good_and_stop_reasons_are_understood() {
    let w = with_provider("anthropic").await;
    w.turn(OWNER, [look().thinking("hm")]).await;
    w.model.fail(1, refuses("messages.1.content.0: Invalid `signature` in `thinking` block."));
    for _ in 0..2 {
        lacks(&w.turn(OWNER, []).await.body.to_string(), &["c2ln"]);
    }
    w.model.fail(1, says("One, ").stopping_for("pause_turn"));
    w.model.fail(1, says("two."));
    assert_eq!(w.ask(OWNER, "count").await, "One, two.");
    w.model.fail(1, says("").stopping_for("refusal"));
    has(&w.ask(OWNER, "no").await, &["declined"]);
    w.model.fail(
        1,
        Act::streams(&[json!({ "type": "error", "error": { "type": "overloaded_error" } })]),
    );
    w.model.fail(1, Act::streams(&[json!({ "type": "message_start" })]));
    w.turn(OWNER, []).await;
    let cut =
        calls("write_file", json!(r#"{"path": "a", "content": "ha"#)).stopping_for("max_tokens");
    has(&w.turn(OWNER, [cut]).await.results()[0], &["cut off"]);
}

#[tokio::test]
async fn presets_know_their_providers_quirks() {
    let sent = async |provider| {
        let w = with_provider(provider).await;
        let first = if provider == "groq" { look().thinking("hm") } else { look() };
        w.turn(OWNER, [calls("load_tools", json!({ "group": "debug" })), first]).await.body
    };
    let (deepseek, gemini, groq, mistral) =
        tokio::join!(sent("deepseek"), sent("gemini"), sent("groq"), sent("mistral"));
    assert_eq!(deepseek["messages"][2]["reasoning_content"], "");
    has(&gemini["messages"][2].to_string(), &["skip_thought_signature_validator"]);
    lacks(&gemini["tools"].to_string(), &["\"properties\":{}"]);
    lacks(&groq.to_string(), &["reasoning_content"]);
    assert_eq!(mistral["messages"][3]["tool_call_id"].as_str().unwrap().len(), 9);
    assert!(mistral.get("stream_options").is_none());
}

#[tokio::test]
async fn a_refusal_teaches_a_quirk_whatever_the_host() {
    let w = World::started_with(
        "model = { reasoning_effort = 'high', max_tokens = 99, extra.seed = 7 }",
    )
    .await;
    let first = w.turn(OWNER, [look()]).await.body;
    assert_eq!(
        (&first["reasoning_effort"], &first["seed"], &first["max_tokens"]),
        (&json!("high"), &json!(7), &json!(99))
    );
    for message in [
        "Function tools with reasoning_effort are not supported for this model",
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "Function call is missing a thought_signature in functionCall parts.",
        "tool_use_failed",
    ] {
        w.model.fail(1, refuses(message));
        w.turn(OWNER, []).await;
    }
    let before = w.model.seen().len();
    let last = w.turn(OWNER, []).await.body.to_string();
    has(&last, &["\"reasoning_effort\":\"none\"", "\"reasoning_content\":\"\"", "skip_thought"]);
    assert_eq!(w.model.seen().len(), before + 1);
}

#[tokio::test]
async fn reasoning_goes_back_whole_and_only_to_the_model_that_made_it() {
    let w = World::started_with("model.choices = [{ name = 'other' }]").await;
    let detail = |fields: Value| delta(json!({ "reasoning_details": [fields] }));
    let stream = Act::streams(&[
        detail(json!({ "type": "reasoning.text", "index": 0, "text": "Let me " })),
        detail(json!({ "type": "reasoning.text", "index": 0, "text": "see", "signature": "c2ln" })),
        delta(json!({ "content": [{ "type": "text", "text": "In parts" }] })),
        finish("stop"),
        json!({ "choices": [], "x_groq": { "usage": { "prompt_tokens": 9, "completion_tokens": 1, "cost": 0.5 } } }),
    ]);
    w.model.on("think", [stream]);
    assert_eq!(w.ask(OWNER, "think").await, "In parts");
    let replayed = &w.turn(OWNER, []).await.body["messages"][2]["reasoning_details"];
    assert_eq!(
        *replayed,
        json!([{ "type": "reasoning.text", "index": 0, "text": "Let me see", "signature": "c2ln" }])
    );
    has(&w.ask(OWNER, "/model nope").await, &["1. stand-in", "2. other"]);
    has(&w.ask(OWNER, "/model other").await, &["now uses other"]);
    let switched = w.turn(OWNER, []).await.body;
    assert!(switched["model"] == "other" && !switched.to_string().contains("c2ln"));
    assert_eq!(w.turn(MEMBER, []).await.body["model"], "stand-in");
    has(&w.ask(OWNER, "/usage").await, &["$0.5000"]);
}

#[tokio::test]
async fn the_first_request_is_small_and_each_later_one_extends_it() {
    let w = World::started().await;
    let first = w.turn(OWNER, []).await;
    assert!(first.body.to_string().len() <= 10_000, "{}", first.body.to_string().len());
    w.put("SOUL.md", format!("Speak like a heron. {}", "x".repeat(100_000)));
    let second = w.turn(OWNER, [look()]).await;
    assert!(
        second.messages().starts_with(first.messages())
            && second.body["tools"] == first.body["tools"]
    );
    w.ask(OWNER, "/new").await;
    let fresh = w.turn(OWNER, []).await.text();
    assert!(fresh.contains("like a heron") && fresh.len() < 12_000);
}

#[tokio::test]
async fn the_budget_warns_once_then_stops_the_model_but_not_reminders() {
    let settings = "budget.daily_tokens = 500\nmodel = { cheap.name = 'small', prices = { input = 1000.0, output = 0.0 } }";
    let w = World::started_with(settings).await;
    w.ask(MEMBER, "one").await;
    has(&w.ask(MEMBER, "two").await, &["Your tenth of today's budget"]);
    w.tool("schedule", json!({ "action": "add", "at": "in 100ms", "task": "brief me" })).await;
    w.telegram.shows(OWNER, "Over 80%").await;
    assert_eq!(w.model.asked("brief me", 0).await.body["model"], "small");
    w.settle().await;
    w.ask(OWNER, "last").await;
    has(&w.ask(OWNER, "too many").await, &["budget of 500 tokens is used up"]);
    has(
        &w.ask(OWNER, "/usage").await,
        &["500 tokens in, 250 cached, 50 out, $0.4200", "job 1", "User2002", "used 575"],
    );
    lacks(&w.ask(MEMBER, "/usage").await, &["job 1", "User1001"]);
    w.ask(OWNER, "/remind in 100ms tea").await;
    w.telegram.shows(OWNER, "⏰ tea").await;
    assert!(w.model.about("too many").is_empty() && w.telegram.count(OWNER, "Over 80%") == 1);
}
