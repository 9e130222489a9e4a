use super::*;

fn extract(document: &str, select: Option<&str>, ignore: Option<&str>) -> Result<Reading> {
    let options = Options {
        select: select.map(str::to_owned),
        ignore: ignore.map(str::to_owned),
        ..Options::default()
    };
    let is_html = document.starts_with("<body") || document.starts_with("<meta");
    let job = Extract {
        options,
        is_html,
        url: None,
        was_redirected: false,
        origin: Origin::Fetch,
        likeness: None,
        wanted: Wanted::Words,
        hints: Hints::NotWanted,
    };
    Ok(job.extract(document)?.reading)
}

#[test]
fn selecting_comes_before_tidying_and_ignoring() {
    let page = r#"<body><h1>Shop</h1><p>Kettle   £40</p><p> Updated now</p><i hidden>x</i>
            <img src="k.png"><script type="application/ld+json">{"price": 40}</script>"#;
    for (document, select, ignore, text) in [
        (page, None, None, "Shop\nKettle £40\nUpdated now"),
        (page, Some("p"), Some("^Updated"), "Kettle £40"),
        (page, Some("img"), None, "k.png"),
        (page, Some("$.price"), None, "40"),
        (r#"{"a": [{"b": "x"}, {"b": 2}]}"#, Some("$.a[*].b"), None, "x\n2"),
        ("<body><p>3 left<script>n(7)</script><style>b {}</style></p>", Some("p"), None, "3 left"),
        (
            "<r><link>https://a.org</link><Date><![CDATA[May]]></Date></r>",
            Some("link, Date"),
            None,
            "https://a.org\nMay",
        ),
        ("<r><dc:Date>May</dc:Date></r>", Some(r"dc\:date"), None, "May"),
        ("one\r\n\r\n  two  ", None, None, "one\ntwo"),
    ] {
        let Reading::Text(read) = extract(document, select, ignore).unwrap() else { panic!() };
        assert_eq!(read.plain, text);
    }
}

#[test]
fn a_feed_is_read_as_items_and_ignore_applies_to_their_titles() {
    let feed = "<rss version='2.0'><channel><item><title>Heron</title></item>\
            <item><title>Ad: nets</title></item></channel></rss>";
    let Reading::Items(items) = extract(feed, None, Some("^Ad")).unwrap() else { panic!() };
    assert_eq!(items.iter().map(|item| &item.title).collect::<Vec<_>>(), ["Heron"]);
}

#[test]
fn what_is_not_content_is_a_failure() {
    for (document, select, cause) in [
        ("<body><p>Shop</p>", Some(".price"), "matches nothing"),
        ("<body>Just a moment...", Some(".price"), "bot challenge"),
        ("<body><div></div><script></script>", None, "needs JavaScript"),
        ("<body> ", None, "empty"),
        ("<meta http-equiv=Refresh content='0; url=/new'>Moved", Some("p"), "forwards to /new"),
        (r#"{"stock": 7}"#, Some("stock"), "such as `$.stock`"),
        ("plain words", Some("$.a"), "not JSON"),
    ] {
        let error = extract(document, select, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// `keys` are the watch's, as JSON.
fn read(document: &str, keys: Value, wanted: Wanted) -> Result<Reading> {
    let job = Extract {
        options: serde_json::from_value(keys)?,
        is_html: document.starts_with("<body"),
        url: "https://a.org/list/".parse().ok(),
        was_redirected: false,
        origin: Origin::Fetch,
        likeness: None,
        wanted,
        hints: Hints::NotWanted,
    };
    Ok(job.extract(document)?.reading)
}

#[test]
fn xpath_remove_and_extract_narrow_the_text() {
    use serde_json::json;
    let page = r#"<body><div id=r><i>Buy v9.9</i> Build a, version v1.4</div>
        <ul><li><a href="/a">One</a><li><a href="/b">Two</a></ul>"#;
    let atom =
        r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry><title>Heron</title></entry></feed>"#;
    for (document, keys, text) in [
        (page, json!({ "select": "//li[2]" }), "Two"),
        (page, json!({ "select": "(//a)[last()]/@href" }), "/b"),
        (page, json!({ "select": "//a[contains(., 'One')]/text()" }), "One"),
        (page, json!({ "select": "count(//li)" }), "2"),
        (page, json!({ "select": "/html/body/div", "remove": "i" }), "Build a, version v1.4"),
        (page, json!({ "remove": "ul, i", "extract": r"v[\d.]+" }), "v1.4"),
        (page, json!({ "extract": r"v(\d)\.|^(Two)$" }), "9\n1\nTwo"),
        (atom, json!({ "select": "//entry/title" }), "Heron"),
        (r#"{"tag": "app-2.1"}"#, json!({ "extract": r"\d\.\d" }), "2.1"),
    ] {
        let Reading::Text(read) = read(document, keys, Wanted::Words).unwrap() else { panic!() };
        assert_eq!(read.plain, text);
    }
    for (document, keys, cause) in [
        (page, json!({ "select": "//table" }), "matches nothing"),
        (page, json!({ "select": "//li[" }), "is not an XPath"),
        (page, json!({ "extract": "v7" }), "`extract` matches nothing"),
        (atom, json!({ "extract": "H" }), "it is a feed"),
        ("[1]", json!({ "remove": "i" }), "`remove` has no effect"),
    ] {
        let error = read(document, keys, Wanted::Words).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let keys = json!({ "extract": "Pro: (.*)" });
    let price = read("<body><p>Basic: 9 €<p>Pro: 1.299 €", keys, Wanted::Number).unwrap();
    assert!(matches!(price, Reading::Number(Figure { value: 1299.0, .. })));
}

#[test]
fn a_related_products_price_is_not_the_pages_even_if_it_is_the_only_one() {
    let page = "<body><h1>Kettle</h1><p>Unavailable<section class=related><p class=price>£8.00";
    let error = read(page, serde_json::json!({}), Wanted::Number).unwrap_err();
    assert!(error.to_string().contains("no price stands out"));
}

/// What becomes of a watch on `select` when `before` turns into `after`.
fn redesigned(select: &str, wanted: Wanted, before: &str, after: &str) -> String {
    let mut job = Extract {
        options: Options { select: Some(select.to_owned()), ..Options::default() },
        is_html: before.starts_with('<'),
        url: "https://a.org/".parse().ok(),
        was_redirected: false,
        origin: Origin::Fetch,
        likeness: None,
        wanted,
        hints: Hints::NotWanted,
    };
    job.likeness = job.extract(before).unwrap().likeness;
    match job.run(after.into()).unwrap() {
        Ok(extracted) => extracted.reading.shown(),
        Err(Missed { offer: Some(Offer { selector, text }), .. }) => format!("{selector} → {text}"),
        Err(Missed { offer: None, .. }) => "no offer".to_owned(),
    }
}

#[test]
fn the_likeliest_replacement_is_offered_and_a_stranger_is_not() {
    let shop = |product: &str| {
        format!(
            "<header><span class=cart>£0.00</span></header><main><h1>Kettle</h1>{product}</main><aside><b>Toaster</b><span class=price-tag>£20.00</span></aside>"
        )
    };
    let before = shop("<span class=price>£55.00</span>");
    for (product, outcome) in [
        ("<span class=pdp-amount>£55.00</span>", ".pdp-amount → £55.00"),
        (
            "<div><del>£55.00</del> <span class='x1f3 sale-price'>£49.00</span></div>",
            ".sale-price → £49.00",
        ),
        ("<span class=was>£55.00</span><span class=now>£42.00</span>", ".now → £42.00"),
        ("<strong>£55.00</strong>", "main strong → £55.00"),
    ] {
        assert_eq!(redesigned(".price", Wanted::Number, &before, &shop(product)), outcome);
    }
    let gone = "<header><span class=cart>£0.00</span></header><p>We have moved";
    assert_eq!(redesigned("//main/span", Wanted::Number, &before, gone), "no offer");
    let [steel, glass] = [("Steel", 50), ("Glass", 30)].map(|(name, price)| {
        format!("<div id={name}><h2>{name}</h2><p class=price>£{price}</p></div>")
    });
    assert_eq!(redesigned("#Steel .price", Wanted::Number, &(steel + &glass), &glass), "no offer");
    let prices = [r#"{"price": 50}"#, r#"{"data": {"currentPrice": 45, "listPrice": 50}}"#];
    assert_eq!(
        redesigned("$.price", Wanted::Number, prices[0], prices[1]),
        "$.data.currentPrice → 45"
    );
    let json = [r#"{"version": "1.4"}"#, r#"{"api": "v3", "release": {"version": "1.5"}}"#];
    assert_eq!(redesigned("$.version", Wanted::Words, json[0], json[1]), "$.release.version → 1.5");
}

#[test]
fn an_empty_list_is_told_from_one_that_has_moved() {
    let before = "<h1>Flats</h1><ul id=ads><li class=ad><a href=/1>Flat in Alder</a></ul>";
    for (after, outcome) in [
        ("<h1>Flats</h1><ul id=ads> </ul>", "0 items"),
        ("<h1>Flats</h1><p>Sorry, no results.", "0 items"),
        ("<h1>Flats</h1><p>Cart: 0 items", "no offer"),
        (
            "<main><div class=x><a href=/7>Houseboat</a></div><div class=x><a href=/8>Windmill</a></div>",
            "div.x → 2",
        ),
        (
            "<h1>Flats</h1><ul id=ads></ul><div><p class=card><a href=/2>Flat in Birch</a><p class=card><a href=/1>Flat in Alder</a></div>",
            ".card → 2 items",
        ),
    ] {
        let outcome_now = redesigned("li.ad", Wanted::List, before, after);
        assert!(outcome_now.starts_with(outcome), "{after}: {outcome_now}");
    }
    let json = [r#"{"ads": [{"id": 1}]}"#, r#"{"ads": []}"#, r#"{"flats": []}"#];
    assert!(redesigned("$.ads[*]", Wanted::List, json[0], json[1]).starts_with("0 items"));
    assert_eq!(redesigned("$.ads[*]", Wanted::List, json[0], json[2]), "no offer");
}
