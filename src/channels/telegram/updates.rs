//! From Telegram's updates to incoming messages.

use teloxide::types::Me;

use super::{
    lenient::Lenient,
    names::{Names, SOMEONE, User},
    reading::{Found, Mention, joined},
    wire::{CallbackQuery, Chat, GenerationStopped, Message},
};
use crate::{
    channels::intake::{Incoming, Quote, Via},
    domain::{Address, Attachment, Media, Person, Place},
    text,
};

/// A Bot API server leaves out the content of a message that is newer than the server itself.
const UNREADABLE: &str = "[a kind of message that you cannot read; tell the sender so]";

/// A group that becomes a supergroup gets a new id, which both chats announce.
pub fn migration(message: &Message) -> Option<(Address, Address)> {
    let at = |chat| Address::Telegram { chat, topic: None };
    let here = at(message.chat.id);
    let onward = message.migrate_to_chat_id.map(|to| (here, at(to)));
    onward.or_else(|| message.migrate_from_chat_id.map(|from| (at(from), here)))
}

fn place(chat: &Chat, topic: Option<i32>, sender: &Names) -> Place {
    // General may have a thread id too, but sending one back there fails.
    let topic = topic.filter(|topic| *topic != 1);
    let name = chat.names.title.clone().unwrap_or_else(|| sender.full());
    Place {
        address: Address::Telegram { chat: chat.id, topic },
        name: topic.map_or(name.clone(), |topic| format!("{name}/{topic}")),
        direct: chat.is_direct().then_some(Person::Telegram(chat.id)),
        within: Vec::new(),
        thread_of: None,
    }
}

fn place_of(message: &Message, sender: &User) -> Place {
    // A reply chain has a thread id too.
    let topic = message.message_thread_id.filter(|_| message.is_topic_message);
    place(&message.chat, topic, &sender.names)
}

/// With `sender_chat` set, `from` is a stand-in that all anonymous admins and channels share.
fn author(message: &Message) -> Option<&User> {
    message.from.as_ref().filter(|from| !from.is_bot && message.sender_chat.is_none())
}

/// `None` for what no person wrote, and for a command to another bot.
pub fn incoming(message: &Message, me: &Me) -> Option<Incoming> {
    let from = author(message)?;
    // A service message cannot be forwarded, so a forward is content whatever it is called.
    let is_event = message.content.event().is_some() && message.forward_origin.is_none();
    if is_event || migration(message).is_some() {
        return None;
    }
    let mut found = Found::default();
    let mut words = match message.forward_origin {
        Some(_) => message.content.read(&mut found),
        None => message.content.read_own(&mut found),
    };
    let has_words = !words.is_empty();
    if !has_words && found.files.is_empty() {
        words = UNREADABLE.to_owned();
    }
    let text = match &message.forward_origin {
        // Someone else's words are no command, whatever they look like.
        Some(origin) => format!("Forwarded from {:?}:\n{}", origin.name(), text::as_data(&words)),
        None => without_our_name(&words, me)?,
    };
    let (quote, mut quoted_files) = quotation(message).unzip();
    // Every item of an album is a reply, so only the one with the caption brings the files along.
    quoted_files.take_if(|_| message.media_group_id.is_some() && !has_words);
    let is_forward = message.forward_origin.is_some();
    let mut files = if is_forward { as_quoted(found.files) } else { found.files };
    files.extend(quoted_files.into_iter().flat_map(as_quoted));
    let replied_to = parent(message).and_then(|parent| parent.from.as_ref());
    let addressed = found.mentions.iter().any(|mention| is_us(mention, me))
        || replied_to.is_some_and(|author| is_us(&Mention::Id(author.id), me));
    let via = Via::Message(message.message_id.into());
    let person = Person::Telegram(from.id);
    Some(Incoming {
        addressed,
        sent_at: message.date.saturating_mul(1000),
        album: message.media_group_id.clone(),
        quote,
        is_forward,
        files,
        ..Incoming::new(place_of(message, from), via, person, from.names.full(), text)
    })
}

/// Marks the voice notes among another message's files, since their words are not the sender's.
fn as_quoted(mut files: Vec<Attachment>) -> Vec<Attachment> {
    for file in files.iter_mut().filter(|file| file.kind == Media::Voice) {
        file.kind = Media::QuotedVoice;
    }
    files
}

/// In a topic, a message that replies to nothing points at the topic's creation.
fn parent(message: &Message) -> Option<&Message> {
    let parent = message.reply_to_message.as_ref()?.known()?;
    (parent.content.event() != Some("forum_topic_created")).then_some(parent)
}

