//! What one check leaves for the next. It is stored as JSON in the job's `memory` column.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    Watch,
    browsing::Browsing,
    history::Ledger,
    news::News,
    reading::{Likeness, Offer},
    sources::{CacheValidators, Cost},
    state::State,
};
use crate::{
    domain::{Job, JobId, RunId},
    store::{Db, RecheckClass, Tx},
    time::Millis,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    pub state: State,
    pub ledger: Ledger,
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
    /// When the last check began that could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<Millis>,
    /// Of what `select` found when it last did. It is empty for a part that cannot be described.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub likeness: Option<Likeness>,
    /// The selector that the chat has been offered, while the watch is broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    /// When the run that a heartbeat is waiting for said that it had started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Millis>,
    pub browsing: Browsing,
}

impl Checkpoint {
    pub async fn load(db: &mut Db, job: JobId) -> Result<Self> {
        let stored = db.job_memory(job).await?;
        Ok(stored.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    /// For what can also be done to a watch whose memory is damaged.
    pub async fn load_if_whole(db: &mut Db, job: JobId) -> Result<Option<Self>> {
        Ok(db.job_memory(job).await?.and_then(|json| serde_json::from_str(&json).ok()))
    }

    pub fn cost(&self, watch: &Watch) -> Cost {
        if self.browsing.is_on(watch) { Cost::Browser } else { watch.source.traits().cost }
    }

    pub async fn save_alone(&self, tx: &mut Tx, job: JobId) -> Result<()> {
        tx.set_job_memory(job, Some(&serde_json::to_string(self)?)).await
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
    checkpoint.save_alone(tx, job).await
}

/// Gives a watch the selector that it has offered. It keeps all that it knows, so what has happened
/// while it was broken is still told.
pub async fn take_offer(tx: &mut Tx, job: &mut Job) -> Result<()> {
    let id = job.id;
    let none = || format!("job {id} has no selector on offer; /jobs set {id} select=… sets one");
    let mut watch = Watch::of(job)?.with_context(none)?;
    let mut checkpoint = Checkpoint::load(tx, id).await?;
    watch.options.select = Some(checkpoint.offer.take().with_context(none)?.selector);
    checkpoint.validators = CacheValidators::default();
    checkpoint.browsing.tried_at = None;
    job.action = watch.to_action()?;
    checkpoint.save_alone(tx, id).await
}

/// For a watch that is paused or snoozed at `now`, which is then neither up nor down.
pub async fn stop_counting(tx: &mut Tx, job: JobId, now: Millis) -> Result<()> {
    let Some(mut checkpoint) = Checkpoint::load_if_whole(tx, job).await? else { return Ok(()) };
    // The end of a run that is under way may come during the pause, and go unheard.
    checkpoint.started_at = None;
    if let Some(sample) = checkpoint.ledger.close(now) {
        tx.add_sample(job, &sample).await?;
    }
    checkpoint.save_alone(tx, job).await
}

/// For a watch that has been resumed at `now`. One that fetches counts from its next check instead.
pub async fn count_again(tx: &mut Tx, job: &Job, now: Millis) -> Result<()> {
    let is_a_heartbeat = |watch: &Watch| watch.is_pushed() && watch.rule.is_about_outages();
    let Some(due_at) = job
        .next_at
        .filter(|_| Watch::of(job).is_ok_and(|it| it.as_ref().is_some_and(is_a_heartbeat)))
    else {
        return Ok(());
    };
    let known = Checkpoint::load_if_whole(tx, job.id).await?;
    let Some(mut checkpoint) = known.filter(|it| it.checked_at > 0) else { return Ok(()) };
    checkpoint.ledger.reopen(now, due_at, checkpoint.state.since.is_some());
    checkpoint.save_alone(tx, job.id).await
}
