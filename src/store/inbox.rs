//! The inbox. A row goes from queued to running to a final state, and never back.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Topic, Tx, flag::Flag, journal::ConversationKind, readable};
use crate::{
    domain::{
        Chat, ChatId, CommandLane, ConversationId, JobId, Person, Receipt, Receipts, TurnId, Usage,
        Work,
    },
    time::{self, MINUTE, Millis},
};

/// How long a subagent's report waits for those of the others that its turn started.
const TEAM_WAIT: Millis = 5 * MINUTE;

pub struct NewWork<'a> {
    pub chat: &'a Chat,
    pub person: Person,
    pub work: &'a Work,
    /// A second row with the same key is dropped.
    pub key: Option<&'a str>,
    /// The turn that caused this one.
    pub parent: Option<TurnId>,
    /// The message that its answer replies to. By default it is that of `parent`.
    pub question: Option<i64>,
    /// The turn whose subagents this one waits for.
    pub team: Option<TurnId>,
    /// The conversation that it joins, if not the one that its kind implies.
    pub conversation: Option<ConversationId>,
}

impl<'a> NewWork<'a> {
    pub fn new(chat: &'a Chat, person: Person, work: &'a Work) -> Self {
        Self {
            chat,
            person,
            work,
            key: None,
            parent: None,
            question: None,
            team: None,
            conversation: None,
        }
    }
}

/// An unfinished inbox row.
#[derive(Clone, Debug, FromRow)]
pub struct Queued {
    pub id: TurnId,
    #[sqlx(rename = "chat_id")]
    pub chat: ChatId,
    /// A command belongs to none.
    #[sqlx(rename = "conversation_id")]
    pub conversation: Option<ConversationId>,
    pub person: Person,
    #[sqlx(rename = "body")]
    pub work: Work,
    #[sqlx(try_from = "Flag")]
    pub started: bool,
    #[sqlx(rename = "parent_id")]
    pub parent: Option<TurnId>,
    #[sqlx(rename = "team_id")]
    pub team: Option<TurnId>,
    /// The message in a shared chat that its answer replies to.
    #[sqlx(rename = "message_id")]
    pub question: Option<i64>,
    pub revision: i64,
    /// Of its model calls so far. They are counted only for background work.
    pub tokens: i64,
    pub cost: Option<f64>,
    pub receipts: Receipts,
    pub crashes: i64,
    pub created_at: Millis,
}

