//! Which jobs someone can see, and which they can change.

use anyhow::Result;

use super::{
    JobError,
    error::{JobResult, forbid_unless},
};
use crate::{
    domain::{ChatId, Job, Origin},
    errors::{bail, ensure},
    store,
    store::{Db, Store},
    watches::Watch,
};

#[derive(Clone, Copy)]
pub enum Actor<'a> {
    /// Someone in a chat, who sees that chat's jobs.
    InChat(&'a Origin),
    /// Whoever has the command line or the dashboard, who sees all.
    Operator,
}

impl Actor<'_> {
    pub(super) fn chat(self) -> Option<ChatId> {
        match self {
            Self::InChat(origin) => Some(origin.chat.id),
            Self::Operator => None,
        }
    }

    /// A member sees every watch of the chat, but only their own reminders and tasks.
    fn sees(self, job: &Job) -> bool {
        match self {
            // Its maker can also press a job's buttons in the chat that it delivers to.
            Self::InChat(origin) => {
                let here = origin.chat.id;
                (job.chat == here && (job.is_watch() || self.may_change(job)))
                    || (job.to == here && origin.has_made(job))
            }
            Self::Operator => true,
        }
    }

    pub(super) fn may_change(self, job: &Job) -> bool {
        match self {
            Self::InChat(origin) => origin.is_owner() || origin.person == job.person,
            Self::Operator => true,
        }
    }
}

/// The active and paused jobs that `actor` sees.
pub async fn all(db: &mut Db, actor: Actor<'_>) -> Result<Vec<Job>> {
    let mut jobs = db.jobs(actor.chat()).await?;
    jobs.retain(|job| actor.sees(job));
    Ok(jobs)
}

/// `which` is a job's id or its name.
pub async fn find(db: &mut Db, actor: Actor<'_>, which: &str) -> JobResult<Job> {
    let found = match which.trim().trim_start_matches('#').parse() {
        Ok(id) => db.job(id).await?,
        Err(_) => {
            let mut named = all(db, actor).await?;
            named.retain(|job| is_named(job, which));
            ensure!(
                named.len() < 2,
                "several jobs are called `{which}`; use the number from the list"
            );
            named.pop()
        }
    };
    if let Some(job) =
        found.as_ref().filter(|job| Some(job.chat) == actor.chat() && !actor.sees(job))
    {
        check_may_change(actor, job)?;
    }
    found.filter(|job| actor.sees(job)).ok_or_else(|| JobError::NotFound(which.to_owned()))
}

pub fn is_named(job: &Job, name: &str) -> bool {
    let bare = |name: &str| name.trim_matches([' ', '"', '“', '”']).to_lowercase();
    bare(&job.name) == bare(name)
}

pub async fn find_to_change(db: &mut Db, actor: Actor<'_>, which: &str) -> JobResult<Job> {
    let job = find(db, actor, which).await?;
    check_may_change(actor, &job).map(|()| job)
}

pub fn check_may_change(actor: Actor<'_>, job: &Job) -> JobResult<()> {
    let why = format!("job {} is someone else's; only they or an owner can change it", job.id);
    forbid_unless(actor.may_change(job), why)
}

/// The job that an edit is for, or `None` if it names none and so adds one.
pub async fn find_to_edit(
    store: &Store,
    origin: &Origin,
    which: Option<&str>,
) -> JobResult<Option<Job>> {
    let Some(which) = which else { return Ok(None) };
    let job = find_to_change(&mut store.read().await?, Actor::InChat(origin), which).await?;
    let why = format!("job {} can be edited only where it was made", job.id);
    forbid_unless(job.chat == origin.chat.id, why)?;
    check_readable(&job)?;
    Ok(Some(job))
}

pub fn check_readable(job: &Job) -> Result<()> {
    let Err(why) = Watch::of(job) else { return Ok(()) };
    bail!("job {} cannot be read ({}); remove it and add it again", job.id, store::explain(&why))
}
