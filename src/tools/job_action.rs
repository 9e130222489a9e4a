//! The `action` argument, which means the same for every kind of job.

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Output, StoreChange, ToolResult};
use crate::{
    access,
    domain::{Job, JobVerb},
    jobs,
};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobAction {
    Add,
    Update,
    List,
    Remove,
    Pause,
    Resume,
    Run,
}

/// The only action that fits the arguments that are `given`. A new job needs one argument from
/// each list in `needed`.
pub fn implied(given: &[&str], needed: &[&[&str]]) -> Option<&'static str> {
    let is_whole = needed.iter().all(|choices| choices.iter().any(|name| given.contains(name)));
    match given {
        [] => Some("list"),
        _ if !given.contains(&"id") => Some("add"),
        // An id alone could be for anything, and a model may invent an id for a new job.
        ["id"] => None,
        _ if is_whole => None,
        _ => Some("update"),
    }
}

/// A job that delivers elsewhere reaches beyond this chat each time it runs.
pub async fn may_deliver(
    cx: &Context,
    old: Option<&Job>,
    to: Option<&str>,
    what: String,
) -> ToolResult<()> {
    let place = match (to, old) {
        (Some(to), _) => access::destination(&cx.app, &cx.origin, to).await?,
        (None, Some(old)) => cx.app.store.read().await?.chat(old.to).await?.place,
        (None, None) => return Ok(()),
    };
    if place.address == cx.origin.chat.place.address {
        return Ok(());
    }
    cx.require_approval_in_group(|| {
        format!("Deliver to {} ({}): {what}", place.name, place.address)
    })
}

pub enum Step {
    Done(Output),
    /// The tool has a job to draft, from this one if it is an update.
    Save(Option<Job>),
}

impl JobAction {
    pub async fn begin(self, id: Option<&str>, cx: &Context) -> Result<Step> {
        let origin = Some(&cx.origin);
        let mut db = cx.app.store.read().await?;
        let verb = match (self, id) {
            (Self::Add, _) => return Ok(Step::Save(None)),
            (Self::List, None) => {
                return Ok(Step::Done(jobs::list(&mut db, Some(cx.origin.chat.id)).await?.into()));
            }
            (Self::List, Some(id)) => {
                let job = jobs::find(&mut db, origin, id).await?;
                return Ok(Step::Done(jobs::explain(&mut db, &job).await?.into()));
            }
            (Self::Update, _) => None,
            (Self::Remove, _) => Some(JobVerb::Remove),
            (Self::Pause, _) => Some(JobVerb::Pause),
            (Self::Resume, _) => Some(JobVerb::Resume),
            (Self::Run, _) => Some(JobVerb::Run),
        };
        let id = id.context("give the job's id; action list shows them")?;
        let job = jobs::find_own(&mut db, origin, id).await?;
        Ok(match verb {
            Some(verb) => {
                Step::Done(Output::Change(StoreChange::Job(jobs::Change::Do(verb, job.id))))
            }
            None => Step::Save(Some(job)),
        })
    }
}
