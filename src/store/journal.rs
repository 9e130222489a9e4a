//! Conversations and their entries, which are only ever appended.

use anyhow::Result;
use sqlx::Row;

use super::{Db, Tx, json, to_json};
use crate::{
    chat::{ChatId, ConversationId, Entry, Prefix, TurnId},
    time,
};

impl Db {
    pub async fn epoch(&mut self, id: ConversationId) -> Result<i64> {
        let query = sqlx::query_scalar("SELECT epoch FROM conversations WHERE id = $1");
        Ok(query.bind(id).fetch_one(self.sql()).await?)
    }

    pub async fn prefix(&mut self, id: ConversationId) -> Result<Option<Prefix>> {
        let query = sqlx::query_scalar("SELECT prefix FROM conversations WHERE id = $1");
        let stored: Option<String> = query.bind(id).fetch_one(self.sql()).await?;
        Ok(stored.map(|prefix| serde_json::from_str(&prefix)).transpose()?)
    }

    /// The entries in the model's view, oldest first, each with the turn that wrote it.
    pub async fn entries(&mut self, id: ConversationId) -> Result<Vec<(TurnId, Entry)>> {
        let query = sqlx::query(
            "SELECT turn_id, body FROM entries WHERE conversation_id = $1
             AND id > (SELECT view_after FROM conversations WHERE id = $1) ORDER BY id",
        );
        let rows = query.bind(id).fetch_all(self.sql()).await?;
        rows.iter().map(|row| Ok((row.try_get("turn_id")?, json(row, "body")?))).collect()
    }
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

    pub async fn append(&mut self, id: ConversationId, turn: TurnId, entry: &Entry) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO entries (conversation_id, turn_id, body, created_at)
             VALUES ($1, $2, $3, $4)",
        );
        query
            .bind(id)
            .bind(turn)
            .bind(to_json(entry)?)
            .bind(time::now())
            .execute(self.sql())
            .await?;
        Ok(())
    }

    pub async fn set_prefix(&mut self, id: ConversationId, prefix: Option<&Prefix>) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET prefix = $2 WHERE id = $1");
        query.bind(id).bind(prefix.map(to_json).transpose()?).execute(self.sql()).await?;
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
            "UPDATE conversations SET epoch = epoch + 1, prefix = NULL,
               view_after = (SELECT COALESCE(MAX(id), 0) FROM entries WHERE conversation_id = $1)
             WHERE id = $1",
        );
        query.bind(id).execute(self.sql()).await?;
        Ok(())
    }
}
