//! Changes to jobs that have been checked, and applying them.

use anyhow::Result;

use super::{
    Actor, JobError, JobView,
    draft::{Caveat, Draft},
    error::JobResult,
    lookup,
    verbs::{act, advance},
};
use crate::{
    domain::{Action, Job, JobId, JobState, JobVerb, Role},
    errors::ensure,
    store::{Db, Tx},
    time,
    time::Millis,
    watches,
    watches::{FirstReport, Watch},
};

const MEMBER_JOBS: i64 = 20;

/// Only the `prepare_` functions make one, so no caller can skip their checks.
#[derive(Clone, Debug)]
pub struct Change(Step);

#[derive(Clone, Debug)]
enum Step {
    Save(Box<Draft>),
    Do(JobVerb, JobId),
    PauseUntil(JobId, Millis),
}

pub enum Outcome {
    /// `twin` is an older job that does the same.
    Added {
        view: JobView,
        report: Option<FirstReport>,
        twin: Option<JobId>,
    },
    Updated(JobView, Option<FirstReport>),
    /// The job was already as it was asked to be.
    Unchanged(JobView),
    Did(JobVerb, JobView),
    But(Box<Outcome>, Caveat),
    /// With the number of its runs that the model had yet to finish.
    Removed(JobView, usize),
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

/// A pause that ends by itself. `until` is a time or a length.
pub async fn prepare_pause(
    db: &mut Db,
    actor: Actor<'_>,
    which: &str,
    until: &str,
) -> JobResult<Change> {
    let job = lookup::find_to_change(db, actor, which).await?;
    let end = time::parse_moment(until, time::now(), job.zone)?;
    Ok(Change(Step::PauseUntil(job.id, end)))
}

impl Change {
    pub async fn apply(self, tx: &mut Tx) -> JobResult<Outcome> {
        let (verb, id, resume_at) = match self.0 {
            Step::Save(draft) => {
                let caveat = draft.caveat;
                let saved = save(tx, *draft).await?;
                return Ok(match caveat {
                    Some(caveat) => Outcome::But(Box::new(saved), caveat),
                    None => saved,
                });
            }
            Step::Do(verb, id) => (verb, id, None),
            Step::PauseUntil(id, end) => (JobVerb::Pause, id, Some(end)),
        };
        let old = reread(tx, id).await?;
        let mut job = old.clone();
        if verb == JobVerb::Pause {
            job.resume_at = resume_at;
        }
        let unfinished = tx.turns_of_job(id).await?.len();
        act(tx, verb, &mut job).await?;
        let is_unchanged = job == old && matches!(verb, JobVerb::Pause | JobVerb::Resume);
        let view = JobView::of(tx, job).await?;
        Ok(match verb {
            _ if is_unchanged => Outcome::Unchanged(view),
            JobVerb::Remove if unfinished > 0 => Outcome::Removed(view, unfinished),
            _ => Outcome::Did(verb, view),
        })
    }
}

async fn reread(tx: &mut Tx, id: JobId) -> JobResult<Job> {
    tx.job(id).await?.ok_or_else(|| JobError::NotFound(id.to_string()))
}

async fn save(tx: &mut Tx, draft: Draft) -> JobResult<Outcome> {
    let Draft { mut job, to, asked_at, asked_by, first_check, .. } = draft;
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
        job.resume_at = old.resume_at;
        if (Job { failures: old.failures, ..job.clone().with_id(old.id) }) == *old {
            return Ok(Outcome::Unchanged(JobView::of(tx, old.clone()).await?));
        }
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
    match (&first_check, &watch) {
        (Some(first_check), Some(watch)) => {
            let earlier = old.as_ref().map(Watch::of).transpose()?.flatten();
            first_check.save(tx, &job, watch, earlier.as_ref()).await?;
        }
        (None, Some(_)) => watches::read_afresh(tx, job.id).await?,
        (_, None) => {}
    }
    let report = first_check.map(|check| check.report);
    if old.is_some() {
        return Ok(Outcome::Updated(JobView::of(tx, job).await?, report));
    }
    let twin = twin_of(tx, &job).await?;
    Ok(Outcome::Added { view: JobView::of(tx, job).await?, report, twin })
}

/// Watches are twins if they look for the same thing, and other jobs if they also run together.
async fn twin_of(db: &mut Db, job: &Job) -> Result<Option<JobId>> {
    let watch = Watch::of(job)?;
    let part = match &watch {
        Some(watch) => serde_json::to_string(&watch.source)?,
        None => serde_json::to_string(&job.action)?,
    };
    let now = time::now();
    let timing = |job: &Job| job.schedule.describe(now, job.zone);
    let is_twin = |other: &Job| match (&watch, &other.action) {
        (Some(watch), Action::Watch(json)) => {
            Watch::from_json(json).is_ok_and(|it| it.reads_like(watch))
        }
        _ => other.action == job.action && timing(other) == timing(job),
    };
    Ok(db.jobs_like(job, &part).await?.into_iter().find(is_twin).map(|other| other.id))
}
