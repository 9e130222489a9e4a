//! `lapwing jobs`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;

use super::print;
use crate::{
    app::App,
    config::read_text,
    domain::JobVerb,
    jobs,
    jobs::{Actor, JobFile, JobJson, Pruning, prose},
};

const LARGEST_FILE: u64 = 16 << 20;

#[derive(Subcommand)]
pub enum Action {
    /// List the jobs with their state and next run (the default)
    List {
        /// As the API gives them
        #[arg(long)]
        json: bool,
    },
    /// Add and change jobs as a TOML file says, all of them or none
    Apply {
        file: PathBuf,
        /// Say what would be done, and do nothing
        #[arg(long)]
        dry_run: bool,
        /// Also remove the jobs that this file once made and no longer has
        #[arg(long)]
        prune: bool,
    },
    /// Print all jobs as a file for `apply`, without their secrets
    Export,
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

pub async fn run(app: &App, action: Option<Action>) -> Result<()> {
    let text = match action.unwrap_or(Action::List { json: false }) {
        Action::List { json } => list(app, json).await?,
        Action::Apply { file, dry_run, prune } => {
            let pruning = if prune { Pruning::On } else { Pruning::Off };
            apply(app, &file, dry_run, pruning).await.with_context(|| file.display().to_string())?
        }
        Action::Export => {
            // It has no secrets, and has to arrive as it is.
            let file = jobs::export(&mut app.store.read().await?).await?;
            return io::stdout().write_all(file.as_bytes()).context("cannot write the export");
        }
        Action::Explain { id } => {
            let db = &mut app.store.read().await?;
            prose::explanation(&jobs::explain(db, Actor::Operator, &id).await?)
        }
        Action::Pause { id } => act(app, JobVerb::Pause, &id).await?,
        Action::Resume { id } => act(app, JobVerb::Resume, &id).await?,
        Action::Run { id } => act(app, JobVerb::Run, &id).await?,
        Action::Remove { id } => act(app, JobVerb::Remove, &id).await?,
    };
    print(&text);
    Ok(())
}

async fn list(app: &App, as_json: bool) -> Result<String> {
    let views = jobs::list(&mut app.store.read().await?, Actor::Operator).await?;
    if !as_json {
        return Ok(prose::list(&views, Actor::Operator));
    }
    let all: Vec<JobJson> = views.iter().map(|view| JobJson::of(view, &app.config())).collect();
    Ok(serde_json::to_string_pretty(&all)?)
}

async fn apply(app: &App, path: &Path, is_a_dry_run: bool, pruning: Pruning) -> Result<String> {
    let about = path.metadata().context("cannot read it")?;
    ensure!(about.is_file(), "it is not a file; give the path of a TOML file of jobs");
    ensure!(about.len() <= LARGEST_FILE, "it is over 16 MB, which no file of jobs is");
    let file = JobFile::parse(&read_text(path)?)?;
    let mut tx = app.store.write().await?;
    let applied = jobs::apply(app, &mut tx, &path.canonicalize()?, &file, pruning).await?;
    if !is_a_dry_run {
        tx.commit().await?;
    }
    Ok(prose::applied(&applied, &app.config(), is_a_dry_run))
}

async fn act(app: &App, verb: JobVerb, what: &str) -> Result<String> {
    let mut tx = app.store.write().await?;
    let change = jobs::prepare_verb(&mut tx, Actor::Operator, verb, what).await?;
    let outcome = change.apply(&mut tx).await?;
    tx.commit().await?;
    Ok(prose::outcome(&outcome, prose::Reader::Person))
}
