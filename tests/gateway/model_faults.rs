//! Retries, fallbacks, and what the chat is told.

use std::time::Duration;

use crate::support::{model::*, *};

#[tokio::test]
async fn passing_faults_are_retried_and_never_shown() {
    let w = World::started_with("model.stall_timeout = '2s'").await;
    let half = delta(json!({ "content": "Half an ans" }));
    for fault in [
        Act::refuses(429, json!({ "code": "rate_limit_exceeded" })).header("retry-after", "2"),
        Act::refuses(500, json!("not an object")),
        Act::streams(std::slice::from_ref(&half)),
        Act::streams(&[half, json!({ "error": { "code": 502, "message": "upstream" } })]),
        Act::never(),
        says(""),
    ] {
        w.model.fail(1, fault);
        assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
    }
    let seen = w.model.seen();
    assert!(seen[1].at - seen[0].at >= Duration::from_secs(2));
    lacks(&seen.last().unwrap().text(), &["Half an"]);
}

#[tokio::test]
async fn lasting_faults_are_told_in_one_sentence_without_a_retry() {
    let w = World::started().await;
    let cases = [
        (401, json!({ "message": format!("Incorrect API key: {KEY}") }), "refused the API key"),
        (429, json!({ "type": "insufficient_quota" }), "no credit left"),
        (402, json!({ "message": "Insufficient Balance" }), "no credit left"),
        (404, json!({ "message": "no such model" }), "check model.name"),
    ];
    for (tries, (status, error, cause)) in (1..).zip(cases) {
        w.model.fail(1, Act::refuses(status, error));
        let told = w.ask(OWNER, "hello").await;
        has(&told, &[cause]);
        assert!(!told.contains(['\n', '{']) && !told.contains(KEY), "{told}");
        assert_eq!(w.model.seen().len(), tries);
    }
    lacks(&w.turn(OWNER, []).await.text(), &["credit", "API key"]);
}

#[tokio::test]
async fn a_model_that_keeps_stalling_releases_the_chat() {
    let w = World::started_with("model.stall_timeout = '1s'").await;
    w.model.on("hang", [Act::never()]);
    has(&w.ask(OWNER, "hang").await, &["sent nothing for 1s", "model.stall_timeout"]);
    assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
}

async fn with_fallback() -> (World, Model) {
    let spare = Model::start().await;
    let entry = format!("{{ name = 'spare', base_url = '{}/v1', api_key = '{KEY}' }}", spare.url());
    (World::started_with(&format!("model.fallback = [{entry}]")).await, spare)
}

#[tokio::test]
async fn a_retry_that_hangs_still_reaches_the_fallback_which_then_goes_first() {
    let (w, spare) = with_fallback().await;
    w.model.fail(1, Act::refuses(503, json!({})));
    w.model.fail(9, Act::never());
    assert_eq!(w.ask(OWNER, "first").await, "echo first");
    assert_eq!(w.ask(OWNER, "second").await, "echo second");
    assert_eq!((w.model.seen().len(), spare.seen().len()), (2, 2));
}

#[tokio::test]
async fn a_long_retry_after_goes_straight_to_the_fallback() {
    let (w, spare) = with_fallback().await;
    w.model.fail(1, Act::refuses(429, json!({})).header("retry-after", "100"));
    assert_eq!(w.ask(OWNER, "first").await, "echo first");
    assert_eq!((w.model.seen().len(), spare.seen().len()), (1, 1));

    // When the fallback fails too, the model that is cooling down is still tried.
    spare.fail(1, Act::refuses(401, json!({})));
    assert_eq!(w.ask(OWNER, "second").await, "echo second");
    assert_eq!(w.model.about("second").len(), 1);
}
