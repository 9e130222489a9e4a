//! Numbers, in digits and in words.

use super::cursor::Cursor;

const ONES: &str = "one two three four five six seven eight nine ten eleven twelve thirteen \
    fourteen fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "ten twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh \
    twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";

fn place_in(cursor: &mut Cursor, words: &str) -> Option<u32> {
    cursor.position(&words.split(' ').collect::<Vec<_>>())
}

/// The `five` of `twenty-five`, or the `first` of `twenty first`.
fn last_digit(cursor: &mut Cursor, words: &str) -> Option<u32> {
    cursor.attempt(|cursor| {
        cursor.take("-");
        place_in(cursor, words).filter(|digit| *digit < 10)
    })
}

pub fn in_words(cursor: &mut Cursor) -> Option<u32> {
    place_in(cursor, ONES)
        .or_else(|| Some(place_in(cursor, TENS)? * 10 + last_digit(cursor, ONES).unwrap_or(0)))
}

pub fn number(cursor: &mut Cursor) -> Option<u32> {
    cursor.digits(1..=9).or_else(|| in_words(cursor))
}

/// `3rd`.
pub fn ordinal_in_digits(cursor: &mut Cursor) -> Option<u32> {
    cursor.attempt(|cursor| {
        let number = cursor.digits(1..=2)?;
        cursor.need("st|nd|rd|th").map(|()| number)
    })
}

/// `3rd`, `third` or `twenty-third`.
pub fn ordinal(cursor: &mut Cursor) -> Option<u32> {
    let compound =
        |cursor: &mut Cursor| Some(place_in(cursor, TENS)? * 10 + last_digit(cursor, ORDINALS)?);
    ordinal_in_digits(cursor)
        .or_else(|| place_in(cursor, ORDINALS))
        .or_else(|| cursor.attempt(compound))
        .or_else(|| cursor.take("thirtieth").then_some(30))
}

/// How many of a unit: `2`, `1.5`, `half an`, `two and a half`, `a couple of`.
pub fn amount(cursor: &mut Cursor) -> Option<f64> {
    const SPOKEN: [(&str, f64); 6] = [
        ("a|an|another", 1.0),
        ("couple|couple of|a couple|a couple of", 2.0),
        ("few|a few", 3.0),
        ("half|half a|half an|a half|half -|a half -|½|1 / 2|1 / 2 an", 0.5),
        ("quarter of an|a quarter of an|quarter an", 0.25),
        ("three quarters of an", 0.75),
    ];
    if let Some(amount) = cursor.pick(&SPOKEN) {
        return Some(amount);
    }
    let whole = f64::from(number(cursor)?);
    let decimals = cursor.attempt(|cursor| {
        cursor.need_joined(".|,")?;
        cursor.is_joined().then_some(())?;
        format!("0.{}", cursor.token()?).parse::<f64>().ok()
    });
    let half = || cursor.take("and a half|½|1 / 2").then_some(0.5);
    Some(whole + decimals.or_else(half).unwrap_or(0.0))
}
