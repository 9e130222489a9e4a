//! Known chats.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};

use super::{Db, Tx, journal::ConversationKind, json, readable, to_json, without_nul};
use crate::{
    domain::{Address, Chat, ChatId, Listening, Place, Work},
    time::{self, Millis, Zone},
};

/// A message in a group that was not meant for the bot.
pub struct Overheard {
    /// A summary, with no line break in it.
    pub line: String,
    /// Kept if a later part of the same question may yet address the bot.
    pub whole: Option<Unaddressed>,
}

/// What it takes to queue an overheard message after all.
#[derive(Serialize, Deserialize)]
pub struct Unaddressed {
    pub key: String,
    pub person: String,
    pub work: Work,
}

impl Overheard {
    /// The summary, and then any JSON on a second line.
    fn to_column(&self) -> Result<String> {
        let line = without_nul(&self.line).replace('\n', " ");
        Ok(match &self.whole {
            Some(whole) => format!("{line}\n{}", to_json(whole)?),
            None => line,
        })
    }

    fn from_column(column: String) -> Result<Self> {
        Ok(match column.split_once('\n') {
            Some((line, whole)) => {
                Self { line: line.to_owned(), whole: Some(serde_json::from_str(whole)?) }
            }
            None => Self { line: column, whole: None },
        })
    }
}

macro_rules! chats {
    ($rest:literal) => {
        concat!(
            "SELECT chats.*, v.id AS conversation,
               COALESCE(NULLIF(listens, 0), (SELECT NULLIF(channel.listens, 0) FROM chats channel
                 WHERE channel.first_address = 'discord:' || chats.thread_of)) AS listening
             FROM chats
             JOIN conversations v ON v.chat_id = chats.id AND v.main = 1 ",
            $rest
        )
    };
}

impl FromRow<'_, AnyRow> for Chat {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            place: Place {
                address: row.try_get("address")?,
                name: row.try_get("name")?,
                direct: row.try_get("person")?,
                within: json(row, "within_ids")?,
                thread_of: row.try_get("thread_of")?,
            },
            first_address: row.try_get("first_address")?,
            conversation: row.try_get("conversation")?,
            zone: row.try_get("zone")?,
            model: row.try_get("model")?,
            listening: row.try_get::<Option<_>, _>("listening")?.unwrap_or(Listening::Mentions),
            quiet: row.try_get("quiet")?,
        })
    }
}

impl Db {
    pub async fn chat(&mut self, id: ChatId) -> Result<Chat> {
        Ok(sqlx::query_as(chats!("WHERE chats.id = $1")).bind(id).fetch_one(self.sql()).await?)
    }

    /// The chat that has or once had this address. Of two, the older has the history.
    pub async fn chat_at(&mut self, address: Address) -> Result<Option<Chat>> {
        let query = sqlx::query_as(chats!(
            "WHERE address = $1 OR first_address = $1 ORDER BY chats.id LIMIT 1"
        ));
        Ok(query.bind(address).fetch_optional(self.sql()).await?)
    }

    pub async fn chats(&mut self) -> Result<Vec<Chat>> {
        Ok(readable(&sqlx::query(chats!("ORDER BY chats.id")).fetch_all(self.sql()).await?))
    }

    /// The newest message taken in from a chat, and when the chat became known.
    pub async fn cursor(&mut self, chat: ChatId) -> Result<(Option<i64>, Millis)> {
        let query = sqlx::query_as("SELECT cursor, created_at FROM chats WHERE id = $1");
        Ok(query.bind(chat).fetch_one(self.sql()).await?)
    }
}

