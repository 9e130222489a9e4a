//! A call to a push watch's address.

use anyhow::Result;

use super::{
    Watch,
    check::maker,
    checkpoint::Checkpoint,
    commit::{Trigger, commit},
    conditions::Seen,
    history,
    probe::Probed,
    queue,
    reading::{self, Document, Hints, ReadError},
};
use crate::{
    app::App,
    config::redact,
    domain::{JobId, JobState},
    text,
};

pub struct Call<'a> {
    pub job: JobId,
    pub reports_failure: bool,
    pub body: &'a str,
}

pub enum Received {
    Stored,
    /// The watch is paused, or this is a kind of event that its selector does not match.
    Ignored(String),
    /// It counts as a failed check, and the sender should call again.
    Unread(String),
    /// Its watch is gone, or may no longer run.
    Unknown,
}

pub async fn receive(app: &App, call: Call<'_>) -> Result<Received> {
    let mut db = app.store.read_for_a_check().await?;
    let Some(job) = db.job(call.job).await? else { return Ok(Received::Unknown) };
    let Some(watch) = Watch::of(&job)? else { return Ok(Received::Unknown) };
    if maker(&app.config(), &mut db, &job, &watch).await?.is_none() {
        return Ok(Received::Unknown);
    }
    if job.state == JobState::Paused {
        // If it was paused for being damaged, the sender is to hear of that.
        Checkpoint::load(&mut db, job.id).await?;
        drop(db);
        let why = "the watch is paused";
        let mut tx = app.store.write_without_sync().await?;
        history::record_ignored(&mut tx, &job, why).await?;
        tx.commit().await?;
        return Ok(Received::Ignored(why.to_owned()));
    }
    drop(db);
    let body = redact(call.body);
    let (seen, received) = if watch.rule.input().is_content() {
        let document = Document::plain(body);
        let workload = queue::workload(job.id, &watch.source, false);
        let read =
            reading::read(document, &watch.options, watch.wanted(), Hints::NotWanted, workload);
        match read.await {
            Ok(extracted) => (Seen::Content(extracted.reading), Received::Stored),
            Err(ReadError::Miss(why)) => (Seen::Ignored(why.clone()), Received::Ignored(why)),
            Err(ReadError::Unread(why)) => {
                let why = format!("a call could not be read: {why}");
                (Seen::Failed(why.clone()), Received::Unread(why))
            }
        }
    } else if call.reports_failure {
        let why = format!("it reported a failure\n{}", text::head_and_tail(&body, 1000));
        (Seen::Failed(why.trim().to_owned()), Received::Stored)
    } else {
        (Seen::Same, Received::Stored)
    };
    commit(app, &job, &watch, &Probed::of(seen), Trigger::Call).await?;
    Ok(received)
}
