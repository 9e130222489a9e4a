//! Tool calls that a small model writes into its text, because it has slipped out of its server's
//! format. A reply that is nothing but calls is those calls. With any words around them, they are
//! an example, and stay text.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Deserializer, Value};

use super::Request;
use crate::domain::{Call, Entry};

/// What models put around a call, or between two.
const WRAPPERS: [&str; 7] = [
    "<tool_call>",
    "</tool_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "```json",
    "```tool_call",
    "```",
];

/// The start of a call, up to its arguments.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\{\s*"name"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters)"\s*:"#)
        .expect("a valid pattern")
});

/// A call in the tags that Llama and Qwen models are trained on.
static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^<function=([\w-]+)>(.*?)</function>").expect("a valid pattern")
});
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)<parameter=([\w-]+)>\n?(.*?)\n?</parameter>").expect("a valid pattern")
});
const TAG_START: &str = "<function=";

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Plain(Function),
    Nested { function: Function },
    Several(Vec<Written>),
}

/// A tool's definition also has a `description`, and is no call.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Function {
    name: String,
    #[serde(alias = "parameters")]
    arguments: Value,
    #[serde(default, rename = "type")]
    _kind: Option<String>,
    #[serde(default, rename = "id")]
    _id: Option<String>,
}

impl Written {
    fn add_to(self, calls: &mut Vec<Call>) {
        match self {
            Self::Plain(function) | Self::Nested { function } => {
                let arguments = match function.arguments {
                    Value::String(text) => text,
                    object => object.to_string(),
                };
                calls.push(Call { id: String::new(), name: function.name, arguments });
            }
            Self::Several(all) => all.into_iter().for_each(|one| one.add_to(calls)),
        }
    }
}

/// The calls that `text` consists of, without ids. It is empty if the text is anything else.
pub fn read(text: &str, request: Request<'_>) -> Vec<Call> {
    let calls = parse(text).unwrap_or_default();
    let is_offered = |call: &Call| request.prefix.tools.iter().any(|tool| tool.name == call.name);
    // In its tags it is a call whatever it names, and the model is told if there is no such tool.
    let is_tagged = text.starts_with("<tool_call>") && !request.prefix.tools.is_empty();
    let is_call = !calls.is_empty() && (is_tagged || calls.iter().all(is_offered));
    if is_call && !is_quotation(text, request.history) { calls } else { Vec::new() }
}

/// Whether an answer that begins like this may turn out to be a call, and so is not to be shown yet.
pub fn may_become_call(text: &str) -> bool {
    let rest = unwrapped(text).trim_start_matches(['[', ' ', '\n']);
    // A bare fence is a wrapper too, so half of a longer one is looked for before unwrapping.
    let starts = [text.trim_start(), unwrapped(text)];
    let is_half_a_wrapper = |start: &&str| WRAPPERS.iter().any(|whole| whole.starts_with(start));
    rest.starts_with('{')
        || rest.starts_with(TAG_START)
        || TAG_START.starts_with(rest)
        || starts.iter().any(is_half_a_wrapper)
}

fn unwrapped(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some(after) = WRAPPERS.iter().find_map(|wrapper| rest.strip_prefix(wrapper)) {
        rest = after.trim_start();
    }
    rest
}

fn parse(text: &str) -> Option<Vec<Call>> {
    let mut calls = Vec::new();
    let mut rest = unwrapped(text);
    while !rest.is_empty() {
        if let Some(found) = TAGGED.captures(rest) {
            let arguments = tagged_arguments(found[2].trim());
            calls.push(Call { id: String::new(), name: found[1].to_owned(), arguments });
            rest = unwrapped(rest.get(found.get_match().end()..)?);
            continue;
        }
        let mut values = Deserializer::from_str(rest).into_iter::<Written>();
        match values.next()? {
            Ok(written) => written.add_to(&mut calls),
            Err(error) if error.is_eof() || text.starts_with("<tool_call>") => {
                calls.push(garbled(rest)?);
                break;
            }
            Err(_) => return None,
        }
        rest = unwrapped(rest.get(values.byte_offset()..)?);
    }
    Some(calls)
}

