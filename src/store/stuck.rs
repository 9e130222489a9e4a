//! The messages that have not got through, as the dashboard lists them.

use anyhow::Result;
use sqlx::{Row, any::AnyRow};

use super::{Db, DeliveryState};
use crate::{
    domain::{DeliveryId, JobId, MessageBody},
    time::Millis,
};

/// A message that is parked, or is being tried again.
pub struct StuckMessage {
    pub id: DeliveryId,
    pub state: DeliveryState,
    pub chat: String,
    /// `None` if it is too damaged to read.
    pub body: Option<MessageBody>,
    pub error: String,
    pub created_at: Millis,
    /// A job that it tells of.
    pub job: Option<JobId>,
}

fn message_in(row: &AnyRow) -> Result<StuckMessage> {
    Ok(StuckMessage {
        id: row.try_get("id")?,
        state: row.try_get("state")?,
        chat: row.try_get("chat")?,
        body: row.try_get("body").ok(),
        error: row.try_get("error")?,
        created_at: row.try_get("created_at")?,
        job: row.try_get("job")?,
    })
}

impl Db {
    /// How many are parked, and how many are being tried again.
    pub async fn count_stuck(&mut self) -> Result<(usize, usize)> {
        let query = sqlx::query_as(
            "SELECT (SELECT COUNT(*) FROM outbox WHERE state = 'parked'),
               (SELECT COUNT(*) FROM outbox WHERE state = 'queued' AND error IS NOT NULL)",
        );
        let (parked, retried): (i64, i64) = query.fetch_one(self.sql()).await?;
        Ok((parked.try_into()?, retried.try_into()?))
    }

    pub async fn last_parked(&mut self) -> Result<Option<DeliveryId>> {
        let query = sqlx::query_scalar("SELECT MAX(id) FROM outbox WHERE state = 'parked'");
        Ok(query.fetch_one(self.sql()).await?)
    }

    /// Oldest first.
    pub async fn stuck_messages(&mut self, skip: usize, limit: usize) -> Result<Vec<StuckMessage>> {
        let query = sqlx::query(
            "SELECT outbox.id, state, chats.name AS chat, body, error, outbox.created_at,
               COALESCE((SELECT MIN(runs.job_id) FROM run_messages JOIN runs ON runs.id = run_id
                 WHERE outbox_id = outbox.id), outbox.job_id) AS job
             FROM outbox JOIN chats ON chats.id = chat_id
             WHERE outbox.id IN (SELECT id FROM outbox WHERE state = 'parked'
               UNION ALL SELECT id FROM outbox WHERE state = 'queued' AND error IS NOT NULL)
             ORDER BY outbox.id LIMIT $1 OFFSET $2",
        );
        let query = query.bind(i64::try_from(limit)?).bind(i64::try_from(skip)?);
        query.fetch_all(self.sql()).await?.iter().map(message_in).collect()
    }
}
