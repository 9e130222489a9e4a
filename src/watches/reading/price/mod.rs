//! The price on a shop's page: within a selection, or with no selector that of its product.
//!
//! A shop's data can be stale, leave out tax or describe another product, and what a page shows can
//! be any of a hundred amounts. So each is checked against the other, and if nothing stands out there
//! is no price.

mod candidates;
mod shown;
mod stated;
mod stock;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use candidates::Candidate;
use dom_query::{Document, NodeRef};

use self::shown::{Look, Shown};
pub use self::{
    shown::{apply_strikes, is_former, labels, words_in},
    stock::{stock_in_json, stock_in_selection, stock_in_words},
};
use super::{Figure, Keeps};
use crate::text::number::{self, Unit, Writer};

/// The price to pay within the selected elements, or else their first number.
pub fn in_selection(elements: &[NodeRef], keeps: Keeps) -> Option<Figure> {
    // Whoever selects nothing but a former price means that one.
    [Look::Plain, Look::Former, Look::Hidden].into_iter().find_map(|worst| {
        let text = kept(&Shown::of(elements, worst).text, keeps);
        let rest =
            if worst == Look::Plain { without_echoes(elements, &text) } else { text.clone() };
        let current = number::read_price(&rest).filter(|it| it.unit == Unit::Money);
        let amount = current.or_else(|| number::read_price(&text))?;
        let is_a_rival = |it: number::Amount| {
            it.unit == Unit::Money && it.role == number::Role::Own && it.value != amount.value
        };
        let has_rivals = number::amounts(&rest, Writer::Shop).any(is_a_rival);
        let origin = if has_rivals {
            "the selected text, which has other prices too"
        } else {
            "the selected text"
        };
        let may_be_a_discount = amount.value < 0.0 && worst != Look::Hidden;
        (!may_be_a_discount).then(|| Figure {
            value: amount.value,
            unit: amount.unit,
            shown: text,
            origin: origin.to_owned(),
        })
    })
}

/// Leaves out the amounts that repeat a struck price, as text for screen readers does.
fn without_echoes(elements: &[NodeRef], text: &str) -> String {
    let struck = Shown::of(elements, Look::Struck).struck_amounts();
    let echoes = number::amounts(text, Writer::Shop).filter(|it| struck.contains(&it.value));
    let mut rest = text.to_owned();
    for echo in echoes.collect::<Vec<_>>().into_iter().rev() {
        rest.replace_range(echo.digits, "…");
    }
    rest
}

/// Whether the elements show any text, as `<meta>` and `<script>` do not.
pub fn shows_text(elements: &[NodeRef]) -> bool {
    !Shown::of(elements, Look::Hidden).text.trim().is_empty()
}

fn kept(text: &str, keeps: Keeps) -> String {
    text.lines().filter(|line| !line.is_empty() && keeps(line)).collect::<Vec<_>>().join("\n")
}

/// A page, ready to be searched for its price.
pub struct Shop<'a> {
    page: &'a Document,
    title: Option<NodeRef<'a>>,
    text: String,
    /// The likeliest first.
    pub candidates: Vec<Candidate<'a>>,
}

impl<'a> Shop<'a> {
    pub fn new(page: &'a Document, keeps: Keeps) -> Self {
        let shown = Shown::of(&page.root().element_children(), Look::Hidden);
        let title = title(page);
        let mut candidates = candidates::candidates(&shown, title.as_ref());
        candidates.retain(|it| keeps(&it.line));
        candidates::strike_echoes(&mut candidates);
        candidates.sort_by_key(|it| (!it.is_eligible, it.distance.is_none(), it.look));
        Self { page, title, text: kept(&shown.text, keeps), candidates }
    }

