//! Questions put to an owner. Each is answered once, and only while its turn is waiting.

use anyhow::Result;
use sqlx::Row;

use super::{Bell, Db, Tx, json, to_json};
use crate::{
    domain::TurnId,
    time::{self, Millis},
};

impl Db {
    /// The answer so far, and when the question expires.
    pub async fn approval(&mut self, id: i64) -> Result<(Option<bool>, Millis)> {
        let query = sqlx::query("SELECT allowed, expires_at FROM approvals WHERE id = $1");
        let row = query.bind(id).fetch_one(self.sql()).await?;
        let allowed = row.try_get::<Option<i64>, _>("allowed")?;
        Ok((allowed.map(|allowed| allowed == 1), row.try_get("expires_at")?))
    }
}

impl Tx {
    pub async fn add_approval(
        &mut self,
        turn: TurnId,
        commands: &[String],
        until: Millis,
    ) -> Result<i64> {
        let query = sqlx::query_scalar(
            "INSERT INTO approvals (turn_id, commands, expires_at) VALUES ($1, $2, $3) RETURNING id",
        );
        Ok(query.bind(turn).bind(to_json(&commands)?).bind(until).fetch_one(self.sql()).await?)
    }

    /// Returns the commands that the question named, or `None` if it was no longer open.
    pub async fn decide(&mut self, id: i64, allowed: bool) -> Result<Option<Vec<String>>> {
        self.ring(Bell::Approvals);
        let query = sqlx::query(
            "UPDATE approvals SET allowed = $2 WHERE id = $1 AND allowed IS NULL AND expires_at > $3
               AND turn_id IN (SELECT id FROM inbox WHERE finished_at IS NULL)
             RETURNING commands",
        );
        let query = query.bind(id).bind(i64::from(allowed)).bind(time::now());
        query.fetch_all(self.sql()).await?.pop().map(|row| json(&row, "commands")).transpose()
    }
}
