//! Who is signed in to the dashboard.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Store, Tx};
use crate::time::{self, Millis};

#[derive(FromRow)]
pub struct Session {
    /// What the last button did, as JSON, until a page has shown it.
    pub report: Option<String>,
}

impl Store {
    /// Ends those that began under another token. It writes nothing if there are none.
    pub async fn end_sessions_but(&self, token_mark: &str) -> Result<()> {
        let find = sqlx::query("SELECT digest FROM sessions WHERE token_mark != $1 LIMIT 1");
        if find.bind(token_mark).fetch_optional(self.read().await?.sql()).await?.is_none() {
            return Ok(());
        }
        let mut tx = self.write().await?;
        let end = sqlx::query("DELETE FROM sessions WHERE token_mark != $1");
        end.bind(token_mark).execute(tx.sql()).await?;
        tx.commit().await
    }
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
    pub async fn begin_session(
        &mut self,
        digest: &str,
        token_mark: &str,
        expires_at: Millis,
    ) -> Result<()> {
        let forget = sqlx::query("DELETE FROM sessions WHERE expires_at <= $1");
        forget.bind(time::now()).execute(self.sql()).await?;
        let add = sqlx::query(
            "INSERT INTO sessions (digest, token_mark, expires_at) VALUES ($1, $2, $3)",
        );
        add.bind(digest).bind(token_mark).bind(expires_at).execute(self.sql()).await?;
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
