//! Whether the store itself is sound.

use anyhow::{Result, bail};

use super::{Store, sqlite};
use crate::time::Millis;

impl Store {
    pub fn has_vanished(&self) -> bool {
        self.kept.file().is_some_and(|file| file.has_vanished())
    }

    /// Whether any statement of this process has found the file damaged.
    pub fn has_met_damage(&self) -> bool {
        !self.is_shared() && sqlite::has_met_damage()
    }

    /// Whether a transaction has failed to begin or to commit since this was last asked.
    pub fn has_failed_to_write(&self) -> bool {
        self.writer.take_failure()
    }

    /// Fails if the file is damaged anywhere.
    pub async fn verify(&self) -> Result<()> {
        if let Some(damage) = self.find_damage().await? {
            bail!("it is damaged ({damage}); restore a backup");
        }
        Ok(())
    }

    /// It reads the whole file, on a connection of its own.
    pub async fn find_damage(&self) -> Result<Option<String>> {
        if self.is_shared() || self.has_vanished() {
            return Ok(None);
        }
        let verdict: String =
            sqlx::query_scalar("PRAGMA integrity_check(1)").fetch_one(&self.readers).await?;
        Ok(Some(verdict).filter(|verdict| verdict != "ok"))
    }

    /// An index that has lost rows gives no error, but its jobs are never found due.
    pub async fn are_jobs_whole(&self) -> Result<bool> {
        if self.is_shared() {
            return Ok(true);
        }
        let check = sqlx::query_scalar::<_, String>("PRAGMA integrity_check(jobs)");
        Ok(check.fetch_one(self.read_at_length().await?.sql()).await? == "ok")
    }

    /// When the job that has been due for longest fell due, or else when the next will.
    pub async fn earliest_due(&self) -> Result<Option<Millis>> {
        let mut db = self.read_at_length().await?;
        let next = [db.upcoming(1).await?, db.upcoming_checks(1).await?];
        Ok(next.into_iter().flatten().map(|(_, at)| at).min())
    }
}
