use dom_query::Document;
use serde_json::json;

use super::*;
use crate::watches::{baseline::Baseline, rule::Rule};

fn base() -> Option<Url> {
    "https://a.org/flats/".parse().ok()
}

fn on_page(html: &str) -> Vec<Item> {
    of_elements(Document::from(html).select(".ad").nodes(), base().as_ref())
}

/// What each list after the first brings.
fn news(words: Option<&str>, lists: &[Vec<Item>]) -> Vec<String> {
    let rule = Rule::New(words.map(str::to_owned));
    let mut baseline = Baseline::None;
    let told = lists.iter().map(|items| baseline.add_items(items, &rule).map(|it| it.detail));
    told.map(Option::unwrap_or_default).collect::<Vec<_>>().split_off(1)
}

#[test]
fn an_items_title_and_link_are_its_own() {
    for (html, title, link) in [
        ("<a class=ad href=7>Loft</a>", "Loft", "https://a.org/flats/7"),
        ("<a href=/7><div class=ad><h3>Loft</h3>£900</div></a>", "Loft", "https://a.org/7"),
        (
            "<p class=ad><a href=/u>Ann</a> <a href=/7>A big loft</a>",
            "A big loft",
            "https://a.org/7",
        ),
        (
            "<div class=ad><a href=/agent>Acme Lettings</a><h2><a href=/7>Loft</a></h2>",
            "Loft",
            "https://a.org/7",
        ),
        ("<div class=ad><p>Loft</p><a href=/7>Read more</a></div>", "Loft", "https://a.org/7"),
        ("<p class=ad><a href='javascript:go()'>Loft</a>", "Loft", ""),
        ("<ul class=ad><li><a href=/7>Loft</a><li>Barn</ul>", "Loft", "https://a.org/7"),
    ] {
        let item = on_page(html).remove(0);
        assert_eq!((&*item.title, &*item.link), (title, link), "{html}");
    }
}

#[test]
fn ages_order_edits_tracking_and_returns_are_no_news() {
    let lists = [
        "<p class=ad><a href='/1?pos=1'>Alder</a> £900<p class=ad>Birch, just now, 3 views",
        "<p class=ad>Birch, 5 min ago, 1,204 views<p class=ad><a href='/1?pos=2&utm_x=y'>Alder!</a> £850",
        "<p class=ad>Birch, yesterday at 9:30 pm, 2k views",
        "<p class=ad><a href=/2>Cedar</a> £700<p class=ad><a href=/2>Cedar</a><p class=ad><a href=/1>Alder</a>",
        "<p class=ad>Birch, vor 2 Tagen, 9 views<p class=ad>Damson",
    ];
    let told = news(None, &lists.map(on_page));
    assert_eq!(told, ["", "", "Cedar\n£700\nhttps://a.org/2", "Damson"]);
}

#[test]
fn items_that_share_a_link_are_told_apart_and_words_pick_among_them() {
    let job = |name| format!("<div class=ad><b>{name}</b><br><a href=/apply>Apply</a></div>");
    let lists = [job("Cook"), job("Cook") + &job("Beekeeper") + &job("Baker")];
    let told = news(Some("BEE"), &lists.map(|html| on_page(&html)));
    assert_eq!(told, ["Beekeeper\nApply\nhttps://a.org/apply"]);
}

#[test]
fn in_json_an_item_is_known_by_its_link_or_its_id() {
    let lists = [
        json!([{ "id": 1, "name": "Alder", "seen": 3 }, "v1"]),
        json!([{ "id": 1, "name": "Alder", "seen": 9 }, { "title": "Birch", "url": "/2", "rent": 5 }, "v2"]),
    ];
    let told = news(None, &lists.map(|json| of_json(&[&json], base().as_ref())));
    assert_eq!(told, ["Birch\nrent: 5\nhttps://a.org/2\n\nv2"]);
}

#[test]
fn a_link_that_all_items_share_or_that_leads_aside_is_not_the_items() {
    for other in [
        "<a href=/agent/fox>Foxtons Estate Agents, London</a>",
        "<a href=/quote>Get a mortgage quote today</a>",
    ] {
        let flat = |n| {
            format!(
                "<div class=ad><a href=/flat/{n}><img src=x></a><div>Flat {n}</div>{other}</div>"
            )
        };
        let told = news(None, &[1..3, 1..4].map(|all| on_page(&all.map(flat).collect::<String>())));
        assert!(
            told[0].starts_with("Flat 3\n") && told[0].ends_with("\nhttps://a.org/flat/3"),
            "{told:?}"
        );
    }
    let flat = |n| format!("<div class=ad><div>Flat {n}</div><a href=/enquire>Ask us</a></div>");
    let told = news(None, &[1..3, 1..4].map(|all| on_page(&all.map(flat).collect::<String>())));
    assert_eq!(told, ["Flat 3\nAsk us\nhttps://a.org/enquire"]);
    let flat = |n| format!("<div class=ad><a href=/ask>Ask us</a><div>Flat {n}</div></div>");
    let told = news(None, &[1..4, 1..5].map(|all| on_page(&all.map(flat).collect::<String>())));
    assert!(told[0].starts_with("Flat 4\n"), "{told:?}");
    let card = "<a class=ad href=/4><b>NEW</b><div class=card-title>Attic</div></a>";
    assert_eq!(on_page(card)[0].title, "Attic");
}

#[test]
fn a_query_a_rank_or_a_score_that_changes_by_itself_is_no_news() {
    let page = |n| {
        on_page(&format!(
            "<p class=ad><a href='/clk?jk=1&bb={n}'>Nurse</a><p class=ad><a href='/dp/B1/ref=sr_{n}'>Tent</a> £{n}\
             <p class=ad>{n}. Studio {n}h"
        ))
    };
    let mut twins = page(3);
    twins.extend(on_page("<p class=ad><a href='/clk?jk=2'>Nurse</a> Leeds"));
    assert_eq!(
        news(None, &[page(1), page(2), twins]),
        ["", "Nurse\nLeeds\nhttps://a.org/clk?jk=2"]
    );
    let json = |n| json!([{ "jobId": 1, "title": "Cook", "score": n }, { "data": { "id": "x", "title": "Hi", "ups": n } }]);
    assert_eq!(news(None, &[1, 2].map(|n| of_json(&[&json(n)], None))), [""]);
}
