//! Reasoning that a model writes into its answer, between tags.

use std::sync::LazyLock;

use regex::Regex;

/// A tag, or a stretch of code, in which a tag is only text.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)```|`</?[a-z]+>`|(?i)<(/?)(think|thinking|thought|reasoning|final)>")
        .expect("a valid pattern")
});

/// What may be shown of an answer, whole or still arriving. An unclosed tag hides all after it,
/// an unopened one all before it, and a tag that is only half there is held back.
pub fn without_thoughts(text: &str) -> String {
    if !text.contains('<') {
        return text.trim().to_owned();
    }
    let mut shown = String::new();
    let mut from = 0;
    let mut is_thinking = false;
    let mut in_code = false;
    for found in MARKS.captures_iter(text) {
        let mark = found.get_match();
        in_code ^= !is_thinking && mark.as_str() == "```";
        let Some((slash, name)) = found.get(1).zip(found.get(2)).filter(|_| !in_code) else {
            continue;
        };
        if !is_thinking {
            shown += text.get(from..mark.start()).unwrap_or_default();
        }
        let closes = !slash.is_empty();
        let is_final = name.as_str().eq_ignore_ascii_case("final");
        if closes && !is_final && !is_thinking {
            shown.clear();
        }
        from = mark.end();
        is_thinking = !closes && !is_final;
    }
    if !is_thinking {
        shown += text.get(from..).unwrap_or_default();
    }
    let is_half_a_tag = |(_, end): &(&str, &str)| {
        let name = end.trim_start_matches('/').to_lowercase();
        !name.is_empty()
            && ["thinking", "thought", "reasoning", "final"].iter().any(|it| it.starts_with(&name))
    };
    shown
        .rsplit_once('<')
        .filter(is_half_a_tag)
        .map_or(&*shown, |(before, _)| before)
        .trim()
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_beginning_of_an_answer_shows_its_thoughts() {
        for answer in
            ["<think>notes</think>Hi", "<think>notes<final>Hi</final>", "Hi<THINKING>notes"]
        {
            assert_eq!(without_thoughts(answer), "Hi");
            for shown in (0..answer.len()).filter_map(|end| answer.get(..end)).map(without_thoughts)
            {
                assert!("Hi".starts_with(shown.trim_end_matches(['<', '/'])), "{shown}");
            }
        }
        assert_eq!(without_thoughts("notes</think>\nHi"), "Hi");
    }

    #[test]
    fn a_tag_in_code_is_text() {
        for answer in ["Use `<think>` for that", "```\n<think>a</think>\n```", "a < b"] {
            assert_eq!(without_thoughts(answer), answer);
        }
    }
}
