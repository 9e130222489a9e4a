//! A page's text as its prices are read from it: with cents put back on their amounts, and with the
//! place of each piece, so that an amount can be traced to its element.

use std::sync::LazyLock;

use dom_query::{Document, Matcher, NodeId, NodeRef};
use regex::Regex;

use crate::{
    text,
    text::number::{self, Writer},
};

const INLINE: [&str; 16] = [
    "span", "b", "strong", "i", "em", "sup", "sub", "small", "big", "font", "a", "bdi", "u",
    "data", "abbr", "mark",
];
const UNSEEN: [&str; 8] =
    ["head", "script", "style", "noscript", "template", "svg", "select", "textarea"];

static FORMER: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "old|was|original|compare|rrp|uvp|msrp|before|previous|former|list price|price list";
    Regex::new(&format!(r"\b(?:{words})\b|oldprice|listprice|wasprice")).expect("a valid pattern")
});
static STRUCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"strike|struck|crossed|barred|line ?through").expect("a valid pattern")
});

static STRIKING_RULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([^{};]+)\{[^{}]*line-through").expect("a valid pattern"));

/// How a piece of text is presented. A later one outweighs an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    Plain,
    /// Its markup calls it a former price, which some shops do with the only price too.
    Former,
    Struck,
    Hidden,
}

pub struct Piece<'a> {
    /// Where it starts in the text.
    pub start: usize,
    pub node: NodeRef<'a>,
    pub look: Look,
}

#[derive(Default)]
pub struct Shown<'a> {
    pub text: String,
    pieces: Vec<Piece<'a>>,
}

/// The words in an element's id and classes, in lower case with spaces between them.
pub fn labels(element: &NodeRef) -> String {
    ["id", "class", "itemprop", "data-testid"]
        .map(|name| words_in(&element.attr_or(name, "")))
        .concat()
}

/// The words in a name such as `salePrice`, in lower case with a space after each.
pub fn words_in(name: &str) -> String {
    let mut words = String::new();
    let mut previous = ' ';
    for c in name.chars().chain([' ']) {
        if c.is_uppercase() && previous.is_lowercase() {
            words.push(' ');
        }
        words.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    words
}

/// Whether such words are those of a price that is no longer asked.
pub fn is_former(labels: &str) -> bool {
    FORMER.is_match(labels) || STRUCK.is_match(labels)
}

/// Marks the elements that the page's own style sheets strike through.
pub fn apply_strikes(page: &Document) {
    for rule in STRIKING_RULE.captures_iter(&page.select("style").text()) {
        // A rule for a state such as `:hover` has no matcher.
        if let Ok(matcher) = Matcher::new(rule[1].trim()) {
            page.select_matcher(&matcher).set_attr("data-strike", "true");
        }
    }
}

fn look_of(element: &NodeRef) -> Look {
    let style = element.attr_or("style", "").replace(' ', "");
    let labels = labels(element);
    // A wrapper of both prices may be named after the former one.
    let is_small = || element.descendants_it().nth(12).is_none();
    if element.has_attr("hidden") || style.contains("display:none") {
        Look::Hidden
    } else if ["del", "s", "strike"].iter().any(|name| element.has_name(name))
        || style.contains("line-through")
        || element.attrs().iter().any(|it| it.name.local.contains("strike") && &*it.value == "true")
        || (STRUCK.is_match(&labels) && is_small())
    {
        Look::Struck
    } else if FORMER.is_match(&labels) && is_small() {
        Look::Former
    } else {
        Look::Plain
    }
}

impl<'a> Shown<'a> {
    /// The text of these elements, leaving out whatever looks worse than `worst`.
    pub fn of(elements: &[NodeRef<'a>], worst: Look) -> Self {
        let mut shown = Self::default();
        for element in elements {
            let around = element.ancestors_it(Some(2)).map(|it| look_of(&it));
            let look = around.filter(|look| *look != Look::Hidden).max().unwrap_or(Look::Plain);
            if look <= worst {
                shown.add(*element, look, worst);
                shown.end_line();
            }
        }
        shown
    }

    pub fn piece_at(&self, offset: usize) -> Option<&Piece<'a>> {
        self.pieces.get(self.pieces.partition_point(|piece| piece.start <= offset).checked_sub(1)?)
    }

    pub fn struck_amounts(&self) -> Vec<f64> {
        let is_struck = |at| self.piece_at(at).is_some_and(|piece| piece.look == Look::Struck);
        let amounts = number::amounts(&self.text, Writer::Shop);
        amounts.filter(|it| is_struck(it.digits.start)).map(|it| it.value).collect()
    }

    /// Where the text of this element starts.
    pub fn start_of(&self, element: &NodeRef) -> Option<usize> {
        let within: Vec<NodeId> = element.descendants_it().map(|node| node.id).collect();
        self.pieces.iter().find(|piece| within.contains(&piece.node.id)).map(|piece| piece.start)
    }

    fn add(&mut self, node: NodeRef<'a>, look: Look, worst: Look) {
        if node.is_text() {
            return self.add_text(node, look);
        }
        let Some(name) = node.node_name().filter(|name| !UNSEEN.contains(&&**name)) else { return };
        let own = look_of(&node);
        let is_apart = own != Look::Plain || !INLINE.contains(&&*name);
        if is_apart {
            self.end_line();
        }
        if own <= worst {
            node.children_it(false).for_each(|child| self.add(child, look.max(own), worst));
        }
        if is_apart {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        self.text.push('\n');
    }

    fn add_text(&mut self, node: NodeRef<'a>, look: Look) {
        let whole = node.text();
        let words = text::one_line(&whole, usize::MAX);
        if whole.starts_with(char::is_whitespace) && !self.text.ends_with(char::is_whitespace) {
            self.text.push(' ');
        }
        if words.is_empty() {
            return;
        }
        self.join(&node, &words);
        self.pieces.push(Piece { start: self.text.len(), node, look });
        self.text += &words;
        if whole.ends_with(char::is_whitespace) {
            self.text.push(' ');
        }
    }

    /// Puts a decimal mark before cents that have an element of their own, and a space between
    /// other numbers that would run together.
    fn join(&mut self, node: &NodeRef, words: &str) {
        let digits = words.chars().take_while(char::is_ascii_digit).count();
        let is_marked = node.parent().is_some_and(|parent| {
            let labels = labels(&parent);
            parent.has_name("sup")
                || ["cent", "fraction", "decimal"].iter().any(|it| labels.contains(it))
        });
        let before = if is_marked { self.text.trim_end() } else { &self.text };
        let number = before.rsplit(|c: char| !c.is_ascii_digit() && !".,".contains(c)).next();
        let Some(number) =
            number.filter(|it| digits > 0 && it.contains(|c: char| c.is_ascii_digit()))
        else {
            return;
        };
        let has_cents = number.rsplit_once(['.', ',']).is_some_and(|(_, last)| last.len() == 2);
        let mark = match number {
            _ if has_cents => " ",
            _ if digits != 2 || words.chars().nth(2).is_some_and(|c| ".,%".contains(c)) => return,
            _ if number.ends_with(['.', ',']) => "",
            _ if number.contains('.') => ",",
            _ => ".",
        };
        self.text.truncate(before.len());
        self.text += mark;
    }
}
