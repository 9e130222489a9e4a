//! Reading the keys of a job from a command: `key=value`, and a few keywords that need no `=`.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    text,
    text::number,
    time,
    time::Zone,
    watches::{RuleName, WatchSpec},
};

const KEYWORDS: [&str; 6] = ["every", "select", "when", "ignore", "until", "name"];
const DOUBLE_QUOTES: [char; 3] = ['"', '“', '”'];
const OPENING_QUOTES: [char; 2] = ['\'', '‘'];
const CLOSING_QUOTES: [char; 2] = ['\'', '’'];

struct Clause {
    key: String,
    text: String,
    /// It began with a keyword and no `=`, so it runs on to the next clause.
    is_bare: bool,
}

/// Reads a watch's source, and then its clauses.
pub fn new_watch(text: &str) -> Result<WatchSpec> {
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    if pair(first, &keys_of::<WatchSpec>()).is_some() {
        return spec(text);
    }
    ensure!(
        rest.is_empty() || !["search", "command"].contains(&&*first.to_lowercase()),
        "put what follows `{first}` in double quotes, as in /watch {first}=\"…\" every 1h"
    );
    let scheme = first.trim_end_matches(':').to_lowercase();
    ensure!(
        rest.is_empty() || !["ping", "tcp", "dns", "disk"].contains(&&*scheme),
        "a source has no space in it; write ping://HOST, tcp://HOST:PORT, dns:NAME?type=MX or disk:/PATH"
    );
    let spec: WatchSpec = spec(rest)?;
    ensure!(spec.url.is_none(), "the address is given twice; leave out `url=`");
    Ok(WatchSpec { url: Some(first.to_owned()), ..spec })
}

/// A warning, if a name seems to have taken in a key that was typed without its `=`.
pub fn doubt_about(name: &str) -> Option<String> {
    let keys = keys_of::<WatchSpec>();
    let name = name.to_lowercase().replace(" depends on ", " depends_on ");
    let words: Vec<&str> =
        name.split_whitespace().skip(1).map(|it| it.trim_end_matches(':')).collect();
    let is_a_key = |word: &str| {
        word.len() > 3 && !KEYWORDS.contains(&word) && keys.iter().any(|it| it == word)
    };
    let [key, _] = words.array_windows().find(|[word, _]| is_a_key(word))?;
    Some(format!(
        "`{key}` and what follows are part of the name. To set that key, write {key}=… with /jobs set."
    ))
}

/// `T` is a spec, and its schema says which keys there are.
pub fn spec<T: DeserializeOwned + JsonSchema>(text: &str) -> Result<T> {
    let keys = keys_of::<T>();
    let clauses = split(text, &keys)?;
    let mut fields = Map::new();
    for clause in &clauses {
        clause.check(&clauses, &keys)?;
        let value = clause.value();
        let written = if clause.is_bare { clause.text.trim() } else { &value };
        match written.split_once(' ').filter(|_| clause.key == "when") {
            Some((rule, value)) => {
                insert(&mut fields, "when", rule)?;
                insert(&mut fields, "value", unquoted(value))?;
            }
            None => insert(&mut fields, &clause.key, &value)?,
        }
    }
    Ok(serde_json::from_value(fields.into())?)
}

fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T).to_value();
    schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect()
}

fn insert(fields: &mut Map<String, Value>, key: &str, value: &str) -> Result<()> {
    let value = match fields.get(key).and_then(Value::as_str) {
        Some(earlier) if key == "headers" => format!("{earlier}\n{value}"),
        Some(_) => bail!("`{key}` is given twice; keep one"),
        None => value.to_owned(),
    };
    fields.insert(key.to_owned(), value.into());
    Ok(())
}

/// The key and the start of the value in a word such as `confirm=3`.
fn pair<'a>(word: &'a str, keys: &[String]) -> Option<(String, &'a str)> {
    let (key, value) = word.split_once('=')?;
    Some((key.to_lowercase(), value)).filter(|(key, _)| keys.contains(key))
}

