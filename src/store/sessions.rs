//! Who is signed in to the dashboard.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Tx};
use crate::time::{self, Millis};

#[derive(FromRow)]
pub struct Session {
    /// What the last button did, as JSON, until a page has shown it.
    pub report: Option<String>,
}

impl Db {
    /// `None` if it has expired or ended.
    pub async fn session(&mut self, digest: &str) -> Result<Option<Session>> {
        let query =
            sqlx::query_as("SELECT report FROM sessions WHERE digest = $1 AND expires_at > $2");
        Ok(query.bind(digest).bind(time::now()).fetch_optional(self.sql()).await?)
    }
}

impl Tx {
    /// Also forgets those that have expired.
    pub async fn begin_session(&mut self, digest: &str, expires_at: Millis) -> Result<()> {
        let forget = sqlx::query("DELETE FROM sessions WHERE expires_at <= $1");
        forget.bind(time::now()).execute(self.sql()).await?;
        let add = sqlx::query("INSERT INTO sessions (digest, expires_at) VALUES ($1, $2)");
        add.bind(digest).bind(expires_at).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn end_session(&mut self, digest: &str) -> Result<()> {
        let end = sqlx::query("DELETE FROM sessions WHERE digest = $1");
        end.bind(digest).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_report(&mut self, digest: &str, report: Option<&str>) -> Result<()> {
        let set = sqlx::query("UPDATE sessions SET report = $2 WHERE digest = $1");
        set.bind(digest).bind(report).execute(self.sql()).await?;
        Ok(())
    }
}
