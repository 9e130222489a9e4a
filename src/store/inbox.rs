//! The inbox. A row goes from queued to running to one of its endings, and never back.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use super::{Bell, Db, Tx, json, parsed, to_json, variant, variant_name};
use crate::{
    domain::{Chat, ChatId, ConversationId, Person, TurnId, Work},
    time::{self, Millis},
};

pub struct NewWork<'a> {
    pub chat: &'a Chat,
    pub person: Person,
    pub work: &'a Work,
    /// A second row with the same key is dropped.
    pub key: Option<&'a str>,
    /// The turn that caused this one.
    pub parent: Option<TurnId>,
}

impl<'a> NewWork<'a> {
    pub fn new(chat: &'a Chat, person: Person, work: &'a Work) -> Self {
        Self { chat, person, work, key: None, parent: None }
    }
}

/// An unfinished inbox row.
#[derive(Clone, Debug)]
pub struct Queued {
    pub id: TurnId,
    pub chat: ChatId,
    /// Zero for a command.
    pub conversation: ConversationId,
    pub person: Person,
    pub work: Work,
    pub started: bool,
    pub crashes: i64,
    pub created_at: Millis,
}

impl Queued {
    /// Whether it has itself brought the process down too often to be tried again.
    pub fn is_set_aside(&self) -> bool {
        self.crashes >= 3
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done,
    Quiet,
    Failed,
    Stopped,
}

/// A queue that is worked one row at a time, and the row at its head.
pub type Lane = (i64, i64);

fn queued(row: AnyRow) -> Result<Queued> {
    Ok(Queued {
        id: row.try_get("id")?,
        chat: row.try_get("chat_id")?,
        conversation: row.try_get::<Option<i64>, _>("conversation_id")?.unwrap_or(0),
        person: parsed(&row, "person")?,
        work: json(&row, "body")?,
        started: row.try_get::<String, _>("state")? == "running",
        crashes: row.try_get("crashes")?,
        created_at: row.try_get("created_at")?,
    })
}

impl Db {
    /// Each conversation's next turn. It waits for earlier commands, which may be `/new`.
    pub async fn turn_lanes(&mut self, only: Option<ChatId>) -> Result<Vec<Lane>> {
        let query = sqlx::query_as(
            "SELECT conversation_id, MIN(id) FROM inbox turn
             WHERE finished_at IS NULL AND conversation_id IS NOT NULL AND $1 IN (0, chat_id)
               AND NOT EXISTS (
                 SELECT 1 FROM inbox command
                 WHERE command.finished_at IS NULL AND command.chat_id = turn.chat_id
                   AND command.conversation_id IS NULL AND command.id < turn.id)
             GROUP BY chat_id, conversation_id ORDER BY 2",
        );
        Ok(query.bind(only.unwrap_or(0)).fetch_all(self.sql()).await?)
    }

    /// Each chat's next command.
    pub async fn command_lanes(&mut self, only: Option<ChatId>) -> Result<Vec<Lane>> {
        let query = sqlx::query_as(
            "SELECT chat_id, MIN(id) FROM inbox
             WHERE finished_at IS NULL AND conversation_id IS NULL AND $1 IN (0, chat_id)
             GROUP BY chat_id",
        );
        Ok(query.bind(only.unwrap_or(0)).fetch_all(self.sql()).await?)
    }

    pub async fn queued(&mut self, id: TurnId) -> Result<Option<Queued>> {
        let query = sqlx::query("SELECT * FROM inbox WHERE id = $1 AND finished_at IS NULL");
        query.bind(id).fetch_optional(self.sql()).await?.map(queued).transpose()
    }

    pub async fn queued_in(&mut self, chat: ChatId) -> Result<Vec<Queued>> {
        let query = sqlx::query("SELECT * FROM inbox WHERE chat_id = $1 AND finished_at IS NULL");
        let rows = query.bind(chat).fetch_all(self.sql()).await?;
        let mut all: Vec<Queued> = rows.into_iter().map(queued).collect::<Result<_>>()?;
        all.sort_by_key(|row| row.id);
        Ok(all)
    }

