//! Jobs as they are shown, with all that it takes to describe them.

use std::collections::{HashMap, hash_map};

use anyhow::Result;

use super::{Actor, error::JobResult, lookup};
use crate::{
    domain::{Action, Address, Chat, Job},
    store::{Db, Run},
    watches::Watch,
};

/// More than a job keeps.
const MOST_RUNS: i64 = 200;

#[derive(Clone, Debug)]
pub struct JobView {
    pub job: Job,
    pub kind: JobKind,
    /// The chat where it was made.
    pub home: Address,
    /// The name of the chat that it delivers to, if that is another.
    pub audience: Option<String>,
}

#[derive(Clone, Debug)]
pub enum JobKind {
    Reminder(String),
    Task(String),
    Watch(Box<Watch>),
    /// A stored watch that cannot be read, and why. It can still be listed and removed.
    Unreadable(String),
}

pub struct Explanation {
    pub view: JobView,
    /// Newest first.
    pub runs: Vec<Run>,
}

impl JobView {
    pub(super) async fn of(db: &mut Db, job: Job) -> Result<Self> {
        let home = db.chat(job.chat).await?;
        let audience = if job.to == job.chat { home.clone() } else { db.chat(job.to).await? };
        Ok(Self::new(job, &home, &audience))
    }

    fn new(job: Job, home: &Chat, audience: &Chat) -> Self {
        let kind = match &job.action {
            Action::Say(text) => JobKind::Reminder(text.clone()),
            Action::Task(text) => JobKind::Task(text.clone()),
            Action::Watch(json) => match Watch::from_json(json) {
                Ok(watch) => JobKind::Watch(Box::new(watch)),
                Err(why) => JobKind::Unreadable(format!("{why:#}")),
            },
        };
        let audience = (audience.id != home.id).then(|| audience.place.name.clone());
        Self { job, kind, home: home.place.address, audience }
    }

    pub fn watch(&self) -> Option<&Watch> {
        match &self.kind {
            JobKind::Watch(watch) => Some(watch),
            JobKind::Reminder(_) | JobKind::Task(_) | JobKind::Unreadable(_) => None,
        }
    }

    pub fn is_pushed(&self) -> bool {
        self.watch().is_some_and(Watch::is_pushed)
    }
}

/// The active and paused jobs that `actor` sees.
pub async fn list(db: &mut Db, actor: Actor<'_>) -> JobResult<Vec<JobView>> {
    let mut chats = HashMap::new();
    let mut views = Vec::new();
    for job in db.jobs(actor.chat()).await? {
        for id in [job.chat, job.to] {
            if let hash_map::Entry::Vacant(unknown) = chats.entry(id) {
                unknown.insert(db.chat(id).await?);
            }
        }
        let home = &chats[&job.chat];
        let audience = &chats[&job.to];
        views.push(JobView::new(job, home, audience));
    }
    Ok(views)
}

pub async fn explain(db: &mut Db, actor: Actor<'_>, which: &str) -> JobResult<Explanation> {
    let job = lookup::find(db, actor, which).await?;
    Ok(Explanation { runs: db.runs(job.id, MOST_RUNS).await?, view: JobView::of(db, job).await? })
}
