//! One bad request, or one bad minute, costs no conversation anything for good.

use super::essay;
use crate::support::{model::KEY, *};

/// Fills a chat with that many essays, of about a thousand tokens each.
async fn fill(w: &World, user: i64, essays: usize) {
    w.model.on("Essay", [says("Read.")]);
    for number in 0..essays {
        w.ask(user, &format!("{}End of {number}.", essay(number))).await;
    }
}

fn is_whole(seen: &model::Seen, essays: usize) -> bool {
    (0..essays).all(|number| seen.text().contains(&format!("End of {number}.")))
}

#[tokio::test]
async fn a_request_that_is_too_large_is_shortened_once_and_for_nobody_else() {
    let w = World::started().await;
    fill(&w, MEMBER, 8).await;
    fill(&w, OWNER, 8).await;
    w.model.fail(1, Act::refuses(413, json!({ "message": "Request Entity Too Large" })));
    assert!(!is_whole(&w.turn(OWNER, []).await, 8));
    assert!(is_whole(&w.turn(OWNER, []).await, 8) && is_whole(&w.turn(MEMBER, []).await, 8));
}

#[tokio::test]
async fn a_chat_that_outgrows_the_minutes_allowance_is_summarised_alone() {
    let w = World::started().await;
    w.model.state().summary = Some(says("Eight essays so far."));
    fill(&w, MEMBER, 8).await;
    fill(&w, OWNER, 8).await;
    let message =
        "Request too large for stand-in on tokens per min (TPM): Limit 9000, Requested 9500.";
    w.model
        .fail(1, Act::refuses(429, json!({ "message": message, "code": "rate_limit_exceeded" })));
    for _ in 0..2 {
        has(&w.turn(OWNER, []).await.text(), &["Eight essays so far."]);
    }
    assert!(is_whole(&w.turn(MEMBER, []).await, 8));
}

#[tokio::test]
async fn one_bad_picture_blinds_neither_its_own_chat_nor_another() {
    let w = World::started().await;
    w.put("bad.png", picture(8, 8));
    w.put("good.png", picture(9, 9));
    let view = |path: &str| calls("read_image", json!({ "path": path }));
    let pictures = |seen: model::Seen| seen.text().matches("data:image/").count();
    let bad = Act::refuses(400, json!({ "code": "invalid_image", "message": "Unsupported image" }));
    let refused_while_there_are = |count: usize| {
        let bad = bad.clone();
        Act::decides(move |seen| match seen.text().matches("data:image/").count() {
            sent if sent == count => bad.clone(),
            sent => says(&format!("I see {sent}")),
        })
    };
    w.model.on("first", [view("bad.png"), refused_while_there_are(1)]);
    w.model.on("pictures that the tool read", [refused_while_there_are(1)]);
    assert_eq!(w.ask(OWNER, "first").await, "I see 0");
    has(&w.model.seen().pop().unwrap().text(), &["too large or unreadable"]);
    w.model.on("pictures that the tool read", [refused_while_there_are(2)]);
    w.model.on("second", [view("good.png")]);
    assert_eq!(w.ask(OWNER, "second").await, "I see 1");
    w.model.on("third", [refused_while_there_are(2)]);
    assert_eq!(w.ask(OWNER, "third").await, "I see 1");
    assert_eq!(pictures(w.turn(OWNER, []).await), 2);
    lacks(&w.ask(OWNER, "/status").await, &["Overridden"]);
}

#[tokio::test]
async fn a_summary_that_fails_for_now_is_made_later_from_the_originals() {
    let w = World::started_with("model.context_tokens = 8000").await;
    w.model.state().summary = Some(Act::refuses(503, json!({})).header("retry-after", "600"));
    fill(&w, OWNER, 7).await;
    has(&w.ask(OWNER, "/compact").await, &["nothing was compacted", "server is failing"]);
    w.model.state().summary = Some(says("Seven essays."));
    let after = w.turn(OWNER, []).await.text();
    has(&after, &["Seven essays."]);
    lacks(&after, &["No summary could be made"]);
    let asked_for = w.model.seen().into_iter().rfind(|seen| seen.tools().is_empty()).unwrap();
    has(&asked_for.text(), &["End of 0."]);
}

#[tokio::test]
async fn a_smaller_fallback_gets_a_shorter_view_that_is_not_kept() {
    let spare = model::Model::start().await;
    let w = World::started_with(&format!(
        "model.fallback = [{{ name = 'spare', base_url = '{}/v1', api_key = '{KEY}', context_tokens = 6000 }}]",
        spare.url()
    ))
    .await;
    fill(&w, OWNER, 8).await;
    spare.state().most_bytes = Some(24_000);
    w.model.fail(1, Act::refuses(503, json!({})).header("retry-after", "100"));
    for _ in 0..2 {
        assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
    }
    assert!(!is_whole(&spare.seen().pop().unwrap(), 8));
    w.ask(OWNER, "/reload").await;
    assert!(is_whole(&w.turn(OWNER, []).await, 8));
}
