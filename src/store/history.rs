//! A watch's long history: a sample for each check, summed up as it ages, and its incidents.

use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use super::{Db, Tx, without_nul};
use crate::{
    domain::JobId,
    time::{DAY, HOUR, Millis},
};

/// A span, the one that it is summed into, and the age at which that is done. Hours are kept for
/// long enough that last month is exact in every time zone.
const ROLL_UPS: [(Millis, Millis, Millis); 2] = [(0, HOUR, DAY), (HOUR, DAY, 63 * DAY)];
pub(super) const KEPT: Millis = 800 * DAY;
const INCIDENTS_KEPT: i64 = 500;

#[derive(Debug, Default, PartialEq)]
pub struct Sample {
    pub at: Millis,
    /// How much of the time since the check before was watched, and how much of that it was down.
    pub watched: Millis,
    pub down: Millis,
    pub value: Option<f64>,
}

/// The sum of some samples.
#[derive(Clone, Debug, Default, FromRow, Serialize, Deserialize)]
pub struct Totals {
    /// The times of the first and the last.
    pub first: Option<Millis>,
    pub last: Option<Millis>,
    pub watched: Millis,
    pub down: Millis,
    pub mean: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Clone, Debug, FromRow, Serialize, Deserialize)]
pub struct Incident {
    pub began_at: Millis,
    pub ended_at: Option<Millis>,
    pub cause: String,
}

/// Two checks can share a millisecond, and an hour comes again when the clock is set back.
macro_rules! adding_up {
    ($rows:literal) => {
        concat!(
            "INSERT INTO samples (job_id, span, at, watched, down, readings, total, low, high) ",
            $rows,
            " ON CONFLICT (job_id, span, at) DO UPDATE SET
              watched = samples.watched + excluded.watched, down = samples.down + excluded.down,
              readings = samples.readings + excluded.readings, total = samples.total + excluded.total,
              low = CASE WHEN excluded.low < samples.low OR samples.low IS NULL
                THEN excluded.low ELSE samples.low END,
              high = CASE WHEN excluded.high > samples.high OR samples.high IS NULL
                THEN excluded.high ELSE samples.high END"
        )
    };
}

/// Of the job `$1`, from `$2` until `$3`. A check's time from before `$2` is left out.
macro_rules! totals {
    ($rest:literal) => {
        concat!(
            "SELECT MIN(at) AS first, MAX(at) AS last,
               CAST(COALESCE(SUM(CASE WHEN span = 0 AND at - watched < $2 THEN at - $2
                 ELSE watched END), 0) AS BIGINT) AS watched,
               CAST(COALESCE(SUM(CASE WHEN span = 0 AND at - down < $2 THEN at - $2
                 ELSE down END), 0) AS BIGINT) AS down,
               SUM(total) / CAST(NULLIF(SUM(readings), 0) AS DOUBLE PRECISION) AS mean,
               MIN(low) AS low, MAX(high) AS high
             FROM samples WHERE job_id = $1 AND span IN (0, 3600000, 86400000)
               AND at >= $2 AND at < $3 ",
            $rest
        )
    };
}

impl Db {
    pub async fn totals(&mut self, job: JobId, period: &Range<Millis>) -> Result<Totals> {
        let query = sqlx::query_as(totals!("")).bind(job).bind(period.start).bind(period.end);
        Ok(query.fetch_one(self.sql()).await?)
    }

    /// The totals of each stretch of `width` that has samples, oldest first.
    pub async fn series(
        &mut self,
        job: JobId,
        period: &Range<Millis>,
        width: Millis,
    ) -> Result<Vec<Totals>> {
        let query = sqlx::query_as(totals!("GROUP BY at / $4 ORDER BY 1"));
        let query = query.bind(job).bind(period.start).bind(period.end).bind(width.max(1));
        Ok(query.fetch_all(self.sql()).await?)
    }

    /// Those that touch the period, newest first.
    pub async fn incidents(&mut self, job: JobId, period: &Range<Millis>) -> Result<Vec<Incident>> {
        let query = sqlx::query_as(
            "SELECT began_at, ended_at, cause FROM incidents
             WHERE job_id = $1 AND began_at < $3 AND (ended_at IS NULL OR ended_at >= $2)
             ORDER BY began_at DESC",
        );
        Ok(query.bind(job).bind(period.start).bind(period.end).fetch_all(self.sql()).await?)
    }
}

impl Tx {
    pub async fn add_sample(&mut self, job: JobId, sample: &Sample) -> Result<()> {
        // A sum of values beyond this could overflow, which PostgreSQL takes as an error.
        let value = sample.value.filter(|value| value.abs() < 1e290);
        let add = match value {
            Some(_) => adding_up!("VALUES ($1, 0, $2, $3, $4, 1, $5, $5, $5)"),
            None => adding_up!("VALUES ($1, 0, $2, $3, $4, 0, $5, NULL, NULL)"),
        };
        let add = sqlx::query(add).bind(job).bind(sample.at).bind(sample.watched).bind(sample.down);
        add.bind(value.unwrap_or(0.0)).execute(self.sql()).await?;
        Ok(())
    }

    /// Sums up the samples that have grown old, and drops the oldest.
    pub async fn roll_up(&mut self, job: JobId, now: Millis) -> Result<()> {
        const DROP: &str = "DELETE FROM samples WHERE job_id = $1 AND span = $2 AND at < $3";
        for (from, into, age) in ROLL_UPS {
            let before = (now - age) / into * into;
            let sum = sqlx::query(adding_up!(
                "SELECT job_id, $4, at / $4 * $4, SUM(watched), SUM(down), SUM(readings), SUM(total),
                   MIN(low), MAX(high)
                 FROM samples WHERE job_id = $1 AND span = $2 AND at < $3 GROUP BY 1, 3"
            ));
            sum.bind(job).bind(from).bind(before).bind(into).execute(self.sql()).await?;
            sqlx::query(DROP).bind(job).bind(from).bind(before).execute(self.sql()).await?;
        }
        sqlx::query(DROP).bind(job).bind(DAY).bind(now - KEPT).execute(self.sql()).await?;
        self.tally(job, now).await
    }

    /// For a watch that measures something else from now on. Its uptime stays.
    pub async fn forget_values(&mut self, job: JobId) -> Result<()> {
        let forget =
            "UPDATE samples SET readings = 0, total = 0, low = NULL, high = NULL WHERE job_id = $1";
        sqlx::query(forget).bind(job).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn open_incident(&mut self, job: JobId, at: Millis, cause: &str) -> Result<()> {
        let open = sqlx::query(
            "INSERT INTO incidents (job_id, began_at, cause) VALUES ($1, $2, $3)
             ON CONFLICT (job_id, began_at) DO UPDATE SET ended_at = NULL",
        );
        open.bind(job).bind(at).bind(without_nul(cause)).execute(self.sql()).await?;
        let trim = sqlx::query(
            "DELETE FROM incidents WHERE job_id = $1 AND began_at <= (SELECT began_at FROM incidents
               WHERE job_id = $1 ORDER BY began_at DESC LIMIT 1 OFFSET $2)",
        );
        trim.bind(job).bind(INCIDENTS_KEPT).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn close_incident(&mut self, job: JobId, began_at: Millis, at: Millis) -> Result<()> {
        let close =
            sqlx::query("UPDATE incidents SET ended_at = $3 WHERE job_id = $1 AND began_at = $2");
        close.bind(job).bind(began_at).bind(at.max(began_at)).execute(self.sql()).await?;
        Ok(())
    }
}
