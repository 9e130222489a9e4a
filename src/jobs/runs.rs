//! What the end of a run means for its job.

use anyhow::Result;

use super::notes;
use crate::{
    domain::{FileId, JobId, JobState, MessageBody, RunId, Work},
    store::{Outgoing, Priority, RunState, Tx},
    text, watches,
};

const FAILURES_TO_PAUSE: i64 = 5;

pub enum TaskResult {
    /// With one file for each that it names.
    Report(MessageBody, Vec<FileId>),
    /// The model sent its report itself, with the `message` tool.
    Reported(String),
    Quiet,
    Failed(String),
}

/// A run whose job was removed meanwhile ends without a word.
pub async fn finish_task_run(tx: &mut Tx, run: RunId, end: TaskResult) -> Result<()> {
    let Some(mut job) = tx.job_of_run(run).await? else { return Ok(()) };
    job.failures = if matches!(end, TaskResult::Failed(_)) { job.failures + 1 } else { 0 };
    match &end {
        TaskResult::Report(MessageBody { text, .. }, _) | TaskResult::Reported(text) => {
            notes::keep_report(tx, &job, text).await?;
            tx.finish_run(run, RunState::Notified, &text::one_line(text, 100)).await?;
        }
        TaskResult::Quiet => {
            tx.finish_run(run, RunState::Quiet, "the task found nothing to report").await?
        }
        TaskResult::Failed(why) => tx.finish_run(run, RunState::Failed, why).await?,
    }
    let id = job.id;
    let name = job.name.clone();
    let mut files = Vec::new();
    let notice = match end {
        TaskResult::Report(body, own) => {
            files = own;
            Some((job.to, MessageBody { mentions: job.mentions.clone(), ..body }))
        }
        TaskResult::Failed(why) if job.failures == 1 => {
            Some((job.chat, MessageBody::plain(format!("Job {id} ({name}) failed. {why}"))))
        }
        TaskResult::Failed(why)
            if job.failures >= FAILURES_TO_PAUSE && job.state == JobState::Active =>
        {
            job.pause();
            let text = format!(
                "Job {id} ({name}) failed {} times in a row and is paused. {why}\n\
                 Start it again with /jobs resume {id}",
                job.failures
            );
            Some((job.chat, MessageBody::plain(text)))
        }
        _ => None,
    };
    if let Some((chat, body)) = notice {
        let notice = Outgoing::notice(chat, body, Priority::Notice).of_run(run);
        tx.enqueue_message(Outgoing { files, ..notice }).await?;
    }
    tx.update_job(&job).await
}

/// Ends the run that a stopped turn was for, if any. A watch's news is told all the same.
pub async fn cut_short(tx: &mut Tx, work: &Work) -> Result<()> {
    match work {
        Work::Task { run, .. } => tx.finish_run(*run, RunState::Skipped, "it was stopped").await,
        Work::Then { run, fallback, screenshot, .. } => {
            let text = format!("{fallback}\nThe model was stopped before it had judged this.");
            watches::pass_on(tx, *run, MessageBody::plain(text), fallback, *screenshot).await
        }
        _ => Ok(()),
    }
}

/// Pauses a job that cannot be run as it is stored, and tells its chat.
pub async fn set_aside(tx: &mut Tx, id: JobId, why: &str) -> Result<()> {
    let Some(job) = tx.job(id).await? else { return Ok(()) };
    if !tx.pause_job(id).await? {
        return Ok(());
    }
    let text = format!(
        "⚠️ Job {id} ({}) cannot run, and is paused: {why}. Remove it with /jobs remove {id}, and \
         add it again.",
        job.name
    );
    tracing::error!("{text}");
    tx.enqueue_message(Outgoing::notice(job.chat, MessageBody::plain(text), Priority::Alert)).await
}
