//! Lists, searches, prices and selectors that break.

use super::{add, calm};
use crate::support::*;

fn board(class: &str, names: &[&str]) -> String {
    let row =
        |name| format!("<li class={class}><a href='../ad/{name}'>Flat in {name}</a> 1 min ago");
    format!("<h1>Flats</h1><ul>{}</ul>", names.iter().map(row).collect::<String>())
}

#[tokio::test]
async fn a_list_is_suggested_and_each_of_its_new_items_is_told_once() {
    let w = World::started().await;
    let url = w.site.html("/rent/list", &board("ad", &["Alder", "Birch"]));
    has(
        &w.ask(OWNER, &format!("/watch {url} when new")).await,
        &["select li.ad when new → 2 items"],
    );
    has(
        &add(&w, &format!("{url} every 200ms select li.ad when new")).await,
        &["a list of 2 items"],
    );
    w.site.html("/rent/list", &board("ad", &[]));
    w.site.visited("/rent/list", 5).await;
    let names: Vec<String> = (0..30).map(|number| format!("n{number}x")).collect();
    let mut names: Vec<&str> = names.iter().map(String::as_str).collect();
    names.push("Alder");
    w.site.html("/rent/list", &board("ad", &names));
    let notice = w.telegram.shows(OWNER, "has 30 new items").await.text;
    has(&notice, &["Flat in n0x", &format!("{}/ad/n29x", w.site.url())]);
    calm(&w, "/rent/list").await;
    assert_eq!(w.telegram.sent(OWNER).len(), 3);
    lacks(&notice, &["Alder"]);
}

#[tokio::test]
async fn a_replacement_is_only_offered_and_what_came_meanwhile_is_told_once_it_is_used() {
    let w = World::started().await;
    let url = w.site.html("/p", &board("ad", &["Alder", "Birch"]));
    add(&w, &format!("{url} every 200ms select li.ad when new")).await;
    has(&w.ask(OWNER, "/jobs use 1").await, &["no selector on offer"]);
    w.site.html("/p", &board("card", &["Cedar", "Alder", "Birch"]));
    let offer = w.telegram.shows(OWNER, "is broken").await;
    has(&offer.text, &["`.card`", "3 items, such as Flat in Cedar"]);
    calm(&w, "/p").await;
    assert_eq!(w.telegram.sent(OWNER).len(), 3);
    w.telegram.press(OWNER, &offer, "Use");
    w.telegram.shows(OWNER, "check .card in").await;
    has(&w.telegram.shows(OWNER, "has 1 new item").await.text, &["Flat in Cedar"]);
}

#[tokio::test]
async fn a_search_tells_new_results_within_the_days_searches() {
    let w = World::started_with("search.daily_searches = 3").await;
    let found = |names: &[&str]| {
        let hit = |name| json!({ "title": name, "url": format!("https://news.example/{name}") });
        w.site.state().hits = names.iter().map(hit).collect();
    };
    found(&["Alder"]);
    has(
        &add(&w, "search=\"lapwing sightings\"").await,
        &["Every 6 hours", "more often than search.daily"],
    );
    found(&["Birch", "Alder"]);
    w.ask(OWNER, "/jobs run 1").await;
    lacks(&w.telegram.shows(OWNER, "Birch\nhttps://news.example/Birch").await.text, &["Alder"]);
    w.ask(OWNER, "/jobs set 1 every=200ms").await;
    w.telegram.shows(OWNER, "today's searches are used up").await;
    has(&w.tool("web_search", json!({ "query": "herons" })).await, &["search.daily_searches"]);
    assert_eq!(w.site.state().searches.len(), 3);
}

#[tokio::test]
async fn a_shops_own_data_gives_stock_and_price_and_the_lowest_outlasts_a_new_rule() {
    let w = World::started().await;
    let shop = |price: u32, stock: &str| {
        let data = json!({ "name": "Kettle", "offers": { "price": price, "availability": stock } });
        let page =
            format!("<script type=application/ld+json>{data}</script><h1>Kettle</h1><p>£{price}");
        w.site.html("/p", &page)
    };
    add(&w, &format!("{} every 200ms when available name Kettle", shop(50, "OutOfStock"))).await;
    shop(60, "InStock");
    let notice = w.telegram.shows(OWNER, "🟢 Kettle is available").await.text;
    has(&notice, &["Was £50, now £60: up £10 (20%)", "Lowest so far: £50"]);
    w.ask(OWNER, "/jobs set 1 when=lowest").await;
    shop(55, "InStock");
    calm(&w, "/p").await;
    shop(45, "InStock");
    w.telegram.shows(OWNER, "is lower than ever, at £45\nWas £55, now £45").await;
    assert_eq!(w.telegram.count(OWNER, "lower than ever, at"), 1);
}

#[tokio::test]
async fn what_takes_a_prices_place_is_a_failure_and_no_drop() {
    let w = World::started().await;
    let priced = |price: &str| w.site.html("/p", &format!("<h1>Kettle</h1><p class=price>{price}"));
    let watch = format!("{} every 200ms select .price when drops", priced("£50"));
    has(&w.ask(OWNER, &format!("/watch {watch} 150")).await, &["cannot drop by 150"]);
    add(&w, &watch).await;
    priced("Sold out. Back in 2 weeks");
    w.telegram.shows(OWNER, "it is not a price now").await;
    priced("£0.00");
    calm(&w, "/p").await;
    priced("£45");
    w.telegram.shows(OWNER, "Was £50, now £45").await;
}
