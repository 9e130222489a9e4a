//! What watches keep beside their jobs: baselines, and notices that are waiting.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::Row;

use super::{
    CheckResult, Db, RecheckClass, RunState, Topic, Tx, json, readable, to_json, without_nul,
};
use crate::{
    domain::{AlertId, ChatId, Job, JobId, RunId},
    time::{self, Hours, Millis},
};

pub struct HeldAlert<T> {
    pub id: AlertId,
    pub run: RunId,
    /// `None` if it is damaged.
    pub notice: Option<T>,
    pub due_at: Millis,
}

impl Db {
    /// The ids and times of the next checks, soonest first.
    pub async fn upcoming_checks(&mut self, limit: i64) -> Result<Vec<(JobId, Millis)>> {
        let next = "SELECT id, next_at FROM jobs WHERE next_at IS NOT NULL AND standing IS NOT NULL
            ORDER BY next_at LIMIT $1";
        Ok(readable(&sqlx::query(next).bind(limit).fetch_all(self.sql()).await?))
    }

    /// As JSON, which can be too large to parse while a connection is held.
    pub async fn baseline(&mut self, job: JobId) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT body FROM baselines WHERE job_id = $1");
        Ok(query.bind(job).fetch_optional(self.sql()).await?)
    }

    /// What the last check left of each watch, in one chat or in all.
    pub async fn checkpoints(&mut self, chat: Option<ChatId>) -> Result<Vec<(JobId, String)>> {
        macro_rules! checkpoints {
            ($and:literal) => {
                sqlx::query(concat!(
                    "SELECT id, memory FROM jobs WHERE standing IS NOT NULL AND memory IS NOT NULL
                       AND state != 'done'",
                    $and
                ))
            };
        }
        let query = match chat {
            Some(chat) => checkpoints!(" AND chat_id = $1").bind(chat),
            None => checkpoints!(""),
        };
        Ok(readable(&query.fetch_all(self.sql()).await?))
    }

    /// Whether any watch that reports to `chat` is about to confirm a failure or a recovery.
    pub async fn is_any_unsure(&mut self, chat: ChatId) -> Result<bool> {
        let query = sqlx::query(
            "SELECT id FROM jobs
             WHERE to_chat_id = $1 AND standing = 'unsure' AND next_at IS NOT NULL LIMIT 1",
        );
        Ok(query.bind(chat).fetch_optional(self.sql()).await?.is_some())
    }

    /// The ids and names of the live watches that depend on `parent`, directly or not.
    pub async fn dependents(&mut self, parent: JobId) -> Result<Vec<(JobId, String)>> {
        let query = sqlx::query_as(
            "WITH RECURSIVE behind (id, name) AS (
               SELECT id, name FROM jobs WHERE parent_id = $1 AND state != 'done'
               UNION SELECT jobs.id, jobs.name FROM jobs JOIN behind ON jobs.parent_id = behind.id
               WHERE state != 'done')
             SELECT id, name FROM behind ORDER BY id",
        );
        Ok(query.bind(parent).fetch_all(self.sql()).await?)
    }

    pub async fn chats_with_alerts(&mut self, now: Millis) -> Result<Vec<ChatId>> {
        let query = sqlx::query_scalar("SELECT DISTINCT chat_id FROM alerts WHERE due_at <= $1");
        Ok(query.bind(now).fetch_all(self.sql()).await?)
    }

    /// A chat's alerts that are due, oldest first.
    pub async fn alerts<T: DeserializeOwned>(
        &mut self,
        chat: ChatId,
        now: Millis,
    ) -> Result<Vec<HeldAlert<T>>> {
        let query =
            sqlx::query("SELECT * FROM alerts WHERE chat_id = $1 AND due_at <= $2 ORDER BY id");
        let rows = query.bind(chat).bind(now).fetch_all(self.sql()).await?;
        let alert = |row| {
            Ok(HeldAlert {
                notice: json(row, "body").ok(),
                id: row.try_get("id")?,
                run: row.try_get("run_id")?,
                due_at: row.try_get("due_at")?,
            })
        };
        rows.iter().map(alert).collect()
    }
}

