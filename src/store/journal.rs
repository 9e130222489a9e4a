//! Conversations and their entries, which are only ever appended.

use std::ops::Range;

use anyhow::Result;
use sqlx::{Row, any::AnyRow};

use super::{Db, Tx, json, plain, to_json};
use crate::{
    domain::{ChatId, ConversationId, Entry, EntryId, Fold, Line, Prefix, TurnId},
    time,
};

impl Db {
    pub async fn epoch(&mut self, id: ConversationId) -> Result<i64> {
        let query = sqlx::query_scalar("SELECT epoch FROM conversations WHERE id = $1");
        Ok(query.bind(id).fetch_one(self.sql()).await?)
    }

    pub async fn prefix_and_fold(&mut self, id: ConversationId) -> Result<(Option<Prefix>, Fold)> {
        let query =
            sqlx::query_as("SELECT prefix, fold, view_after FROM conversations WHERE id = $1");
        let (prefix, fold, after): (Option<String>, Option<String>, _) =
            query.bind(id).fetch_one(self.sql()).await?;
        let fold = fold.map(|fold| serde_json::from_str(&fold)).transpose()?.unwrap_or_default();
        Ok((
            prefix.map(|prefix| serde_json::from_str(&prefix)).transpose()?,
            Fold { after, ..fold },
        ))
    }

    pub async fn shell_state(&mut self, id: ConversationId) -> Result<String> {
        let query =
            sqlx::query_scalar("SELECT COALESCE(shell, '') FROM conversations WHERE id = $1");
        Ok(query.bind(id).fetch_one(self.sql()).await?)
    }

    /// The newest `limit` entries in `range`, oldest first.
    pub async fn lines(
        &mut self,
        id: ConversationId,
        range: Range<EntryId>,
        limit: i64,
    ) -> Result<Vec<Line>> {
        let query = sqlx::query(
            "SELECT id, turn_id, body FROM entries WHERE conversation_id = $1 AND id >= $2 AND id < $4
             ORDER BY id DESC LIMIT $3",
        );
        let rows = query
            .bind(id)
            .bind(range.start)
            .bind(limit)
            .bind(range.end)
            .fetch_all(self.sql())
            .await?;
        rows.iter().rev().map(line).collect()
    }

    pub async fn lines_of_turn(&mut self, turn: TurnId) -> Result<Vec<Line>> {
        let query =
            sqlx::query("SELECT id, turn_id, body FROM entries WHERE turn_id = $1 ORDER BY id");
        query.bind(turn).fetch_all(self.sql()).await?.iter().map(line).collect()
    }
}

fn line(row: &AnyRow) -> Result<Line> {
    Ok(Line { id: row.try_get("id")?, turn: row.try_get("turn_id")?, entry: json(row, "body")? })
}

impl Tx {
    pub(super) async fn add_conversation(
        &mut self,
        chat: ChatId,
        main: bool,
    ) -> Result<ConversationId> {
        let query = sqlx::query_scalar(
            "INSERT INTO conversations (chat_id, main, created_at) VALUES ($1, $2, $3) RETURNING id",
        );
        Ok(query.bind(chat).bind(i64::from(main)).bind(time::now()).fetch_one(self.sql()).await?)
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
        Ok(query
            .bind(id)
            .bind(turn)
            .bind(to_json(entry)?)
            .bind(time::now())
            .fetch_one(self.sql())
            .await?)
    }

    pub async fn set_fold(&mut self, id: ConversationId, fold: &Fold) -> Result<()> {
        let query =
            sqlx::query("UPDATE conversations SET fold = $2, view_after = $3 WHERE id = $1");
        query.bind(id).bind(to_json(fold)?).bind(fold.after).execute(self.sql()).await?;
        Ok(())
    }

    /// Each conversation builds its prompt anew at its next turn.
    pub async fn forget_prefixes(&mut self) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET prefix = NULL WHERE prefix IS NOT NULL");
        query.execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_prefix(&mut self, id: ConversationId, prefix: Option<&Prefix>) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET prefix = $2 WHERE id = $1");
        query.bind(id).bind(prefix.map(to_json).transpose()?).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_shell_state(&mut self, id: ConversationId, state: &str) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET shell = $2 WHERE id = $1");
        query.bind(id).bind(plain(state)).execute(self.sql()).await?;
        Ok(())
    }

    /// From now on, whoever began a turn here earlier can commit nothing.
    pub async fn advance_epoch(&mut self, id: ConversationId) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET epoch = epoch + 1 WHERE id = $1");
        query.bind(id).execute(self.sql()).await?;
        Ok(())
    }

    /// Takes everything said so far out of the model's view. Nothing is deleted.
    pub async fn start_afresh(&mut self, id: ConversationId) -> Result<()> {
        let query = sqlx::query(
            "UPDATE conversations SET epoch = epoch + 1, prefix = NULL, shell = NULL, fold = NULL,
               view_after = (SELECT COALESCE(MAX(id), 0) FROM entries WHERE conversation_id = $1)
             WHERE id = $1",
        );
        query.bind(id).execute(self.sql()).await?;
        Ok(())
    }
}