    /// The last few messages and commands of a person in a chat, answered or not, newest first.
    /// No index serves this, so it looks only at the end of the table.
    pub async fn latest_from(
        &mut self,
        chat: ChatId,
        person: Person,
    ) -> Result<Vec<(TurnId, Work)>> {
        let query = sqlx::query(
            "SELECT id, body FROM inbox
             WHERE id > (SELECT MAX(id) FROM inbox) - 500
               AND chat_id = $1 AND person = $2 AND kind IN ('message', 'command')
             ORDER BY id DESC LIMIT 4",
        );
        let rows = query.bind(chat).bind(person.to_string()).fetch_all(self.sql()).await?;
        rows.iter().map(|row| Ok((row.try_get("id")?, json(row, "body")?))).collect()
    }

    pub async fn has_seen(&mut self, key: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM inbox WHERE key = $1");
        Ok(query.bind(key).fetch_optional(self.sql()).await?.is_some())
    }

    pub async fn subagents_of(&mut self, turn: TurnId) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM inbox WHERE parent_id = $1 AND kind = 'subagent'";
        Ok(sqlx::query_scalar(count).bind(turn).fetch_one(self.sql()).await?)
    }

    /// A turn and all that it led to, each with its ending if it has one.
    pub async fn family(&mut self, turn: TurnId) -> Result<Vec<(TurnId, Option<Ending>)>> {
        let query = sqlx::query(
            "WITH RECURSIVE family (id) AS (
               SELECT id FROM inbox WHERE id = $1
               UNION SELECT inbox.id FROM inbox JOIN family ON inbox.parent_id = family.id)
             SELECT id, state FROM inbox WHERE id IN (SELECT id FROM family) ORDER BY id",
        );
        let rows = query.bind(turn).fetch_all(self.sql()).await?;
        rows.iter().map(|row| Ok((row.try_get("id")?, variant(row, "state").ok()))).collect()
    }
}

impl Tx {
    /// Asks for a turn. Returns `None` if the key has been seen before.
    pub async fn ask(&mut self, new: NewWork<'_>) -> Result<Option<TurnId>> {
        let conversation = match new.work {
            Work::Command { .. } => None,
            Work::Message { .. } | Work::Note { .. } | Work::Wakeup { .. } | Work::Compact => {
                Some(new.chat.conversation)
            }
            Work::Subagent { .. } | Work::Task { .. } | Work::Then { .. } => {
                Some(self.add_conversation(new.chat.id, false).await?)
            }
        };
        self.ring(if conversation.is_some() { Bell::Turns } else { Bell::Commands });
        if new.work.part().is_some_and(|part| part.first.is_some()) {
            self.ring(Bell::Parts);
        }
        let query = sqlx::query_scalar(
            "INSERT INTO inbox
               (key, chat_id, conversation_id, person, kind, body, parent_id, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (key) DO NOTHING RETURNING id",
        )
        .bind(new.key)
        .bind(new.chat.id)
        .bind(conversation)
        .bind(new.person.to_string())
        .bind(variant_name(new.work)?)
        .bind(to_json(new.work)?)
        .bind(new.parent)
        .bind(time::now());
        Ok(query.fetch_all(self.sql()).await?.pop())
    }

    /// Starts or takes over a turn, and returns the epoch that it now runs in, in which no earlier
    /// worker can commit. `None` if the row has moved on since it was read.
    pub async fn start_turn(&mut self, row: &Queued) -> Result<Option<i64>> {
        let start = "UPDATE inbox SET state = 'running' WHERE id = $1 AND state = $2";
        let start =
            sqlx::query(start).bind(row.id).bind(if row.started { "running" } else { "queued" });
        if start.execute(self.sql()).await?.rows_affected() == 0 {
            return Ok(None);
        }
        let advance = "UPDATE conversations SET epoch = epoch + 1 WHERE id = $1 RETURNING epoch";
        Ok(Some(sqlx::query_scalar(advance).bind(row.conversation).fetch_one(self.sql()).await?))
    }

    /// Returns false if the row had already ended, as after `/stop`.
    pub async fn finish(&mut self, row: &Queued, ending: Ending) -> Result<bool> {
        if row.conversation == 0 {
            self.ring(Bell::Turns);
        }
        let query = sqlx::query(
            "UPDATE inbox SET state = $2, finished_at = $3 WHERE id = $1 AND finished_at IS NULL",
        );
        let query = query.bind(row.id).bind(variant_name(&ending)?).bind(time::now());
        Ok(query.execute(self.sql()).await?.rows_affected() == 1)
    }

    pub async fn count_crash(&mut self, id: TurnId) -> Result<()> {
        let count = "UPDATE inbox SET crashes = crashes + 1 WHERE id = $1";
        sqlx::query(count).bind(id).execute(self.sql()).await?;
        Ok(())
    }
}
