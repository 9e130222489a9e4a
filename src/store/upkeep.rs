//! Removing rows that no longer matter. A chat's own history is never among them.

use anyhow::Result;

use super::Tx;
use crate::time::{DAY, Millis};

/// Telegram redelivers for a day at most, and Discord only what is newer than a chat's cursor.
/// Keys are kept far longer than either.
const QUEUES_KEPT: Millis = 7 * DAY;
const BACKGROUND_WORK_KEPT: Millis = 30 * DAY;

macro_rules! strangers {
    () => {
        "(SELECT chat_id FROM pairings p WHERE expires_at < $1
          AND person NOT IN (SELECT person FROM people)
          AND NOT EXISTS (SELECT 1 FROM inbox WHERE inbox.chat_id = p.chat_id)
          AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.chat_id = p.chat_id AND proactive = 1)
          AND NOT EXISTS (SELECT 1 FROM jobs WHERE p.chat_id IN (jobs.chat_id, to_chat_id)))"
    };
}

impl Tx {
    pub async fn prune(&mut self, now: Millis) -> Result<()> {
        let stale = [
            ("DELETE FROM inbox WHERE finished_at < $1", QUEUES_KEPT),
            ("DELETE FROM outbox WHERE state = 'sent' AND created_at < $1", QUEUES_KEPT),
            (
                "DELETE FROM conversations WHERE main = 0 AND created_at < $1 AND id NOT IN
                   (SELECT conversation_id FROM inbox WHERE conversation_id IS NOT NULL)",
                BACKGROUND_WORK_KEPT,
            ),
            (
                "DELETE FROM jobs WHERE state = 'done' AND created_at < $1 AND NOT EXISTS
                   (SELECT 1 FROM runs WHERE job_id = jobs.id
                    AND (started_at >= $1 OR runs.state = 'running'))",
                BACKGROUND_WORK_KEPT,
            ),
            (
                "DELETE FROM passages WHERE source IN (SELECT 'doc' || id FROM documents WHERE used_at < $1)",
                BACKGROUND_WORK_KEPT,
            ),
            ("DELETE FROM documents WHERE used_at < $1", BACKGROUND_WORK_KEPT),
            ("DELETE FROM failures WHERE created_at < $1", QUEUES_KEPT),
            // A stranger who was never admitted leaves nothing behind.
            (concat!("DELETE FROM outbox WHERE chat_id IN ", strangers!()), 0),
            (concat!("DELETE FROM conversations WHERE chat_id IN ", strangers!()), 0),
            (concat!("DELETE FROM chats WHERE id IN ", strangers!()), 0),
            ("DELETE FROM pairings WHERE expires_at < $1", 0),
        ];
        for (sql, kept) in stale {
            sqlx::query(sql).bind(now - kept).execute(self.sql()).await?;
        }
        Ok(())
    }
}
