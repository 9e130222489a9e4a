//! What providers refuse, what is learnt from that, and for whom.

use std::time::Duration;

use super::{look, refuses, with_provider};
use crate::support::{
    model::{KEY, delta, finish},
    *,
};

#[tokio::test]
async fn headers_go_to_every_model_on_their_server_and_to_no_other() {
    let spare = model::Model::start().await;
    let w = World::started_with(&format!(
        "[model]
         headers = {{ anthropic-workspace-id = 'wrkspc_1' }}
         choices = [{{ name = 'other' }}, {{ name = 'far', base_url = '{}/v1', api_key = '{KEY}' }}]",
        spare.url()
    ))
    .await;
    for name in ["stand-in", "other"] {
        w.ask(OWNER, &format!("/model {name}")).await;
        assert_eq!(w.turn(OWNER, []).await.headers["anthropic-workspace-id"], "wrkspc_1");
    }
    w.ask(OWNER, "/model far").await;
    w.ask(OWNER, "hello").await;
    assert!(!spare.seen()[0].headers.contains_key("anthropic-workspace-id"));
}

#[tokio::test]
async fn each_lasting_refusal_names_its_own_remedy() {
    let w = World::started().await;
    let upstream = json!({ "error": { "message": "tools.3: name is too long" } }).to_string();
    let daily = json!([{ "violations": [{ "quotaId": "GenerateRequestsPerDayPerProject" }] }]);
    let cases = [
        (400, json!({ "message": "anthropic-workspace-id is required" }), "in model.headers"),
        (400, json!({ "message": "smol does not support tools" }), "cannot use tools"),
        (400, json!({ "message": "Unsupported parameter: 'top_k'" }), "lapwing doctor"),
        (
            400,
            json!({ "message": "Provider returned error", "metadata": { "raw": upstream } }),
            "name is too long",
        ),
        (400, json!({ "code": "model_decommissioned" }), "now offers other."),
        (404, json!({ "code": "model_not_found" }), "now offers other."),
        (402, json!({ "message": "You can only afford 12." }), "no credit left"),
        (429, json!({ "details": daily }), "daily quota"),
        (429, json!({ "details": [{ "retryDelay": "600s" }] }), "try again in 10m"),
    ];
    for (tries, (status, error, remedy)) in (1..).zip(cases) {
        w.model.fail(1, Act::refuses(status, error));
        let told = w.ask(OWNER, "hello").await;
        has(&told, &[remedy]);
        lacks(&told, &["rephrase", "/new"]);
        assert_eq!(w.model.seen().len(), tries, "{told}");
    }
}

#[tokio::test]
async fn a_wait_in_the_body_is_kept_and_a_small_balance_gets_a_limit() {
    let w = World::started().await;
    w.model.fail(1, Act::refuses(429, json!({ "details": [{ "retryDelay": "2.5s" }] })));
    w.turn(OWNER, []).await;
    let seen = w.model.seen();
    assert!(seen[1].at - seen[0].at >= Duration::from_millis(2500));

    let message = "You requested up to 64000 tokens, but can only afford 3330.";
    w.model.fail(1, Act::refuses(402, json!({ "message": message })));
    assert_eq!(w.turn(OWNER, []).await.body["max_tokens"], 2997);
    has(&w.ask(OWNER, "/status").await, &["max_tokens is 2997"]);
    assert!(w.turn(OWNER, []).await.body.get("max_tokens").is_none());
}

#[tokio::test]
async fn an_answer_that_was_stopped_early_is_never_passed_off_as_whole() {
    let w = World::started().await;
    let half = delta(json!({ "content": "Half an ans" }));
    let groq =
        json!({ "choices": [{ "finish_reason": "stop" }], "x_groq": { "error": "over_capacity" } });
    for end in [
        groq,
        finish("insufficient_system_resource"),
        finish("aborted"),
        finish("function_call_filter: MALFORMED_FUNCTION_CALL"),
    ] {
        w.model.fail(1, Act::streams(&[half.clone(), end]));
        assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
    }
    let blocked = finish("content_filter: PROHIBITED_CONTENT");
    w.model.fail(1, Act::streams(std::slice::from_ref(&blocked)));
    has(&w.ask(OWNER, "hello").await, &["declined"]);
    w.model.fail(1, Act::streams(&[half, blocked]));
    has(&w.ask(OWNER, "hello").await, &["Half an ans", "content filter cut this answer short"]);
}

#[tokio::test]
async fn keep_alive_comments_extend_the_wait_but_not_for_ever() {
    let w = World::started_with("model.stall_timeout = '1s'").await;
    w.model.on("queued", [says("At last").kept_alive_for(Duration::from_millis(2500))]);
    assert_eq!(w.ask(OWNER, "queued").await, "At last");
    assert_eq!(w.model.seen().len(), 1);
    w.model.on("stuck", [says("Never").kept_alive_for(Duration::from_secs(60))]);
    has(&w.ask(OWNER, "stuck").await, &["sent nothing for 5s"]);
}

