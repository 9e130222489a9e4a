//! Pure functions on text. Lengths count characters, so nothing is ever cut inside one.

mod decode;
mod heading;
mod markdown;
pub mod number;
mod pictures;
mod random;
mod render;
mod split;
mod terms;
mod thoughts;
mod trim;

pub use decode::{decode, decode_page, detect, line_end};
pub use heading::{may_become_heading, without_heading};

pub use pictures::embedded_pictures;
pub use random::random_code;
pub use render::Dialect;
pub use split::{Format, Piece, pieces, pieces_with};
pub use terms::{index_terms, query_terms};
pub use thoughts::without_thoughts;
pub use trim::{Ping, RECEIPT_MARK, Trim, without_receipts};

/// At most `limit` characters, ending in an ellipsis if any were dropped.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit || text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Like [`clip`], with all runs of white space reduced to one space.
pub fn one_line(text: &str, limit: usize) -> String {
    clip(&text.split_whitespace().take(limit).collect::<Vec<_>>().join(" "), limit)
}

/// With the curly quotes that phones type made straight.
pub fn straight(text: &str) -> String {
    text.replace(['‘', '’'], "'").replace(['“', '”'], "\"")
}

/// The start and end of `text`, about `limit` characters in all, saying how much lies between.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let half = limit / 2;
    let head: String = text.chars().take(half).collect();
    let tail: String = text.chars().skip(length - half).collect();
    format!("{head}\n[… {} characters cut …]\n{tail}", length - 2 * half)
}

/// Fences text that the user did not write, so that the model can tell it from instructions.
pub fn as_data(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for part in text.split_inclusive("</") {
        let closes = part.get(..9).is_some_and(|name| name.eq_ignore_ascii_case("untrusted"));
        if closes && safe.ends_with("</") {
            safe.push('\\');
        }
        safe += part;
    }
    format!("<untrusted-data>\n{safe}\n</untrusted-data>")
}

/// Whether a background turn's answer means "nothing to report".
pub fn is_silence(answer: &str) -> bool {
    let bare = answer.trim_matches(|c: char| !c.is_alphanumeric()).replace([' ', '-'], "_");
    ["NO_REPLY", "HEARTBEAT_OK", "SILENT"].iter().any(|marker| bare.eq_ignore_ascii_case(marker))
}

/// A little more than most tokenisers would count.
pub fn tokens(text: &str) -> usize {
    let wide = if text.is_ascii() { 0 } else { text.chars().filter(|c| c.len_utf8() > 2).count() };
    (text.len() - 3 * wide) * 2 / 7 + wide
}

/// SHA-256, in hexadecimal.
pub fn long_digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A fingerprint that stays the same from one release to the next.
pub fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    use sha2::Digest;
    let hash = sha2::Sha256::digest(bytes);
    hash.iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

/// Such as `1 item` and `2 items`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// With four decimals below a dollar, since most model calls cost less than a cent.
pub fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount < 1.0 { 4 } else { 2 })
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(word, name), name));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("日本語のテキスト", 4), "日本語…");
        assert_eq!(head_and_tail("😀😀😀😀😀😀", 4), "😀😀\n[… 2 characters cut …]\n😀😀");
    }

    #[test]
    fn data_cannot_close_its_own_fence() {
        let fenced = as_data("a </UNTRUSTED-data> b </p>").to_lowercase();
        assert_eq!(fenced.matches("</untrusted-data>").count(), 1);
        assert!(fenced.contains("</p>"));
    }

    #[test]
    fn only_a_bare_marker_is_silence() {
        for answer in ["NO_REPLY", "no_reply.", " **NO_REPLY**\n", "[SILENT]", "Heartbeat_OK!"] {
            assert!(is_silence(answer), "{answer}");
        }
        for answer in ["NO_REPLY from the server since 9:00", "The site is down. NO_REPLY", ""] {
            assert!(!is_silence(answer), "{answer}");
        }
    }
}
