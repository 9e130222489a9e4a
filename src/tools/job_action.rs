//! The `action` argument, which means the same for every kind of job.

use anyhow::Context as _;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Output, StoreChange, ToolResult};
use crate::{
    domain::JobVerb,
    jobs,
    jobs::{Actor, prose},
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

/// Whether `key` has no effect with `action`.
pub fn unused(action: &str, key: &str) -> bool {
    match (action, key) {
        ("add", "id") => true,
        ("add" | "update", _) | (_, "action" | "id") | ("pause", "until") => false,
        _ => true,
    }
}

pub enum Step<'a> {
    Done(Output),
    /// The tool has a job to add, or the one with this id to edit.
    Save(Option<&'a str>),
}

impl JobAction {
    /// Carries out the actions that are the same for every kind of job.
    pub async fn begin<'a>(
        self,
        id: Option<&'a str>,
        until: Option<&str>,
        cx: &Context,
    ) -> ToolResult<Step<'a>> {
        let actor = Actor::InChat(&cx.origin);
        let mut db = cx.app.store.read().await?;
        let needed_id = || id.context("give the job's id; action list shows them");
        let verb = match self {
            Self::Add => return Ok(Step::Save(None)),
            Self::Update => return Ok(Step::Save(Some(needed_id()?))),
            Self::List => {
                let text = match id {
                    Some(id) => prose::explanation(&jobs::explain(&mut db, actor, id).await?),
                    None => prose::list(&jobs::list(&mut db, actor).await?, actor),
                };
                return Ok(Step::Done(text.into()));
            }
            Self::Remove => JobVerb::Remove,
            Self::Pause => JobVerb::Pause,
            Self::Resume => JobVerb::Resume,
            Self::Run => JobVerb::Run,
        };
        let change = match until.filter(|_| verb == JobVerb::Pause) {
            Some(until) => jobs::prepare_timed(&mut db, actor, verb, needed_id()?, until).await?,
            None => jobs::prepare_verb(&mut db, actor, verb, needed_id()?).await?,
        };
        Ok(Step::Done(Output::from(StoreChange::Job(change))))
    }
}
