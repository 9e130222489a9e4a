//! Changes to jobs, applied in the transaction that also records their answer.

use anyhow::{Context, Result, ensure};

use super::show::confirmation;
use crate::{
    domain::{Job, JobId, JobState, JobVerb, Place},
    store::Tx,
    text,
    time::{self, HOUR, MINUTE, Millis, Schedule},
    watches,
    watches::{FirstCheck, Watch},
};

const MEMBER_JOBS: i64 = 20;

#[derive(Clone, Debug)]
pub enum Change {
    Save {
        /// With the id of the job that it replaces, if any.
        job: Box<Job<Option<JobId>>>,
        to: Option<Place>,
        /// Runs count from here, so that one due before the commit is still made.
        asked_at: Millis,
        /// Whether a member's limit applies.
        limited: bool,
        /// What a watch saw, if it has just had its first check.
        first: Option<Box<FirstCheck>>,
        is_for_model: bool,
    },
    Do(JobVerb, JobId),
}

impl Change {
    /// Returns what to tell whoever asked.
    pub async fn apply(self, tx: &mut Tx) -> Result<String> {
        match self {
            Self::Save { mut job, to, asked_at, limited, first, is_for_model } => {
                if let Some(place) = to {
                    job.to = tx.upsert_chat(&place).await?.id;
                }
                let is_new = job.id.is_none();
                let stored = match job.id {
                    Some(id) => Some(stored(tx, id).await?),
                    None => None,
                };
                if limited && stored.as_ref().is_none_or(|old| old.state == JobState::Done) {
                    ensure!(
                        tx.count_jobs_of(job.person).await? < MEMBER_JOBS,
                        "a member can have {MEMBER_JOBS} jobs and watches; remove one first"
                    );
                }

                if let Some(old) = &stored {
                    job.state = old.state;
                    job.next_at = old.next_at;
                }
                let watch = Watch::of(&job)?;
                let is_pushed = watch.as_ref().is_some_and(Watch::is_pushed);
                // A run that is due stays due unless the timing itself changed.
                if is_pushed
                    || stored.is_none_or(|old| {
                        (old.schedule, old.zone, old.until)
                            != (job.schedule.clone(), job.zone, job.until)
                    })
                {
                    advance(&mut job, asked_at)?;
                }
                let job = match job.id {
                    Some(id) => {
                        let job = job.with_id(id);
                        tx.update_job(&job).await?;
                        job
                    }
                    None => tx.insert_job(job.with_id(())).await?,
                };
                let done = confirmation(tx, if is_new { "Added" } else { "Updated" }, &job).await?;
                let Some((first, watch)) = first.zip(watch) else { return Ok(done) };
                first.save(tx, &job, &watch).await?;
                let report = super::show::first_report(&first.report, &watch);
                let report = if is_for_model { text::as_data(&report) } else { report };
                Ok(format!("{done}\n{}", report))
            }
            Self::Do(verb, id) => act(tx, verb, id).await,
        }
    }
}

fn advance<Id>(job: &mut Job<Id>, now: Millis) -> Result<()> {
    match Watch::of(job)? {
        Some(watch) => watches::advance(job, &watch, now),
        None => job.advance(now),
    }
    Ok(())
}

async fn stored(tx: &mut Tx, id: JobId) -> Result<Job> {
    tx.job(id).await?.with_context(|| format!("job {id} has been removed"))
}

async fn act(tx: &mut Tx, verb: JobVerb, id: JobId) -> Result<String> {
    let mut job = stored(tx, id).await?;
    let now = time::now();
    ensure!(
        job.state != JobState::Done
            || matches!(verb, JobVerb::Remove | JobVerb::Run | JobVerb::Snooze),
        "job {id} has ended; update it with a new time to use it again"
    );
    match verb {
        JobVerb::Remove => {
            tx.remove_job(id).await?;
            Ok(format!("Removed job {id}."))
        }
        JobVerb::Pause => {
            job.pause();
            tx.update_job(&job).await?;
            Ok(format!("Paused job {id}."))
        }
        JobVerb::Resume => {
            if job.state == JobState::Paused {
                job.state = JobState::Active;
                job.failures = 0;
                match job.schedule {
                    // If its time passed during the pause, it comes now and is marked late.
                    Schedule::Once(at) => job.next_at = Some(at),
                    _ => advance(&mut job, now)?,
                }
                tx.update_job(&job).await?;
            }
            confirmation(tx, "Resumed", &job).await
        }
        JobVerb::Snooze if job.is_watch() => {
            ensure!(job.state == JobState::Active, "job {id} is silent already");
            job.next_at = job.next_at.max(Some(now + HOUR));
            tx.update_job(&job).await?;
            Ok(format!("Snoozed job {id} for an hour. What changes meanwhile is told afterwards."))
        }
        JobVerb::Snooze => {
            // One more run of the job itself, so that pressing twice does not remind twice.
            let again = now + 10 * MINUTE;
            job.next_at = Some(job.next_at.map_or(again, |next| next.min(again)));
            if job.state == JobState::Done {
                job.state = JobState::Active;
            }
            tx.update_job(&job).await?;
            Ok(format!(
                "Snoozed: I will remind you again at {}.",
                time::show(job.next_at.unwrap_or(again), job.zone)
            ))
        }
        JobVerb::Run => {
            ensure!(
                !Watch::of(&job)?.is_some_and(|it| it.is_pushed()),
                "job {id} runs when its address is called"
            );
            ensure!(job.is_watch() || !tx.is_running(id).await?, "job {id} is running already");
            job.next_at = Some(job.next_at.map_or(now, |due| due.min(now)));
            tx.update_job(&job).await?;
            Ok(format!("Job {id} will run now."))
        }
    }
}
