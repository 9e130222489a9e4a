//! Lengths of time, as people write them.

use anyhow::{Result, anyhow};

use super::{DAY, HOUR, MINUTE, Millis, SECOND, from_std};

const LONGEST: Millis = 36_500 * DAY;
const NUMBERS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
];
const TENS: [(&str, u32); 7] = [
    ("fifteen", 15),
    ("twenty", 20),
    ("thirty", 30),
    ("forty", 40),
    ("forty-five", 45),
    ("sixty", 60),
    ("ninety", 90),
];

/// Reads `90s`, `1h30m`, `2 hours and 5 minutes`, `an hour`, `half an hour`, `hourly`.
pub fn parse_duration(text: &str) -> Result<Millis> {
    let lower = text.trim().to_lowercase();
    let terse = match lower.as_str() {
        "half an hour" | "half hour" => "30m".to_owned(),
        "second" | "minute" | "hour" | "day" | "week" => format!("1{lower}"),
        "hourly" => "1h".to_owned(),
        "daily" => "1d".to_owned(),
        "weekly" => "1w".to_owned(),
        _ => in_digits(&lower),
    };
    humantime::parse_duration(&terse)
        .ok()
        .map(from_std)
        .filter(|length| (1..=LONGEST).contains(length))
        .ok_or_else(|| anyhow!("`{text}` is not a length of time; write 30s, 5m, 2h or 1d"))
}

fn in_digits(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut terse = String::new();
    for (at, word) in words.iter().enumerate() {
        let number = NUMBERS.into_iter().zip(1..).chain(TENS).find(|(name, _)| name == word);
        match (*word, number) {
            (_, Some((_, number))) => terse += &number.to_string(),
            ("a" | "an", _) if at == 0 => terse.push('1'),
            ("and", _) if at > 0 && at + 1 < words.len() => {}
            _ => terse += word,
        }
        terse.push(' ');
    }
    terse
}

/// The two largest units, such as `2h 5m`.
pub fn show_duration(length: Millis) -> String {
    if length < SECOND {
        return format!("{}ms", length.max(0));
    }
    let parts = [
        (length / DAY, "d"),
        (length % DAY / HOUR, "h"),
        (length % HOUR / MINUTE, "m"),
        (length % MINUTE / SECOND, "s"),
    ];
    let largest = parts.iter().skip_while(|(count, _)| *count == 0).take(2);
    let shown =
        largest.filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}"));
    shown.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_terse_and_wordy_lengths() {
        for (text, length) in [
            ("30s", 30 * SECOND),
            ("5M", 5 * MINUTE),
            ("1h30m", 90 * MINUTE),
            ("1.5h", 90 * MINUTE),
            ("2 hours and 5 minutes", 125 * MINUTE),
            ("an hour", HOUR),
            ("half an hour", 30 * MINUTE),
            ("ten mins", 10 * MINUTE),
            ("day", DAY),
        ] {
            assert_eq!(parse_duration(text).unwrap(), length, "{text}");
        }
        for text in ["", "0s", "5", "-5m", "soon", "5m and", "99999999999999999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn shows_two_units() {
        assert_eq!(show_duration(DAY + 2 * HOUR + 5 * MINUTE), "1d 2h");
        assert_eq!(show_duration(HOUR + 5 * SECOND), "1h");
        assert_eq!(show_duration(350), "350ms");
    }
}
