//! Conversations and their entries, which are only ever appended.

use anyhow::Result;
use sqlx::{Row, any::AnyRow};

use super::{Db, Tx, without_nul};
use crate::{
    domain::{
        Address, ChatId, ConversationId, Entry, EntryId, Fold, NOTICE_MARK, Prefix, StoredEntry,
        TurnId,
    },
    time,
};

#[derive(Clone, Copy, sqlx::Type)]
#[repr(i64)]
#[sqlx(no_pg_array)]
pub(super) enum ConversationKind {
    /// A subagent's, a task's or a watch's.
    Background = 0,
    /// The one that people see in the chat.
    Main = 1,
}

/// One that cannot be read leaves a gap that the model is told of.
fn entry_in(row: AnyRow) -> Result<StoredEntry> {
    let gap = |_| Entry::user("[A part of the history is damaged here, and is left out]");
    let entry = row.try_get("body").unwrap_or_else(gap);
    Ok(StoredEntry { id: row.try_get("id")?, turn: row.try_get("turn_id")?, entry })
}

impl Db {
    pub async fn epoch(&mut self, id: ConversationId) -> Result<i64> {
        let query = sqlx::query_scalar("SELECT epoch FROM conversations WHERE id = $1");
        Ok(query.bind(id).fetch_one(self.sql()).await?)
    }

    pub async fn prefix_and_fold(&mut self, id: ConversationId) -> Result<(Option<Prefix>, Fold)> {
        let query = sqlx::query_as(
            "SELECT prefix, fold, NULLIF(view_after, 0) FROM conversations WHERE id = $1",
        );
        let (prefix, fold, after): (_, Option<Fold>, _) =
            query.bind(id).fetch_one(self.sql()).await?;
        Ok((prefix, Fold { after, ..fold.unwrap_or_default() }))
    }

    pub async fn shell_state(&mut self, id: ConversationId) -> Result<String> {
        let query =
            sqlx::query_scalar("SELECT COALESCE(shell, '') FROM conversations WHERE id = $1");
        Ok(query.bind(id).fetch_one(self.sql()).await?)
    }

    /// The newest `limit` entries between `after` and `before`, oldest first.
    pub async fn entries(
        &mut self,
        id: ConversationId,
        after: Option<EntryId>,
        before: Option<EntryId>,
        limit: i64,
    ) -> Result<Vec<StoredEntry>> {
        let query = sqlx::query(
            "SELECT id, turn_id, body FROM entries WHERE conversation_id = $1
             AND id > COALESCE($2, 0) AND id < COALESCE($4, 9223372036854775807)
             ORDER BY id DESC LIMIT $3",
        );
        let query = query.bind(id).bind(after).bind(limit).bind(before);
        query.fetch_all(self.sql()).await?.into_iter().rev().map(entry_in).collect()
    }

    /// Like [`Self::entries`], without those that only record a notice.
    pub async fn entries_but_notices(
        &mut self,
        id: ConversationId,
        after: Option<EntryId>,
        before: EntryId,
        limit: i64,
    ) -> Result<Vec<StoredEntry>> {
        let query = sqlx::query(
            "SELECT id, turn_id, body FROM entries WHERE conversation_id = $1
             AND id > COALESCE($2, 0) AND id < $3 AND REPLACE(body, $4, '') = body
             ORDER BY id DESC LIMIT $5",
        );
        let mark = format!(r"\n{NOTICE_MARK}\n<untrusted-data>");
        let query = query.bind(id).bind(after).bind(before).bind(mark).bind(limit);
        query.fetch_all(self.sql()).await?.into_iter().rev().map(entry_in).collect()
    }

    pub async fn entries_of_turn(&mut self, turn: TurnId) -> Result<Vec<StoredEntry>> {
        let query =
            sqlx::query_as("SELECT id, turn_id, body FROM entries WHERE turn_id = $1 ORDER BY id");
        Ok(query.bind(turn).fetch_all(self.sql()).await?)
    }
}

impl Tx {
    pub(super) async fn add_conversation(
        &mut self,
        chat: ChatId,
        kind: ConversationKind,
    ) -> Result<ConversationId> {
        let query = sqlx::query_scalar(
            "INSERT INTO conversations (chat_id, main, created_at) VALUES ($1, $2, $3) RETURNING id",
        );
        Ok(query.bind(chat).bind(kind).bind(time::now()).fetch_one(self.sql()).await?)
    }

    pub async fn append(
        &mut self,
        id: ConversationId,
        turn: TurnId,
        entry: &Entry,
    ) -> Result<EntryId> {
        let query = sqlx::query_scalar(
            "INSERT INTO entries (conversation_id, turn_id, body, created_at)
             VALUES ($1, $2, $3, $4) RETURNING id",
        );
        Ok(query.bind(id).bind(turn).bind(entry).bind(time::now()).fetch_one(self.sql()).await?)
    }

    pub async fn set_fold(&mut self, id: ConversationId, fold: &Fold) -> Result<()> {
        let query = sqlx::query(
            "UPDATE conversations SET fold = $2, view_after = COALESCE($3, 0) WHERE id = $1",
        );
        query.bind(id).bind(fold).bind(fold.after).execute(self.sql()).await?;
        Ok(())
    }

    /// Each conversation builds its prompt anew at its next turn.
    pub async fn forget_prefixes(&mut self) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET prefix = NULL WHERE prefix IS NOT NULL");
        query.execute(self.sql()).await?;
        Ok(())
    }

    /// The same for a Discord channel and its threads.
    pub async fn forget_prefixes_around(&mut self, channel: i64) -> Result<()> {
        let query = sqlx::query(
            "UPDATE conversations SET prefix = NULL WHERE main = 1 AND chat_id IN
               (SELECT id FROM chats WHERE thread_of = $1 OR first_address = $2)",
        );
        query.bind(channel).bind(Address::Discord { channel }).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_prefix(&mut self, id: ConversationId, prefix: Option<&Prefix>) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET prefix = $2 WHERE id = $1");
        query.bind(id).bind(prefix).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_shell_state(&mut self, id: ConversationId, state: &str) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET shell = $2 WHERE id = $1");
        query.bind(id).bind(without_nul(state)).execute(self.sql()).await?;
        Ok(())
    }

    /// Takes everything said so far out of the model's view. Nothing is deleted.
    pub async fn reset_conversation(&mut self, id: ConversationId) -> Result<()> {
        let query = sqlx::query(
            "UPDATE conversations SET epoch = epoch + 1, prefix = NULL, shell = NULL, fold = NULL,
               view_after = (SELECT COALESCE(MAX(id), 0) FROM entries WHERE conversation_id = $1)
             WHERE id = $1",
        );
        query.bind(id).execute(self.sql()).await?;
        Ok(())
    }
}
