//! What can be done to a job without editing it.

use anyhow::Result;

use super::lookup::check_readable;
use crate::{
    domain::{Action, Job, JobId, JobState, JobVerb},
    errors::ensure,
    store::Tx,
    time,
    time::{HOUR, MINUTE, Millis, Schedule},
    watches,
    watches::Watch,
};

const REMINDER_SNOOZE: Millis = 10 * MINUTE;
const WATCH_SNOOZE: Millis = HOUR;

/// Resumes a job whose pause was to last until `now` at most.
pub async fn end_pause(tx: &mut Tx, id: JobId, now: Millis) -> Result<()> {
    let Some(mut job) = tx.job(id).await? else { return Ok(()) };
    Watch::of(&job)?;
    if job.resume_at.is_none_or(|at| at > now) {
        return Ok(());
    }
    resume(&mut job, now)?;
    tx.update_job(&job).await
}

fn resume(job: &mut Job, now: Millis) -> Result<()> {
    job.resume_at = None;
    if job.state != JobState::Paused {
        return Ok(());
    }
    job.state = JobState::Active;
    job.failures = 0;
    match job.schedule {
        // If its time passed during the pause, it comes now and is marked late.
        Schedule::Once(at) => job.next_at = Some(at),
        Schedule::Every { .. } | Schedule::Calendar(_) | Schedule::Cron(_) => advance(job, now)?,
    }
    Ok(())
}

pub fn advance<Id>(job: &mut Job<Id>, now: Millis) -> Result<()> {
    match Watch::of(job)? {
        Some(watch) => watches::advance(job, &watch, now),
        None => job.advance(now),
    }
    Ok(())
}

pub async fn act(tx: &mut Tx, verb: JobVerb, job: &mut Job) -> Result<()> {
    let id = job.id;
    let now = time::now();
    ensure!(
        job.state != JobState::Done || !matches!(verb, JobVerb::Pause | JobVerb::Resume),
        "job {id} has ended; update it with a new time to use it again"
    );
    if !matches!(verb, JobVerb::Remove | JobVerb::Pause) {
        check_readable(job)?;
    }
    match verb {
        JobVerb::Pause if matches!(job.action, Action::Unreadable(_)) => {
            job.pause();
            return tx.pause_job(id).await.map(drop);
        }
        JobVerb::Remove => {
            for turn in tx.turns_of_job(id).await? {
                tx.stop(turn).await?;
            }
            return tx.remove_job(id).await;
        }
        JobVerb::Pause => job.pause(),
        JobVerb::Resume => resume(job, now)?,
        JobVerb::Snooze if job.is_watch() => {
            ensure!(
                !is_pushed(job)?,
                "job {id} speaks whenever it is called; write /jobs pause {id} for 1h"
            );
            ensure!(job.state == JobState::Active, "job {id} is silent already");
            job.next_at = job.next_at.max(Some(now + WATCH_SNOOZE));
        }
        JobVerb::Snooze => {
            // One more run of the job itself, so that pressing twice does not remind twice.
            run_by(job, now + REMINDER_SNOOZE);
            if job.state == JobState::Done {
                job.state = JobState::Active;
            }
        }
        JobVerb::Run => {
            ensure!(!is_pushed(job)?, "job {id} runs when its address is called");
            ensure!(job.is_watch() || !tx.is_running(id).await?, "job {id} is running already");
            run_by(job, now);
        }
    }
    tx.update_job(job).await
}

fn is_pushed(job: &Job) -> Result<bool> {
    Ok(Watch::of(job)?.is_some_and(|watch| watch.is_pushed()))
}

fn run_by(job: &mut Job, latest: Millis) {
    job.next_at = Some(job.next_at.map_or(latest, |next| next.min(latest)));
}
