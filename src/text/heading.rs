//! The line that opens each message to the model, with its time and sender. Small models copy it
//! into their answers.

use std::sync::LazyLock;

use regex::Regex;

/// Today's headings and the bracketed one in older histories, however a model fills them in.
static COPY: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"[A-Za-z]+,? [0-9]{4}-[0-9]{2}-[0-9]{2},? (?:at )?[0-9]{1,2}:[0-9]{2}";
    let bracketed = format!(r#"\[{time} [^\]\n,]+, (?:"[^\n]*?"|system|task|assistant)\]"#);
    let person = format!(r#"I am "[^\n]*?", [^\n,]+, and it is {time} \([^)\n]+\)\."#);
    let event = format!(r"On {time} \([^)\n]+\), [^\n]* this (?:task|background event):");
    Regex::new(&format!(r"^(?:(?:{bracketed}|{person}|{event})[ \r\n]*)+"))
        .expect("a valid pattern")
});

/// `answer` without a heading at its start.
pub fn without_heading(answer: &str) -> &str {
    COPY.find(answer).and_then(|copy| answer.get(copy.end()..)).unwrap_or(answer)
}

/// Whether an answer that is still arriving may turn out to start with a heading.
pub fn may_become_heading(start: &str) -> bool {
    const LONGEST: usize = 200;
    ["[", "I am \"", "On "].iter().any(|opening| start.starts_with(opening))
        && !start.contains('\n')
        && start.len() < LONGEST
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copied_heading_is_dropped_and_other_openings_are_kept() {
        for copy in [
            "[Fri 2026-12-25 18:17 Europe/Berlin, \"Lapwing\"]\n",
            "[Fri 2026-12-25 18:17 UTC, system] ",
            "I am \"Lapwing\", an assistant, and it is Friday 2026-12-25 18:17 (Europe/Berlin).\n\n",
            "On Friday 2026-12-25 18:17 (UTC), there was this background event:\n",
        ] {
            assert_eq!(without_heading(&format!("{copy}Hello")), "Hello");
        }
        for answer in [
            "[Fri 2026-12-25 18:17] backup failed",
            "[the docs](https://example.org)",
            "I am Lapwing, and it is Friday 2026-12-25 18:17 (UTC).",
            "On Friday 2026-12-25 at 18:17 the shop closes:\nbe early",
        ] {
            assert_eq!(without_heading(answer), answer);
        }
    }
}
