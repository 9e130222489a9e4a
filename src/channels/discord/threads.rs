//! `/listen threads`: a thread for each question.

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use super::rest::{Rest, is_refused_with};
use crate::{
    app::App,
    channels::{
        ChannelError, SendError, intake,
        intake::{Incoming, Via},
    },
    domain::{Address, Chat, Listening, MessageBody, Place, Work},
    store::Outgoing,
    text, time,
    time::DAY,
};

const HAS_A_THREAD: u32 = 160_004;
const NAME_CHARS: usize = 60;

/// The message as if it had been written in a thread of its own, if its channel asks for that. The
/// thread has the message's id, so opening it again after a crash finds the same one.
pub async fn moved(app: &App, rest: &Rest, message: Incoming) -> Result<Incoming, ChannelError> {
    let Via::Message(id) = message.via else { return Ok(message) };
    let is_command = matches!(Work::from_text("", &message.text), Work::Command { .. });
    if !message.addressed || is_command || message.place.thread_of.is_some() {
        return Ok(message);
    }
    let chat = app.store.read().await?.chat_at(message.place.address).await?;
    let Some(chat) = chat.filter(|chat| chat.listening == Listening::Threads) else {
        return Ok(message);
    };
    if message.is_edit || intake::role_of(app, &message).await?.is_none() {
        return Ok(message);
    }
    let channel = chat.place.address.id();
    let words = if message.text.trim().is_empty() { &message.name } else { &message.text };
    let name = text::one_line(words, NAME_CHARS);
    let request = rest.request(Method::POST, &format!("channels/{channel}/messages/{id}/threads"));
    match rest.call::<IgnoredAny>(request.json(&json!({ "name": name }))).await {
        Err(error) if is_refused_with(&error, HAS_A_THREAD) => {}
        Err(SendError::Permanent(why)) => {
            tell_refusal(app, &chat, &why).await?;
            return Ok(message);
        }
        // The limit on new threads lasts minutes, and the answer is not to wait for it.
        Err(SendError::Wait(_)) => return Ok(message),
        opened => drop(opened?),
    }
    let mut within = message.place.within.clone();
    within.insert(within.len().min(1), channel);
    let address = Address::Discord { channel: id };
    let place =
        Place { name: format!("#{name}"), within, thread_of: Some(channel), ..Place::at(address) };
    Ok(Incoming { place, moved_from: Some(chat), ..message })
}

/// Once a day.
async fn tell_refusal(app: &App, chat: &Chat, why: &str) -> anyhow::Result<()> {
    let text = format!(
        "I cannot open a thread, so I answer here: {why}. Give the bot's role Create Public \
         Threads, or write /listen mentions."
    );
    let key = Some(format!("threads:{}:{}", chat.id, time::now() / DAY));
    let mut tx = app.store.write().await?;
    tx.enqueue_message(Outgoing { key, ..Outgoing::answer(chat.id, MessageBody::plain(text)) })
        .await?;
    tx.commit().await
}
