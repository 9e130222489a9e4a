//! The uptime of many watches at once, from running sums of their samples.

use std::{collections::HashMap, ops::Range};

use anyhow::Result;
use sqlx::AssertSqlSafe;

use super::{Db, Tx, history::KEPT, id_list};
use crate::{
    domain::JobId,
    time::{DAY, HOUR, Millis},
};

/// How long the tallies of hours are kept. Those of days are kept for as long as samples are.
const HOURS_KEPT: Millis = 2 * DAY;

/// How long a watch was watched, and how much of that it was down.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uptime {
    pub watched: Millis,
    pub down: Millis,
}

impl Db {
    /// As [`Self::totals`] has them: the difference between the period's first and last tally, and
    /// the samples outside those, less the part of its first check's time that lies before it.
    pub async fn uptimes(
        &mut self,
        jobs: &[JobId],
        period: &Range<Millis>,
    ) -> Result<HashMap<JobId, Uptime>> {
        if jobs.is_empty() {
            return Ok(HashMap::new());
        }
        let in_period = "job_id = jobs.id AND at >= $1 AND at <= $2";
        let samples = "id, watched, down FROM ends CROSS JOIN samples WHERE job_id = id";
        let any_span = format!("span IN (0, {HOUR}, {DAY})");
        let sql = format!(
            "WITH ends AS MATERIALIZED (SELECT id,
               COALESCE((SELECT MIN(at) FROM tallies WHERE {in_period}), $2) AS early,
               COALESCE((SELECT MAX(at) FROM tallies WHERE {in_period}), $2) AS late,
               (SELECT MIN(at) FROM samples WHERE span = 0 AND {in_period}) AS first_check
               FROM jobs WHERE id IN ({}))
             SELECT id, CAST(SUM(watched) AS BIGINT), CAST(SUM(down) AS BIGINT) FROM (
               SELECT {samples} AND {any_span} AND at >= $1 AND at < early
               UNION ALL SELECT {samples} AND {any_span} AND at >= late AND at < $2
               UNION ALL SELECT id, watched, down FROM ends CROSS JOIN tallies
                 WHERE job_id = id AND at = late
               UNION ALL SELECT id, -watched, -down FROM ends CROSS JOIN tallies
                 WHERE job_id = id AND at = early
               UNION ALL SELECT id, CASE WHEN at - watched < $1 THEN at - watched - $1 ELSE 0 END,
                 CASE WHEN at - down < $1 THEN at - down - $1 ELSE 0 END FROM ends CROSS JOIN samples
                 WHERE job_id = id AND span = 0 AND at = first_check AND at < $2
             ) AS parts GROUP BY id",
            id_list(jobs.iter().copied())
        );
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(period.start).bind(period.end);
        let rows = query.fetch_all(self.sql()).await?;
        Ok(rows.into_iter().map(|(job, watched, down)| (job, Uptime { watched, down })).collect())
    }
}

impl Tx {
    /// Tallies the days and hours that have ended.
    pub(super) async fn tally(&mut self, job: JobId, now: Millis) -> Result<()> {
        self.tally_each(DAY, job, now).await?;
        // A tally lies in the future once the clock has been set back.
        let drop = sqlx::query(
            "DELETE FROM tallies
             WHERE job_id = $1 AND (at > $2 OR at <= $3 OR (at < $4 AND at % 86400000 != 0))",
        );
        let drop = drop.bind(job).bind(now).bind(now - KEPT).bind(now - HOURS_KEPT);
        drop.execute(self.sql()).await?;
        self.tally_each(HOUR, job, now).await
    }

    async fn tally_each(&mut self, span: Millis, job: JobId, now: Millis) -> Result<()> {
        let add = sqlx::query(
            "INSERT INTO tallies (job_id, at, watched, down)
             WITH latest AS (SELECT at, watched, down FROM tallies
                 WHERE job_id = $1 AND at % $2 = 0 ORDER BY at DESC LIMIT 1),
               since AS (SELECT at / $2 * $2 + $2 AS ends_at, SUM(watched) AS watched, SUM(down) AS down
                 FROM samples WHERE job_id = $1 AND span IN (0, 3600000, 86400000)
                   AND at >= COALESCE((SELECT at FROM latest), 0) AND at < $3 GROUP BY 1)
             SELECT $1, ends_at,
               COALESCE((SELECT watched FROM latest), 0) + SUM(watched) OVER (ORDER BY ends_at),
               COALESCE((SELECT down FROM latest), 0) + SUM(down) OVER (ORDER BY ends_at)
             FROM since WHERE TRUE ON CONFLICT DO NOTHING",
        );
        add.bind(job).bind(span).bind(now / span * span).execute(self.sql()).await?;
        Ok(())
    }
}
