//! Fields that have no reader: tells events from content, and saves what words the content has.

use serde_json::{Map, Value};

use crate::text;

const MOST_CHARS: usize = 8000;

/// Service messages whose names do not end in one of [`EVENT_ENDINGS`].
const EVENTS: &str = "new_chat_members new_chat_member new_chat_participant left_chat_member \
    left_chat_participant new_chat_title new_chat_photo delete_chat_photo pinned_message \
    successful_payment refunded_payment gift unique_gift connected_website passport_data \
    web_app_data ton_wallet_transfer";

/// Telegram names an event for what happened, as in `forum_topic_closed`.
const EVENT_ENDINGS: &str = "added allowed approved changed closed completed created declined \
    deleted done edited ended failed hidden invited joined left paid refunded removed reopened \
    scheduled sent set shared started triggered unhidden waived";

/// Objects that say how a message was sent, and are no part of it.
const ENVELOPE: &str = "via_bot sender_business_bot receiver_user direct_messages_topic \
    guest_bot_caller_user guest_bot_caller_chat suggested_post_info forward_from forward_from_chat";

/// Fields that no one sees, besides those that end in `_id`.
const UNSEEN: [&str; 8] =
    ["type", "id", "offset", "length", "width", "height", "file_size", "thumbnail"];

/// The field that makes this a service message. One that holds nothing can only be an event.
pub fn event(fields: &Map<String, Value>) -> Option<&str> {
    let is_event = |name: &str, value: &Value| {
        let ending = name.rsplit_once('_').map(|(_, last)| last);
        let is_flag = name.starts_with("is_") || name.starts_with("has_");
        EVENTS.split_whitespace().any(|event| event == name)
            || !is_flag && EVENT_ENDINGS.split_whitespace().any(|it| Some(it) == ending)
            || ending.is_some() && value.as_object().is_some_and(Map::is_empty)
    };
    fields.iter().find(|(name, value)| is_event(name, value)).map(|(name, _)| name.as_str())
}

/// A note for each field that may be a message's content.
pub fn kinds(fields: &Map<String, Value>) -> impl Iterator<Item = String> {
    fields
        .iter()
        .filter(|(_, value)| value.is_object() || value.is_array())
        .filter(|(name, _)| ENVELOPE.split_whitespace().all(|it| it != *name))
        .map(|(name, value)| describe(name, value))
}

/// Tells the model that something could not be read, with whatever it says in plain values.
pub fn describe(kind: &str, value: &Value) -> String {
    let kind = text::one_line(value["type"].as_str().unwrap_or(kind), 60);
    let said = |(name, value): (&str, &Value)| match value.as_str() {
        Some(text) => format!("{name}: {text}"),
        None => format!("{name}: {value}"),
    };
    let all: Vec<String> = leaves("value", value).into_iter().map(said).collect();
    if all.is_empty() {
        return format!("[content that you cannot read ({kind}); tell the sender so]");
    }
    let all = text::head_and_tail(&all.join("; "), MOST_CHARS);
    format!("[content that you cannot read in full ({kind}). It has {all}]")
}

pub fn has_words(value: &Value) -> bool {
    leaves("value", value).iter().any(|(_, leaf)| leaf.is_string())
}

/// Every string and number that a person might be shown, each with its field's name.
fn leaves<'a>(name: &'a str, value: &'a Value) -> Vec<(&'a str, &'a Value)> {
    match value {
        _ if UNSEEN.contains(&name) || name.ends_with("_id") => Vec::new(),
        Value::Object(fields) => fields.iter().flat_map(|(name, it)| leaves(name, it)).collect(),
        Value::Array(items) => items.iter().flat_map(|item| leaves(name, item)).collect(),
        Value::String(_) | Value::Number(_) => vec![(name, value)],
        Value::Bool(_) | Value::Null => Vec::new(),
    }
}
