//! Tool calls that failed.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Tx, without_nul};
use crate::{
    config::redact,
    domain::{Call, ChatId},
    text,
    time::{self, Millis},
};

#[derive(FromRow)]
pub struct Failure {
    pub id: i64,
    pub tool: String,
    pub arguments: String,
    pub error: String,
    #[sqlx(rename = "created_at")]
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
             WHERE chat_id = COALESCE($1, chat_id) AND id = COALESCE($2, id) ORDER BY id DESC LIMIT 20",
        );
        Ok(query.bind(chat).bind(id).fetch_all(self.sql()).await?)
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
            .bind(without_nul(&arguments))
            .bind(without_nul(error))
            .bind(time::now())
            .execute(self.sql())
            .await?;
        Ok(())
    }
}
