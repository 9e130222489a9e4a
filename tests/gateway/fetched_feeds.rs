//! `web_fetch` on a feed.

use crate::support::{site::Page, *};

async fn fetch(w: &World, kind: &str, body: &str) -> String {
    w.tool("web_fetch", json!({ "url": w.site.put("/feed", Page::of(kind, body)) })).await
}

#[tokio::test]
async fn every_kind_of_feed_is_a_list_of_items_whatever_type_it_is_served_as() {
    let w = World::started_with("timezone = 'Europe/Berlin'").await;
    let item = "<item><title>Wren</title><link>https://b.example/w</link><description>&lt;p>Small &lt;b>bird&lt;/b></description>";
    let rss = format!(
        "<rss><channel><title>Birds</title>{item}<pubDate>Mon, 04 Mar 2030 09:00:00 GMT</pubDate></item></channel></rss>"
    );
    let rdf = format!(
        "<rdf:RDF><channel><title>Birds</title></channel>{item}<dc:date>2030-03-04T09:00:00Z</dc:date></item></rdf:RDF>"
    );
    let atom = "<feed><title>Birds</title><entry><title>Wren</title><link href='https://b.example/w'/>\
        <updated>2030-03-04T04:00:00-05:00</updated><summary>Small bird</summary></entry></feed>";
    let json = json!({ "version": "https://jsonfeed.org/version/1.1", "title": "Birds", "items": [
        { "title": "Wren", "url": "https://b.example/w", "content_text": "Small bird", "date_published": "2030-03-04T09:00:00Z" },
    ]});
    for (kind, body) in [
        ("text/html", &*rss),
        ("text/plain", &rdf),
        ("application/atom+xml", atom),
        ("application/json", &json.to_string()),
    ] {
        has(
            &fetch(&w, kind, body).await,
            &[
                "# Birds\nIt is a feed of 1 item",
                "1. Wren (2030-03-04 10:00)\nhttps://b.example/w\nSmall bird\n<",
            ],
        );
    }
    let cut = rss.replace("</channel></rss>", "<item><title>Rob");
    has(&fetch(&w, "text/xml", &cut).await, &["1. Wren", "It breaks off"]);
    for other in [format!("Write it like this: {rss}"), "<rdf:RDF><Person/></rdf:RDF>".to_owned()] {
        has(&fetch(&w, "text/plain", &other).await, &[&other]);
    }
}

#[tokio::test]
async fn a_long_feed_has_short_summaries_and_pages() {
    let w = World::started().await;
    let item = |number| {
        format!(
            "<item><title>Post {number}</title><description>{}</description></item>",
            "word ".repeat(500)
        )
    };
    let feed = format!("<rss><channel>{}</channel></rss>", (1..=60).map(item).collect::<String>());
    let url = w.site.put("/feed", Page::of("application/rss+xml", feed));
    let [first, second] = w
        .tools("web_fetch", [json!({ "url": url }), json!({ "url": url, "offset": 14_000 })])
        .await;
    has(&first, &["a feed of 60 items", "…\n\n2. Post 2", "read on with offset 14000"]);
    has(&second, &["60. Post 60"]);
}
