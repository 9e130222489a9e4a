//! Jobs and their runs. Reading changes nothing; only claiming a slot moves a schedule on.

use anyhow::Result;
use sqlx::{
    Any, FromRow, Row,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::{Db, Topic, Tx, explain, readable, without_nul};
use crate::{
    domain::{Action, ChatId, Job, JobId, JobState, Person, RunId},
    time::{self, Millis, Schedule, Zone},
};

const RUNS_KEPT: i64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Running,
    Notified,
    Quiet,
    Failed,
    Skipped,
    /// Its message was refused. It is stored as `Notified`, which it is again after a retry.
    Undelivered,
}

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[repr(i64)]
#[sqlx(no_pg_array)]
pub enum CheckResult {
    /// The check failed, or found the source down or slow.
    Amiss = 0,
    Fine = 1,
    /// A condition holds that is neither good nor bad in itself.
    Holds = 2,
}

/// Whether a watch may be checked ahead of its schedule. Its column is `standing`.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum RecheckClass {
    /// Its next check may be brought forward.
    Steady,
    /// Its next check may find that it has failed, or recovered, along with others.
    Unsure,
    /// Its next check keeps its time: it is snoozed, unstable, or too costly to check early.
    Fixed,
}

/// Every column but `memory`, which can be large.
macro_rules! jobs {
    ($rest:literal) => {
        concat!(
            "SELECT id, chat_id, to_chat_id, person, name, action, schedule, zone, until_at, state,
               next_at, resume_at, snoozed_until, acknowledged_at, failures, mentions FROM jobs ",
            $rest
        )
    };
}

/// A hook is looked up by this digest of its secret, so that the time that a lookup takes reveals
/// nothing about any secret.
fn hook_digest(secret: &str) -> String {
    crate::text::long_digest(secret)
}

/// A row that cannot be read gives a job that can only be listed, paused and removed.
fn job_in(row: AnyRow) -> Result<Job> {
    let why = match Job::from_row(&row) {
        Ok(job) => return Ok(job),
        Err(error) => explain(&error.into()),
    };
    let chat = row.try_get("chat_id")?;
    Ok(Job {
        id: row.try_get("id")?,
        chat,
        to: chat,
        person: row.try_get("person").unwrap_or(Person::System),
        name: row.try_get("name").unwrap_or_default(),
        mentions: <_>::default(),
        action: Action::Unreadable(why),
        schedule: Schedule::Once(0),
        zone: Zone::UTC,
        until: None,
        state: row.try_get("state").unwrap_or(JobState::Paused),
        next_at: row.try_get("next_at").unwrap_or(None),
        resume_at: None,
        snoozed_until: None,
        acknowledged_at: None,
        failures: 0,
    })
}

impl Db {
    pub async fn job(&mut self, id: JobId) -> Result<Option<Job>> {
        let query = sqlx::query(jobs!("WHERE id = $1"));
        query.bind(id).fetch_optional(self.sql()).await?.map(job_in).transpose()
    }

    pub async fn job_of_hook(&mut self, secret: &str) -> Result<Option<JobId>> {
        let query = sqlx::query_scalar("SELECT id FROM jobs WHERE hook = $1 AND state != 'done'");
        Ok(query.bind(hook_digest(secret)).fetch_optional(self.sql()).await?)
    }

    pub async fn job_of_run(&mut self, run: RunId) -> Result<Option<Job>> {
        let query = sqlx::query(jobs!("WHERE id = (SELECT job_id FROM runs WHERE runs.id = $1)"));
        query.bind(run).fetch_optional(self.sql()).await?.map(job_in).transpose()
    }

    /// The active and paused jobs of one chat, or of all.
    pub async fn jobs(&mut self, chat: Option<ChatId>) -> Result<Vec<Job>> {
        // With one query for both, the index would not be used.
        let query = match chat {
            Some(chat) => {
                sqlx::query(jobs!("WHERE chat_id = $1 AND state != 'done' ORDER BY id")).bind(chat)
            }
            None => sqlx::query(jobs!("WHERE state != 'done' ORDER BY id")),
        };
        query.fetch_all(self.sql()).await?.into_iter().map(job_in).collect()
    }

    /// Those with no more runs, newest first. They are kept for a month.
    pub async fn ended_jobs(&mut self) -> Result<Vec<Job>> {
        let query = sqlx::query(jobs!("WHERE state = 'done' ORDER BY id DESC"));
        query.fetch_all(self.sql()).await?.into_iter().map(job_in).collect()
    }

    /// The other live jobs of its chat that deliver where it does, and whose stored action has `part`.
    pub async fn jobs_like(&mut self, job: &Job, part: &str) -> Result<Vec<Job>> {
        let query = sqlx::query(jobs!(
            "WHERE chat_id = $1 AND to_chat_id = $2 AND id != $3 AND state != 'done'
               AND REPLACE(action, $4, '') != action ORDER BY id"
        ));
        let query = query.bind(job.chat).bind(job.to).bind(job.id).bind(part);
        query.fetch_all(self.sql()).await?.into_iter().map(job_in).collect()
    }

    /// The jobs whose pause is over.
    pub async fn jobs_to_resume(&mut self, now: Millis) -> Result<Vec<JobId>> {
        let query = sqlx::query_scalar("SELECT id FROM jobs WHERE resume_at <= $1");
        Ok(query.bind(now).fetch_all(self.sql()).await?)
    }

