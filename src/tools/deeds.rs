//! What a turn has changed, as its journal shows it.

use serde::Deserialize;

use crate::{
    config::redact,
    domain::{Call, Entry},
    text,
};

/// A line for each call that changed something, or may have.
pub fn deeds(entries: &[Entry]) -> Vec<String> {
    let steps = entries.chunk_by(|_, next| !matches!(next, Entry::Reply(_)));
    let of_step = |step: &[Entry]| match step {
        [Entry::Reply(reply), after @ ..] => {
            reply.calls.iter().filter_map(|call| deed(call, after)).collect()
        }
        _ => Vec::new(),
    };
    steps.flat_map(of_step).collect()
}

fn deed(call: &Call, after: &[Entry]) -> Option<String> {
    let was_started = after.contains(&Entry::Started { call: call.id.clone() });
    let result = after.iter().find_map(|entry| match entry {
        Entry::Result { call: id, text, failed, .. } if *id == call.id => Some((text, *failed)),
        _ => None,
    });
    let summary = || call.summary(redact);
    match result {
        Some((_, false)) if was_started => Some(summary()),
        None | Some((_, true)) => was_started.then(|| format!("{} (perhaps not)", summary())),
        Some((result, false)) => match (call.name.as_str(), action(call).as_deref()) {
            (_, Some("list" | "history" | "search")) => None,
            ("schedule" | "watch", _) => Some(text::one_line(result.lines().next()?, 160)),
            ("memory" | "subagents", Some(action)) => {
                Some(summary().replacen(&call.name, &format!("{} {action}", call.name), 1))
            }
            ("message" | "spawn" | "memory" | "subagents", _) => Some(summary()),
            _ => None,
        },
    }
}

/// A call with no arguments at all lists.
fn action(call: &Call) -> Option<String> {
    #[derive(Deserialize)]
    struct Arguments {
        action: Option<String>,
    }
    if !call.arguments.contains(char::is_alphanumeric) {
        return Some("list".to_owned());
    }
    Some(serde_json::from_str::<Arguments>(&call.arguments).ok()?.action?.to_lowercase())
}
