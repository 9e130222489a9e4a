//! OpenAI's Responses API, and how a model comes to be asked through it.

use super::{look, refuses};
use crate::support::{responses::SEALED, *};

const NEEDS_RESPONSES: &str = "Function tools with reasoning_effort are not supported for this \
    model in /v1/chat/completions. To use function tools, use /v1/responses or set \
    reasoning_effort to 'none'.";

fn kinds(seen: &model::Seen) -> Vec<&str> {
    let input = seen.body["original"]["input"].as_array().unwrap();
    input.iter().map(|item| item["type"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn items_are_replayed_in_order_with_their_reasoning_and_phase() {
    let w = World::started_with(
        "model = { api = 'responses', reasoning_effort = 'high', max_tokens = 99, \
         prices = { input = 1000.0, cached = 0.0, output = 0.0 } }",
    )
    .await;
    w.put("a.png", picture(8, 8));
    let first = says("Looking.").and_calls("read_image", json!({ "path": "a.png" })).thinking("");
    let seen = w.turn(OWNER, [first]).await;
    let body = &seen.body["original"];
    assert_eq!(
        kinds(&seen),
        ["message", "reasoning", "message", "function_call", "function_call_output"]
    );
    assert_eq!(body["input"][1]["encrypted_content"], SEALED);
    assert_eq!(body["input"][2]["phase"], "commentary");
    has(body["input"][4]["output"][1]["image_url"].as_str().unwrap(), &["data:image/"]);
    assert_eq!(body["reasoning"], json!({ "effort": "high" }));
    assert_eq!(body["max_output_tokens"], 99);
    // Each of the two requests had 60 plain tokens, and 40 at 1.25 times the price.
    has(&w.ask(OWNER, "/usage").await, &["200 tokens in, 100 cached, 20 out, $0.2200"]);
}

#[tokio::test]
async fn refused_reasoning_is_dropped_for_good() {
    let w = World::started_with("model.api = 'responses'").await;
    w.turn(OWNER, [look().thinking("")]).await;
    w.model.fail(1, Act::refuses(404, json!({ "message": "Item with id 'rs_1' not found." })));
    for _ in 0..2 {
        assert!(!kinds(&w.turn(OWNER, []).await).contains(&"reasoning"));
    }
    assert_eq!(w.model.seen().len(), 5);
}

#[tokio::test]
async fn every_ending_of_a_stream_is_understood() {
    let w = World::started_with("model.api = 'responses'").await;
    let failed = |code: &str| {
        let response = json!({ "status": "failed", "error": { "code": code, "message": "No" } });
        Act::streams(&[json!({ "type": "response.failed", "response": response })])
    };
    for passing in [
        failed("server_error"),
        failed("rate_limit_exceeded"),
        Act::streams(&[json!({ "type": "error", "code": "server_error", "message": "Oops" })]),
        Act::streams(&[json!({ "type": "response.output_text.delta", "delta": "Half" })]),
    ] {
        w.model.fail(1, passing);
        assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
    }
    for (act, told) in [
        (failed("invalid_prompt"), "content filter refused"),
        (says("So far").stopping_for("max_output_tokens"), "So far\n\n(The model's output limit"),
        (says("So far").stopping_for("content_filter"), "content filter cut this answer short"),
    ] {
        let before = w.model.seen().len();
        w.model.fail(1, act);
        has(&w.ask(OWNER, "hello").await, &[told]);
        assert_eq!(w.model.seen().len(), before + 1);
    }
}

#[tokio::test]
async fn a_refusal_that_names_responses_moves_the_model_there_with_its_effort() {
    let w = World::started_with("model.reasoning_effort = 'high'").await;
    w.turn(OWNER, [look().thinking("from the other format")]).await;
    w.model.fail(1, refuses(NEEDS_RESPONSES));
    for _ in 0..2 {
        let body = w.turn(OWNER, []).await.body;
        assert_eq!(body["original"]["reasoning"]["effort"], "high");
        lacks(&body.to_string(), &["from the other format"]);
    }
    has(&w.ask(OWNER, "/status").await, &["Overridden for stand-in", "the Responses API"]);
}

#[tokio::test]
async fn extra_keys_that_only_chat_completions_has_keep_the_model_there() {
    let w = World::started_with("model = { reasoning_effort = 'high', extra.seed = 7 }").await;
    w.model.fail(2, refuses(NEEDS_RESPONSES));
    let body = w.turn(OWNER, []).await.body;
    assert!(body["reasoning_effort"] == "none" && body["seed"] == 7, "{body}");
    has(&w.ask(OWNER, "/status").await, &["reasoning_effort is none in place of high"]);
}

#[tokio::test]
async fn a_model_that_is_kept_on_chat_completions_names_the_setting_that_would_help() {
    let w = World::started_with("model.api = 'chat'").await;
    let by_effort = Act::decides(|seen| match seen.body["reasoning_effort"].as_str() {
        Some("none") => refuses("Unsupported value: 'reasoning_effort' does not support 'none'."),
        _ => refuses(NEEDS_RESPONSES),
    });
    w.model.on("hello", [by_effort]);
    let told = w.ask(OWNER, "hello").await;
    has(&told, &["set model.api = \"responses\""]);
    lacks(&told, &["rephrase", "does not support 'none'"]);
}