    /// The active jobs that would never run, since they wait neither for a time nor for a call.
    /// SQLite orders text after every number.
    pub async fn stranded_jobs(&mut self) -> Result<Vec<JobId>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM jobs WHERE state = 'active'
               AND (next_at IS NULL AND hook IS NULL OR next_at > $1)",
        );
        Ok(query.bind(Millis::MAX).fetch_all(self.sql()).await?)
    }

    pub async fn count_jobs_of(&mut self, person: Person) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM jobs WHERE state != 'done' AND person = $1";
        Ok(sqlx::query_scalar(count).bind(person).fetch_one(self.sql()).await?)
    }

    /// The ids and times of the next reminders and tasks, soonest first.
    pub async fn upcoming(&mut self, limit: i64) -> Result<Vec<(JobId, Millis)>> {
        let next = "SELECT id, next_at FROM jobs WHERE next_at IS NOT NULL AND standing IS NULL
            ORDER BY next_at LIMIT $1";
        Ok(readable(&sqlx::query(next).bind(limit).fetch_all(self.sql()).await?))
    }

    pub async fn job_memory(&mut self, id: JobId) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT memory FROM jobs WHERE id = $1");
        Ok(query.bind(id).fetch_optional(self.sql()).await?.flatten())
    }

    pub async fn task_notes(&mut self, id: JobId) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT notes FROM jobs WHERE id = $1");
        Ok(query.bind(id).fetch_optional(self.sql()).await?.flatten())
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

    pub async fn insert_job(&mut self, job: Job<()>) -> Result<Job> {
        let insert = "INSERT INTO jobs (chat_id, to_chat_id, person, name, action, schedule, zone,
            until_at, state, next_at, failures, standing, resume_at, snoozed_until, acknowledged_at,
            mentions, created_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
            RETURNING id";
        let row =
            self.with_columns_of(&job, insert).bind(time::now()).fetch_one(self.sql()).await?;
        Ok(job.with_id(row.try_get("id")?))
    }

    /// Keeps the job's runs and memory.
    pub async fn update_job(&mut self, job: &Job) -> Result<()> {
        let update = "UPDATE jobs SET chat_id = $1, to_chat_id = $2, person = $3, name = $4,
            action = $5, schedule = $6, zone = $7, until_at = $8, state = $9, next_at = $10,
            failures = $11, standing = $12, resume_at = $13, snoozed_until = $14,
            acknowledged_at = $15, mentions = $16 WHERE id = $17";
        self.with_columns_of(job, update).bind(job.id).execute(self.sql()).await?;
        Ok(())
    }

    /// Binds `$1` to `$16`, and has the commit wake the scheduler.
    fn with_columns_of<Id>(
        &mut self,
        job: &Job<Id>,
        sql: &'static str,
    ) -> Query<'static, Any, AnyArguments> {
        self.notify(if job.is_watch() { Topic::Watches } else { Topic::Jobs });
        sqlx::query(sql)
            .bind(job.chat)
            .bind(job.to)
            .bind(job.person)
            .bind(without_nul(&job.name))
            .bind(&job.action)
            .bind(&job.schedule)
            .bind(job.zone)
            .bind(job.until)
            .bind(job.state)
            .bind(job.next_at)
            .bind(job.failures)
            .bind(job.is_watch().then_some(RecheckClass::Fixed))
            .bind(job.resume_at)
            .bind(job.snoozed_until)
            .bind(job.acknowledged_at)
            .bind(&job.mentions)
    }

    /// Sets the secret by which a push watch is found.
    pub async fn set_hook(&mut self, id: JobId, secret: Option<&str>) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET hook = $2 WHERE id = $1");
        query.bind(id).bind(secret.map(hook_digest)).execute(self.sql()).await?;
        Ok(())
    }

    /// Pauses a job without reading it. Returns false if it was at rest already.
    pub async fn pause_job(&mut self, id: JobId) -> Result<bool> {
        let pause = "UPDATE jobs SET state = 'paused', next_at = NULL, resume_at = NULL
            WHERE id = $1 AND (state != 'paused' OR next_at IS NOT NULL OR resume_at IS NOT NULL)";
        Ok(sqlx::query(pause).bind(id).execute(self.sql()).await?.rows_affected() == 1)
    }

    pub async fn remove_job(&mut self, id: JobId) -> Result<()> {
        sqlx::query("DELETE FROM jobs WHERE id = $1").bind(id).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_job_memory(&mut self, id: JobId, memory: Option<&str>) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET memory = $2 WHERE id = $1");
        query.bind(id).bind(memory.map(without_nul)).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_task_notes(&mut self, id: JobId, notes: &str) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET notes = $2 WHERE id = $1");
        query.bind(id).bind(without_nul(notes)).execute(self.sql()).await?;
        Ok(())
    }

    /// Starts the run for a slot, unless that slot has had one.
    pub async fn start_run(&mut self, job: JobId, slot: Millis) -> Result<Option<RunId>> {
        // The last runs that notified are kept even when they are older than the runs that are
        // kept.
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

    /// For when it is not known which run a turn was for.
    pub async fn finish_open_runs(&mut self, job: JobId, state: RunState, why: &str) -> Result<()> {
        let end = "UPDATE runs SET state = $2, detail = $3 WHERE job_id = $1 AND state = 'running'";
        sqlx::query(end).bind(job).bind(state).bind(without_nul(why)).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn finish_run(&mut self, run: RunId, state: RunState, detail: &str) -> Result<()> {
        let end = "UPDATE runs SET state = $2, detail = $3 WHERE id = $1 AND state = 'running'";
        let query = sqlx::query(end).bind(run).bind(state).bind(without_nul(detail));
        query.execute(self.sql()).await?;
        Ok(())
    }
}
