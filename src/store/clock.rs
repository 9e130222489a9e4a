//! Moving stored times when the system's time has been set back.

use anyhow::Result;

use super::{Db, Topic, Tx};
use crate::{
    domain::JobId,
    time::{self, Millis},
};

impl Db {
    /// When the newest message, run or job was stored.
    pub async fn latest_activity(&mut self) -> Result<Millis> {
        let query = sqlx::query_scalar(
            "SELECT COALESCE(MAX(at), 0) FROM (
               SELECT created_at AS at FROM inbox WHERE id = (SELECT MAX(id) FROM inbox)
               UNION ALL SELECT started_at FROM runs WHERE id = (SELECT MAX(id) FROM runs)
               UNION ALL SELECT created_at FROM jobs WHERE id = (SELECT MAX(id) FROM jobs)) latest",
        );
        Ok(query.fetch_one(self.sql()).await?)
    }

    pub async fn latest_slot(&mut self, job: JobId) -> Result<Option<Millis>> {
        let latest = "SELECT slot FROM runs WHERE job_id = $1 ORDER BY slot DESC LIMIT 1";
        Ok(sqlx::query_scalar(latest).bind(job).fetch_optional(self.sql()).await?)
    }
}

impl Tx {
    /// Frees the slots that are to come again, and keeps the runs in their order.
    pub async fn move_runs_back(&mut self, job: JobId, by: Millis) -> Result<()> {
        // By way of the negative numbers, since no two runs may share a slot even for a moment.
        let out = "UPDATE runs SET slot = -slot WHERE job_id = $1";
        sqlx::query(out).bind(job).execute(self.sql()).await?;
        let back = "UPDATE runs SET slot = -slot - $2 WHERE job_id = $1";
        sqlx::query(back).bind(job).bind(by).execute(self.sql()).await?;
        Ok(())
    }

    /// Held alerts and postponed messages wait no longer than they were meant to.
    pub async fn move_waits(&mut self, jump: Millis) -> Result<()> {
        self.notify(Topic::Outbox);
        let now = time::now();
        for sql in [
            "UPDATE alerts SET due_at = due_at + $1 WHERE due_at > $2",
            "UPDATE jobs SET snoozed_until = snoozed_until + $1 WHERE snoozed_until > $2",
            "UPDATE outbox SET not_before = not_before + $1
             WHERE state = 'queued' AND not_before > $2",
        ] {
            sqlx::query(sql).bind(jump).bind(now).execute(self.sql()).await?;
        }
        Ok(())
    }
}
