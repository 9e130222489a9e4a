//! Feeds that are damaged, replaced, renumbered or long.

use super::{notices_after_more_checks, watch, without_a_model};
use crate::support::{site::Page, *};

fn item(id: &str, title: &str) -> String {
    format!(
        "<item><guid>{id}</guid><title>{title}</title><link>https://blog.example/{title}</link></item>"
    )
}

fn publish(w: &World, items: &[String]) -> String {
    let feed = format!("<rss version='2.0'><channel>{}</channel></rss>", items.concat());
    w.site.put("/feed", Page::of("application/rss+xml", feed))
}

#[tokio::test]
async fn a_maintenance_page_breaks_the_watch_and_loses_no_post() {
    let w = without_a_model().await;
    has(&watch(&w, &publish(&w, &[item("1", "Elm")])).await, &["a feed of 1 item;"]);
    w.site.html("/feed", "<h1>Back at noon</h1>");
    has(&w.telegram.shows(OWNER, "is broken").await.text, &["not a feed now", "Back at noon"]);
    publish(&w, &[item("2", "Oak"), item("1", "Elm")]);
    lacks(&w.telegram.shows(OWNER, "New: Oak").await.text, &["Elm"]);
}

#[tokio::test]
async fn new_ids_are_no_news_and_the_last_of_many_items_is() {
    let w = without_a_model().await;
    let posts = |prefix: &str, count: u32| -> Vec<String> {
        (0..count).map(|n| item(&format!("{prefix}{n}"), &format!("Post{n}"))).collect()
    };
    has(&watch(&w, &publish(&w, &posts("a", 2100))).await, &["a feed of 2100 items"]);
    publish(&w, &posts("b", 2100));
    assert_eq!(notices_after_more_checks(&w, "/feed").await, [""; 0]);
    publish(&w, &posts("b", 2101));
    let notice = w.telegram.shows(OWNER, "New: Post2100").await.text;
    assert_eq!(notice.matches("New: ").count(), 1);
}

#[tokio::test]
async fn a_post_that_recurs_is_new_and_one_with_new_tracking_is_not() {
    let w = without_a_model().await;
    let outage = |day: u32| {
        item(&day.to_string(), "Outage")
            .replace("<title>", &format!("<pubDate>{day} May 2027</pubDate><title>"))
    };
    let tracked =
        |mark: &str| format!("<item><title>Ash</title><link>/ash?utm_id={mark}</link></item>");
    watch(&w, &publish(&w, &[outage(1), tracked("a")])).await;
    publish(&w, &[outage(2), outage(1), tracked("b")]);
    w.telegram.shows(OWNER, "New: Outage").await;
    let notices = notices_after_more_checks(&w, "/feed").await;
    assert_eq!(notices.concat().matches("New: ").count(), 1, "{notices:?}");
}
