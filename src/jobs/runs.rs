//! What the end of a task's run means for its job.

use anyhow::Result;

use crate::{
    domain::{JobState, Speech},
    store::{Outgoing, RunState, Tx},
    text,
};

const FAILURES_TO_PAUSE: i64 = 5;
const NOTE_CHARS: usize = 600;

pub enum RunEnd {
    Report(Speech),
    /// The model sent its report itself, with the `message` tool.
    Reported(String),
    Quiet,
    Failed(String),
}

/// A run whose job was removed meanwhile ends without a word.
pub async fn end_run(tx: &mut Tx, run: i64, end: RunEnd) -> Result<()> {
    let Some(mut job) = tx.job_of_run(run).await? else { return Ok(()) };
    job.failures = if matches!(end, RunEnd::Failed(_)) { job.failures + 1 } else { 0 };
    match &end {
        RunEnd::Report(Speech { text, .. }) | RunEnd::Reported(text) => {
            tx.set_job_memory(job.id, Some(&text::clip(text, NOTE_CHARS))).await?;
            tx.end_run(run, RunState::Notified, &text::one_line(text, 100)).await?;
        }
        RunEnd::Quiet => {
            tx.end_run(run, RunState::Quiet, "the task found nothing to report").await?
        }
        RunEnd::Failed(why) => tx.end_run(run, RunState::Failed, why).await?,
    }
    let (id, name) = (job.id, &job.name);
    let notice = match end {
        RunEnd::Report(speech) => Some((job.to, speech)),
        RunEnd::Failed(why) if job.failures == 1 => {
            Some((job.chat, Speech::plain(format!("Job {id} ({name}) failed. {why}"))))
        }
        RunEnd::Failed(why)
            if job.failures >= FAILURES_TO_PAUSE && job.state == JobState::Active =>
        {
            (job.state, job.next_at) = (JobState::Paused, None);
            let text = format!(
                "Job {id} ({name}) failed {} times in a row and is paused. {why}\n\
                 Start it again with /jobs resume {id}",
                job.failures
            );
            Some((job.chat, Speech::plain(text)))
        }
        _ => None,
    };
    if let Some((chat, speech)) = notice {
        tx.say(Outgoing::notice(chat, speech)).await?;
    }
    tx.save_job(&job).await.map(drop)
}
