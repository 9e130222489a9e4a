//! Lengths of time: `in 20m`, `an hour and a half from now`, `a week from Friday`.

use super::{cursor::Cursor, numbers, parts::Part, values::Length};
use crate::time::{DAY, HOUR, MINUTE, Millis, SECOND};

const LONGEST_YEARS: f64 = 100.0;

impl Length {
    fn plus(mut self, amount: f64, unit: Unit) -> Option<Self> {
        if amount * unit.about() as f64 > LONGEST_YEARS * 366.0 * DAY as f64 {
            return None;
        }
        match unit {
            Unit::Millis(each) => self.millis += (amount * each as f64).round() as Millis,
            Unit::Days(each) => {
                let days = amount * f64::from(each);
                self.days += days as u32;
                self.millis += (days.fract() * DAY as f64).round() as Millis;
            }
            Unit::Months(each) => {
                let months = amount * f64::from(each);
                self.months += months as u32;
                self.days += (months.fract() * 30.0).round() as u32;
            }
        }
        Some(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Millis(Millis),
    Days(u32),
    Months(u32),
}

impl Unit {
    fn about(self) -> Millis {
        match self {
            Self::Millis(each) => each,
            Self::Days(each) => Millis::from(each) * DAY,
            Self::Months(each) => Millis::from(each) * 30 * DAY,
        }
    }
}

pub fn unit(cursor: &mut Cursor) -> Option<Unit> {
    cursor.pick(&[
        ("ms|msec|millis|millisecond|milliseconds", Unit::Millis(1)),
        ("s|sec|secs|second|seconds", Unit::Millis(SECOND)),
        ("m|min|mins|minute|minutes", Unit::Millis(MINUTE)),
        ("quarter hour|quarter - hour", Unit::Millis(15 * MINUTE)),
        ("h|hr|hrs|hour|hours", Unit::Millis(HOUR)),
        ("d|day|days", Unit::Days(1)),
        ("w|wk|wks|week|weeks", Unit::Days(7)),
        ("fortnight|fortnights", Unit::Days(14)),
        ("mo|mos|mth|mths|month|months", Unit::Months(1)),
        ("qtr|quarter|quarters", Unit::Months(3)),
        ("y|yr|yrs|year|years", Unit::Months(12)),
    ])
}

/// One or more amounts with their units, the largest unit first.
pub fn length(cursor: &mut Cursor) -> Option<Length> {
    let term = |cursor: &mut Cursor| {
        let amount = numbers::amount(cursor)?;
        cursor.take("-|more");
        let unit = unit(cursor)?;
        Some((amount + if cursor.take("and a half") { 0.5 } else { 0.0 }, unit))
    };
    let (amount, mut last) = cursor.attempt(term)?;
    let mut length = Length::default().plus(amount, last)?;
    while let Some((amount, unit)) = cursor.attempt(|cursor| {
        cursor.take(",|and|, and");
        term(cursor).filter(|(_, unit)| unit.about() < last.about())
    }) {
        length = length.plus(amount, unit)?;
        last = unit;
    }
    // The 30 of `1h30`.
    if last == Unit::Millis(HOUR)
        && cursor.is_joined()
        && let Some(minutes) = cursor.digits(2..=2)
    {
        length.millis += Millis::from(minutes) * MINUTE;
    }
    Some(length).filter(|length| *length != Length::default())
}

/// A length from now. With no word such as `in`, it has to be the whole phrase.
pub fn from_now(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let is_first = cursor.is_at_start();
    let has_opening = cursor.take("in|within|after|+|in the next");
    if has_opening {
        cursor.take("about|around|roughly|approximately|exactly|just|~");
    }
    let length = length(cursor)?;
    let has_closing = cursor.take("from now|later|time|' time|hence");
    let is_alone = is_first && cursor.is_at_end();
    (has_opening || has_closing || is_alone).then(|| vec![Part::FromNow(length)])
}

/// Days that count from a day that is named next.
pub fn from_a_day(cursor: &mut Cursor) -> Option<Vec<Part>> {
    cursor.take("in");
    let length = length(cursor).filter(|length| length.millis == 0)?;
    cursor.need("from|after")?;
    Some(vec![Part::Shift(length)])
}
