//! The amounts of money that a page shows, and which of them could be its product's price.

use std::{collections::HashMap, sync::LazyLock};

use dom_query::NodeRef;
use regex::Regex;

use super::shown::{Look, Shown, labels};
use crate::text::number::{self, Role, Unit, Writer};

/// How much text may lie between a title and its price, after the title and before it.
const REACH_AFTER: usize = 900;
const REACH_BEFORE: usize = 300;
/// This many amounts in the same markup are a list of products.
const A_LIST: usize = 3;

static PRICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("price|preis|prix|prezzo|precio|preco|prijs|pris|cena|amount")
        .expect("a valid pattern")
});
/// Markup for what is beside the product.
static ELSEWHERE: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "related|recommend\\w*|similar|upsell|crosssell|cross sell|carousel|minicart|mini cart";
    Regex::new(&format!(r"\b(?:{words})\b")).expect("a valid pattern")
});
/// Markup for an amount that is not the price.
static OTHER_AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "tax|vat|shipping|delivery|savings?|unit|instal+ments?|monthly";
    Regex::new(&format!(r"\b(?:{words})\b")).expect("a valid pattern")
});

pub struct Candidate<'a> {
    pub value: f64,
    /// The line that it stands in.
    pub line: String,
    pub element: NodeRef<'a>,
    pub look: Look,
    /// Nothing says that it is another product's price, or no price at all.
    pub is_eligible: bool,
    /// Its markup says that it is another product's.
    pub is_of_another: bool,
    /// Its markup calls it a price.
    pub is_labelled: bool,
    /// How far it is from the title, if that is near.
    pub distance: Option<usize>,
}

/// Those near the title come first, the nearest at the front.
pub fn candidates<'a>(shown: &Shown<'a>, title: Option<&NodeRef>) -> Vec<Candidate<'a>> {
    let title_at = title.map_or(Some(0), |title| shown.start_of(title));
    let around_title: Vec<_> =
        title.iter().flat_map(|it| it.ancestors_it(None)).map(|it| it.id).collect();
    let mut all = Vec::new();
    let mut by_markup: HashMap<String, Vec<usize>> = HashMap::new();
    for amount in number::amounts(&shown.text, Writer::Shop).filter(|it| it.value > 0.0) {
        let Some(piece) = shown.piece_at(amount.digits.start) else { continue };
        let Some(element) = piece.node.parent() else { continue };
        // What holds the title too says nothing about this amount in particular.
        let own: Vec<NodeRef> =
            piece.node.ancestors_it(None).take_while(|it| !around_title.contains(&it.id)).collect();
        let close: String = own.iter().take(3).map(labels).collect();
        let is_labelled = PRICE.is_match(&close);
        let line = line_around(&shown.text, amount.digits.start);
        let is_bare_price =
            is_labelled && line.len() == amount.digits.len() && line.contains(['.', ',']);
        if amount.unit != Unit::Money && !is_bare_price {
            continue;
        }
        let is_of_another = own.iter().any(|it| ELSEWHERE.is_match(&labels(it)));
        let is_elsewhere = is_of_another
            || own.iter().any(|it| ["a", "nav", "footer"].iter().any(|name| it.has_name(name)));
        let is_a_rate = amount.role == Role::Rate && !is_labelled;
        let distance = title_at.and_then(|at| match amount.digits.start.checked_sub(at) {
            Some(after) => Some(after).filter(|after| *after <= REACH_AFTER),
            None => Some(at - amount.digits.start)
                .filter(|it| *it <= REACH_BEFORE)
                .map(|it| it + REACH_AFTER),
        });
        by_markup.entry(markup(&piece.node)).or_default().push(all.len());
        all.push(Candidate {
            value: amount.value,
            line: line.to_owned(),
            element,
            look: if amount.role == Role::Former {
                piece.look.max(Look::Struck)
            } else {
                piece.look
            },
            is_eligible: amount.role != Role::Aside
                && !is_a_rate
                && !is_elsewhere
                && !OTHER_AMOUNT.is_match(&labels(&element)),
            is_of_another,
            is_labelled,
            distance: distance
                .map(|it| it + if amount.role == Role::Rate { REACH_BEFORE } else { 0 }),
        });
    }
    for mut alike in by_markup.into_values() {
        let members = alike.clone();
        alike.dedup_by_key(|at| all[*at].element.id);
        if alike.len() >= A_LIST && alike.iter().any(|at| all[*at].value != all[alike[0]].value) {
            members.iter().for_each(|at| all[*at].is_eligible = false);
        }
    }
    all.sort_by_key(|it| it.distance.unwrap_or(usize::MAX));
    all
}

/// A struck price is often repeated for screen readers, in words that are not struck.
pub fn strike_echoes(all: &mut [Candidate]) {
    let near = |look| all.iter().filter(move |it| it.distance.is_some() && it.look == look);
    let struck: Vec<f64> = near(Look::Struck).map(|it| it.value).collect();
    let is_lower = |it: &Candidate, than: f64| {
        it.is_eligible && it.is_labelled && it.value < than && !struck.contains(&it.value)
    };
    let undercut: Vec<f64> = struck
        .iter()
        .copied()
        .filter(|old| near(Look::Plain).any(|it| is_lower(it, *old)))
        .collect();
    for echo in all.iter_mut().filter(|it| undercut.contains(&it.value)) {
        echo.look = echo.look.max(Look::Struck);
    }
}

/// The names and classes of the elements around a text, which the rows of a list have in common.
fn markup(text: &NodeRef) -> String {
    let describe = |it: NodeRef| {
        let labels = labels(&it);
        let first = labels.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
        format!("{} {first}/", it.node_name().unwrap_or_default())
    };
    text.ancestors_it(Some(6)).map(describe).collect()
}

fn line_around(text: &str, offset: usize) -> &str {
    const WIDTH: usize = 80;
    let start = text.ceil_char_boundary(offset.saturating_sub(WIDTH));
    let before = text.get(start..offset).unwrap_or_default();
    let after = text.get(offset..text.floor_char_boundary(offset + WIDTH)).unwrap_or_default();
    let from = start + before.rfind('\n').map_or(0, |at| at + 1);
    text.get(from..offset + after.find('\n').unwrap_or(after.len())).unwrap_or_default().trim()
}
