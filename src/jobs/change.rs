//! Changes to jobs that have been checked, and applying them.

use anyhow::Result;

use super::{
    Actor, JobError, JobView,
    draft::{Caveat, Draft},
    error::JobResult,
    lookup,
    selection::{Selection, select},
    verbs::{Deed, act, advance},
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
    Do(Deed, JobId),
    /// With whether they are a whole group, and not each named.
    DoEach(Deed, Vec<JobId>, bool),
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
    /// The jobs that it was done to, and those that were left as they were, with the reason.
    DidEach(JobVerb, Vec<JobView>, Vec<(JobId, String)>),
}

impl From<Draft> for Change {
    fn from(draft: Draft) -> Self {
        Self(Step::Save(Box::new(draft)))
    }
}

/// `what` is an id, a name, several ids, a tag or `all`.
pub async fn prepare_verb(
    db: &mut Db,
    actor: Actor<'_>,
    verb: JobVerb,
    what: &str,
) -> JobResult<Change> {
    prepare(select(db, actor, what).await?, actor, |_| Ok(Deed { verb, end: None }))
}

/// A pause or a snooze with an end, which is a time or a length.
pub async fn prepare_timed(
    db: &mut Db,
    actor: Actor<'_>,
    verb: JobVerb,
    what: &str,
    end: &str,
) -> JobResult<Change> {
    ensure!(
        matches!(verb, JobVerb::Pause | JobVerb::Snooze),
        "only a pause or a snooze has an end; write /jobs {verb} {what}"
    );
    let deed =
        |job: &Job| Ok(Deed { verb, end: Some(time::parse_moment(end, time::now(), job.zone)?) });
    prepare(select(db, actor, what).await?, actor, deed)
}

/// `deed` is given the first of the jobs.
fn prepare(
    selection: Selection,
    actor: Actor<'_>,
    deed: impl Fn(&Job) -> Result<Deed>,
) -> JobResult<Change> {
    let is_one = matches!(selection, Selection::One(_));
    let is_a_group = matches!(selection, Selection::Group(_));
    let mut jobs = selection.into_jobs();
    jobs.retain(|job| !is_a_group || actor.may_change(job));
    jobs.iter().try_for_each(|job| lookup::check_may_change(actor, job))?;
    let none = || JobError::Forbidden("none of those jobs is yours to change".to_owned());
    let first = jobs.first().ok_or_else(none)?;
    let deed = deed(first)?;
    let ids = jobs.iter().map(|job| job.id).collect();
    Ok(Change(if is_one { Step::Do(deed, first.id) } else { Step::DoEach(deed, ids, is_a_group) }))
}

impl Change {
    pub(super) fn into_draft(self) -> Option<Draft> {
        match self.0 {
            Step::Save(draft) => Some(*draft),
            Step::Do(..) | Step::DoEach(..) => None,
        }
    }

    pub async fn apply(self, tx: &mut Tx) -> JobResult<Outcome> {
        match self.0 {
            Step::Save(draft) => {
                let caveat = draft.caveat.clone();
                let mut outcome = Box::pin(save(tx, *draft)).await?;
                if let Outcome::Added { view, twin, .. } = &mut outcome {
                    *twin = twin_of(tx, &view.job).await?;
                }
                Ok(outcome.with(caveat))
            }
            Step::Do(deed, id) => Box::pin(do_to_one(tx, deed, id)).await,
            Step::DoEach(deed, ids, is_a_group) => do_to_each(tx, deed, &ids, is_a_group).await,
        }
    }
}

impl Outcome {
    /// The job as it now is, if it is about only one.
    pub fn view(&self) -> Option<&JobView> {
        match self {
            Self::Added { view, .. }
            | Self::Updated(view, _)
            | Self::Unchanged(view)
            | Self::Did(_, view)
            | Self::Removed(view, _) => Some(view),
            Self::But(outcome, _) => outcome.view(),
            Self::DidEach(..) => None,
        }
    }

    fn with(self, caveat: Option<Caveat>) -> Self {
        match caveat {
            Some(caveat) => Self::But(Box::new(self), caveat),
            None => self,
        }
    }
}

async fn do_to_one(tx: &mut Tx, deed: Deed, id: JobId) -> JobResult<Outcome> {
    let old = reread(tx, id).await?;
    let mut job = old.clone();
    let unfinished = tx.turns_of_job(id).await?.len();
    let orphans: Vec<JobId> = tx.dependents(id).await?.into_iter().map(|(id, _)| id).collect();
    act(tx, deed, &mut job).await?;
    let is_unchanged = job == old;
    let view = JobView::of(tx, job).await?;
    let orphans = (!orphans.is_empty()).then_some(Caveat::Orphans(orphans));
    Ok(match deed.verb {
        JobVerb::Pause | JobVerb::Resume if is_unchanged => Outcome::Unchanged(view),
        JobVerb::Remove if unfinished > 0 => Outcome::Removed(view, unfinished).with(orphans),
        JobVerb::Remove => Outcome::Did(deed.verb, view).with(orphans),
        verb => Outcome::Did(verb, view),
    })
}

