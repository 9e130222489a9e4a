//! Which job each entry of a file, or each imported monitor, has become.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};

use super::{Db, Tx, json, to_json, without_nul};
use crate::{domain::JobId, time::Millis};

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub source: String,
    pub key: String,
    /// `None` if the job has been removed.
    pub job: Option<JobId>,
    pub notes: LinkNotes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkNotes {
    /// The job was there before the entry, so the file does not prune it.
    pub is_adopted: bool,
    /// A digest of the entry's timing, and when that was first read.
    pub timing: Option<(u64, Millis)>,
    /// Digests of the texts that came from variables, each with the way that the file writes it.
    pub templates: Vec<(u64, String)>,
}

impl Link {
    pub fn new(source: &str, key: &str, job: Option<JobId>) -> Self {
        Self { source: source.to_owned(), key: key.to_owned(), job, notes: LinkNotes::default() }
    }
}

impl FromRow<'_, AnyRow> for Link {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            source: row.try_get("source")?,
            key: row.try_get("entry")?,
            job: row.try_get("job_id")?,
            notes: json(row, "notes")?,
        })
    }
}

impl Db {
    /// Those of one source, or of all.
    pub async fn links(&mut self, source: Option<&str>) -> Result<Vec<Link>> {
        let query = match source {
            Some(source) => {
                sqlx::query("SELECT * FROM job_links WHERE source = $1 ORDER BY job_id")
                    .bind(without_nul(source))
            }
            None => sqlx::query("SELECT * FROM job_links ORDER BY job_id"),
        };
        Ok(super::readable(&query.fetch_all(self.sql()).await?))
    }
}

impl Tx {
    pub async fn set_link(&mut self, link: &Link) -> Result<()> {
        sqlx::query(
            "INSERT INTO job_links (source, entry, job_id, notes) VALUES ($1, $2, $3, $4)
             ON CONFLICT (source, entry) DO UPDATE SET job_id = $3, notes = $4",
        )
        .bind(without_nul(&link.source))
        .bind(without_nul(&link.key))
        .bind(link.job)
        .bind(to_json(&link.notes)?)
        .execute(self.sql())
        .await?;
        Ok(())
    }

    pub async fn remove_link(&mut self, link: &Link) -> Result<()> {
        let query = sqlx::query("DELETE FROM job_links WHERE source = $1 AND entry = $2");
        query.bind(&link.source).bind(&link.key).execute(self.sql()).await?;
        Ok(())
    }
}
