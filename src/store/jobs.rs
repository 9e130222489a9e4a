//! Jobs and their runs. Reading changes nothing; only claiming a slot moves a schedule on.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use super::{Bell, Db, Tx, json, parsed, plain, to_json, variant, variant_name};
use crate::{
    domain::{ChatId, Job, JobId, Person},
    time::{self, Millis},
};

const RUNS_KEPT: i64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    Notified,
    Quiet,
    Failed,
    Skipped,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub state: RunState,
    pub detail: String,
    pub started_at: Millis,
    /// What a check measured, and whether it found nothing amiss.
    pub value: Option<f64>,
    pub fine: Option<bool>,
}

/// Every column but `memory`, which can be large.
macro_rules! jobs {
    ($rest:literal) => {
        concat!(
            "SELECT id, chat_id, to_chat_id, person, name, action, schedule, zone, until_at, state,
               next_at, failures FROM jobs ",
            $rest
        )
    };
}

fn job(row: AnyRow) -> Result<Job> {
    Ok(Job {
        id: row.try_get("id")?,
        chat: row.try_get("chat_id")?,
        to: row.try_get("to_chat_id")?,
        person: parsed(&row, "person")?,
        name: row.try_get("name")?,
        action: json(&row, "action")?,
        schedule: json(&row, "schedule")?,
        zone: parsed(&row, "zone")?,
        until: row.try_get("until_at")?,
        state: variant(&row, "state")?,
        next_at: row.try_get("next_at")?,
        failures: row.try_get("failures")?,
    })
}

/// Looked up by this, so that the time that a lookup takes says nothing about any secret.
fn hook_digest(secret: &str) -> String {
    crate::text::long_digest(secret)
}

impl Db {
    pub async fn job(&mut self, id: JobId) -> Result<Option<Job>> {
        let query = sqlx::query(jobs!("WHERE id = $1"));
        query.bind(id).fetch_optional(self.sql()).await?.map(job).transpose()
    }

    pub async fn job_of_hook(&mut self, secret: &str) -> Result<Option<Job>> {
        let query = sqlx::query(jobs!("WHERE hook = $1 AND state != 'done'"));
        query.bind(hook_digest(secret)).fetch_optional(self.sql()).await?.map(job).transpose()
    }

    pub async fn job_of_run(&mut self, run: i64) -> Result<Option<Job>> {
        let query = sqlx::query(jobs!("WHERE id = (SELECT job_id FROM runs WHERE runs.id = $1)"));
        query.bind(run).fetch_optional(self.sql()).await?.map(job).transpose()
    }

    /// The active and paused jobs of one chat, or of all.
    pub async fn jobs(&mut self, chat: Option<ChatId>) -> Result<Vec<Job>> {
        let query = sqlx::query(jobs!("WHERE state != 'done' AND $1 IN (0, chat_id) ORDER BY id"));
        query.bind(chat.unwrap_or(0)).fetch_all(self.sql()).await?.into_iter().map(job).collect()
    }

    pub async fn count_jobs_of(&mut self, person: Person) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM jobs WHERE state != 'done' AND person = $1";
        Ok(sqlx::query_scalar(count).bind(person.to_string()).fetch_one(self.sql()).await?)
    }

    /// The ids and times of the next reminders and tasks, soonest first.
    pub async fn upcoming(&mut self, limit: i64) -> Result<Vec<(JobId, Millis)>> {
        let next = "SELECT id, next_at FROM jobs WHERE next_at IS NOT NULL AND standing IS NULL
            ORDER BY next_at LIMIT $1";
        Ok(sqlx::query_as(next).bind(limit).fetch_all(self.sql()).await?)
    }

    pub async fn job_memory(&mut self, id: JobId) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT memory FROM jobs WHERE id = $1");
        Ok(query.bind(id).fetch_optional(self.sql()).await?.flatten())
    }

    /// Newest first.
    pub async fn runs(&mut self, job: JobId, limit: i64) -> Result<Vec<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE job_id = $1 ORDER BY slot DESC LIMIT $2");
        let rows = query.bind(job).bind(limit).fetch_all(self.sql()).await?;
        let run = |row: &AnyRow| {
            Ok(Run {
                state: variant(row, "state")?,
                detail: row.try_get("detail")?,
                started_at: row.try_get("started_at")?,
                value: row.try_get("value")?,
                fine: row.try_get::<Option<i64>, _>("fine")?.map(|fine| fine == 1),
            })
        };
        rows.iter().map(run).collect()
    }

    pub async fn is_running(&mut self, job: JobId) -> Result<bool> {
        let count = "SELECT COUNT(*) FROM runs WHERE job_id = $1 AND state = 'running'";
        Ok(sqlx::query_scalar::<_, i64>(count).bind(job).fetch_one(self.sql()).await? > 0)
    }
}

