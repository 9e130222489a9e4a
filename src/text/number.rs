//! Numbers as shops and tools print them.

use std::sync::LazyLock;

use regex::Regex;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let grouped = r"[0-9]{1,3}(?:[ '’\u{a0}\u{202f}][0-9]{3}(?-u:\b))+(?:[.,][0-9]+)?";
    let plain = r"[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]{1,3}(?-u:\b))?|\.[0-9]+";
    Regex::new(&format!("{grouped}|{plain}")).expect("a valid pattern")
});

/// Currencies of countries that write 1.299 for what others write as 1,299.
const DOT_GROUPS: [&str; 9] = ["€", "EUR", "kr", "zł", "R$", "Kč", "₺", "Rp", ",-"];
const OTHER_MARKS: [&str; 9] = ["$", "£", "¥", "₹", "円", "%", "USD", "GBP", "CHF"];

/// The first price or percentage in `text`, or else its first number.
pub fn read_number(text: &str) -> Option<f64> {
    let found = NUMBER.find_iter(text).take(200).filter_map(|found| {
        let before = text.get(..found.start())?;
        let after = text.get(found.end()..)?;
        let beside = |mark: &&str| {
            before.trim_end_matches([' ', '\u{a0}']).ends_with(mark)
                || after.trim_start_matches([' ', '\u{a0}', '\u{202f}']).starts_with(mark)
        };
        let dot_groups = DOT_GROUPS.iter().any(beside);
        let is_marked = dot_groups || OTHER_MARKS.iter().any(beside);
        // The dash in `10-20` or `sda-1` is no sign.
        let signed = before.trim_end_matches(['$', '£', '€']).strip_suffix(['-', '−']);
        let is_negative = signed.is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
        let size = magnitude(found.as_str(), dot_groups)?;
        let is_discount = is_negative && after.trim_start().starts_with('%');
        Some((is_marked && !is_discount, if is_negative { -size } else { size }))
    });
    found.min_by_key(|(is_marked, _)| !is_marked).map(|(_, number)| number)
}

fn magnitude(written: &str, dot_groups: bool) -> Option<f64> {
    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    let Some((whole, last)) = written.rsplit_once(['.', ',']) else {
        return written.parse().or_else(|_| digits(written).parse()).ok();
    };
    let mark = if written.rfind('.') > written.rfind(',') { '.' } else { ',' };
    let could_group = last.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0";
    let groups = whole.contains(mark) || (could_group && (mark == ',' || dot_groups));
    if groups {
        digits(written).parse().ok()
    } else {
        format!("0{}.{last}", digits(whole)).parse().ok().filter(|it: &f64| it.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_they_are_printed() {
        for (text, number) in [
            ("1.299,00 €", 1299.0),
            ("$1,299.00", 1299.0),
            ("93%", 93.0),
            ("1 299,50 zł", 1299.5),
            ("CHF 1'299.90", 1299.9),
            ("1.299 €", 1299.0),
            ("1.299", 1.299),
            ("£1,299", 1299.0),
            ("0,125", 0.125),
            ("39,99", 39.99),
            ("₹1,29,900", 129_900.0),
            ("−3.5 °C", -3.5),
            ("/dev/sda1 50G 46G 93% /", 93.0),
            ("-20% now 2 for £35", 35.0),
            ("1e-3", 0.001),
            (".5", 0.5),
            ("12 2026", 12.0),
        ] {
            assert_eq!(read_number(text), Some(number), "{text}");
        }
        assert_eq!(read_number("sold out"), None);
    }
}
