//! Jobs as they are shown, with all that it takes to describe them.

use std::collections::{HashMap, hash_map};

use anyhow::Result;

use super::{Actor, error::JobResult, lookup};
use crate::{
    domain::{Action, Address, Chat, Job},
    store,
    store::{Db, Run},
    watches::{Latest, Watch},
};

/// More than a job keeps.
const MOST_RUNS: i64 = 200;

#[derive(Clone, Debug)]
pub struct JobView {
    pub job: Job,
    pub kind: JobKind,
    /// The chat where it was made.
    pub home: Address,
    /// The chat that it delivers to.
    pub to: Address,
    /// The name of the chat that it delivers to, if that is another.
    pub audience: Option<String>,
    pub latest: Latest,
}

#[derive(Clone, Debug)]
pub enum JobKind {
    Reminder(String),
    Task(String),
    Watch(Box<Watch>),
    /// A stored job that cannot be read, and why. It can still be listed and removed.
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
        let memory = db.job_memory(job.id).await?;
        Ok(Self::new(job, &home, &audience, memory.as_deref()))
    }

    fn new(job: Job, home: &Chat, audience: &Chat, memory: Option<&str>) -> Self {
        let read = |json| {
            let watch = Watch::from_json(json)?;
            let latest = memory.map(|it| Latest::of(&watch, it)).transpose()?;
            anyhow::Ok((JobKind::Watch(Box::new(watch)), latest.unwrap_or_default()))
        };
        let (kind, latest) = match &job.action {
            Action::Say(text) => (JobKind::Reminder(text.clone()), Latest::default()),
            Action::Task(text) => (JobKind::Task(text.clone()), Latest::default()),
            Action::Unreadable(why) => (JobKind::Unreadable(why.clone()), Latest::default()),
            Action::Watch(json) => read(json).unwrap_or_else(|why| {
                (JobKind::Unreadable(store::explain(&why)), Latest::default())
            }),
        };
        let to = audience.place.address;
        let audience = (audience.id != home.id).then(|| audience.place.name.clone());
        Self { job, kind, home: home.place.address, to, audience, latest }
    }

    pub fn watch(&self) -> Option<&Watch> {
        match &self.kind {
            JobKind::Watch(watch) => Some(watch),
            JobKind::Reminder(_) | JobKind::Task(_) | JobKind::Unreadable(_) => None,
        }
    }

    pub fn tags(&self) -> &[String] {
        self.watch().and_then(|watch| watch.options.tags.as_ref()).map_or(&[], |tags| tags.all())
    }

    /// `tag` is as someone typed it.
    pub fn has_tag(&self, tag: &str) -> bool {
        self.watch()
            .and_then(|watch| watch.options.tags.as_ref())
            .is_some_and(|it| it.contains(tag))
    }

    pub fn has_name_or_tag(&self, what: &str) -> bool {
        lookup::is_named(&self.job, what) || self.has_tag(what)
    }

    pub fn is_pushed(&self) -> bool {
        self.watch().is_some_and(Watch::is_pushed)
    }
}

/// The active and paused jobs that `actor` sees.
pub async fn list(db: &mut Db, actor: Actor<'_>) -> JobResult<Vec<JobView>> {
    let jobs = lookup::all(db, actor).await?;
    views_of(db, actor, jobs).await
}

/// The jobs of every chat that have no more runs, newest first.
pub async fn ended(db: &mut Db) -> JobResult<Vec<JobView>> {
    let jobs = db.ended_jobs().await?;
    views_of(db, Actor::Operator, jobs).await
}

pub async fn views_of(db: &mut Db, actor: Actor<'_>, jobs: Vec<Job>) -> JobResult<Vec<JobView>> {
    let mut chats = HashMap::new();
    if actor.chat().is_none() {
        chats.extend(db.chats().await?.into_iter().map(|chat| (chat.id, chat)));
    }
    let mut views = Vec::new();
    let checkpoints: HashMap<_, _> = db.checkpoints(actor.chat()).await?.into_iter().collect();
    for job in jobs {
        for id in [job.chat, job.to] {
            if let hash_map::Entry::Vacant(unknown) = chats.entry(id) {
                unknown.insert(db.chat(id).await?);
            }
        }
        let home = &chats[&job.chat];
        let audience = &chats[&job.to];
        let memory = checkpoints.get(&job.id).map(String::as_str);
        views.push(JobView::new(job, home, audience, memory));
    }
    Ok(views)
}

/// One job, by its id or its name.
pub async fn view(db: &mut Db, actor: Actor<'_>, which: &str) -> JobResult<JobView> {
    let job = lookup::find(db, actor, which).await?;
    Ok(JobView::of(db, job).await?)
}

pub async fn explain(db: &mut Db, actor: Actor<'_>, which: &str) -> JobResult<Explanation> {
    let job = lookup::find(db, actor, which).await?;
    Ok(Explanation { runs: db.runs(job.id, MOST_RUNS).await?, view: JobView::of(db, job).await? })
}