#[tokio::test]
async fn the_output_limit_is_renamed_for_a_server_that_asks() {
    let w = World::started_with("model.max_tokens = 99").await;
    w.model.fail(1, refuses("'max_tokens' is not supported. Use 'max_completion_tokens' instead."));
    let body = w.turn(OWNER, []).await.body;
    assert!(body["max_completion_tokens"] == 99 && body.get("max_tokens").is_none());
}

#[tokio::test]
async fn anthropics_effort_takes_the_form_that_the_model_accepts() {
    let mut w = with_provider("anthropic").await;
    w.set("model.reasoning_effort = 'medium'");
    w.restart().await;
    assert_eq!(w.turn(OWNER, []).await.body["original"]["thinking"]["type"], "adaptive");
    w.model.fail(1, refuses("adaptive thinking is not supported on this model"));
    let body = &w.turn(OWNER, []).await.body["original"];
    assert_eq!(body["thinking"], json!({ "type": "enabled", "budget_tokens": 6000 }));
    assert!(body.get("output_config").is_none());

    w.set("model.reasoning_effort = 'none'");
    w.restart().await;
    assert_eq!(w.turn(OWNER, []).await.body["original"]["thinking"]["type"], "disabled");
    w.model.fail(1, refuses("\"thinking.type.disabled\" is not supported for this model"));
    assert!(w.turn(OWNER, []).await.body["original"].get("thinking").is_none());
    has(&w.ask(OWNER, "/status").await, &["reasoning_effort is left out, since it refuses none"]);
}

#[tokio::test]
async fn a_router_is_asked_to_cache_and_gets_no_reasoning_from_another_prefix() {
    let w =
        World::started_with("model = { provider = 'openrouter', name = 'openrouter/auto' }").await;
    let detail = json!({ "type": "reasoning.text", "text": "Hm", "signature": "c2ln" });
    let fields = json!({ "content": "Fine", "reasoning_details": [detail] });
    w.model.on("think", [Act::streams(&[delta(fields), finish("stop")])]);
    w.ask(OWNER, "think").await;
    let same_prefix = w.turn(OWNER, [look()]).await;
    assert_eq!(same_prefix.body["cache_control"], json!({ "type": "ephemeral" }));
    has(&same_prefix.text(), &["c2ln"]);
    let loaded = w.turn(OWNER, [calls("load_tools", json!({ "group": "files" }))]).await;
    lacks(&loaded.text(), &["c2ln"]);
}

#[tokio::test]
async fn gemini_is_asked_for_a_map_as_text_which_is_read_as_a_map() {
    let w = with_provider("gemini").await;
    let request = json!({ "url": w.site.html("/p", "fine"), "headers": r#"{"x-note": "hi"}"# });
    let acts = [calls("load_tools", json!({ "group": "web" })), calls("http_request", request)];
    let tools = w.turn(OWNER, acts).await.body["tools"].to_string();
    has(&tools, &["a JSON object"]);
    lacks(&tools, &["\"properties\":{}"]);
    assert_eq!(w.site.visits("/p")[0]["x-note"], "hi");
}

#[tokio::test]
async fn ollama_is_asked_for_its_window_and_keeps_the_models_own_sampling() {
    let mut w = World::started_with("model.provider = 'ollama'").await;
    let essay = "Words and more words. ".repeat(180);
    for _ in 0..5 {
        w.ask(OWNER, &format!("{essay}\nread this")).await;
    }
    let last = w.turn(OWNER, []).await;
    assert_eq!(last.text().matches(&essay).count(), 5, "it was fitted to 4,096 tokens");
    assert!(last.body["temperature"] == 0.6 && last.body["top_p"] == 0.9);

    w.set("model = { context_tokens = 64000, extra.temperature = 0 }");
    w.restart().await;
    assert_eq!(w.turn(OWNER, []).await.body["temperature"], 0);
    has(&w.ask(OWNER, "/status").await, &["context_tokens is 32768 in place of 64000"]);
}

#[tokio::test]
async fn doctor_offers_the_real_tools_and_warns_of_a_shutdown() {
    let mut w = World::new().await;
    w.model.on("Hello", [refuses("stand-in does not support tools")]);
    w.model.state().summary = Some(says("Hi"));
    let (is_well, output) = w.cli(&["doctor"]).await;
    has(&output, &["FAIL model stand-in: The model cannot use tools"]);
    assert!(!is_well && w.model.seen()[0].tools().contains(&"schedule"));

    w.model.on("Hello", []);
    w.set("model.name = 'other'");
    has(&w.cli(&["doctor"]).await.1, &["warn model other", "shuts down on 2099-02-26"]);
}

#[tokio::test]
async fn a_refused_key_of_extra_is_named() {
    let w = World::started_with("model.extra = { temperature = 0.3 }").await;
    let message = "Unsupported parameter: 'temperature' is not supported with this model.";
    w.model.on("warm", [Act::refuses(400, json!({ "message": message }))]);
    has(&w.ask(OWNER, "warm").await, &["`temperature` comes from model.extra"]);
}
