//! Numbers as shops and tools print them.

mod notation;

use std::{ops::Range, sync::LazyLock};

pub use notation::Notation;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// How far from a number its label is looked for.
const LABEL_BYTES: usize = 60;
const CURRENCY: &str = r"\p{Sc}|円|元|원|تومان|ریال";
const CURRENCY_CODES: &str = "EUR|USD|GBP|CHF|CAD|AUD|NZD|JPY|CNY|RMB|INR|SEK|NOK|DKK|PLN|CZK|HUF|RON|\
    BGN|RUB|UAH|BYN|KZT|TRY|BRL|MXN|ARS|CLP|COP|ZAR|AED|SAR|SGD|HKD|MYR|THB|IDR|VND|KRW|PHP|ILS|KWD|BHD|OMR|JOD|TND|TL|Ft|\
    Rp|RM|Rs|đ|(?i:kr|zł|kč|lei|euros?|dollars?|руб|рублей|р|грн|лв|тг)";
/// Currencies of countries that write 1.299 for what others write as 1,299.
const DOT_GROUPS: [&str; 16] =
    ["€", "EUR", "kr", "Kr", "zł", "R$", "Kč", "₺", "TL", "Rp", "₫", "đ", "Ft", "lei", "Lei", ",-"];

/// Currencies with a thousand cents.
const THREE_DECIMALS: [&str; 5] = ["KWD", "BHD", "OMR", "JOD", "TND"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let grouped = r"[0-9]{1,3}(?:[ '’\u{a0}\u{2009}\u{202f}][0-9]{3}(?-u:\b))+(?:[.,][0-9]+)?";
    let plain = r"[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]{1,3}(?-u:\b))?|(?:\.[0-9]+)+(?:,[0-9]+)?";
    regex(&format!("{grouped}|{plain}"))
});
static MARK_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"(?:[A-Z]{{0,2}}(?:{CURRENCY})|(?:^|\PL)(?:{CURRENCY_CODES})\.?)[\s:]{{0,2}}$"))
});
static MARK_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"^(?:[,.][-–]+)?\p{{Zs}}?(?:{CURRENCY}|(?:{CURRENCY_CODES})(?:\PL|$))|^[,:][-–]"
    ))
});
/// Cents that stand apart, as in `119. 95` and `35€ 99`.
static SPACED_CENTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)([0-9])(?:([.,]) ([0-9]{2})(\p{Zs}|\p{Sc}|$)|\p{Zs}?€\p{Zs}?([0-9]{2})$)")
});
static FORMER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)\b(?:was|rrp|srp|msrp|list price|regular price|reg|compare at|originally|original price|old price|previous price|instead of|m\.?r\.?p|30 (?:days|tagen?|jours|giorni|días|dni)|uvp|statt|vorher|ehem|au lieu de|prix conseillé|avant|antes|pvp|invece di|adviesprijs)\b[^\pL\pN]*$",
    )
});
static ASIDE_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(?:\b(?:save|savings?|discount|over|above|under|orders|spend|shipping|delivery|postage|cart|basket|sparen|spare|rabatt|versand|versandkosten|économisez|livraison|ahorra|envío|risparmia|spedizione)\b(?: up to| of| from| on orders)?[^\pL\pN\n]*|(?:^|\s)\+\s?)$",
    )
});
static ASIDE_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^[^\pL\pN\n+]{0,2}(?:off|discount|cashback|shipping|delivery|postage|rabatt|gespart|sparen|versand\w*|livraison|de réduction|de descuento|di sconto)\b",
    )
});
static INSTALMENT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(?:[0-9] ?[x×](?: de| of)?|(?:payments|instal+ments|raten|cuotas|rate) (?:of|von|à|de|da))\s*$",
    )
});
static RATE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\p{Zs}?(?:/|(?:per|a|pro|par|al|im)\p{Zs}(?:[0-9]|mo|mes|week|day|year|min|kg|lit|unit)|monthly|mtl|monatlich)",
    )
});
/// The upper end of a range, which carries the currency for both, as in `26 to 50 €`.
static RANGE_END: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:\p{Zs}?[-–]\p{Zs}?|\p{Zs}(?:to|bis|à|a|tot)\p{Zs})([0-9](?:[0-9.,]*[0-9])?)")
});
/// As in `£325k`.
static SCALE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^((?i)k|m|bn| million| billion)(?:$|[^\pL\pN²/.]|\.(?:$|\s))"));
static PENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*([0-9]{2})p\b"));
static FREE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^\W*(?:free|gratis|kostenlos|gratuit[eo]?)\W*$"));
/// Digits that are a date.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\b(?:[0-9]{1,2}[./][0-9]{1,2}[./](?:19|20)[0-9]{2}|[0-9]{4}-[0-9]{2}-[0-9]{2})\b")
});

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Money,
    Percent,
    Plain,
}