fn split(text: &str, keys: &[String]) -> Result<Vec<Clause>> {
    let mut clauses: Vec<Clause> = Vec::new();
    let mut rest = text.trim_start();
    let mut gap = ' ';
    while !rest.is_empty() {
        let end = rest.find(char::is_whitespace).unwrap_or(rest.len());
        let (word, after) = rest.split_at(end);
        let lower = word.to_lowercase();
        let is_a_keyword = KEYWORDS.contains(&&*lower)
            && keys.contains(&lower)
            && clauses.iter().all(|it| it.key != lower);
        let is_spaced = keys.contains(&lower) && after.trim_start().starts_with('=');
        match (clauses.last_mut(), pair(word, keys)) {
            (Some(last), _) if last.is_open(rest) => last.push(gap, word),
            (last, None) if is_spaced && !last.as_ref().is_some_and(|it| it.holds_text()) => {
                return Err(stray(word, None, keys));
            }
            _ if is_a_keyword => {
                clauses.push(Clause { key: lower, text: String::new(), is_bare: true });
            }
            (Some(last), _) if last.awaits_its_value() => last.push(gap, word),
            (_, Some((key, value))) => {
                clauses.push(Clause { key, text: value.to_owned(), is_bare: false });
            }
            (Some(last), None) if last.is_bare || last.text.ends_with(',') => last.push(gap, word),
            (last, None) => return Err(stray(word, last.as_deref(), keys)),
        }
        rest = after.trim_start();
        gap = if after.trim_start_matches([' ', '\r']).starts_with('\n') { '\n' } else { ' ' };
    }
    Ok(clauses)
}

fn stray(word: &str, after: Option<&Clause>, keys: &[String]) -> anyhow::Error {
    let lower = word.to_lowercase();
    match (lower.split_once('='), after) {
        (Some(("type", _)), _) => {
            anyhow!("a DNS type goes in the address, as in dns:example.org?type=MX")
        }
        (Some((key, _)), _) => match text::nearest(key, keys.iter().map(String::as_str)) {
            Some(meant) => anyhow!("`{key}` is not a key; did you mean `{meant}`?"),
            None => anyhow!("`{key}` is not a key; the keys are {}", keys.join(", ")),
        },
        _ if keys.contains(&lower) => {
            anyhow!("`{word}` needs its value after an equals sign, with no spaces: {lower}=…")
        }
        // What it belongs to may be a secret, so that is not repeated.
        (None, Some(Clause { key, .. })) => anyhow!(
            "a word after `{key}=` has no effect; put a value with spaces in double quotes, as in \
             {key}=\"two words\""
        ),
        (None, None) => anyhow!(
            "I did not understand `{word}`; write clauses such as `every 10m` or `confirm=3`"
        ),
    }
}

impl Clause {
    fn push(&mut self, gap: char, word: &str) {
        self.text.push(if self.is_bare { ' ' } else { gap });
        self.text += word;
    }

    fn has_open_quote(&self) -> bool {
        self.text.replace("\\\"", "").matches(DOUBLE_QUOTES).count() % 2 == 1
    }

    /// Whether a quote or a bracket takes in the next word. `rest` is all that is still to be read.
    fn is_open(&self, rest: &str) -> bool {
        let text = &self.text;
        let in_single_quotes = text.starts_with(OPENING_QUOTES)
            && !text.chars().skip(1).last().is_some_and(|last| CLOSING_QUOTES.contains(&last))
            && rest.split_whitespace().any(|word| word.ends_with(CLOSING_QUOTES));
        let in_brackets = text.starts_with(['{', '['])
            && text.matches(['{', '[']).count() > text.matches(['}', ']']).count();
        self.has_open_quote() || (!self.is_bare && (in_single_quotes || in_brackets))
    }

    /// The first word of a value is text even if it looks like a key, as in `when contains a=b`.
    fn awaits_its_value(&self) -> bool {
        let needs_words = self.key == "when"
            && RuleName::from_str(self.text.trim()).is_ok_and(RuleName::needs_words);
        self.is_bare && (self.text.is_empty() || needs_words)
    }

    /// Whether it runs on, and may have any words in it.
    fn holds_text(&self) -> bool {
        let rule = self.text.split_whitespace().next().and_then(|it| RuleName::from_str(it).ok());
        self.is_bare && (self.key != "when" || rule.is_some_and(RuleName::needs_words))
    }

