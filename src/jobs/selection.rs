//! The jobs that someone means: one by its id or name, or several by their ids, a tag or `all`.

use super::{Actor, JobError, error::JobResult, lookup};
use crate::{
    domain::{Job, JobId},
    errors::{bail, ensure},
    store::Db,
    watches::Watch,
};

pub enum Selection {
    One(Box<Job>),
    /// Each was named.
    Listed(Vec<Job>),
    /// Those of a tag, or all.
    Group(Vec<Job>),
}

impl Selection {
    pub fn into_jobs(self) -> Vec<Job> {
        match self {
            Self::One(job) => vec![*job],
            Self::Listed(jobs) | Self::Group(jobs) => jobs,
        }
    }
}

/// It is never empty.
pub async fn select(db: &mut Db, actor: Actor<'_>, what: &str) -> JobResult<Selection> {
    let what = what.trim();
    let words = what.split([' ', ',']).filter(|word| !["", "and"].contains(word));
    let ids: Option<Vec<JobId>> = words.map(|it| it.trim_start_matches('#').parse().ok()).collect();
    let named = match (ids.as_deref(), lookup::find(db, actor, what).await) {
        (Some([_]), found) => return found.map(|job| Selection::One(Box::new(job))),
        (Some(ids @ [_, ..]), Err(JobError::NotFound(_))) => return listed(db, actor, ids).await,
        (_, Err(JobError::NotFound(_))) => None,
        (_, found) => Some(found?),
    };
    let mut group = lookup::all(db, actor).await?;
    if !what.eq_ignore_ascii_case("all") || named.is_some() {
        group.retain(|job| has_tag(job, what));
    }
    match named {
        Some(job) if group.is_empty() => return Ok(Selection::One(Box::new(job))),
        Some(job) => ensure!(
            group.contains(&job),
            "`{what}` is both a tag and the name of job {}; use ids, or rename that job",
            job.id
        ),
        None if group.is_empty() => return Err(JobError::NotFound(what.to_owned())),
        None => {}
    }
    Ok(Selection::Group(group))
}

async fn listed(db: &mut Db, actor: Actor<'_>, ids: &[JobId]) -> JobResult<Selection> {
    let mut jobs = Vec::new();
    for id in ids {
        match lookup::find(db, actor, &id.to_string()).await {
            Err(JobError::NotFound(_)) => bail!("there is no job {id} here, so nothing was done"),
            job => jobs.push(job?),
        }
    }
    jobs.sort_by_key(|job| job.id);
    jobs.dedup();
    Ok(Selection::Listed(jobs))
}

fn has_tag(job: &Job, tag: &str) -> bool {
    let watch = Watch::of(job).into_iter().flatten();
    watch.filter_map(|watch| watch.options.tags).any(|tags| tags.contains(tag))
}
