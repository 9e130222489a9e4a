//! Tool calls that failed.

use anyhow::Result;

use super::{Db, Tx, plain};
use crate::{
    config::redact,
    domain::{Call, ChatId},
    text,
    time::{self, Millis},
};

pub struct Failure {
    pub id: i64,
    pub tool: String,
    pub arguments: String,
    pub error: String,
    pub at: Millis,
}

impl Db {
    /// The last few, newest first, or the one with `id`; of one chat or of all.
    pub async fn failures(
        &mut self,
        chat: Option<ChatId>,
        id: Option<i64>,
    ) -> Result<Vec<Failure>> {
        let query = sqlx::query_as(
            "SELECT id, tool, arguments, error, created_at FROM failures
             WHERE $1 IN (0, chat_id) AND $2 IN (0, id) ORDER BY id DESC LIMIT 20",
        );
        let rows =
            query.bind(chat.unwrap_or(0)).bind(id.unwrap_or(0)).fetch_all(self.sql()).await?;
        Ok(rows
            .into_iter()
            .map(|(id, tool, arguments, error, at)| Failure { id, tool, arguments, error, at })
            .collect())
    }
}

impl Tx {
    pub async fn add_failure(&mut self, chat: ChatId, call: &Call, error: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO failures (chat_id, tool, arguments, error, created_at) VALUES ($1, $2, $3, $4, $5)",
        );
        let arguments = text::head_and_tail(&redact(&call.arguments), 4000);
        query
            .bind(chat)
            .bind(&call.name)
            .bind(plain(&arguments))
            .bind(plain(error))
            .bind(time::now())
            .execute(self.sql())
            .await?;
        Ok(())
    }
}
