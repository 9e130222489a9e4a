//! `lapwing jobs`.

use anyhow::Result;
use clap::Subcommand;

use crate::{
    config::{Config, Home},
    domain::JobVerb,
    jobs,
    jobs::{Actor, prose},
    store::Store,
};

#[derive(Subcommand)]
pub enum Action {
    /// List the jobs with their state and next run (the default)
    List,
    /// Show a job's last runs, and why each did or did not notify
    Explain { id: String },
    /// Stop a job until it is resumed. This and the next three also take a tag, or `all`
    Pause { id: String },
    /// Let a paused job run again
    Resume { id: String },
    /// Run a job now
    Run { id: String },
    /// Delete a job and its runs
    Remove { id: String },
}

pub async fn run(home: &Home, action: Option<Action>) -> Result<String> {
    let store = Store::open(home, Config::load(home)?.database.as_ref()).await?;
    let (verb, id) = match action.unwrap_or(Action::List) {
        Action::List => {
            let views = jobs::list(&mut store.read().await?, Actor::Operator).await?;
            return Ok(prose::list(&views, Actor::Operator));
        }
        Action::Explain { id } => {
            let explanation = jobs::explain(&mut store.read().await?, Actor::Operator, &id).await?;
            return Ok(prose::explanation(&explanation));
        }
        Action::Pause { id } => (JobVerb::Pause, id),
        Action::Resume { id } => (JobVerb::Resume, id),
        Action::Run { id } => (JobVerb::Run, id),
        Action::Remove { id } => (JobVerb::Remove, id),
    };
    let mut tx = store.write().await?;
    let change = jobs::prepare_verb(&mut tx, Actor::Operator, verb, &id).await?;
    let outcome = change.apply(&mut tx).await?;
    tx.commit().await?;
    Ok(prose::outcome(&outcome, prose::Reader::Person))
}