/// Llama writes JSON between the tags, and Qwen a tag for each argument.
fn tagged_arguments(inner: &str) -> String {
    if !inner.starts_with("<parameter=") {
        return inner.to_owned();
    }
    let fields = PARAMETER.captures_iter(inner).map(|it| (it[1].to_owned(), it[2].to_owned()));
    fields.collect::<Value>().to_string()
}

/// A call that is not valid JSON is still no answer. The model is told what is wrong with it.
fn garbled(text: &str) -> Option<Call> {
    let opening = OPENING.captures(text)?;
    let arguments = text.get(opening.get_match().end()..)?.trim_end_matches("</tool_call>");
    Some(Call { id: String::new(), name: opening[1].to_owned(), arguments: arguments.to_owned() })
}

/// A page or a file can hold a call, and repeating it for the user must not run it.
fn is_quotation(text: &str, history: &[Entry]) -> bool {
    let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).collect::<String>();
    let quoted = letters(unwrapped(text).trim_end_matches("</tool_call>"));
    history.iter().any(|entry| match entry {
        Entry::Result { text, failed: false, .. } => letters(text).contains(&quoted),
        Entry::User { text, .. } => {
            text.contains("<untrusted-data>") && letters(text).contains(&quoted)
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Prefix, ToolSpec};

    const CALL: &str = r#"{"name": "list_dir", "arguments": {"path": "a"}}"#;

    fn names(text: &str, history: &[Entry]) -> Vec<String> {
        let tool = ToolSpec {
            name: "list_dir".to_owned(),
            description: String::new(),
            parameters: Value::Null.into(),
        };
        let prefix = Prefix { prompt: String::new(), tools: vec![tool], serial: 0 };
        let request = Request { prefix: &prefix, history, begin_within: None, listener: &() };
        read(text, request).into_iter().map(|call| call.name).collect()
    }

    #[test]
    fn a_reply_of_calls_alone_is_those_calls_and_no_start_of_it_is_shown() {
        for (text, count) in [
            (CALL.to_owned(), 1),
            (CALL.replace("arguments", "parameters"), 1),
            (format!("<tool_call>\n{CALL}\n</tool_call>\n<tool_call>\n{CALL}"), 2),
            (format!("```json\n{CALL}\n```"), 1),
            (r#"<function=list_dir>{"path": "a"}</function>"#.to_owned(), 1),
            (format!("[TOOL_CALLS] [{CALL}, {CALL}]"), 2),
            (format!(r#"{{"type": "function", "function": {CALL}}}"#), 1),
            (r#"{"name": "list_dir", "arguments": {"path": "a"}"#.to_owned(), 1),
            (r#"<tool_call>{"name": "list_dir", "arguments": {path}}</tool_call>"#.to_owned(), 1),
        ] {
            assert_eq!(names(&text, &[]), vec!["list_dir"; count], "{text}");
            for start in (0..text.len()).filter_map(|end| text.get(..end)) {
                assert!(may_become_call(start), "{start}");
            }
        }
    }

    #[test]
    fn arguments_in_tags_become_json() {
        let text = "<tool_call>\n<function=list_dir>\n<parameter=path>\na b\n</parameter>\n\
            </function>\n</tool_call>";
        assert_eq!(parse(text).unwrap()[0].arguments, r#"{"path":"a b"}"#);
    }

    #[test]
    fn an_example_other_json_and_a_quotation_stay_text() {
        for text in [
            format!("Like this:\n```json\n{CALL}\n```"),
            format!("{CALL}\nShall I run that?"),
            format!("`{CALL}`"),
            r#"{"name": "Ada", "arguments": {}}"#.to_owned(),
            r#"{"name": "list_dir", "description": "Lists", "parameters": {}}"#.to_owned(),
            "[]".to_owned(),
        ] {
            assert_eq!(names(&text, &[]), [""; 0], "{text}");
        }
        let file = Entry::result(&Call::default(), format!("1\t{CALL}\n"));
        assert_eq!(names(CALL, &[file]), [""; 0]);
    }
}