impl Tx {
    /// Claims the reminders and tasks that are due, for the length of this transaction.
    pub async fn due(&mut self, now: Millis, limit: i64) -> Result<Vec<JobId>> {
        macro_rules! due {
            ($lock:literal) => {
                concat!("SELECT id FROM jobs WHERE next_at <= $1 AND standing IS NULL ORDER BY next_at LIMIT $2", $lock)
            };
        }
        let query = sqlx::query_scalar(self.either(due!(""), due!(" FOR UPDATE SKIP LOCKED")));
        Ok(query.bind(now).bind(limit).fetch_all(self.sql()).await?)
    }

    /// Stores a new job, or changes one and keeps its runs and memory.
    pub async fn save_job(&mut self, job: &Job) -> Result<JobId> {
        self.ring(if job.watch().is_some() { Bell::Watches } else { Bell::Jobs });
        let (sql, last) = if job.id == 0 {
            let insert = "INSERT INTO jobs (chat_id, to_chat_id, person, name, action, schedule,
                  zone, until_at, state, next_at, failures, created_at, standing, hook)
                VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) RETURNING id";
            (insert, time::now())
        } else {
            let update = "UPDATE jobs SET chat_id = $1, to_chat_id = $2, person = $3, name = $4,
                  action = $5, schedule = $6, zone = $7, until_at = $8, state = $9, next_at = $10,
                  failures = $11, standing = $13, hook = $14
                WHERE id = $12 RETURNING id";
            (update, job.id)
        };
        let query = sqlx::query_scalar(sql)
            .bind(job.chat)
            .bind(job.to)
            .bind(job.person.to_string())
            .bind(plain(&job.name))
            .bind(to_json(&job.action)?)
            .bind(to_json(&job.schedule)?)
            .bind(job.zone.name())
            .bind(job.until)
            .bind(variant_name(&job.state)?)
            .bind(job.next_at)
            .bind(job.failures)
            .bind(last)
            .bind(job.watch().map(|_| "fixed"))
            .bind(job.hook().map(hook_digest));
        Ok(query.fetch_one(self.sql()).await?)
    }

    /// Pauses a job without reading it.
    pub async fn shelve_job(&mut self, id: JobId) -> Result<()> {
        let shelve = "UPDATE jobs SET state = 'paused', next_at = NULL WHERE id = $1";
        sqlx::query(shelve).bind(id).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn remove_job(&mut self, id: JobId) -> Result<()> {
        sqlx::query("DELETE FROM jobs WHERE id = $1").bind(id).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_job_memory(&mut self, id: JobId, memory: Option<&str>) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET memory = $2 WHERE id = $1");
        query.bind(id).bind(memory.map(plain)).execute(self.sql()).await?;
        Ok(())
    }

    /// Starts the run for a slot, unless that slot has had one.
    pub async fn claim(&mut self, job: JobId, slot: Millis) -> Result<Option<i64>> {
        // The last notices outlast the quiet runs between them.
        sqlx::query(
            "DELETE FROM runs WHERE job_id = $1 AND state != 'running'
               AND slot <= (SELECT slot FROM runs WHERE job_id = $1
                 ORDER BY slot DESC LIMIT 1 OFFSET $2)
               AND (state != 'notified' OR slot <= (SELECT slot FROM runs
                 WHERE job_id = $1 AND state = 'notified' ORDER BY slot DESC LIMIT 1 OFFSET 10))",
        )
        .bind(job)
        .bind(RUNS_KEPT - 1)
        .execute(self.sql())
        .await?;
        let query = sqlx::query_scalar(
            "INSERT INTO runs (job_id, slot, state, started_at) VALUES ($1, $2, 'running', $3)
             ON CONFLICT (job_id, slot) DO NOTHING RETURNING id",
        );
        Ok(query.bind(job).bind(slot).bind(time::now()).fetch_all(self.sql()).await?.pop())
    }

    pub async fn end_run(&mut self, run: i64, state: RunState, detail: &str) -> Result<()> {
        let end = "UPDATE runs SET state = $2, detail = $3 WHERE id = $1 AND state = 'running'";
        let query = sqlx::query(end).bind(run).bind(variant_name(&state)?).bind(plain(detail));
        query.execute(self.sql()).await?;
        Ok(())
    }
}
