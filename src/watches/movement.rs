//! How a price or another number has moved, and saying so.

use serde::{Deserialize, Serialize};

use super::rule::Rule;
use crate::text::number::{self, Notation, Unit};

/// What is remembered of a watch's numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    /// The number when the watch began or last spoke.
    mark: Option<f64>,
    last: Option<f64>,
    /// The last one that differed from that.
    before: Option<f64>,
    lowest: Option<f64>,
    pub notation: Notation,
}

impl Figures {
    /// Takes in a number, and the text that it was read from.
    pub fn note(&mut self, value: f64, unit: Unit, shown: &str) {
        if self.last != Some(value) {
            self.before = self.last.replace(value);
        }
        self.mark.get_or_insert(value);
        self.lowest = Some(self.lowest.map_or(value, |lowest| lowest.min(value)));
        if let Some(notation) = Notation::of(unit, shown) {
            self.notation = notation;
        }
    }

    /// Whether it has been a price, and is now some other number or a placeholder such as `£0.00`.
    pub fn is_no_price_now(&self, value: f64, unit: Unit, shown: &str) -> bool {
        let was_a_price = matches!(self.notation, Notation::Before(_) | Notation::After(_));
        let is_a_placeholder = value == 0.0 && shown.contains('0') && self.last > Some(0.0);
        was_a_price
            && (is_a_placeholder || (unit != Unit::Money && shown.contains(char::is_alphabetic)))
    }

    /// The currency that it was in, if `shown` is in another.
    pub fn former_currency(&self, shown: &str) -> Option<&str> {
        let known = number::currencies(self.notation.sign());
        let now = number::currencies(shown);
        let differs = !now.is_empty() && known.iter().any(|sign| !now.contains(sign));
        differs.then(|| self.notation.sign())
    }

    /// Goes on from what an earlier rule has seen of the same number.
    pub fn continue_from(&mut self, earlier: &Self, rule: &Rule) {
        self.lowest = self.lowest.into_iter().chain(earlier.lowest).reduce(f64::min);
        if *rule == Rule::Lowest {
            self.mark = self.lowest;
        }
    }

    /// Whether the last number is as far from the mark as the rule asks.
    pub fn has_moved(&self, rule: &Rule) -> bool {
        self.mark.zip(self.last).is_some_and(|(mark, now)| match rule {
            Rule::Drops(step) => step.is_covered_by(mark - now, mark),
            Rule::Rises(step) => step.is_covered_by(now - mark, mark),
            _ => now < mark,
        })
    }

    /// Moves the mark to the last number. Returns a headline and the details.
    pub fn tell(&mut self, rule: &Rule) -> Option<(String, String)> {
        let value = self.last?;
        let mark = self.mark.replace(value)?;
        let now = self.notation.write(value);
        Some(match rule {
            Rule::Drops(_) => (format!("dropped to {now}"), self.since(mark)?),
            Rule::Rises(_) => (format!("rose to {now}"), self.since(mark)?),
            _ => {
                let record = self.notation.write(mark);
                let detail = self.since(self.before.unwrap_or(mark))?;
                (format!("is lower than ever, at {now}"), format!("{detail} (before: {record})"))
            }
        })
    }

    /// How the number last changed.
    pub fn last_move(&self) -> Option<String> {
        self.since(self.before?)
    }

    fn since(&self, old: f64) -> Option<String> {
        let now = self.last?;
        let way = if now < old { "down" } else { "up" };
        let distance = (now - old).abs();
        let share = 100.0 * distance / old.abs();
        let share = match share {
            _ if !share.is_finite() || self.notation.sign() == "%" => String::new(),
            ..10.0 => format!(" ({share:.1}%)"),
            _ => format!(" ({share:.0}%)"),
        };
        let [old, now, distance, lowest] =
            [old, now, distance, self.lowest?].map(|value| self.notation.write(value));
        Some(format!("Was {old}, now {now}: {way} {distance}{share}\nLowest so far: {lowest}"))
    }
}