    fn value(&self) -> String {
        let value = unquoted(&self.text);
        let is_escaped = !self.is_bare && self.text.starts_with('"');
        if is_escaped { value.replace("\\\"", "\"") } else { value.to_owned() }
    }

    /// Refuses a clause that is empty, or has taken in what was meant as another.
    fn check(&self, all: &[Self], keys: &[String]) -> Result<()> {
        let Self { key, text, .. } = self;
        let has_steps = text
            .split(" steps")
            .skip(1)
            .any(|after| after.trim_start_matches([' ', ':', '=', '[']).starts_with('{'));
        ensure!(
            !self.is_bare || !has_steps,
            "`steps` and what they type would be part of `{key}`; write steps=[…], with no space"
        );
        ensure!(
            !self.value().trim().is_empty(),
            "`{key}` needs something after it; to clear a key, write {key}=none"
        );
        let mut later = text.split_whitespace().skip(1);
        let is_swallowed = later.any(|it| KEYWORDS.contains(&it) || pair(it, keys).is_some());
        ensure!(
            !self.has_open_quote() || (self.is_bare && !is_swallowed),
            "a double quote after `{key}` is not closed, so the words after it are not read; close \
             it or remove it"
        );
        ensure!(
            key != "name" || !self.is_bare || !text.replace('“', "\"").contains(" headers \""),
            "`headers` and its secret would be part of the name; write headers=\"Name: value\""
        );
        if let Some((typed, meant)) = self.hidden_clause(all, keys).filter(|_| self.is_bare) {
            bail!(
                "`{typed}` would be part of `{key}`; write `{meant}`, or put the whole value in \
                 double quotes"
            );
        }
        Ok(())
    }

    /// Words within the value that were meant as a clause, as typed and as they should be.
    fn hidden_clause(&self, all: &[Self], keys: &[String]) -> Option<(String, String)> {
        let is_unused = |key: &str| all.iter().all(|it| it.key != key);
        let is_a_slip = |known: &str, word: &str| {
            strsim::damerau_levenshtein(known, &word.to_lowercase()) == 1 && is_unused(known)
        };
        let is_a_rule = |word: &str| RuleName::from_str(word).is_ok();
        let fits = |keyword: &str, next: &str| match keyword {
            "every" => time::parse_duration(next).is_ok(),
            "until" => time::parse_end(next, time::now(), Zone::UTC).is_ok(),
            "when" => is_a_rule(next),
            "select" => next.starts_with(['.', '#', '$']),
            _ => false,
        };
        let unquoted = self.text.split(['"', '“']).next().unwrap_or_default();
        let words: Vec<&str> = unquoted.split_whitespace().skip(1).collect();
        let keyword = words.array_windows().find_map(|[word, next]| {
            let lacks_its_when = self.key == "name"
                && is_unused("when")
                && RuleName::from_str(word).is_ok_and(RuleName::needs_a_number)
                && number::parse_number(next).is_some();
            let meant = KEYWORDS.into_iter().find(|it| is_a_slip(it, word) && fits(it, next));
            let meant = meant.map(|known| format!("{known} {next}"));
            let meant = meant.or_else(|| lacks_its_when.then(|| format!("when {word} {next}")))?;
            Some((format!("{word} {next}"), meant))
        });
        let own_words = usize::from(self.key == "when");
        let mut pairs = words.iter().filter(|_| self.key != "select").enumerate();
        keyword.or_else(|| {
            pairs.find_map(|(at, word)| {
                let (key, value) = word.split_once('=').filter(|(key, _)| key.len() > 2)?;
                let rule = self.text.split_whitespace().next().unwrap_or_default();
                let is_the_value =
                    at < own_words && RuleName::from_str(rule).is_ok_and(RuleName::needs_words);
                let meant = keys.iter().find(|it| is_a_slip(it, key) && !is_the_value)?;
                Some(((*word).to_owned(), format!("{meant}={value}")))
            })
        })
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within = |open: [char; 2], close: [char; 2]| text.strip_prefix(open)?.strip_suffix(close);
    within(['"', '“'], ['"', '”'])
        .or_else(|| within(OPENING_QUOTES, CLOSING_QUOTES))
        .unwrap_or(text)
}

#[cfg(test)]
mod tests;
