//! From Telegram's updates to the bus's messages.

use serde::Deserialize;
use serde_json::Value;
use teloxide::types::{
    CallbackQueryId, ChatId, Me, Message, MessageEntityKind, MessageId, MessageKind, User,
};

use crate::{
    bus::{Incoming, Quote, Via},
    chat::{Address, Attachment, Media, Person, Place},
    text,
};

/// An update with its parts still unparsed, so that an odd one spoils nothing else.
#[derive(Deserialize)]
pub struct Update {
    pub update_id: i32,
    pub message: Option<Value>,
    pub callback_query: Option<Value>,
}

/// Telegram adds to its messages faster than teloxide learns them, and teloxide reads a message
/// with one unknown part as having no content. The words still count.
pub fn message(raw: &Value) -> Option<Message> {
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
    parse(raw).filter(|whole| !matches!(whole.kind, MessageKind::Empty {})).or_else(|| {
        let mut fields = raw.as_object()?.clone();
        let mut entities = raw["entities"].as_array().cloned().unwrap_or_default();
        entities.retain(|entity| entity["type"] == "mention");
        fields.retain(|key, _| BASICS.contains(&key.as_str()));
        fields.insert("entities".to_owned(), entities.into());
        fields.entry("text").or_insert_with(|| raw["caption"].as_str().unwrap_or_default().into());
        parse(&fields.into())
    })
}

/// A group that becomes a supergroup gets a new id, which both chats announce.
pub fn migration(message: &Message) -> Option<(Address, Address)> {
    let at = |id: &ChatId| Address::Telegram { chat: id.0, topic: None };
    let here = at(&message.chat.id);
    let onward = message.migrate_to_chat_id().map(|to| (here, at(to)));
    onward.or_else(|| message.migrate_from_chat_id().map(|from| (at(from), here)))
}

fn place(message: &Message, from: &User) -> Place {
    let chat = message.chat.id.0;
    // A reply chain has a thread id too, and so may General, where sending one back fails.
    let topic = message.thread_id.filter(|_| message.is_topic_message).map(|thread| thread.0.0);
    let topic = topic.filter(|topic| *topic != 1);
    let name = message.chat.title().map_or_else(|| from.full_name(), str::to_owned);
    Place {
        address: Address::Telegram { chat, topic },
        name: topic.map_or(name.clone(), |topic| format!("{name}/{topic}")),
        direct: message.chat.is_private().then_some(Person::Telegram(chat)),
        within: Vec::new(),
    }
}

/// With `sender_chat` set, `from` is a stand-in that all anonymous admins and channels share.
fn author(message: &Message) -> Option<(&User, Person)> {
    let from =
        message.from.as_ref().filter(|from| !from.is_bot && message.sender_chat.is_none())?;
    Some((from, Person::Telegram(from.id.0.try_into().ok()?)))
}

/// Media are read from the `raw` message, which still has what teloxide could not parse.
pub fn incoming(message: &Message, raw: &Value, me: &Me) -> Option<Incoming> {
    let (from, person) = author(message)?;
    let files: Vec<_> = attachment(raw).into_iter().collect();
    let text = match (words(raw), forwarded_from(raw)) {
        // Someone else's words are no command, whatever they look like.
        (words, Some(source)) => format!("Forwarded from {source:?}:\n{}", text::as_data(&words)),
        (words, None) if !words.is_empty() || !files.is_empty() => without_our_name(&words, me)?,
        _ if message.text().is_none() && matches!(message.kind, MessageKind::Common(_)) => {
            "[a kind of message that you cannot read]".to_owned()
        }
        _ => return None,
    };
    // In a topic, a message that replies to nothing points at the topic's creation.
    let parent = message.reply_to_message().filter(|parent| parent.forum_topic_created().is_none());
    let replied_to = parent.and_then(|parent| parent.from.as_ref());
    let quote = parent.map(|parent| Quote {
        person: author(parent).map(|(_, person)| person),
        name: replied_to.map(User::full_name).unwrap_or_default(),
        text: raw["quote"]["text"]
            .as_str()
            .map_or_else(|| words(&raw["reply_to_message"]), str::to_owned),
    });
    // A reply to a picture or a file is most likely about it.
    let files = if files.is_empty() {
        attachment(&raw["reply_to_message"])
            .filter(|it| it.kind != Media::Voice)
            .into_iter()
            .collect()
    } else {
        files
    };
    let via = Via::Message(message.id.0.into());
    Some(Incoming {
        addressed: mentions(message, me) || replied_to.is_some_and(|author| author.id == me.id),
        sent_at: message.date.timestamp_millis(),
        album: raw["media_group_id"].as_str().map(str::to_owned),
        quote,
        files,
        ..Incoming::new(place(message, from), via, person, from.full_name(), text)
    })
}

/// A button's press, its id, and the message that the button is on.
pub fn press(raw: &Value) -> Option<(Incoming, CallbackQueryId, (ChatId, MessageId))> {
    let (on, from) = (message(&raw["message"])?, User::deserialize(&raw["from"]).ok()?);
    let (id, command) = (raw["id"].as_str()?.to_owned(), raw["data"].as_str()?.to_owned());
    let (via, person) = (
        Via::Gesture { id: id.clone(), placeholder: None },
        Person::Telegram(from.id.0.try_into().ok()?),
    );
    let press = Incoming::new(place(&on, &from), via, person, from.full_name(), command);
    Some((press, CallbackQueryId(id), (on.chat.id, on.id)))
}

/// What a message says, with what is not text put into words.
fn words(raw: &Value) -> String {
    let field = |pointer| raw.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let place = &raw["location"];
    match raw["text"].as_str().or(raw["caption"].as_str()) {
        Some(text) => text.to_owned(),
        None if place.is_object() => {
            let venue = format!(" {} {}", field("/venue/title"), field("/venue/address"));
            format!("[location: {}, {}{}]", place["latitude"], place["longitude"], venue.trim_end())
        }
        None if raw["sticker"].is_object() => format!("[sticker {}]", field("/sticker/emoji")),
        None if raw["contact"].is_object() => {
            format!(
                "[contact: {} {}]",
                field("/contact/first_name"),
                field("/contact/phone_number")
            )
        }
        None if raw["poll"].is_object() => format!("[poll: {}]", field("/poll/question")),
        None => String::new(),
    }
}

fn forwarded_from(raw: &Value) -> Option<&str> {
    let origin = raw.get("forward_origin")?;
    let names =
        ["/sender_user/first_name", "/sender_user_name", "/sender_chat/title", "/chat/title"];
    names.iter().find_map(|name| origin.pointer(name)?.as_str()).or(Some("someone"))
}

fn attachment(raw: &Value) -> Option<Attachment> {
    let largest_photo = raw["photo"]
        .as_array()
        .and_then(|sizes| sizes.iter().max_by_key(|it| it["width"].as_u64()));
    let others = [
        ("voice", "voice.ogg"),
        ("document", "file"),
        ("audio", "audio.mp3"),
        ("video", "video.mp4"),
        ("video_note", "video.mp4"),
    ];
    let (file, usual_name) = (largest_photo.map(|photo| (photo, "photo.jpg")))
        .or_else(|| others.iter().find_map(|(key, name)| Some((raw.get(key)?, *name))))?;
    let name = file["file_name"].as_str().unwrap_or(usual_name).to_owned();
    Some(Attachment {
        kind: if raw.get("voice").is_some() { Media::Voice } else { Media::by_name(&name) },
        bytes: file["file_size"].as_u64().unwrap_or(0),
        reference: file["file_id"].as_str()?.to_owned(),
        name,
    })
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
