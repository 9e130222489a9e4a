//! Questions put to an owner. Each is answered once, and only while its turn is waiting.

use anyhow::Result;

use super::{Db, Topic, Tx, json, to_json};
use crate::{
    domain::{ApprovalId, TurnId},
    time::{self, Millis},
};

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[repr(i64)]
#[sqlx(no_pg_array)]
pub enum Decision {
    Denied = 0,
    Allowed = 1,
}

impl Db {
    /// The answer so far, and when the question expires.
    pub async fn approval(&mut self, id: ApprovalId) -> Result<(Option<Decision>, Millis)> {
        let query = sqlx::query_as("SELECT allowed, expires_at FROM approvals WHERE id = $1");
        Ok(query.bind(id).fetch_one(self.sql()).await?)
    }
}

impl Tx {
    pub async fn add_approval(
        &mut self,
        turn: TurnId,
        commands: &[String],
        until: Millis,
    ) -> Result<ApprovalId> {
        let query = sqlx::query_scalar(
            "INSERT INTO approvals (turn_id, commands, expires_at) VALUES ($1, $2, $3) RETURNING id",
        );
        Ok(query.bind(turn).bind(to_json(&commands)?).bind(until).fetch_one(self.sql()).await?)
    }

    /// Returns the commands that the question named, or `None` if it was no longer open.
    pub async fn decide(
        &mut self,
        id: ApprovalId,
        decision: Decision,
    ) -> Result<Option<Vec<String>>> {
        self.notify(Topic::Approvals);
        let query = sqlx::query(
            "UPDATE approvals SET allowed = $2 WHERE id = $1 AND allowed IS NULL AND expires_at > $3
               AND turn_id IN (SELECT id FROM inbox WHERE finished_at IS NULL)
             RETURNING commands",
        );
        let query = query.bind(id).bind(decision).bind(time::now());
        let row = query.fetch_all(self.sql()).await?.pop();
        Ok(row.map(|row| json(&row, "commands")).transpose()?)
    }
}