impl Queued {
    /// Whether it has itself brought the process down too often to be tried again.
    pub fn is_set_aside(&self) -> bool {
        self.crashes >= 3
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum FinalState {
    Done,
    Quiet,
    Failed,
    Stopped,
}

/// The first open row of one conversation, or of one of a chat's lanes for commands.
#[derive(Clone, Debug, FromRow)]
pub struct Head {
    pub id: TurnId,
    #[sqlx(rename = "chat_id")]
    pub chat: ChatId,
    #[sqlx(rename = "conversation_id")]
    pub conversation: Option<ConversationId>,
    pub lane: CommandLane,
    /// That of its [`Work`].
    pub kind: String,
    pub created_at: Millis,
}

/// A person's message, answered or not.
#[derive(FromRow)]
pub struct Asked {
    pub id: TurnId,
    #[sqlx(rename = "chat_id")]
    pub chat: ChatId,
    pub person: Person,
    #[sqlx(rename = "body")]
    pub work: Work,
    #[sqlx(rename = "message_id")]
    pub question: Option<i64>,
    pub final_state: Option<FinalState>,
}

macro_rules! asked {
    ($condition:literal) => {
        concat!(
            "SELECT *, CASE WHEN finished_at IS NOT NULL THEN state END AS final_state
             FROM inbox WHERE kind = 'message' AND ",
            $condition
        )
    };
}

macro_rules! unfinished {
    ($condition:literal) => {
        concat!(
            "SELECT *, CAST(CASE state WHEN 'running' THEN 1 ELSE 0 END AS BIGINT) AS started
             FROM inbox WHERE finished_at IS NULL AND ",
            $condition
        )
    };
}

impl Db {
    /// Oldest first. A turn that has begun stays the head, and otherwise people go before programs.
    /// A wakeup that waits for its team is passed over.
    pub async fn heads(&mut self, only: Option<ChatId>) -> Result<Vec<Head>> {
        let query = sqlx::query_as(
            "SELECT id, chat_id, conversation_id, lane, kind, created_at FROM inbox WHERE id IN (
               SELECT COALESCE(MIN(id) FILTER (WHERE state = 'running'),
                 MIN(id) FILTER (WHERE person != $2), MIN(id))
               FROM inbox WHERE finished_at IS NULL AND chat_id = COALESCE($1, chat_id)
                 AND (team_id IS NULL OR created_at <= $3 OR state = 'running' OR NOT EXISTS
                   (SELECT 1 FROM inbox mate WHERE mate.parent_id = inbox.team_id
                      AND mate.kind = 'subagent' AND mate.finished_at IS NULL))
               GROUP BY chat_id, conversation_id, lane)
             ORDER BY id",
        );
        let query = query.bind(only).bind(Person::Api).bind(time::now() - TEAM_WAIT);
        Ok(query.fetch_all(self.sql()).await?)
    }

    /// The turns from `oldest` on that have been stopped.
    pub async fn stopped_since(&mut self, oldest: TurnId) -> Result<Vec<TurnId>> {
        let query = sqlx::query_scalar("SELECT id FROM inbox WHERE id >= $1 AND state = 'stopped'");
        Ok(query.bind(oldest).fetch_all(self.sql()).await?)
    }

    /// The runs of a task or of a watch's `then` that are waiting or under way.
    pub async fn turns_of_job(&mut self, job: JobId) -> Result<Vec<TurnId>> {
        let open = "SELECT id FROM inbox WHERE job_id = $1 AND finished_at IS NULL";
        Ok(sqlx::query_scalar(open).bind(job).fetch_all(self.sql()).await?)
    }

    pub async fn queued(&mut self, id: TurnId) -> Result<Option<Queued>> {
        Ok(sqlx::query_as(unfinished!("id = $1")).bind(id).fetch_optional(self.sql()).await?)
    }

    /// A row that cannot be read is left out. It is set aside when its turn comes.
    pub async fn queued_in(&mut self, chat: ChatId) -> Result<Vec<Queued>> {
        let query = sqlx::query(unfinished!("chat_id = $1"));
        let mut all: Vec<Queued> = readable(&query.bind(chat).fetch_all(self.sql()).await?);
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
        Ok(readable(&query.bind(chat).bind(person).fetch_all(self.sql()).await?))
    }

    /// The message in `chat` that a turn's words reply to.
    pub async fn question_of(&mut self, turn: TurnId, chat: ChatId) -> Result<Option<i64>> {
        let query =
            sqlx::query_scalar("SELECT message_id FROM inbox WHERE id = $1 AND chat_id = $2");
        Ok(query.bind(turn).bind(chat).fetch_optional(self.sql()).await?.flatten())
    }

    /// A chat's messages before `end`, newest first. The inbox keeps those of a week.
    pub async fn asked_before(&mut self, chat: ChatId, end: TurnId) -> Result<Vec<Asked>> {
        let query = sqlx::query(asked!("chat_id = $1 AND id < $2 ORDER BY id DESC LIMIT 100"));
        Ok(readable(&query.bind(chat).bind(end).fetch_all(self.sql()).await?))
    }

    pub async fn asked_with_key(&mut self, key: &str) -> Result<Option<Asked>> {
        let query = sqlx::query(asked!("key = $1"));
        Ok(readable(&query.bind(key).fetch_all(self.sql()).await?).pop())
    }

    pub async fn has_seen(&mut self, key: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM inbox WHERE key = $1");
        Ok(query.bind(key).fetch_optional(self.sql()).await?.is_some())
    }

    pub async fn subagents_of(&mut self, turn: TurnId) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM inbox WHERE parent_id = $1 AND kind = 'subagent'";
        Ok(sqlx::query_scalar(count).bind(turn).fetch_one(self.sql()).await?)
    }

    /// A turn and all that it led to, each with its final state if it has finished.
    pub async fn family(&mut self, turn: TurnId) -> Result<Vec<(TurnId, Option<FinalState>)>> {
        let query = sqlx::query_as(
            "WITH RECURSIVE family (id) AS (
               SELECT id FROM inbox WHERE id = $1
               UNION SELECT inbox.id FROM inbox JOIN family ON inbox.parent_id = family.id)
             SELECT id, CASE WHEN finished_at IS NOT NULL THEN state END
             FROM inbox WHERE id IN (SELECT id FROM family) ORDER BY id",
        );
        Ok(query.bind(turn).fetch_all(self.sql()).await?)
    }
}

impl Tx {
    /// Adds a row to the inbox. Returns `None` if the key has been seen before.
    pub async fn enqueue_work(&mut self, new: NewWork<'_>) -> Result<Option<TurnId>> {
        let conversation = match new.work {
            _ if new.conversation.is_some() => new.conversation,
            Work::Command { .. } => None,
            Work::Message { .. } | Work::Note { .. } | Work::Wakeup { .. } | Work::Compact => {
                Some(new.chat.conversation)
            }
            Work::Subagent { .. } | Work::Process(_) | Work::Task { .. } | Work::Then { .. } => {
                Some(self.add_conversation(new.chat.id, ConversationKind::Background).await?)
            }
        };
        self.notify(if conversation.is_some() { Topic::Turns } else { Topic::Commands });
        if new.work.part().is_some_and(|part| part.first.is_some()) {
            self.notify(Topic::Parts);
        }
        let query = sqlx::query_scalar(
            "INSERT INTO inbox
               (key, chat_id, conversation_id, person, kind, body, parent_id, created_at, lane,
                job_id, team_id, message_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, (SELECT job_id FROM runs WHERE id = $10),
               $11, COALESCE($12, (SELECT message_id FROM inbox WHERE id = $7)))
             ON CONFLICT (key) DO NOTHING RETURNING id",
        )
        .bind(new.key)
        .bind(new.chat.id)
        .bind(conversation)
        .bind(new.person)
        .bind(<&str>::from(new.work))
        .bind(new.work)
        .bind(new.parent)
        .bind(time::now())
        .bind(new.work.command_lane() as i64)
        .bind(new.work.run())
        .bind(new.team)
        .bind(new.question);
        let id = query.fetch_all(self.sql()).await?.pop();
        match (id, new.work) {
            (Some(id), Work::Subagent { label, .. }) => {
                self.describe_conversation(id, Some(label)).await?;
            }
            (Some(id), Work::Task { .. } | Work::Then { .. }) => {
                self.describe_conversation(id, None).await?;
            }
            _ => {}
        }
        Ok(id)
    }

