//! Texts to look for: a caseless substring, or Python's `/regex/flags`.

use regex::Regex;

use crate::import::plan::{Plan, literal};

pub struct Pattern {
    regex: String,
    flags: String,
    pub groups: usize,
}

impl Pattern {
    /// `None` if it uses what Lapwing's regexes lack, such as a lookahead.
    fn read(entry: &str) -> Option<Self> {
        let (regex, flags) = match as_regex(entry) {
            // These are plain characters in Python, and the ends of a word here.
            Some((regex, flags)) => (regex.replace(r"\<", "<").replace(r"\>", ">"), flags),
            None => (literal(entry), ""),
        };
        let flags =
            if flags.is_empty() { "i".to_owned() } else { flags.replace(['a', 'u', 'm'], "") };
        let mut pattern = Self { regex, flags, groups: 0 };
        pattern.groups = Regex::new(&pattern.enclosed()).ok()?.captures_len() - 1;
        Some(pattern)
    }

    /// Those of `entries` that can be used. `what` is what they are for.
    pub fn read_all(entries: &[&str], what: &str, plan: &mut Plan) -> Vec<Self> {
        let read = |entry: &&str| {
            let pattern = Self::read(entry);
            if pattern.is_none() {
                plan.doubt(format!(
                    "`{entry}` is left out of {what}, since Lapwing cannot use that regex"
                ));
            }
            pattern
        };
        entries.iter().filter_map(read).collect()
    }

    pub fn may_span_lines(&self) -> bool {
        self.regex.contains(r"\n") || (self.flags.contains('s') && self.regex.contains('.'))
    }

    /// Makes its whole match its first group.
    pub fn capture(&mut self) {
        self.regex = format!("({})", self.regex);
    }

    fn enclosed(&self) -> String {
        format!("(?{}:{})", self.flags, self.regex)
    }
}

/// Its regex and its flags, unless it is a plain text.
pub fn as_regex(entry: &str) -> Option<(&str, &str)> {
    let (regex, flags) = entry.strip_prefix('/')?.rsplit_once('/')?;
    (!regex.is_empty() && flags.chars().all(|c| c.is_ascii_lowercase())).then_some((regex, flags))
}

/// One regex that matches what any of them does.
pub fn any_of(patterns: &[Pattern]) -> Option<String> {
    let is_caseless = patterns.iter().all(|it| it.flags == "i" && !it.regex.contains("(?"));
    let write = |it: &Pattern| if is_caseless { it.regex.clone() } else { it.enclosed() };
    let all = patterns.iter().map(write).collect::<Vec<_>>().join("|");
    (!patterns.is_empty()).then(|| if is_caseless { format!("(?i){all}") } else { all })
}
