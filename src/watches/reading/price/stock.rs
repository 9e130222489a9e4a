//! Whether a product is in stock: by the shop's data, or else by words that leave no doubt.
//! One that can only be ordered ahead is not.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use dom_query::{Document, NodeRef};
use regex::Regex;
use serde_json::Value;

use super::{
    Shop,
    shown::{Look, Shown},
    stated,
};
use crate::{text, watches::reading::Stock};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static OUT: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)out.?of.?stock|sold.?out|\b(?:not|no longer|not yet) (?:currently )?(?:in stock|available)|",
        r"unavailable|discontinued|back.?order|pre.?order|pre.?sale|coming soon|",
        r"\b0 (?:in stock|available|left)|(?:stock|available): ?(?:0|no|false)\b|",
        r"ausverkauft|nicht (?:mehr )?(?:auf lager|verfügbar|lieferbar|vorrätig)|épuisé|rupture de stock|",
        r"indisponible|(?:non|no) disponib\w+|agotado|esaurito|uitverkocht|niet (?:op voorraad|leverbaar)",
        r"|^(?:false|no|0|oos)$"
    ))
});
/// Stock that is only hoped for.
static LATER: LazyLock<Regex> = LazyLock::new(|| {
    let there = "in stock|available|auf lager|vorrätig|verfügbar|lieferbar";
    let before = "when|if|once|expected|due|will|ob|wann|sobald|bald|voraussichtlich";
    let date =
        r"(?:\d{1,2}\w* )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|\d{1,4}[./-]\d";
    let after =
        format!(r"soon|(?:on|from|ab|am) (?:{date})|in [\d–-]+ (?:days?|weeks?|months?|wochen)");
    regex(&format!(
        r"(?i)\b(?:{before})\b[^.!]{{0,50}}(?:{there})|(?:{there}) (?:again )?(?:{after})"
    ))
});
static ALMOST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)\b(?:almost|nearly|fast) (?:sold.?out|out of stock|ausverkauft)"));
static IN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)in.?stock|limited.?availability|(?:online|in.?store)only|only \d+ left|auf lager|",
        r"sofort (?:lieferbar|verfügbar)|vorrätig|en stock|op voorraad|",
        r"^\W*(?:\d+ )?(?:available|verfügbar|lieferbar|disponib\w+)\b|^(?:true|yes|[1-9]\d*)$"
    ))
});
static BUY: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)add to (?:cart|basket|bag|trolley)|buy now|in den warenkorb|ajouter au panier|añadir al carrito",
    )
});

/// `None` if the words say neither.
fn meaning(words: &str) -> Option<bool> {
    let words = words.trim();
    if ALMOST.is_match(words) {
        Some(true)
    } else if OUT.is_match(words) || LATER.is_match(words) {
        Some(false)
    } else {
        (IN.is_match(words) || BUY.is_match(words)).then_some(true)
    }
}

fn stock(is_available: bool, origin: &str) -> Stock {
    let state = if is_available { "in stock" } else { "not in stock" };
    Stock { is_available, shown: format!("{state}, by {origin}"), price: None }
}

/// Of several lines, such as one for each size, one that is in stock is enough.
pub fn stock_in_words(words: &str) -> Result<Stock> {
    let said = words.lines().filter_map(|line| Some((meaning(line)?, line)));
    // Shops leave their button in place when there is nothing to buy.
    let clearest = said.max_by_key(|(is_available, line)| (!BUY.is_match(line), *is_available));
    let (is_available, line) = clearest.with_context(|| {
        format!(
            "it does not say whether it is in stock; use when contains or when lacks for: {}",
            text::one_line(words, 100)
        )
    })?;
    Ok(stock(is_available, &format!("\"{}\"", text::one_line(line, 100))))
}

pub fn stock_in_selection(elements: &[NodeRef], words: &str) -> Result<Stock> {
    if elements.iter().all(is_disabled) {
        return Ok(stock(false, "its disabled button"));
    }
    let visible = Shown::of(elements, Look::Plain).text;
    stock_in_words(if visible.trim().is_empty() { words } else { &visible })
}

fn is_disabled(element: &NodeRef) -> bool {
    element.is("[disabled], [aria-disabled=true], .disabled")
}

pub fn stock_in_json(json: &Value) -> Option<Stock> {
    ["available", "availability", "in_stock", "inStock", "is_in_stock", "stock"].iter().find_map(
        |key| {
            let words = json[key].as_str().map_or_else(|| json[key].to_string(), str::to_owned);
            Some(stock(meaning(&words)?, &format!("its field `{key}`")))
        },
    )
}

/// What a product, an offer or a list of either states.
fn stated_in(value: &Value) -> Vec<bool> {
    match value {
        Value::Array(items) => items.iter().flat_map(stated_in).collect(),
        Value::Object(_) => {
            let own = &value["availability"];
            let own = own.as_str().or(own["@id"].as_str()).and_then(meaning);
            let within = ["offers", "Offers", "hasVariant"].iter();
            own.into_iter().chain(within.flat_map(|key| stated_in(&value[key]))).collect()
        }
        _ => Vec::new(),
    }
}

