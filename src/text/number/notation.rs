//! Writing numbers with the sign that their source uses.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{CURRENCY, CURRENCY_CODES, Unit, regex};

static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let signs = format!("[A-Z]{{0,2}}(?:{CURRENCY})");
    regex(&format!(
        r"({signs}|\b(?:{CURRENCY_CODES}))\.?\s?[0-9]|[0-9](?:,-)?\s?({signs}|(?:{CURRENCY_CODES})\b)"
    ))
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notation {
    #[default]
    Plain,
    Percent,
    /// A price whose currency stands before it.
    Before(String),
    After(String),
}

impl Notation {
    /// `None` for a price whose text names no currency.
    pub fn of(unit: Unit, text: &str) -> Option<Self> {
        match unit {
            Unit::Plain => Some(Self::Plain),
            Unit::Percent => Some(Self::Percent),
            Unit::Money => {
                let found = SIGN.captures(text)?;
                let before = found.get(1).map(|sign| Self::Before(sign.as_str().to_owned()));
                before.or_else(|| Some(Self::After(found.get(2)?.as_str().to_owned())))
            }
        }
    }

    pub fn sign(&self) -> &str {
        match self {
            Self::Plain => "",
            Self::Percent => "%",
            Self::Before(sign) | Self::After(sign) => sign,
        }
    }

    pub fn write(&self, value: f64) -> String {
        let exact = rounded(value);
        let has_cents = exact.rsplit_once('.').is_some_and(|(_, decimals)| decimals.len() == 1);
        let price = if has_cents { format!("{exact}0") } else { exact.clone() };
        match self {
            Self::Plain => exact,
            Self::Percent => exact + "%",
            Self::Before(sign) if sign.ends_with(char::is_alphabetic) => format!("{sign} {price}"),
            Self::Before(sign) => format!("{sign}{price}"),
            Self::After(sign) => format!("{price} {sign}"),
        }
    }
}

/// Without the noise that arithmetic leaves in the last places.
fn rounded(value: f64) -> String {
    format!("{value:.8}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_is_written_with_the_shops_sign() {
        for (shown, written) in [
            ("Now £55.00", "£10.50"),
            ("1.299,00 €", "10.50 €"),
            ("CHF 12", "CHF 10.50"),
            ("US$5", "US$10.50"),
            ("99,- kr", "10.50 kr"),
        ] {
            assert_eq!(Notation::of(Unit::Money, shown).unwrap().write(50.3 - 39.8), written);
        }
        assert_eq!(Notation::Percent.write(100.0), "100%");
    }
}
