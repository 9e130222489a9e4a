//! Runs as they are shown: with what became of their messages, and with their whole diffs.

use anyhow::Result;
use sqlx::{AssertSqlSafe, FromRow, any::AnyRow};

use super::{CheckResult, Db, RunState, Tx, flag::Flag, id_list, without_nul};
use crate::{
    domain::{DeliveryId, JobId, RunId, TurnId},
    time::Millis,
};

/// For each job.
pub const DIFFS_KEPT: i64 = 20;

#[derive(Clone, Debug, FromRow)]
pub struct Run {
    pub id: RunId,
    #[sqlx(rename = "job_id")]
    pub job: JobId,
    pub state: RunState,
    pub detail: String,
    pub started_at: Millis,
    /// What a watch's check measured.
    pub value: Option<f64>,
    #[sqlx(rename = "fine")]
    pub result: Option<CheckResult>,
    #[sqlx(try_from = "Flag")]
    pub has_diff: bool,
    refusal: Option<String>,
}

const COLUMNS: &str = "id, job_id, state, detail, started_at, value, fine,
    (SELECT COUNT(*) FROM run_diffs WHERE run_id = runs.id) AS has_diff,
    (SELECT MIN(refusal) FROM run_messages WHERE run_id = runs.id) AS refusal";

/// A run whose message was refused has not notified anyone.
fn run_in(row: &AnyRow) -> Result<Run> {
    let mut run = Run::from_row(row)?;
    if let Some(why) = run.refusal.take().filter(|_| run.state == RunState::Notified) {
        run.state = RunState::Undelivered;
        run.detail = format!("{}.\nIt was queued: {}", why.trim_end_matches('.'), run.detail);
    }
    Ok(run)
}

impl Db {
    /// Newest first.
    pub async fn runs(&mut self, job: JobId, limit: i64) -> Result<Vec<Run>> {
        let sql =
            format!("SELECT {COLUMNS} FROM runs WHERE job_id = $1 ORDER BY slot DESC LIMIT $2");
        let query = sqlx::query(AssertSqlSafe(sql)).bind(job).bind(limit);
        query.fetch_all(self.sql()).await?.iter().map(run_in).collect()
    }

    /// The last `limit` of each job, newest first.
    pub async fn runs_of_each(&mut self, jobs: &[JobId], limit: i64) -> Result<Vec<Run>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT {COLUMNS} FROM runs WHERE id IN (SELECT id FROM (
               SELECT id, ROW_NUMBER() OVER (PARTITION BY job_id ORDER BY slot DESC) AS age
               FROM runs WHERE job_id IN ({})) numbered WHERE age <= $1)
             ORDER BY slot DESC",
            id_list(jobs.iter().copied())
        );
        let query = sqlx::query(AssertSqlSafe(sql)).bind(limit);
        query.fetch_all(self.sql()).await?.iter().map(run_in).collect()
    }

    pub(super) async fn last_run(&mut self, job: JobId) -> Result<Option<RunId>> {
        let query = sqlx::query_scalar("SELECT MAX(id) FROM runs WHERE job_id = $1");
        Ok(query.bind(job).fetch_one(self.sql()).await?)
    }

    pub async fn diff(&mut self, run: RunId) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT body FROM run_diffs WHERE run_id = $1");
        Ok(query.bind(run).fetch_optional(self.sql()).await?)
    }
}

impl Tx {
    /// Drops the job's oldest beyond those that are kept.
    pub async fn keep_diff(&mut self, job: JobId, run: RunId, diff: &str) -> Result<()> {
        let add = sqlx::query("INSERT INTO run_diffs (run_id, body) VALUES ($1, $2)");
        add.bind(run).bind(without_nul(diff)).execute(self.sql()).await?;
        let trim = sqlx::query(
            "DELETE FROM run_diffs WHERE run_id IN (
               SELECT run_id FROM run_diffs JOIN runs ON runs.id = run_id WHERE job_id = $1
               ORDER BY slot DESC LIMIT $2 OFFSET $2)",
        );
        trim.bind(job).bind(DIFFS_KEPT).execute(self.sql()).await?;
        Ok(())
    }

    pub(super) async fn link_message(&mut self, run: RunId, message: DeliveryId) -> Result<()> {
        let link = sqlx::query(
            "INSERT INTO run_messages (run_id, outbox_id) SELECT id, $2 FROM runs WHERE id = $1",
        );
        link.bind(run).bind(message).execute(self.sql()).await?;
        Ok(())
    }

    /// For what a run's turn has sent by itself, which may have been refused already.
    pub async fn link_messages_of_turn(&mut self, run: RunId, turn: TurnId) -> Result<()> {
        let link = sqlx::query(
            "INSERT INTO run_messages (run_id, outbox_id, refusal)
             SELECT runs.id, outbox.id, CASE WHEN outbox.state = 'parked' THEN error END
             FROM runs, outbox WHERE runs.id = $1 AND turn_id = $2",
        );
        link.bind(run).bind(turn).execute(self.sql()).await?;
        Ok(())
    }
}