fn in_tags(tags: &[NodeRef]) -> Vec<bool> {
    let words = |tag: &NodeRef| tag.attr("content").or(tag.attr("href")).unwrap_or(tag.text());
    tags.iter().filter_map(|tag| meaning(&words(tag))).collect()
}

impl Shop<'_> {
    pub fn stock(&self) -> Option<Stock> {
        let title = self.title.as_ref();
        let heading = title.map(|title| title.text().to_string()).unwrap_or_default();
        let properties = stated::own_properties(self.page, title, "[itemprop=availability]");
        let tags = self.page.select("meta[property$=':availability'], meta[name$=':availability']");
        let formats = [
            ("the shop's JSON-LD", stated::about_the_product(self.page, &heading, stated_in)),
            ("the shop's microdata", in_tags(&properties)),
            ("the shop's OpenGraph data", in_tags(tags.nodes())),
        ];
        let stated = formats.into_iter().find(|(_, found)| !found.is_empty());
        let stated = stated.map(|(format, found)| stock(found.contains(&true), format));
        let in_its_box = || {
            let found = self.page.select("#availability, .summary > .stock");
            stock_in_words(&Shown::of(found.nodes(), Look::Plain).text).ok()
        };
        let stated = stated.or_else(in_its_box);
        Some(Stock { price: self.price(), ..stated.or_else(|| by_its_words(self.page, title?))? })
    }
}

/// The words in the smallest part of the page that has the title and says anything of stock.
fn by_its_words(page: &Document, title: &NodeRef) -> Option<Stock> {
    let buttons = page.select("button, input[type=submit]");
    let dead: Vec<String> = (buttons.nodes().iter().filter(|it| is_disabled(it)))
        .map(|it| text::one_line(&it.text(), 100))
        .collect();
    title.ancestors_it(None).filter(NodeRef::is_element).find_map(|part| {
        let text = Shown::of(&[part], Look::Plain).text;
        let lines = text.lines().filter(|line| (5..100).contains(&line.len()));
        let lines = lines.filter(|line| line.contains(char::is_alphabetic));
        let is_dead = |line: &str| BUY.is_match(line) && dead.iter().any(|it| it == line.trim());
        let said: Vec<(bool, &str)> =
            lines.filter_map(|line| Some((meaning(line)? && !is_dead(line), line))).collect();
        let (is_available, line) = *said.first()?;
        let agree = said.iter().all(|(other, _)| *other == is_available);
        let state = if is_dead(line) { ", which is disabled" } else { "" };
        Some(agree.then(|| stock(is_available, &format!("\"{}\"{state}", line.trim()))))
    })?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stock_is_read_from_data_and_else_from_words_that_agree() {
        let data = |offers: &str| {
            format!(
                r#"<script type="application/ld+json">{{"name": "Kettle", "offers": {offers}}}</script>"#
            )
        };
        let others = "</div><div><h2>Toaster</h2><p>Sold out</p>";
        for (html, expected) in [
            (
                data(r#"{"availability": "https://schema.org/OutOfStock"}"#) + "<p>Add to cart",
                Some(false),
            ),
            (data(r#"[{"availability": "SoldOut"}, {"availability": "InStock"}]"#), Some(true)),
            (data(r#"{"availability": "http://schema.org/PreOrder"}"#), Some(false)),
            (
                "<link itemprop=availability href='http://schema.org/InStock'>".to_owned(),
                Some(true),
            ),
            ("<meta property=product:availability content=oos>".to_owned(), Some(false)),
            (format!("<p>Only 3 left</p>{others}"), Some(true)),
            ("<p>Email me when back in stock".to_owned(), Some(false)),
            ("<p><button disabled>Add to cart</button>".to_owned(), Some(false)),
            ("<p>Nicht auf Lager".to_owned(), Some(false)),
            ("<p>In stock on 14 January".to_owned(), Some(false)),
            ("<p id=availability>In Stock.<p>Blue: sold out".to_owned(), Some(true)),
            ("<p>In stock<p>Sold out".to_owned(), None),
            ("<p>It boils water<p>2".to_owned(), None),
        ] {
            let page = Document::from(format!("<div><h1>Kettle</h1>{html}"));
            assert_eq!(
                Shop::new(&page, &|_| true).stock().map(|it| it.is_available),
                expected,
                "{html}"
            );
        }
        for (words, expected) in [
            (
                "Currently unavailable.\nWe don't know when or if this item will be back in stock.",
                false,
            ),
            (
                "Derzeit nicht verfügbar.\nOb und wann dieser Artikel wieder vorrätig sein wird",
                false,
            ),
            ("In stock: 0", false),
            ("Expected in stock in 3 weeks", false),
            ("Available from 3 March", false),
            ("Available in 3 colours", true),
            ("Almost sold out", true),
        ] {
            assert_eq!(stock_in_words(words).unwrap().is_available, expected, "{words}");
        }
        let words = ["Sold out\nAdd to cart", "S: sold out\nM: in stock", "true", "0"];
        assert_eq!(
            words.map(|it| stock_in_words(it).unwrap().is_available),
            [false, true, true, false]
        );
    }
}