/// What the words around a number make of it. The likeliest to be the price to pay comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Own,
    /// An instalment, or the price of a month or a kilogram.
    Rate,
    Former,
    /// A discount, a threshold or the cost of delivery.
    Aside,
}

#[derive(Clone, Debug)]
pub struct Amount {
    pub value: f64,
    pub unit: Unit,
    pub role: Role,
    /// Where its digits are in the text.
    pub digits: Range<usize>,
}

/// Who wrote a number. A program writes `1.500` for one and a half, and a shop may not.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Program,
    Shop,
}

/// The first price or percentage in a program's output, or else its first number.
pub fn read_number(text: &str) -> Option<Amount> {
    let found = amounts(text, Writer::Program).take(200);
    found.min_by_key(|it| it.unit == Unit::Plain || it.role != Role::Own)
}

/// The price to pay in a part of a page, or else its first percentage or number.
pub fn read_price(text: &str) -> Option<Amount> {
    if FREE.is_match(text) {
        return Some(Amount { value: 0.0, unit: Unit::Money, role: Role::Own, digits: 0..0 });
    }
    let text = DATE.replace_all(text, " ");
    let text = with_cents_joined(&PENCE.replace(&text, "£0.$1"));
    let found = amounts(&text, Writer::Shop).take(200).filter(|it| it.role != Role::Aside);
    // A zero beside a real amount is a placeholder.
    let all: Vec<Amount> = found.collect();
    let is_placeholder = |it: &Amount| it.unit == Unit::Money && it.value == 0.0;
    let best = all.iter().min_by_key(|it| match (it.unit, it.role) {
        _ if is_placeholder(it) => 4,
        (Unit::Money, Role::Own) => 0,
        (Unit::Percent, _) => 1,
        (Unit::Plain, Role::Own) if it.value.fract() != 0.0 => 2,
        (Unit::Money, _) => 2 + it.role as u8 / 2,
        (Unit::Plain, _) => 5 + it.role as u8,
    });
    // A change such as `-2.5%` is a number like any other when it stands alone.
    let alone =
        || amounts(&text, Writer::Shop).next().filter(|_| !text.contains(char::is_alphabetic));
    best.cloned().or_else(alone)
}

/// Reads a text that is one number and nothing else, apart from its unit.
pub fn parse_number(text: &str) -> Option<Amount> {
    let [only] = &amounts(text, Writer::Program).take(2).collect::<Vec<_>>()[..] else {
        return None;
    };
    let before = text.get(..only.digits.start)?;
    let after = text.get(only.digits.end..)?.trim();
    let is_a_sign = |text: &str| text.trim_matches(['-', '−', '+', ' ']).is_empty();
    let is_a_unit = ["%", ",-", "°", "°C", "°F", ""].contains(&after)
        || (MARK_BEFORE.is_match(before)
            && SCALE.find(after).is_some_and(|it| it.len() == after.len()))
        || MARK_AFTER.find(after).is_some_and(|mark| mark.len() == after.len());
    (is_a_sign(&MARK_BEFORE.replace(before.trim_end_matches('-'), "")) && is_a_unit)
        .then(|| only.clone())
}

/// The signs of the currencies that a text names, of the three that people mix up.
pub fn currencies(text: &str) -> Vec<char> {
    let text = text.to_lowercase();
    let names = [('€', &["eur"][..]), ('$', &["usd", "dollar"]), ('£', &["gbp"])];
    let is_named = |(sign, names): &(char, &[&str])| {
        text.contains(*sign) || names.iter().any(|name| text.contains(name))
    };
    names.into_iter().filter(is_named).map(|(sign, _)| sign).collect()
}

fn with_cents_joined(text: &str) -> String {
    let join = |found: &regex::Captures| match found.get(5) {
        Some(cents) => format!("{},{} €", &found[1], cents.as_str()),
        None => format!("{}{}{}{}", &found[1], &found[2], &found[3], &found[4]),
    };
    SPACED_CENTS.replace_all(text, join).into_owned()
}

