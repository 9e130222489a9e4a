//! What Telegram sends, as far as it says who wrote where.
//!
//! These stand in for teloxide's types, which read a message with one unknown part as empty.

use serde::Deserialize;
use serde_json::Value;

use super::{
    lenient::Lenient,
    names::{Names, SOMEONE, User},
    reading::{Content, Formatted},
};
use crate::domain::TurnId;

/// Its parts are parsed one by one, so that an odd one does not hold up its batch.
#[derive(Deserialize)]
pub struct Update {
    pub update_id: i32,
    pub message: Option<Value>,
    pub edited_message: Option<Value>,
    pub callback_query: Option<Value>,
    pub stopped_message_generation: Option<Value>,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i32,
    pub date: i64,
    pub chat: Chat,
    pub from: Option<User>,
    pub sender_chat: Option<Names>,
    pub message_thread_id: Option<i32>,
    #[serde(default)]
    pub is_topic_message: bool,
    pub media_group_id: Option<String>,
    pub forward_origin: Option<Lenient<Origin>>,
    pub reply_to_message: Option<Lenient<Box<Message>>>,
    pub reply_to_checklist_task_id: Option<i64>,
    pub reply_to_poll_option_id: Option<String>,
    pub reply_to_story: Option<Lenient<Origin>>,
    pub external_reply: Option<Lenient<ExternalReply>>,
    pub quote: Option<Lenient<Formatted>>,
    pub migrate_to_chat_id: Option<i64>,
    pub migrate_from_chat_id: Option<i64>,
    #[serde(flatten)]
    pub content: Content,
}

/// A message in another chat or topic. It has media but no text, which comes as the `quote`.
#[derive(Deserialize)]
pub struct ExternalReply {
    pub origin: Option<Lenient<Origin>>,
    pub chat: Option<Names>,
    pub message_id: Option<i64>,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
    #[serde(flatten)]
    pub names: Names,
}

impl Chat {
    /// A direct chat has its person's id, and every other chat a negative one.
    pub fn is_direct(&self) -> bool {
        self.id > 0
    }
}

/// Who first wrote a message that is forwarded or quoted.
#[derive(Deserialize)]
pub struct Origin {
    sender_user: Option<Names>,
    sender_user_name: Option<String>,
    sender_chat: Option<Names>,
    chat: Option<Names>,
}

impl Lenient<Origin> {
    pub fn name(&self) -> String {
        let name = self.known().and_then(|origin| {
            let names = [&origin.sender_user, &origin.sender_chat, &origin.chat];
            names.into_iter().flatten().next().map(Names::full).or(origin.sender_user_name.clone())
        });
        name.unwrap_or_else(|| SOMEONE.to_owned())
    }
}

#[derive(Deserialize)]
pub struct CallbackQuery {
    pub id: String,
    pub from: User,
    pub message: Message,
    pub data: String,
}

/// A press of a draft's Stop button. It names no sender, since drafts are only in direct chats.
#[derive(Deserialize)]
pub struct GenerationStopped {
    pub chat: Chat,
    pub message_thread_id: Option<i32>,
    draft_id: Option<Lenient<TurnId>>,
}

impl GenerationStopped {
    /// The turn whose draft it was. Some servers send the number as a string.
    pub fn turn(&self) -> Option<TurnId> {
        match self.draft_id.as_ref()? {
            Lenient::Known(turn) => Some(*turn),
            Lenient::Odd(value) => value.as_str()?.parse().ok(),
        }
    }
}
