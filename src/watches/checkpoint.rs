//! What one check leaves for the next. It is stored as JSON in the job's `memory` column.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{news::News, sources::CacheValidators, state::State};
use crate::{
    domain::{Job, JobId, RunId},
    store::{Db, RecheckClass, Tx},
    time::Millis,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    pub state: State,
    #[serde(rename = "marks")]
    pub validators: CacheValidators,
    /// News that waits for the watch's fix to end, and the run that found it.
    #[serde(rename = "owed")]
    pub pending_fix: Option<(RunId, News)>,
    /// The fix has been started, so it must not be started again.
    pub is_fixing: bool,
    /// The last check was slow, so the next queues with other slow ones.
    pub was_slow: bool,
    /// When the last check began.
    pub checked_at: Millis,
    /// When the run that a heartbeat is waiting for said that it had started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Millis>,
}

impl Checkpoint {
    pub async fn load(db: &mut Db, job: JobId) -> Result<Self> {
        let stored = db.job_memory(job).await?;
        Ok(stored.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    /// Also stores the job's state, next check and failures.
    pub async fn save(&self, tx: &mut Tx, job: &Job, class: RecheckClass) -> Result<()> {
        tx.save_watch_state(job, class, Some(&serde_json::to_string(self)?)).await
    }
}

/// Has the next check read the source even if it is as before, since the watch has been changed.
pub async fn read_afresh(tx: &mut Tx, job: JobId) -> Result<()> {
    let checkpoint = Checkpoint::load(tx, job).await?;
    let checkpoint = Checkpoint { validators: CacheValidators::default(), ..checkpoint };
    tx.set_job_memory(job, Some(&serde_json::to_string(&checkpoint)?)).await
}
