//! From Telegram's updates to the bus's messages.

use serde::Deserialize;
use serde_json::Value;
use teloxide::types::{Me, Message, MessageEntityKind, MessageKind};

use crate::{
    bus::Incoming,
    chat::{Address, Person, Place},
};

/// An update with its parts still unparsed, so that an odd one spoils nothing else.
#[derive(Deserialize)]
pub struct Update {
    pub update_id: i32,
    pub message: Option<Value>,
}

/// Telegram adds to its messages faster than teloxide learns them, and teloxide reads a message
/// with one unknown part as having no content. The words still count.
pub fn message(raw: Value) -> Option<Message> {
    const BASICS: [&str; 8] = [
        "message_id",
        "date",
        "chat",
        "from",
        "sender_chat",
        "text",
        "message_thread_id",
        "is_topic_message",
    ];
    let parse = |raw: &Value| serde_json::from_str::<Message>(&raw.to_string()).ok();
    parse(&raw).filter(|whole| !matches!(whole.kind, MessageKind::Empty {})).or_else(|| {
        let mut fields = raw.as_object()?.clone();
        let mut entities = raw["entities"].as_array().cloned().unwrap_or_default();
        entities.retain(|entity| entity["type"] == "mention");
        fields.retain(|key, _| BASICS.contains(&key.as_str()));
        fields.insert("entities".to_owned(), entities.into());
        fields.extend(raw.get("caption").map(|caption| ("text".to_owned(), caption.clone())));
        parse(&fields.into())
    })
}

/// A group that becomes a supergroup gets a new id, which both chats announce.
pub fn migration(message: &Message) -> Option<(Address, Address)> {
    let at = |id: &teloxide::types::ChatId| Address::Telegram { chat: id.0, topic: None };
    let here = at(&message.chat.id);
    let onward = message.migrate_to_chat_id().map(|to| (here, at(to)));
    onward.or_else(|| message.migrate_from_chat_id().map(|from| (at(from), here)))
}

pub fn incoming(message: &Message, me: &Me) -> Option<Incoming> {
    // With `sender_chat` set, `from` is a stand-in that all anonymous admins and channels share.
    let from =
        message.from.as_ref().filter(|from| !from.is_bot && message.sender_chat.is_none())?;
    let person = Person::Telegram(from.id.0.try_into().ok()?);
    let is_direct = message.chat.is_private();
    // A reply chain has a thread id too, and so may General, where sending one back fails.
    let topic = message.thread_id.filter(|_| message.is_topic_message).map(|thread| thread.0.0);
    let name = message.chat.title().map_or_else(|| from.full_name(), str::to_owned);
    let topic = topic.filter(|topic| *topic != 1);
    let place = Place {
        address: Address::Telegram { chat: message.chat.id.0, topic },
        name: topic.map_or(name.clone(), |topic| format!("{name}/{topic}")),
        direct: is_direct.then_some(person),
        within: Vec::new(),
    };
    let text = without_our_name(&words(message)?, me)?;
    let addressed =
        is_direct || text.starts_with('/') || mentions(message, me) || replies_to(message, me);
    Some(Incoming {
        place,
        message_id: message.id.0.into(),
        person,
        name: from.full_name(),
        text,
        addressed,
    })
}

fn words(message: &Message) -> Option<String> {
    const UNREAD: &str = "[an attachment that you cannot open]";
    match (message.text(), message.caption(), &message.kind) {
        (Some(text), ..) => Some(text.to_owned()),
        (_, Some(caption), _) => Some(format!("{caption}\n{UNREAD}")),
        (.., MessageKind::Common(_)) => Some(UNREAD.to_owned()),
        _ => None,
    }
}

/// Turns `/new@this_bot` into `/new`. A command for another bot is `None`.
fn without_our_name(text: &str, me: &Me) -> Option<String> {
    let first = text.split_whitespace().next().unwrap_or_default();
    match first.split_once('@').filter(|_| first.starts_with('/')) {
        Some((command, bot)) => is_us(bot, me).then(|| text.replacen(first, command, 1)),
        None => Some(text.to_owned()),
    }
}

fn is_us(name: &str, me: &Me) -> bool {
    me.user.username.as_ref().is_some_and(|ours| ours.eq_ignore_ascii_case(name))
}

fn mentions(message: &Message, me: &Me) -> bool {
    let text: Vec<u16> =
        message.text().or(message.caption()).unwrap_or_default().encode_utf16().collect();
    message.entities().or(message.caption_entities()).into_iter().flatten().any(|entity| {
        match &entity.kind {
            MessageEntityKind::TextMention { user } => user.id == me.id,
            MessageEntityKind::Mention => {
                let units = text.iter().skip(entity.offset).take(entity.length).skip(1);
                is_us(&String::from_utf16_lossy(&units.copied().collect::<Vec<_>>()), me)
            }
            _ => false,
        }
    })
}

fn replies_to(message: &Message, me: &Me) -> bool {
    // In a topic, a message that replies to nothing points at the topic's creation.
    let parent = message.reply_to_message().filter(|parent| parent.forum_topic_created().is_none());
    parent.and_then(|parent| parent.from.as_ref()).is_some_and(|author| author.id == me.id)
}
