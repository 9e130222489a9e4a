//! Prices, and pages that are compared whole.

use super::{notices_after_more_checks, watch, without_a_model};
use crate::support::*;

#[tokio::test]
async fn with_no_selector_the_products_price_is_watched_and_good_news_is_green() {
    let w = without_a_model().await;
    let shop = |price: &str| {
        let data = json!({ "@type": "Product", "name": "Hoe", "offers": { "price": price } });
        let page = format!(
            "<script type='application/ld+json'>{data}</script><p>Free delivery over £20</p>\
             <h1>Hoe</h1><s>£60</s> £{price}"
        );
        w.site.html("/hoe", &page)
    };
    let answer = watch(&w, &format!("{} when below 40 name Hoe", shop("55"))).await;
    has(&answer, &["Read as the number 55, from the price by the title", "JSON-LD"]);
    shop("35");
    w.telegram.shows(OWNER, "🟢 Hoe is below 40\n£35").await;
    shop("45");
    w.telegram.shows(OWNER, "🔔 Hoe is no longer below 40").await;
    w.site.html("/twine", "<h1>Twine</h1><p class=price>£2</p>");
    w.site.put("/hoe", site::Page::redirect("/twine"));
    w.telegram.shows(OWNER, "£2 (redirected to /twine)").await;
}

#[tokio::test]
async fn several_numbers_are_refused_with_selectors_that_work() {
    let w = without_a_model().await;
    let fees = w.site.html(
        "/fees",
        "<h1>Fees<script>track()</script></h1><ul><li>Adults £12</li><li>Children £6</li></ul>",
    );
    let answer = watch(&w, &format!("{fees} when below 5")).await;
    has(&answer, &["no price stands out", "li:nth-child(2) → Children £6"]);
    lacks(&answer, &["track"]);
    has(
        &watch(&w, &format!("{fees} select li:nth-child(2) when below 5")).await,
        &["the number 6,"],
    );
    let json = w.site.put("/j", site::Page::of("application/json", r#"{"heat": 21, "damp": 40}"#));
    has(&watch(&w, &format!("{json} when above 30")).await, &["several numbers", "$.heat → 21"]);
}

#[tokio::test]
async fn the_end_of_a_long_page_is_compared() {
    let w = without_a_model().await;
    let filler = "a line of the timetable\n".repeat(25_000);
    let page = |end: &str| w.site.put("/p", site::Page::of("text/plain", format!("{filler}{end}")));
    watch(&w, &page("no ferry")).await;
    page("a ferry at six");
    w.telegram.shows(OWNER, "− no ferry\n+ a ferry at six").await;
}

#[tokio::test]
async fn then_is_given_the_whole_change_with_its_links() {
    let w = World::started().await;
    let page = |flats: std::ops::Range<u32>| {
        let flat = |n| format!("<h2>Flat {n}</h2><p><a href='/flat/{n}'>Details</a></p>");
        w.site.html("/p", &flats.rev().map(flat).collect::<String>())
    };
    let add =
        json!({ "action": "add", "url": page(0..2), "every": "150ms", "then": "judge the flats" });
    w.tool("watch", add).await;
    w.model.on("+ Flat 2\n", [Act::refuses(401, json!({}))]);
    page(0..20);
    let given = w.model.asked("+ Flat 2\n", 0).await.newest();
    has(&given, &[&format!("+ Flat 2\n+ Details ({}/flat/2)", w.site.url()), "/flat/19)"]);
    lacks(&given, &["/flat/1)", "more lines"]);
    has(&w.telegram.shows(OWNER, "+ Flat 19").await.text, &["… and 30 more lines"]);
}

#[tokio::test]
async fn a_model_that_cannot_read_a_whole_change_cannot_silence_it() {
    let w = World::started_with("model.context_tokens = 8000").await;
    let url = w.site.html("/p", "<p>No flats</p>");
    let add = json!({ "action": "add", "url": url, "every": "150ms", "then": "judge the flats" });
    w.tool("watch", add).await;
    w.model.on("− No flats", [says("NO_REPLY")]);
    w.site.html(
        "/p",
        &(0..4000).map(|n| format!("<p>Flat {n} has two rooms</p>")).collect::<String>(),
    );
    has(
        &w.telegram.shows(OWNER, "could not read all of this change").await.text,
        &["+ Flat 0 has"],
    );
}

#[tokio::test]
async fn a_stored_watch_takes_the_new_reading_as_its_baseline_in_silence() {
    let mut w = without_a_model().await;
    let site = w.site.clone();
    let page =
        |stock: u32| site.html("/p", &format!("<p id=n>{stock} left<script>log(1)</script></p>"));
    watch(&w, &format!("{} select #n", page(3))).await;
    w.settle().await;
    w.kill().await;
    w.sql(r#"UPDATE baselines SET body = '{"text": "3 leftlog(1)"}'"#).await;
    w.sql(r#"UPDATE jobs SET memory = '{"state": {"recent": [1]}}'"#).await;
    w.start().await;
    assert_eq!(notices_after_more_checks(&w, "/p").await, [""; 0]);
    page(2);
    w.telegram.shows(OWNER, "− 3 left\n+ 2 left").await;
}