async fn do_to_each(
    tx: &mut Tx,
    deed: Deed,
    ids: &[JobId],
    is_a_group: bool,
) -> JobResult<Outcome> {
    let mut done = Vec::new();
    let mut left = Vec::new();
    for id in ids {
        let Some(mut job) = tx.job(*id).await? else { continue };
        // The end of a group's maintenance must not wake what was paused for longer.
        let sleeps_on =
            job.state == JobState::Paused && job.resume_at.is_none_or(|at| Some(at) > deed.end);
        if is_a_group && deed.verb == JobVerb::Pause && deed.end.is_some() && sleeps_on {
            left.push((*id, "it is paused for longer".to_owned()));
            continue;
        }
        let old = job.clone();
        match act(tx, deed, &mut job).await.map_err(JobError::from) {
            Ok(()) if deed.verb == JobVerb::Resume && job == old => {}
            Ok(()) => done.push(JobView::of(tx, job).await?),
            Err(JobError::Invalid(why)) => left.push((*id, format!("{why:#}"))),
            Err(error) => return Err(error),
        }
    }
    Ok(Outcome::DidEach(deed.verb, done, left))
}

async fn reread(tx: &mut Tx, id: JobId) -> JobResult<Job> {
    tx.job(id).await?.ok_or_else(|| JobError::NotFound(id.to_string()))
}

pub(super) async fn save(tx: &mut Tx, draft: Draft) -> JobResult<Outcome> {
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
        job.snoozed_until = old.snoozed_until;
        job.acknowledged_at = old.acknowledged_at;
        if (Job { failures: old.failures, ..job.clone().with_id(old.id) }) == *old {
            return Ok(Outcome::Unchanged(JobView::of(tx, old.clone()).await?));
        }
    }
    let watch = Watch::of(&job)?;
    let keeps_its_timing = old.as_ref().is_some_and(|old| {
        old.schedule == job.schedule && old.zone == job.zone && old.until == job.until
    });
    let earlier = old.as_ref().map(Watch::of).transpose()?.flatten();
    // A run that is due stays due, and so does a heartbeat, unless the timing itself changed.
    let is_pushed = [&watch, &earlier].into_iter().flatten().any(Watch::is_pushed);
    if !keeps_its_timing || (is_pushed && first_check.is_some()) {
        let asked_for = old.as_ref().filter(|_| !is_pushed).and_then(run_asked_for);
        advance(&mut job, asked_at)?;
        job.next_at = asked_for.or(job.next_at);
    } else if let (Some(watch), Some(earlier), None) = (&watch, &earlier, &first_check) {
        watches::follow_an_edit(&mut job, watch, earlier, asked_at);
    }
    if job.state == JobState::Active && first_check.as_ref().is_some_and(|it| it.is_due_again) {
        // Runs are listed by when they were due, and this one follows the first check.
        job.next_at = Some(time::now());
    }
    let mut job = match &old {
        Some(old) => {
            let job = job.with_id(old.id);
            tx.update_job(&job).await?;
            job
        }
        None => tx.insert_job(job.with_id(())).await?,
    };
    if let Some(watch) = &watch {
        tx.set_parent(job.id, watch.options.depends_on).await?;
    }
    match (&first_check, &watch) {
        (Some(first_check), Some(watch)) => {
            first_check.save(tx, &job, watch, earlier.as_ref()).await?;
        }
        (None, Some(_)) => watches::read_afresh(tx, job.id).await?,
        (_, None) => {}
    }
    if let Some(watch) = watch.as_ref().filter(|watch| watch.options.repeat.is_some()) {
        watches::plan_repeat(tx, &mut job, watch).await?;
    }
    let report = first_check.map(|check| check.report);
    let view = JobView::of(tx, job).await?;
    Ok(match old {
        Some(_) => Outcome::Updated(view, report),
        None => Outcome::Added { view, report, twin: None },
    })
}

/// A run that is due, and is none of its schedule's.
fn run_asked_for(job: &Job) -> Option<Millis> {
    job.next_at.filter(|at| *at <= time::now() && job.runs_after(at - 1).next() != Some(*at))
}

/// Watches are twins if they look for the same thing, and other jobs if one person has them run together.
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
            Watch::from_json(json).is_ok_and(|it| it.reads_like(watch) && it.judges_like(watch))
        }
        _ => {
            other.person == job.person && other.action == job.action && timing(other) == timing(job)
        }
    };
    Ok(db.jobs_like(job, &part).await?.into_iter().find(is_twin).map(|other| other.id))
}
