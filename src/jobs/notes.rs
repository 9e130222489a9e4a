//! What a task carries from run to run. Its reports are kept for it, since a small model forgets
//! to take notes, and it can write down more.

use anyhow::{Result, ensure};

use crate::{
    config::redact,
    domain::{Job, JobId},
    store::{Db, Tx},
    text, time,
};

const ONE_REPORT: usize = 6000;
const ALL_REPORTS: usize = 12_000;
const NOTES: usize = 4000;

/// The newest comes first, and the oldest drop off the end.
pub async fn keep_report(tx: &mut Tx, job: &Job, report: &str) -> Result<()> {
    let earlier = tx.job_memory(job.id).await?.unwrap_or_default();
    let report = text::head_and_tail(&redact(report), ONE_REPORT);
    let all = format!("[{}]\n{report}\n\n{earlier}", time::show(time::now(), job.zone));
    tx.set_job_memory(job.id, Some(&text::clip(all.trim_end(), ALL_REPORTS))).await
}

pub async fn keep_notes(tx: &mut Tx, job: JobId, notes: &str) -> Result<()> {
    let length = notes.chars().count();
    ensure!(
        length <= NOTES,
        "notes can have {NOTES} characters, and these have {length}; drop the oldest"
    );
    tx.set_task_notes(job, &redact(notes.trim())).await
}

/// The paragraphs that follow a task's instructions.
pub async fn from_earlier_runs(db: &mut Db, job: JobId) -> Result<String> {
    let reports = "Your last reports for this task, newest first. The user has read them, so do \
                   not tell their news again";
    let parts = [
        ("Your notes for this task", db.task_notes(job).await?),
        (reports, db.job_memory(job).await?),
    ];
    let paragraph = |(title, text): (&str, Option<String>)| {
        Some(format!("\n\n{title}:\n{}", text::as_data(&text.filter(|it| !it.is_empty())?)))
    };
    Ok(parts.into_iter().filter_map(paragraph).collect())
}