impl Tx {
    /// The chat at `place`, which is added if it is new. A new thread starts with its channel's zone
    /// and model.
    pub async fn upsert_chat(&mut self, place: &Place) -> Result<Chat> {
        if let Some(chat) = self.chat_at(place.address).await? {
            return Ok(chat);
        }
        let id = sqlx::query_scalar(
            "INSERT INTO chats (first_address, address, name, person, within_ids, created_at,
               thread_of, zone, model)
             VALUES ($1, $1, $2, $3, $4, $5, $6, (SELECT zone FROM chats WHERE first_address = $7),
               (SELECT model FROM chats WHERE first_address = $7))
             RETURNING id",
        )
        .bind(place.address)
        .bind(without_nul(&place.name))
        .bind(place.direct)
        .bind(to_json(&place.within)?)
        .bind(time::now())
        .bind(place.thread_of)
        .bind(place.thread_of.map(|channel| Address::Discord { channel }))
        .fetch_one(self.sql())
        .await?;
        self.add_conversation(id, ConversationKind::Main).await?;
        self.chat(id).await
    }

    /// Keeps what the platform now says about a chat, except for its address.
    pub async fn describe_chat(&mut self, id: ChatId, place: &Place) -> Result<()> {
        let describe = "UPDATE chats SET name = $2, person = $3, within_ids = $4, thread_of = $5 WHERE id = $1";
        sqlx::query(describe)
            .bind(id)
            .bind(without_nul(&place.name))
            .bind(place.direct)
            .bind(to_json(&place.within)?)
            .bind(place.thread_of)
            .execute(self.sql())
            .await?;
        Ok(())
    }

    /// Follows a chat to the id that its platform gave it. History, jobs and queues come along.
    pub async fn move_chat(&mut self, from: Address, to: Address) -> Result<()> {
        sqlx::query("UPDATE chats SET address = $2 WHERE address = $1 OR first_address = $1")
            .bind(from)
            .bind(to)
            .execute(self.sql())
            .await?;
        Ok(())
    }

    pub async fn advance_cursor(&mut self, id: ChatId, message: i64) -> Result<()> {
        sqlx::query("UPDATE chats SET cursor = $2 WHERE id = $1 AND COALESCE(cursor, 0) < $2")
            .bind(id)
            .bind(message)
            .execute(self.sql())
            .await?;
        Ok(())
    }

    pub async fn set_model(&mut self, id: ChatId, name: Option<&str>) -> Result<()> {
        let query = sqlx::query("UPDATE chats SET model = $2 WHERE id = $1");
        query.bind(id).bind(name).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_listening(&mut self, id: ChatId, listening: Listening) -> Result<()> {
        let query = sqlx::query("UPDATE chats SET listens = $2 WHERE id = $1");
        query.bind(id).bind(listening as i64).execute(self.sql()).await?;
        Ok(())
    }

    /// Keeps a message that was not meant for the bot, and only the last few of them.
    pub async fn overhear(&mut self, chat: ChatId, message: i64, heard: &Overheard) -> Result<()> {
        let add = "INSERT INTO chatter (chat_id, message_id, line) VALUES ($1, $2, $3)
            ON CONFLICT (chat_id, message_id) DO NOTHING";
        sqlx::query(add)
            .bind(chat)
            .bind(message)
            .bind(heard.to_column()?)
            .execute(self.sql())
            .await?;
        let trim = "DELETE FROM chatter WHERE chat_id = $1 AND message_id <= (SELECT message_id
            FROM chatter WHERE chat_id = $1 ORDER BY message_id DESC LIMIT 1 OFFSET 30)";
        sqlx::query(trim).bind(chat).execute(self.sql()).await?;
        Ok(())
    }

    /// Hands over what was overheard before `message`, oldest first.
    pub async fn take_chatter(&mut self, chat: ChatId, message: i64) -> Result<Vec<Overheard>> {
        let take =
            "DELETE FROM chatter WHERE chat_id = $1 AND message_id < $2 RETURNING message_id, line";
        let mut lines: Vec<(i64, String)> =
            sqlx::query_as(take).bind(chat).bind(message).fetch_all(self.sql()).await?;
        lines.sort();
        lines.into_iter().map(|(_, line)| Overheard::from_column(line)).collect()
    }

    pub async fn set_zone(&mut self, id: ChatId, zone: Zone) -> Result<()> {
        let query = sqlx::query("UPDATE chats SET zone = $2 WHERE id = $1");
        query.bind(id).bind(zone).execute(self.sql()).await?;
        Ok(())
    }
}
