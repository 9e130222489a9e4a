//! Changes to jobs that have been checked, and applying them.

use anyhow::Result;

use super::{Actor, JobError, JobView, draft::Draft, error::JobResult, lookup};
use crate::{
    domain::{Job, JobId, JobState, JobVerb, Role},
    errors::ensure,
    store::{Db, Tx},
    time,
    time::{HOUR, MINUTE, Millis, Schedule},
    watches,
    watches::{FirstReport, Watch},
};

const MEMBER_JOBS: i64 = 20;
const REMINDER_SNOOZE: Millis = 10 * MINUTE;
const WATCH_SNOOZE: Millis = HOUR;

/// Only the `prepare_` functions make one, so no caller can skip their checks.
#[derive(Clone, Debug)]
pub struct Change(Step);

#[derive(Clone, Debug)]
enum Step {
    Save(Box<Draft>),
    Do(JobVerb, JobId),
}

pub enum Outcome {
    Added(JobView, Option<FirstReport>),
    Updated(JobView, Option<FirstReport>),
    Did(JobVerb, JobView),
}

impl From<Draft> for Change {
    fn from(draft: Draft) -> Self {
        Self(Step::Save(Box::new(draft)))
    }
}

pub async fn prepare_verb(
    db: &mut Db,
    actor: Actor<'_>,
    verb: JobVerb,
    which: &str,
) -> JobResult<Change> {
    Ok(Change(Step::Do(verb, lookup::find_to_change(db, actor, which).await?.id)))
}

impl Change {
    pub async fn apply(self, tx: &mut Tx) -> JobResult<Outcome> {
        match self.0 {
            Step::Save(draft) => save(tx, *draft).await,
            Step::Do(verb, id) => {
                let mut job = reread(tx, id).await?;
                act(tx, verb, &mut job).await?;
                Ok(Outcome::Did(verb, JobView::of(tx, job).await?))
            }
        }
    }
}

async fn reread(tx: &mut Tx, id: JobId) -> JobResult<Job> {
    tx.job(id).await?.ok_or_else(|| JobError::NotFound(id.to_string()))
}

async fn save(tx: &mut Tx, draft: Draft) -> JobResult<Outcome> {
    let Draft { mut job, to, asked_at, asked_by, first_check } = draft;
    if let Some(place) = to {
        job.to = tx.upsert_chat(&place).await?.id;
    }
    let old = match job.id {
        Some(id) => Some(reread(tx, id).await?),
        None => None,
    };
    if asked_by == Role::Member && old.as_ref().is_none_or(|old| old.state == JobState::Done) {
        ensure!(
            tx.count_jobs_of(job.person).await? < MEMBER_JOBS,
            "a member can have {MEMBER_JOBS} jobs and watches; remove one first"
        );
    }
    if let Some(old) = &old {
        job.state = old.state;
        job.next_at = old.next_at;
    }
    let watch = Watch::of(&job)?;
    let keeps_its_timing = old.as_ref().is_some_and(|old| {
        old.schedule == job.schedule && old.zone == job.zone && old.until == job.until
    });
    // A run that is due stays due unless the timing itself changed.
    if !keeps_its_timing || watch.as_ref().is_some_and(Watch::is_pushed) {
        advance(&mut job, asked_at)?;
    }
    let job = match &old {
        Some(old) => {
            let job = job.with_id(old.id);
            tx.update_job(&job).await?;
            job
        }
        None => tx.insert_job(job.with_id(())).await?,
    };
    if let Some((first_check, watch)) = first_check.as_ref().zip(watch) {
        first_check.save(tx, &job, &watch).await?;
    }
    let view = JobView::of(tx, job).await?;
    let report = first_check.map(|check| check.report);
    Ok(if old.is_some() { Outcome::Updated(view, report) } else { Outcome::Added(view, report) })
}

fn advance<Id>(job: &mut Job<Id>, now: Millis) -> Result<()> {
    match Watch::of(job)? {
        Some(watch) => watches::advance(job, &watch, now),
        None => job.advance(now),
    }
    Ok(())
}

async fn act(tx: &mut Tx, verb: JobVerb, job: &mut Job) -> Result<()> {
    let id = job.id;
    let now = time::now();
    ensure!(
        job.state != JobState::Done || !matches!(verb, JobVerb::Pause | JobVerb::Resume),
        "job {id} has ended; update it with a new time to use it again"
    );
    match verb {
        JobVerb::Remove => return tx.remove_job(id).await,
        JobVerb::Pause => job.pause(),
        JobVerb::Resume if job.state != JobState::Paused => return Ok(()),
        JobVerb::Resume => {
            job.state = JobState::Active;
            job.failures = 0;
            match job.schedule {
                // If its time passed during the pause, it comes now and is marked late.
                Schedule::Once(at) => job.next_at = Some(at),
                _ => advance(job, now)?,
            }
        }
        JobVerb::Snooze if job.is_watch() => {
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
            let is_pushed = Watch::of(job)?.is_some_and(|watch| watch.is_pushed());
            ensure!(!is_pushed, "job {id} runs when its address is called");
            ensure!(job.is_watch() || !tx.is_running(id).await?, "job {id} is running already");
            run_by(job, now);
        }
    }
    tx.update_job(job).await
}

fn run_by(job: &mut Job, latest: Millis) {
    job.next_at = Some(job.next_at.map_or(latest, |next| next.min(latest)));
}
