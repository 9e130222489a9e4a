//! `lapwing jobs`.

use anyhow::Result;
use clap::Subcommand;

use crate::{
    config::{Config, Home},
    domain::JobVerb,
    jobs,
    jobs::Change,
    store::Store,
};

#[derive(Subcommand)]
pub enum Action {
    /// List the jobs with their state and next run (the default)
    List,
    /// Show a job's last runs, and why each did or did not notify
    Explain { id: String },
    /// Stop a job from running until it is resumed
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
        Action::List => return jobs::list(&mut store.read().await?, None).await,
        Action::Explain { id } => {
            let mut db = store.read().await?;
            let job = jobs::find(&mut db, None, &id).await?;
            return jobs::explain(&mut db, &job).await;
        }
        Action::Pause { id } => (JobVerb::Pause, id),
        Action::Resume { id } => (JobVerb::Resume, id),
        Action::Run { id } => (JobVerb::Run, id),
        Action::Remove { id } => (JobVerb::Remove, id),
    };
    let mut tx = store.write().await?;
    let job = jobs::find(&mut tx, None, &id).await?;
    let answer = Change::Do(verb, job.id).apply(&mut tx).await?;
    tx.commit().await?;
    Ok(answer)
}