    /// Starts or takes over a turn, and returns the epoch that it now runs in, in which no earlier
    /// worker can commit. `None` if the row has moved on since it was read.
    pub async fn start_turn(&mut self, row: &Queued) -> Result<Option<i64>> {
        let start =
            "UPDATE inbox SET state = 'running' WHERE id = $1 AND state = $2 AND revision = $3";
        let state = if row.started { "running" } else { "queued" };
        let start = sqlx::query(start).bind(row.id).bind(state).bind(row.revision);
        if start.execute(self.sql()).await?.rows_affected() == 0 {
            return Ok(None);
        }
        let advance = "UPDATE conversations SET epoch = epoch + 1 WHERE id = $1 RETURNING epoch";
        Ok(Some(sqlx::query_scalar(advance).bind(row.conversation).fetch_one(self.sql()).await?))
    }

    /// Returns false if the row had already ended, as after `/stop`.
    pub async fn finish(&mut self, row: &Queued, state: FinalState) -> Result<bool> {
        if row.conversation.is_none() {
            self.notify(Topic::Turns);
            self.notify(Topic::Commands);
        }
        Ok(self.end(row.id, state).await?.is_some())
    }

    /// Ends a turn. From now on its worker can commit nothing, and is interrupted wherever it runs.
    /// Returns false if it had ended already.
    pub async fn stop(&mut self, turn: TurnId) -> Result<bool> {
        self.notify(Topic::Stops);
        let shut_out = "UPDATE conversations SET epoch = epoch + 1
            WHERE id = (SELECT conversation_id FROM inbox WHERE id = $1 AND state = 'running')";
        sqlx::query(shut_out).bind(turn).execute(self.sql()).await?;
        Ok(self.end(turn, FinalState::Stopped).await?.is_some())
    }

    /// Ends a row without reading it. Returns its chat, and its job if it has one, unless it had
    /// ended already.
    pub async fn end(
        &mut self,
        turn: TurnId,
        state: FinalState,
    ) -> Result<Option<(ChatId, Option<JobId>)>> {
        let query = sqlx::query_as(
            "UPDATE inbox SET state = $2, finished_at = $3 WHERE id = $1 AND finished_at IS NULL
             RETURNING chat_id, job_id",
        );
        let ended =
            query.bind(turn).bind(state).bind(time::now()).fetch_all(self.sql()).await?.pop();
        if ended.is_some() && matches!(state, FinalState::Failed | FinalState::Stopped) {
            self.mark_broken(turn).await?;
        }
        Ok(ended)
    }

    /// Gives a row other work of the same kind.
    pub async fn rewrite(&mut self, id: TurnId, work: &Work) -> Result<()> {
        self.notify(Topic::Turns);
        let rewrite = "UPDATE inbox SET body = $2, revision = revision + 1 WHERE id = $1";
        sqlx::query(rewrite).bind(id).bind(work).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn add_receipts(&mut self, id: TurnId, new: Vec<Receipt>) -> Result<()> {
        let Some(Queued { mut receipts, .. }) = self.queued(id).await? else { return Ok(()) };
        new.into_iter().for_each(|receipt| receipts.add(receipt));
        let keep = sqlx::query("UPDATE inbox SET receipts = $2 WHERE id = $1");
        keep.bind(id).bind(&receipts).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn charge_turn(&mut self, id: TurnId, usage: &Usage) -> Result<()> {
        let charge = "UPDATE inbox SET tokens = tokens + $2, cost = COALESCE(cost + $3, cost, $3)
            WHERE id = $1";
        let tokens = usage.input + usage.cached + usage.output;
        sqlx::query(charge).bind(id).bind(tokens).bind(usage.cost).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn count_crash(&mut self, id: TurnId) -> Result<()> {
        let count = "UPDATE inbox SET crashes = crashes + 1 WHERE id = $1";
        sqlx::query(count).bind(id).execute(self.sql()).await?;
        Ok(())
    }
}