    pub fn price(&self) -> Option<Figure> {
        let stated = stated::prices(self.page, self.title.as_ref());
        let shown_as = |value: f64| self.candidates.iter().filter(move |it| it.value == value);
        let is_former = |value: f64| {
            let looks = || shown_as(value).filter(|it| it.distance.is_some()).map(|it| it.look);
            looks().any(|look| look != Look::Hidden) && looks().all(|look| look != Look::Plain)
        };
        let near: Vec<&Candidate> = (self.candidates.iter())
            .filter(|it| it.is_eligible && it.distance.is_some() && it.look <= Look::Former)
            .collect();
        let plain = || near.iter().filter(|it| it.look == Look::Plain);
        for candidate in plain() {
            if let Some(agreeing) = stated.iter().find(|it| it.value == candidate.value) {
                return Some(candidate.confirmed_by(agreeing.format));
            }
        }
        let standing_out = plain().find(|it| it.is_labelled).or_else(|| {
            let first = near.first()?;
            let alike = near.iter().filter(|it| it.look == first.look);
            alike.into_iter().all(|it| it.value == first.value).then_some(first)
        });
        let current = stated.iter().find(|it| !is_former(it.value));
        if let Some(stated) = current {
            // Data that the page shows nowhere gives way to a price that it shows clearly.
            match standing_out.filter(|_| shown_as(stated.value).next().is_none()) {
                None => return Some(from_data(stated.value, stated.format)),
                Some(rival) if !rival.is_labelled => return None,
                Some(_) => {}
            }
        }
        if let Some(candidate) = standing_out {
            return Some(candidate.price("the price shown nearest to the title".to_owned()));
        }
        self.in_scripts(&near).or_else(|| self.only_number())
    }

    /// A script's data counts if it has one price, or if it picks one of those by the title.
    fn in_scripts(&self, near: &[&Candidate]) -> Option<Figure> {
        const FORMAT: &str = "embedded data";
        let prices = stated::in_scripts(self.page);
        if let Some(candidate) = near.iter().find(|it| prices.contains(&it.value)) {
            return Some(candidate.confirmed_by(FORMAT));
        }
        // With no price on show, a whole number could be in cents.
        match prices[..] {
            [only] if self.candidates.is_empty() && only.fract() != 0.0 => {
                Some(from_data(only, FORMAT))
            }
            _ => None,
        }
    }

    fn only_number(&self) -> Option<Figure> {
        if self.candidates.iter().any(|it| it.is_of_another) {
            return None;
        }
        let mut all = number::amounts(&self.text, Writer::Shop);
        let only = all.next().filter(|it| it.role <= number::Role::Rate && all.next().is_none())?;
        let line = self.text.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()))?;
        let origin = "the only number on the page".to_owned();
        Some(Figure { value: only.value, unit: only.unit, shown: line.to_owned(), origin })
    }
}

impl Candidate<'_> {
    fn confirmed_by(&self, format: &str) -> Figure {
        self.price(format!("the price by the title, which the shop's {format} confirms"))
    }

    fn price(&self, origin: String) -> Figure {
        Figure { value: self.value, unit: Unit::Money, shown: self.line.clone(), origin }
    }
}

fn from_data(value: f64, format: &str) -> Figure {
    let origin = format!("the shop's {format}; the page shows no such price by its title");
    Figure { value, unit: Unit::Money, shown: value.to_string(), origin }
}

/// The heading that is most like the page's own title.
fn title(page: &Document) -> Option<NodeRef<'_>> {
    let own = page.select("meta[property='og:title']").attr("content").unwrap_or_default();
    let own = words(&format!("{own} {}", page.select_single("title").text()));
    ["h1", "h2, [itemprop=name]"].into_iter().find_map(|headings| {
        let found = page.select(headings);
        let named = found.nodes().iter().filter(|it| !it.text().trim().is_empty());
        let shared = |it: &&NodeRef| words(&it.text()).intersection(&own).count();
        named.rev().max_by_key(shared).copied()
    })
}

fn words(text: &str) -> HashSet<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// The share of the shorter text's words that the other has too.
fn likeness(one: &str, other: &str) -> f64 {
    let (one, other) = (words(one), words(other));
    one.intersection(&other).count() as f64 / one.len().min(other.len()).max(1) as f64
}
