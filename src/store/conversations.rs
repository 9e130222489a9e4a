//! Conversations as the dashboard lists them, and the turns that did not end well.

use std::ops::RangeInclusive;

use anyhow::Result;
use sqlx::{AssertSqlSafe, FromRow};

use super::{Db, FinalState, Tx, flag::Flag, id_list, without_nul};
use crate::{
    config::redact,
    domain::{ChatId, ConversationId, JobId, TurnId},
    time::Millis,
};

#[derive(FromRow)]
pub struct ConversationSummary {
    pub id: ConversationId,
    pub chat_id: ChatId,
    pub chat: String,
    #[sqlx(try_from = "Flag")]
    pub is_main: bool,
    /// A subagent's label, or the name of the job that it is a run of.
    pub label: Option<String>,
    /// `None` once that job has been removed.
    pub job: Option<JobId>,
    /// The turn that started this subagent, and that turn's conversation.
    pub parent_turn: Option<TurnId>,
    pub parent: Option<ConversationId>,
    /// The newest entry's, or else its own.
    pub at: Millis,
}

/// Which conversations to list.
#[derive(Clone, Copy)]
pub enum Conversations {
    /// Each chat's own.
    Main,
    /// Those of subagents and of jobs' runs, in one chat or in all.
    Background(Option<ChatId>),
}

#[derive(FromRow)]
pub struct BrokenTurn {
    #[sqlx(rename = "turn_id")]
    pub turn: TurnId,
    pub state: FinalState,
    pub cause: Option<String>,
}

const SUMMARIES: &str = "SELECT v.id, v.chat_id, chats.name AS chat, v.main AS is_main,
      COALESCE(v.label, jobs.name) AS label, jobs.id AS job, v.parent_turn,
      (SELECT MIN(conversation_id) FROM entries WHERE turn_id = v.parent_turn) AS parent,
      COALESCE((SELECT created_at FROM entries WHERE conversation_id = v.id
        ORDER BY id DESC LIMIT 1), v.created_at) AS at
    FROM conversations v JOIN chats ON chats.id = v.chat_id LEFT JOIN jobs ON jobs.id = v.job_id";

impl Conversations {
    /// A background command has a conversation too, with nothing in it.
    fn condition(self) -> String {
        let has_content = "(EXISTS (SELECT 1 FROM entries WHERE conversation_id = v.id)
            OR v.label IS NOT NULL OR v.job_id IS NOT NULL)";
        match self {
            Self::Main => "v.main = 1".to_owned(),
            Self::Background(None) => format!("v.main = 0 AND {has_content}"),
            Self::Background(Some(chat)) => {
                format!("v.main = 0 AND v.chat_id = {chat} AND {has_content}")
            }
        }
    }
}

impl Db {
    pub async fn count_conversations(&mut self, which: Conversations) -> Result<usize> {
        let sql = format!("SELECT COUNT(*) FROM conversations v WHERE {}", which.condition());
        let count: i64 = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(self.sql()).await?;
        Ok(count.try_into()?)
    }

    /// Newest first.
    pub async fn conversations(
        &mut self,
        which: Conversations,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<ConversationSummary>> {
        let order =
            if matches!(which, Conversations::Main) { "at DESC, v.id" } else { "v.id DESC" };
        let condition = which.condition();
        self.summaries(&format!("{condition} ORDER BY {order} LIMIT {limit} OFFSET {skip}")).await
    }

    pub async fn conversation(
        &mut self,
        id: ConversationId,
    ) -> Result<Option<ConversationSummary>> {
        Ok(self.summaries(&format!("v.id = {id}")).await?.pop())
    }

    /// The subagents that these turns have started.
    pub async fn started_by(&mut self, turns: &[TurnId]) -> Result<Vec<ConversationSummary>> {
        if turns.is_empty() {
            return Ok(Vec::new());
        }
        let turns = id_list(turns.iter().copied());
        self.summaries(&format!("v.parent_turn IN ({turns}) ORDER BY v.id")).await
    }

    async fn summaries(&mut self, condition: &str) -> Result<Vec<ConversationSummary>> {
        let query = sqlx::query_as(AssertSqlSafe(format!("{SUMMARIES} WHERE {condition}")));
        Ok(query.fetch_all(self.sql()).await?)
    }

    /// The newest `limit` of those among `turns`.
    pub async fn broken_turns(
        &mut self,
        id: ConversationId,
        turns: RangeInclusive<TurnId>,
        limit: i64,
    ) -> Result<Vec<BrokenTurn>> {
        let query = sqlx::query_as(
            "SELECT turn_id, state, cause FROM broken_turns
             WHERE conversation_id = $1 AND turn_id BETWEEN $2 AND $3
             ORDER BY turn_id DESC LIMIT $4",
        );
        let query = query.bind(id).bind(*turns.start()).bind(*turns.end()).bind(limit);
        Ok(query.fetch_all(self.sql()).await?)
    }
}

impl Tx {
    /// Remembers what a background conversation is for, which the inbox knows for only a week.
    pub(super) async fn describe_conversation(
        &mut self,
        turn: TurnId,
        label: Option<&str>,
    ) -> Result<()> {
        let describe = sqlx::query(
            "UPDATE conversations SET label = $2, parent_turn = inbox.parent_id,
               job_id = inbox.job_id
             FROM inbox WHERE inbox.id = $1 AND conversations.id = inbox.conversation_id",
        );
        describe.bind(turn).bind(label.map(without_nul)).execute(self.sql()).await?;
        Ok(())
    }

    pub(super) async fn mark_broken(&mut self, turn: TurnId) -> Result<()> {
        let mark = sqlx::query(
            "INSERT INTO broken_turns (turn_id, conversation_id, state)
             SELECT inbox.id, conversations.id, state
             FROM inbox JOIN conversations ON conversations.id = conversation_id
             WHERE inbox.id = $1 ON CONFLICT (turn_id) DO NOTHING",
        );
        mark.bind(turn).execute(self.sql()).await?;
        Ok(())
    }

    /// Says why a turn has ended as failed.
    pub async fn set_cause(&mut self, turn: TurnId, cause: &str) -> Result<()> {
        let set = sqlx::query("UPDATE broken_turns SET cause = $2 WHERE turn_id = $1");
        set.bind(turn).bind(without_nul(&redact(cause))).execute(self.sql()).await?;
        Ok(())
    }
}
