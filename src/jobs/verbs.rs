//! What can be done to a job without editing it.

use anyhow::Result;

use super::{JobView, lookup::check_readable};
use crate::{
    domain::{Action, Job, JobId, JobState, JobVerb},
    errors::ensure,
    store::Tx,
    time,
    time::{HOUR, MINUTE, Millis, Schedule},
    watches,
    watches::{Standing, Watch},
};

const REMINDER_SNOOZE: Millis = 10 * MINUTE;
const WATCH_SNOOZE: Millis = HOUR;

#[derive(Clone, Copy, Debug)]
pub struct Deed {
    pub verb: JobVerb,
    /// When a pause or a snooze is over.
    pub end: Option<Millis>,
}

/// Resumes a job whose pause was to last until `now` at most.
pub async fn end_pause(tx: &mut Tx, id: JobId, now: Millis) -> Result<()> {
    let Some(mut job) = tx.job(id).await? else { return Ok(()) };
    Watch::of(&job)?;
    if job.resume_at.is_none_or(|at| at > now) {
        return Ok(());
    }
    resume(&mut job, now)?;
    watches::count_again(tx, &job, now).await?;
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

pub async fn act(tx: &mut Tx, Deed { verb, end }: Deed, job: &mut Job) -> Result<()> {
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
        JobVerb::Pause => {
            job.pause();
            job.resume_at = end;
            if job.is_watch() {
                watches::stop_counting(tx, id, now).await?;
            }
        }
        JobVerb::Resume => {
            if job.is_watch() && job.snooze_after(now).is_some() {
                snooze_watch(tx, job, None).await?;
            }
            resume(job, now)?;
            watches::count_again(tx, job, now).await?;
        }
        JobVerb::Snooze if job.is_watch() => {
            ensure!(job.state == JobState::Active, "job {id} is silent already");
            snooze_watch(tx, job, Some(end.unwrap_or(now + WATCH_SNOOZE))).await?;
        }
        JobVerb::Snooze => {
            // A length that is chosen replaces the snooze before it.
            if end.is_some() && job.snooze_after(now).is_some_and(|at| job.next_at == Some(at)) {
                job.advance(now);
            }
            // One more run of the job itself, so that pressing twice does not remind twice.
            let again = end.unwrap_or(now + REMINDER_SNOOZE);
            run_by(job, again);
            job.snoozed_until = job.next_at;
            if job.state == JobState::Done {
                job.state = JobState::Active;
            }
        }
        JobVerb::Acknowledge if job.is_reminder() => {
            if job.snooze_after(now).is_some_and(|at| job.next_at == Some(at)) {
                job.advance(now);
            }
            job.snoozed_until = None;
        }
        JobVerb::Acknowledge => {
            let standing = JobView::of(tx, job.clone()).await?.latest.standing;
            let is_holding = matches!(standing, Standing::Holding { .. });
            ensure!(is_holding, "job {id} has nothing to acknowledge just now");
            job.acknowledged_at = Some(now);
        }
        JobVerb::Use => {
            watches::take_offer(tx, job).await?;
            run_by(job, now);
        }
        JobVerb::Run => {
            ensure!(!is_pushed(job)?, "job {id} runs when its address is called");
            ensure!(job.is_watch() || !tx.is_running(id).await?, "job {id} is running already");
            if job.is_watch() && job.snooze_after(now).is_some() {
                snooze_watch(tx, job, None).await?;
            }
            run_by(job, now);
        }
    }
    tx.update_job(job).await
}

/// Until `end`, a watch that fetches is not checked, and the notices of a push watch wait.
async fn snooze_watch(tx: &mut Tx, job: &mut Job, end: Option<Millis>) -> Result<()> {
    let now = time::now();
    if let Some(earlier) = std::mem::replace(&mut job.snoozed_until, end) {
        tx.move_alerts(job.id, earlier, end.unwrap_or(now)).await?;
    }
    if job.state == JobState::Active && !is_pushed(job)? {
        let usual = job.runs_after(now).next();
        job.next_at = usual.max(end).or(job.next_at);
        watches::stop_counting(tx, job.id, now).await?;
    }
    Ok(())
}

fn is_pushed(job: &Job) -> Result<bool> {
    Ok(Watch::of(job)?.is_some_and(|watch| watch.is_pushed()))
}

fn run_by(job: &mut Job, latest: Millis) {
    job.next_at = Some(job.next_at.map_or(latest, |next| next.min(latest)));
}