impl Tx {
    pub async fn set_baseline(&mut self, job: JobId, json: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO baselines (job_id, body) VALUES ($1, $2)
             ON CONFLICT (job_id) DO UPDATE SET body = excluded.body",
        );
        query.bind(job).bind(json).execute(self.sql()).await?;
        Ok(())
    }

    /// Stores what a check changes about its watch. `memory` is left alone if `None`.
    pub async fn save_watch_state(
        &mut self,
        job: &Job,
        class: RecheckClass,
        memory: Option<&str>,
    ) -> Result<()> {
        sqlx::query(
            "UPDATE jobs SET state = $2, next_at = $3, failures = $4, standing = $5,
               memory = COALESCE($6, memory)
             WHERE id = $1",
        )
        .bind(job.id)
        .bind(job.state)
        .bind(job.next_at)
        .bind(job.failures)
        .bind(class)
        .bind(memory)
        .execute(self.sql())
        .await?;
        Ok(())
    }

    pub async fn finish_check(
        &mut self,
        run: RunId,
        state: RunState,
        detail: &str,
        value: Option<f64>,
        result: Option<CheckResult>,
    ) -> Result<()> {
        sqlx::query("UPDATE runs SET state = $2, detail = $3, value = $4, fine = $5 WHERE id = $1")
            .bind(run)
            .bind(state)
            .bind(without_nul(detail))
            .bind(value)
            .bind(result.map(|result| result as i64))
            .execute(self.sql())
            .await?;
        Ok(())
    }

    /// Brings forward the checks of a few of the chat's other watches, to learn whether they have
    /// just failed or recovered too. Each one that has then does the same for a few more.
    pub async fn recheck_neighbours(
        &mut self,
        job: &Job,
        were_failing: bool,
        due_by: Millis,
    ) -> Result<()> {
        const FEW: i64 = 5;
        let others: Vec<JobId> = sqlx::query_scalar(
            "SELECT id FROM jobs WHERE to_chat_id = $1 AND standing = 'steady' AND id != $2
               AND next_at IS NOT NULL AND next_at <= $5 AND (failures > 0) = ($3 = 1)
             ORDER BY next_at LIMIT $4",
        )
        .bind(job.to)
        .bind(job.id)
        .bind(i64::from(were_failing))
        .bind(FEW)
        .bind(due_by)
        .fetch_all(self.sql())
        .await?;
        self.notify(Topic::Watches);
        for id in others {
            let call = "UPDATE jobs SET standing = 'unsure',
                  next_at = CASE WHEN next_at < $2 THEN next_at ELSE $2 END
                WHERE id = $1";
            sqlx::query(call).bind(id).bind(time::now()).execute(self.sql()).await?;
        }
        Ok(())
    }

    pub async fn set_parent(&mut self, job: JobId, parent: Option<JobId>) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET parent_id = $2 WHERE id = $1");
        query.bind(job).bind(parent).execute(self.sql()).await?;
        Ok(())
    }

    /// Makes a watch due whatever its schedule, unless it is paused, snoozed or a push watch.
    pub async fn check_now(&mut self, job: JobId) -> Result<()> {
        self.notify(Topic::Watches);
        let call = "UPDATE jobs SET next_at = $2 WHERE id = $1 AND next_at > $2
            AND hook IS NULL AND COALESCE(snoozed_until, 0) <= $2";
        sqlx::query(call).bind(job).bind(time::now()).execute(self.sql()).await?;
        Ok(())
    }

    /// The alerts of a job that were waiting `until` one time now wait until another.
    pub async fn move_alerts(&mut self, job: JobId, until: Millis, to: Millis) -> Result<()> {
        let query = sqlx::query(
            "UPDATE alerts SET due_at = $3
             WHERE due_at = $2 AND run_id IN (SELECT id FROM runs WHERE job_id = $1)",
        );
        query.bind(job).bind(until).bind(to).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn hold_alert(
        &mut self,
        run: RunId,
        chat: ChatId,
        notice: &impl Serialize,
        until: Millis,
    ) -> Result<()> {
        self.notify(Topic::Watches);
        let query = sqlx::query(
            "INSERT INTO alerts (run_id, chat_id, body, due_at, created_at)
             VALUES ($1, $2, $3, $4, $5)",
        );
        let query = query.bind(run).bind(chat).bind(to_json(notice)?).bind(until);
        query.bind(time::now()).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn drop_alert(&mut self, id: AlertId) -> Result<()> {
        sqlx::query("DELETE FROM alerts WHERE id = $1").bind(id).execute(self.sql()).await?;
        Ok(())
    }

    /// Alerts that the old hours were holding now wait `until` the new ones end.
    pub async fn set_quiet(
        &mut self,
        chat: ChatId,
        hours: Option<Hours>,
        until: Millis,
    ) -> Result<()> {
        self.notify(Topic::Watches);
        let set = sqlx::query("UPDATE chats SET quiet = $2 WHERE id = $1");
        set.bind(chat).bind(hours).execute(self.sql()).await?;
        let query = sqlx::query(
            "UPDATE alerts SET due_at = $2 WHERE chat_id = $1 AND due_at > $3
               AND due_at NOT IN (SELECT snoozed_until FROM jobs WHERE snoozed_until > $3)",
        );
        query.bind(chat).bind(until).bind(time::now()).execute(self.sql()).await?;
        Ok(())
    }
}
