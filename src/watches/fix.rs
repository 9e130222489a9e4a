//! Running a watch's `fix`, at most once for each time that its condition starts.
//!
//! The check that finds the news stores it as a pending fix and makes the watch due again at once.
//! A restart therefore finds the notice that is still to be sent.

use anyhow::Result;

use super::{Watch, alerts::Alert, checkpoint::Checkpoint, sources, timing, timing::NextCheck};
use crate::{
    app::App,
    capacity::Workload,
    domain::{Job, JobId, Origin},
    errors::ensure,
    sandbox::{Exit, Ran},
    store::RecheckClass,
    text,
};

/// Runs the pending fix, and then sends the news that waited for it.
pub async fn run_pending(
    app: &App,
    origin: &Origin,
    job: &Job,
    watch: &Watch,
    checkpoint: &Checkpoint,
    workload: Workload,
) -> Result<()> {
    let outcome = match &watch.options.fix {
        Some(command) if !checkpoint.is_fixing => {
            mark_started(app, job.id).await?;
            let request = watch.request(app, origin, workload);
            describe(sources::run_command(&request, command).await)
        }
        _ => "A restart interrupted the fix, which may or may not have run.".to_owned(),
    };
    app.until_stored(|| report(app, job.id, watch, &outcome)).await
}

async fn mark_started(app: &App, job: JobId) -> Result<()> {
    let mut tx = app.store.write().await?;
    let mut checkpoint = Checkpoint::load(&mut tx, job).await?;
    ensure!(
        checkpoint.pending_fix.is_some() && !checkpoint.is_fixing,
        "another node has run the fix"
    );
    checkpoint.is_fixing = true;
    checkpoint.save_alone(&mut tx, job).await?;
    tx.commit().await
}

fn describe(ran: Result<Ran>) -> String {
    let ran = match ran {
        Ok(ran) => ran,
        Err(error) => return format!("The fix could not be run: {error:#}"),
    };
    let exit = match ran.exit {
        Exit::Code(code) => format!("exit code {code}"),
        Exit::TimedOut => "timed out".to_owned(),
    };
    let output = format!("{}\n{}", ran.stdout.trim(), ran.stderr.trim());
    format!("Ran the fix ({exit}).\n{}", text::head_and_tail(output.trim(), 1000))
}

async fn report(app: &App, job: JobId, watch: &Watch, outcome: &str) -> Result<()> {
    let mut tx = app.store.write().await?;
    let mut checkpoint = Checkpoint::load(&mut tx, job).await?;
    if let Some(mut job) = tx.job(job).await?
        && let Some((run, mut news)) = checkpoint.pending_fix.take()
    {
        news.detail = format!("{}\n{outcome}", news.detail).trim().to_owned();
        news.whole = news.whole.map(|whole| format!("{whole}\n{outcome}"));
        let alert =
            Alert::new(&app.config(), &mut tx, &job, watch, &checkpoint.state, news).await?;
        alert.dispatch(&mut tx, run).await?;
        checkpoint.is_fixing = false;
        // To see whether the fix worked.
        timing::plan_next(&mut job, watch, NextCheck::Soon);
        checkpoint.save(&mut tx, &job, RecheckClass::Fixed).await?;
    }
    tx.commit().await
}
