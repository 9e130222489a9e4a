//! Sign-ins to MCP servers. What the JSON in a row means is for `mcp/login/` to know.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Tx};
use crate::time::{self, Millis};

pub struct LoginKey {
    pub server: String,
    pub url: String,
}

#[derive(Default, FromRow)]
pub struct LoginRow {
    pub tokens: Option<String>,
    pub need: Option<String>,
    pub pending: Option<String>,
    pub state: Option<String>,
}

impl Db {
    /// An empty row if nothing is stored.
    pub async fn login(&mut self, key: &LoginKey) -> Result<LoginRow> {
        let query = sqlx::query_as(
            "SELECT tokens, need, pending, state FROM logins WHERE server = $1 AND url = $2",
        );
        let row = query.bind(&key.server).bind(&key.url).fetch_optional(self.sql()).await?;
        Ok(row.unwrap_or_default())
    }
}

impl Tx {
    /// Replaces any earlier sign-in that is still waiting.
    pub async fn begin_login(&mut self, key: &LoginKey, state: &str, pending: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO logins (server, url, state, pending) VALUES ($1, $2, $3, $4)
             ON CONFLICT (server, url) DO UPDATE SET state = $3, pending = $4",
        );
        query
            .bind(&key.server)
            .bind(&key.url)
            .bind(state)
            .bind(pending)
            .execute(self.sql())
            .await?;
        Ok(())
    }

    /// Returns false if that sign-in was no longer waiting.
    pub async fn finish_login(&mut self, state: &str, tokens: &str) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE logins
             SET tokens = $2, refreshing_until = 0, need = NULL, pending = NULL, state = NULL
             WHERE state = $1",
        );
        Ok(query.bind(state).bind(tokens).execute(self.sql()).await?.rows_affected() == 1)
    }

    /// Does nothing unless the tokens are still `refused`, since an owner may just have signed in.
    pub async fn set_login_need(
        &mut self,
        key: &LoginKey,
        refused: Option<&str>,
        need: &str,
    ) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO logins (server, url, need) VALUES ($1, $2, $3)
             ON CONFLICT (server, url) DO UPDATE SET need = $3
             WHERE COALESCE(logins.tokens, '') = $4",
        );
        let query = query.bind(&key.server).bind(&key.url).bind(need);
        query.bind(refused.unwrap_or_default()).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn clear_login_need(&mut self, key: &LoginKey) -> Result<()> {
        let query = sqlx::query("UPDATE logins SET need = NULL WHERE server = $1 AND url = $2");
        query.bind(&key.server).bind(&key.url).execute(self.sql()).await?;
        Ok(())
    }

    /// Returns false if `tokens` have been replaced, or someone else is refreshing them.
    pub async fn claim_refresh(&mut self, tokens: &str, until: Millis) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE logins SET refreshing_until = $2 WHERE tokens = $1 AND refreshing_until <= $3",
        );
        let query = query.bind(tokens).bind(until).bind(time::now());
        Ok(query.execute(self.sql()).await?.rows_affected() > 0)
    }

    /// Ends a refresh. It does nothing if an owner has signed in or out meanwhile.
    pub async fn replace_tokens(&mut self, old: &str, new: Option<&str>) -> Result<()> {
        let query =
            sqlx::query("UPDATE logins SET tokens = $2, refreshing_until = 0 WHERE tokens = $1");
        query.bind(old).bind(new).execute(self.sql()).await?;
        Ok(())
    }

    /// Forgets a server under every address that it has had. Returns whether it had any tokens.
    pub async fn remove_logins(&mut self, server: &str) -> Result<bool> {
        let query = sqlx::query_scalar("DELETE FROM logins WHERE server = $1 RETURNING tokens");
        let removed: Vec<Option<String>> = query.bind(server).fetch_all(self.sql()).await?;
        Ok(removed.iter().any(Option::is_some))
    }
}