/// Every finite number in the text, in order.
pub fn amounts(text: &str, writer: Writer) -> impl Iterator<Item = Amount> {
    NUMBER.find_iter(text).filter_map(move |found| {
        let from = text.ceil_char_boundary(found.start().saturating_sub(LABEL_BYTES));
        let before = text.get(from..found.start())?;
        let after = text.get(found.end()..text.floor_char_boundary(found.end() + LABEL_BYTES))?;
        // The stop in `Rs.500` is no decimal point.
        let (before, written) = match found.as_str().strip_prefix('.') {
            Some(rest) if before.ends_with(char::is_alphabetic) || rest.contains(['.', ',']) => {
                (before, rest)
            }
            _ => (before, found.as_str()),
        };
        let mark_before = MARK_BEFORE.find(before);
        let after =
            without_range_end(written, after).filter(|_| mark_before.is_none()).unwrap_or(after);
        let mark_after = MARK_AFTER.find(after);
        let is_percent = after.trim_start_matches([' ', '\u{a0}', '\u{202f}']).starts_with('%');
        let unit = match mark_before.or(mark_after) {
            _ if is_percent => Unit::Percent,
            Some(_) => Unit::Money,
            None => Unit::Plain,
        };
        let marks = [mark_before, mark_after].into_iter().flatten();
        let is_in = |currencies: &[&str]| {
            marks.clone().any(|mark| currencies.iter().any(|it| mark.as_str().contains(it)))
        };
        let looks_round = writer == Writer::Shop && !is_percent && written.ends_with("00");
        let dot_groups = is_in(&DOT_GROUPS) || (looks_round && !is_in(&THREE_DECIMALS));
        let scale = SCALE.captures(after).filter(|_| mark_before.is_some());
        let size = magnitude(written, dot_groups)? * scale.map_or(1.0, |it| times(&it[1]));
        let label = before.get(..mark_before.map_or(before.len(), |mark| label_end(mark)))?;
        let tail = after.get(
            mark_after.map_or(0, |mark| mark.as_str().trim_end_matches(['/', ' ', '\n']).len())..,
        )?;
        // The dash in `10-20` or `sda-1` is no sign.
        let signed = label.strip_suffix(['-', '−']).or(before.strip_suffix(['-', '−']));
        let is_negative = signed.is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
        let role = if (unit != Unit::Plain && (is_negative || ASIDE_BEFORE.is_match(label)))
            || ASIDE_AFTER.is_match(tail)
        {
            Role::Aside
        } else if FORMER.is_match(label) {
            Role::Former
        } else if unit == Unit::Money && (INSTALMENT.is_match(label) || RATE.is_match(tail)) {
            Role::Rate
        } else {
            Role::Own
        };
        Some(Amount {
            value: if is_negative { -size } else { size },
            unit,
            role,
            digits: found.range(),
        })
    })
}

/// What follows a range of prices that starts with `low`. `Size 38 - 59,99 €` is no range, since its
/// ends are not written alike.
fn without_range_end<'a>(low: &str, after: &'a str) -> Option<&'a str> {
    let found = RANGE_END.captures(after)?;
    let high = found.get(1)?;
    let has_marks = |digits: &str| digits.contains(['.', ',']);
    let is_a_range = has_marks(low) == has_marks(high.as_str())
        && magnitude(low, true) < magnitude(high.as_str(), true);
    after.get(high.end()..).filter(|rest| is_a_range && MARK_AFTER.is_match(rest))
}

/// Where the currency starts, past the character that shows that its code is a word of its own.
fn label_end(mark: regex::Match) -> usize {
    let border = mark.as_str().chars().next().filter(|c| c.is_whitespace() || "-−+(:".contains(*c));
    mark.start() + border.map_or(0, char::len_utf8)
}

fn times(scale: &str) -> f64 {
    match scale.trim().to_lowercase().as_str() {
        "k" => 1e3,
        "m" | "million" => 1e6,
        _ => 1e9,
    }
}

fn magnitude(written: &str, dot_groups: bool) -> Option<f64> {
    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    let size = match written.rsplit_once(['.', ',']) {
        None => written.parse().or_else(|_| digits(written).parse()),
        Some((whole, last)) => {
            let mark = if written.rfind('.') > written.rfind(',') { '.' } else { ',' };
            let could_group = last.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0";
            if whole.contains(mark) || (could_group && (mark == ',' || dot_groups)) {
                digits(written).parse()
            } else {
                format!("0{}.{last}", digits(whole)).parse()
            }
        }
    };
    size.ok().filter(|size: &f64| size.is_finite())
}

#[cfg(test)]
mod tests;
