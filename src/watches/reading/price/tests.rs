use super::*;

fn of_page(html: &str) -> Option<f64> {
    Shop::new(&Document::from(html), &|_| true).price().map(|price| price.value)
}

fn linked(json: &str) -> String {
    format!("<script type='application/ld+json'>{json}</script>")
}

#[test]
fn a_selection_gives_the_price_to_pay() {
    for (markup, price) in [
        ("-20% <del>50,00 €</del> <ins>40,00 €</ins>", 40.0),
        ("<span class='price-old'>$50</span> <span>$45</span>", 45.0),
        ("<span style='text-decoration: line-through'>£9</span> £7", 7.0),
        ("<del>90 zł</del><span>Było: 90 zł.</span><ins>70 zł</ins>", 70.0),
        ("<style>.a { text-decoration: line-through }</style><i class=a>$9</i> $7", 7.0),
        ("<s>£9</s> £9", 9.0),
        ("<s>£9</s>", 9.0),
        ("$19<sup>95</sup>", 19.95),
        ("1.299<sup>50</sup> €", 1299.5),
        ("<span>19</span> <span class=cents>95</span> €", 19.95),
        ("<span>1</span><span>299</span> kr", 1299.0),
        ("<span>12.99</span><span>12.99</span>", 12.99),
        ("<script>n = 3</script><style>p { top: 1px }</style>£8", 8.0),
    ] {
        let page = Document::from(format!("<p>{markup}</p>"));
        apply_strikes(&page);
        let found = in_selection(page.select("p").nodes(), &|_| true);
        assert_eq!(found.map(|it| it.value), Some(price), "{markup}");
    }
}

#[test]
fn the_shops_data_is_checked_against_what_is_shown() {
    let data =
        |price: &str| linked(&format!(r#"{{"name": "Hoe", "offers": {{"price": "{price}"}}}}"#));
    let others = linked(
        r#"[{"name": "Rake", "offers": {"price": 9}}, {"name": "Hoe", "offers": [{"price": 21}]}]"#,
    );
    for (page, price) in [
        (
            format!("{}<p>Free delivery over £30</p><h1>Hoe</h1>£5 gift wrap, £24", data("24.00")),
            24.0,
        ),
        (format!("{}<h1>Hoe</h1>", data("1.299,00")), 1299.0),
        (format!("{}<h1>Hoe</h1><s>£30</s> <b class=price>£22</b>", data("30")), 22.0),
        (format!("{}<h1>Hoe</h1><b class=price>£24</b>", data("20")), 24.0),
        (
            "<h1>Hoe</h1><p class=price><del>90 zł</del> Było: 90 zł <ins>70 zł</ins>".to_owned(),
            70.0,
        ),
        (format!("{others}<h1>Hoe</h1>"), 21.0),
        (linked("{'name': 'Hoe\n', \"offers\": {\"price\": 18.5,},};") + "<h1>Hoe</h1>", 18.5),
        ("<meta property='product:price:amount' content='12.5'><h1>Hoe</h1>".to_owned(), 12.5),
        ("<h1>Hoe</h1><meta itemprop=price content=14>".to_owned(), 14.0),
        (r#"<h1>Hoe</h1><script>s = {"price": {"value": 16.5}}</script>"#.to_owned(), 16.5),
        (
            "<h1>Hoe</h1><p>4.5 stars</p><p class=price>17 €</p><p>+ 3 € delivery</p>".to_owned(),
            17.0,
        ),
        ("<h1>River level</h1><p>2.4 m</p>".to_owned(), 2.4),
    ] {
        assert_eq!(of_page(&page), Some(price), "{page}");
    }
}

#[test]
fn no_price_stands_out_of_a_list_or_among_other_amounts() {
    let list: String = (1..5).map(|n| format!("<li>Tool <b class=price>£{n}0</b></li>")).collect();
    for page in [
        format!("<h1>Garden tools</h1><ul>{list}</ul>"),
        "<h1>Hoe</h1><p>Sold out, 4 reviews</p><div class=related><b class=price>£9</b></div>"
            .to_owned(),
        linked(r#"{"name": "Hoe", "offers": {"price": 30}}"#) + "<h1>Hoe</h1><p>£24</p>",
        "<h1>Fees</h1><p>Adults £12</p><p>Children £6</p>".to_owned(),
        "<p>Basket: £0.00</p><h1>Contact</h1><p>Open 9 to 5</p>".to_owned(),
    ] {
        assert_eq!(of_page(&page), None, "{page}");
    }
}