/// What a message replies to, with that one's files, which the reply is most likely about.
fn quotation(message: &Message) -> Option<(Quote, Vec<Attachment>)> {
    let mut found = Found::default();
    let excerpt = message.quote.as_ref().and_then(Lenient::known).map(|it| it.read(&mut found));
    let mut quote = Quote { person: None, name: SOMEONE.to_owned(), text: String::new() };
    let mut lines = Vec::new();
    if let Some(external) = message.external_reply.as_ref().and_then(Lenient::known) {
        quote.name = external.origin.as_ref().map_or(quote.name, Lenient::name);
        lines.extend(excerpt);
        lines.push(external.content.read(&mut found));
        if lines.concat().is_empty() && found.files.is_empty() {
            lines.push("[a message in another chat, whose text you cannot read]".to_owned());
        }
        let public = external.chat.as_ref().and_then(|chat| chat.username.as_ref());
        let post = public.zip(external.message_id);
        lines.extend(post.map(|(chat, id)| format!("[posted at https://t.me/{chat}/{id}]")));
    } else if let Some(parent) = parent(message) {
        quote.person = author(parent).map(|author| Person::Telegram(author.id));
        let names = parent.sender_chat.as_ref().or(parent.from.as_ref().map(|from| &from.names));
        quote.name = names.map_or(quote.name, Names::full);
        let origin = parent.forward_origin.as_ref();
        lines.extend(origin.map(|origin| format!("[forwarded from {:?}]", origin.name())));
        let whole = match parent.content.event() {
            Some(event) => format!("[a service message: {event}]"),
            None => parent.content.read(&mut found),
        };
        lines.push(excerpt.unwrap_or(whole));
        let task = message.reply_to_checklist_task_id.map(|id| id.to_string());
        let entry = task.or(message.reply_to_poll_option_id.clone());
        let entry = entry.and_then(|id| parent.content.entry(&id));
        lines.extend(entry.map(|entry| format!("[the reply is to the entry {entry:?}]")));
    } else if let Some(story) = &message.reply_to_story {
        quote.name = story.name();
        lines.push("[a story, which you cannot open]".to_owned());
    } else {
        let is_odd = matches!(message.reply_to_message, Some(Lenient::Odd(_)));
        lines.push(excerpt.or((is_odd || message.external_reply.is_some()).then(String::new))?);
    }
    lines.extend(found.files.iter().map(|file| format!("[sent {}]", file.name)));
    let text = Some(joined(lines, "\n")).filter(|text| !text.is_empty());
    quote.text = text.unwrap_or_else(|| UNREADABLE.to_owned());
    Some((quote, found.files))
}

pub fn press(query: &CallbackQuery) -> Incoming {
    let CallbackQuery { id, from, message, data } = query;
    let via = Via::Gesture { id: id.clone(), placeholder: None };
    let person = Person::Telegram(from.id);
    Incoming::new(place_of(message, from), via, person, from.names.full(), data.clone())
}

/// A draft's Stop button is `/stop` from the chat's one person.
pub fn stop(stopped: &GenerationStopped, update_id: i32) -> Option<Incoming> {
    let names = &stopped.chat.names;
    let place = place(&stopped.chat, stopped.message_thread_id, names);
    let person = place.direct?;
    let turn = stopped.turn().map(|turn| turn.to_string()).unwrap_or_default();
    let id = format!("stop-{turn}-{update_id}");
    let via = Via::Gesture { id, placeholder: None };
    Some(Incoming::new(place, via, person, names.full(), "/stop".to_owned()))
}

/// Turns `/new@this_bot` into `/new`. A command for another bot is `None`.
fn without_our_name(text: &str, me: &Me) -> Option<String> {
    let first = text.split_whitespace().next().unwrap_or_default();
    let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match first.split_once('@') {
        // A path such as `/srv/app@2` is no command.
        Some((command, bot)) if command.strip_prefix('/').is_some_and(is_word) => {
            let is_ours = is_us(&Mention::Username(bot.to_owned()), me);
            is_ours.then(|| text.replacen(first, command, 1))
        }
        _ => Some(text.to_owned()),
    }
}

fn is_us(mention: &Mention, me: &Me) -> bool {
    match mention {
        Mention::Username(name) => {
            me.user.username.as_ref().is_some_and(|ours| ours.eq_ignore_ascii_case(name))
        }
        Mention::Id(id) => u64::try_from(*id) == Ok(me.id.0),
    }
}
