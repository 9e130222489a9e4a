//! Previews are recorded, so that one is replaced or removed even after a crash.

use anyhow::Result;

use super::{Db, Tx};
use crate::domain::{ChatId, Preview, TurnId};

impl Db {
    pub async fn preview(&mut self, turn: TurnId, chat: ChatId) -> Result<Option<Preview>> {
        let query = sqlx::query_scalar(
            "SELECT message_id FROM previews WHERE turn_id = $1 AND chat_id = $2",
        );
        Ok(query.bind(turn).bind(chat).fetch_optional(self.sql()).await?)
    }

    /// Whether the turn is still going, with no real message waiting for its chat.
    pub async fn may_preview(&mut self, turn: TurnId) -> Result<bool> {
        let query = sqlx::query(
            "SELECT id FROM inbox WHERE id = $1 AND finished_at IS NULL AND NOT EXISTS
               (SELECT 1 FROM outbox WHERE state = 'queued' AND outbox.chat_id = inbox.chat_id)",
        );
        Ok(query.bind(turn).fetch_optional(self.sql()).await?.is_some())
    }

    /// Those that no answer is coming to replace.
    pub async fn stale_previews(&mut self) -> Result<Vec<(TurnId, ChatId)>> {
        let query = sqlx::query_as(
            "SELECT turn_id, chat_id FROM previews p
             WHERE NOT EXISTS (SELECT 1 FROM inbox WHERE id = p.turn_id AND finished_at IS NULL)
               AND NOT EXISTS (SELECT 1 FROM outbox WHERE turn_id = p.turn_id AND state = 'queued')",
        );
        Ok(query.fetch_all(self.sql()).await?)
    }
}

impl Tx {
    pub async fn set_preview(
        &mut self,
        turn: TurnId,
        chat: ChatId,
        preview: &Preview,
    ) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO previews (turn_id, chat_id, message_id) VALUES ($1, $2, $3)
             ON CONFLICT (turn_id) DO UPDATE SET message_id = $3",
        );
        query.bind(turn).bind(chat).bind(preview).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn forget_preview(&mut self, turn: TurnId) -> Result<()> {
        let query = sqlx::query("DELETE FROM previews WHERE turn_id = $1");
        query.bind(turn).execute(self.sql()).await?;
        Ok(())
    }
}
