//! What model calls have cost.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Tx};
use crate::domain::{ChatId, JobId, Person, Usage};

/// Whom a model call is charged to.
pub struct Account {
    pub day: i64,
    pub chat: ChatId,
    pub job: Option<JobId>,
    /// Set if it counts against the members' shares.
    pub member: Option<Person>,
}

impl Account {
    fn accounts(&self) -> Vec<String> {
        let shares = self.member.map(|member| ["members".to_owned(), member.to_string()]);
        ["all".to_owned()].into_iter().chain(shares.into_iter().flatten()).collect()
    }
}

/// The calls of one day, chat, job and model.
#[derive(FromRow)]
pub struct Spent {
    pub day: i64,
    #[sqlx(rename = "chat_id")]
    pub chat: ChatId,
    #[sqlx(rename = "job_id")]
    pub job: Option<JobId>,
    #[sqlx(flatten)]
    pub usage: Usage,
}

impl Db {
    /// The day's tokens: of everyone, of all members, and of this one.
    pub async fn spent(&mut self, by: &Account) -> Result<[i64; 3]> {
        let query = sqlx::query_as(
            "SELECT who, tokens FROM spending WHERE day = $1 AND who IN ('all', 'members', $2)",
        );
        let accounts = by.accounts();
        let rows: Vec<(String, i64)> =
            query.bind(by.day).bind(accounts.last()).fetch_all(self.sql()).await?;
        let of = |at: usize| {
            rows.iter().find(|(who, _)| Some(who) == accounts.get(at)).map_or(0, |row| row.1)
        };
        Ok([of(0), of(1), of(2)])
    }

    pub async fn usage_since(&mut self, day: i64) -> Result<Vec<Spent>> {
        let query = sqlx::query_as(
            "SELECT day, chat_id, job_id, model, CAST(SUM(input) AS BIGINT) AS input,
               CAST(SUM(cached) AS BIGINT) AS cached, CAST(SUM(output) AS BIGINT) AS output,
               SUM(cost) AS cost
             FROM usage WHERE day >= $1 GROUP BY day, chat_id, job_id, model ORDER BY day",
        );
        Ok(query.bind(day).fetch_all(self.sql()).await?)
    }
}

impl Tx {
    /// Adds one to the day's count of something other than tokens, and returns that.
    pub async fn count_up(&mut self, day: i64, what: &str) -> Result<i64> {
        let query = sqlx::query_scalar(
            "INSERT INTO spending (day, who, tokens) VALUES ($1, $2, 1)
             ON CONFLICT (day, who) DO UPDATE SET tokens = spending.tokens + 1 RETURNING tokens",
        );
        Ok(query.bind(day).bind(what).fetch_one(self.sql()).await?)
    }

    /// Returns everyone's total for the day.
    pub async fn spend(&mut self, by: &Account, usage: &Usage) -> Result<i64> {
        sqlx::query(
            "INSERT INTO usage (day, chat_id, job_id, model, input, cached, output, cost)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(by.day)
        .bind(by.chat)
        .bind(by.job)
        .bind(&usage.model)
        .bind(usage.input)
        .bind(usage.cached)
        .bind(usage.output)
        .bind(usage.cost)
        .execute(self.sql())
        .await?;
        let query = sqlx::query_as(match by.member {
            None => "INSERT INTO spending (day, who, tokens) VALUES ($1, $3, $2)
                ON CONFLICT (day, who) DO UPDATE SET tokens = spending.tokens + $2 RETURNING who, tokens",
            Some(_) => "INSERT INTO spending (day, who, tokens) VALUES ($1, 'all', $2), ($1, 'members', $2), ($1, $3, $2)
                ON CONFLICT (day, who) DO UPDATE SET tokens = spending.tokens + $2 RETURNING who, tokens",
        });
        let totals: Vec<(String, i64)> = query
            .bind(by.day)
            .bind(usage.weight())
            .bind(by.accounts().pop())
            .fetch_all(self.sql())
            .await?;
        Ok(totals.into_iter().map(|(_, tokens)| tokens).max().unwrap_or(0))
    }
}
