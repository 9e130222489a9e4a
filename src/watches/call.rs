//! A call to a push watch's address.

use anyhow::Result;

use super::{
    Watch,
    check::maker,
    checkpoint::Checkpoint,
    commit::commit,
    conditions::{Seen, Trigger},
    history,
    probe::Probed,
    queue,
    reading::{self, Document, Hints, Missed, Origin, ReadError},
    timing,
};
use crate::{
    app::App,
    config::redact,
    domain::{Job, JobId, JobState},
    store::{RecheckClass, RunState},
    text, time,
    time::Millis,
};

pub struct Call<'a> {
    pub job: JobId,
    pub signal: Signal,
    pub body: &'a str,
    /// `body` is only the start of what was sent.
    pub is_cut: bool,
    /// What the caller has measured.
    pub took: Option<Millis>,
    /// The kind of event, if the caller is GitHub.
    pub event: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Success,
    /// With an exit code, if there is one.
    Failure(Option<u8>),
    Start,
    /// A line for the record, which is no sign of life.
    Log,
    /// A program has fetched the address only to show it to someone.
    Preview,
}

pub enum Received {
    Stored,
    /// The watch is paused, or this is no call or a kind of event that its selector does not match.
    Ignored(String),
    /// It counts as a failed check, and the sender should call again.
    Unread(String),
    TooLarge,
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
    }
    drop(db);
    match call.signal {
        _ if job.state == JobState::Paused => ignore(app, &job, "the watch is paused").await,
        Signal::Preview => ignore(app, &job, "it was a link preview").await,
        _ if watch.rule.input().is_content() => webhook(app, &job, &watch, call).await,
        Signal::Start | Signal::Log => note(app, &watch, call).await,
        Signal::Success => heartbeat(app, &job, &watch, Seen::Same, call.took).await,
        Signal::Failure(code) => {
            let code = code.map(|code| format!(", with exit code {code}")).unwrap_or_default();
            let output = text::head_and_tail(&redact(call.body), 1000);
            let why = format!("it reported a failure{code}\n{output}").trim().to_owned();
            heartbeat(app, &job, &watch, Seen::Failed(why), None).await
        }
    }
}

async fn ignore(app: &App, job: &Job, why: &str) -> Result<Received> {
    let mut tx = app.store.write_without_sync().await?;
    history::note(&mut tx, job, RunState::Skipped, &format!("a call was ignored: {why}")).await?;
    tx.commit().await.map(|()| Received::Ignored(why.to_owned()))
}

async fn heartbeat(
    app: &App,
    job: &Job,
    watch: &Watch,
    seen: Seen,
    took: Option<Millis>,
) -> Result<Received> {
    let mut probed = Probed::of(seen);
    probed.check.took = took.unwrap_or(0);
    commit(app, job, watch, &probed, Trigger::Call).await.map(|()| Received::Stored)
}

/// A start or a log line, neither of which says whether the job has worked.
async fn note(app: &App, watch: &Watch, call: Call<'_>) -> Result<Received> {
    let mut tx = app.store.write().await?;
    let Some(mut job) = tx.job(call.job).await? else { return Ok(Received::Unknown) };
    let words = text::one_line(&redact(call.body), 500);
    let what = if call.signal == Signal::Start { "it started" } else { "it logged" };
    let detail = format!("{what}: {words}");
    history::note(&mut tx, &job, RunState::Quiet, detail.trim_end_matches([':', ' '])).await?;
    if call.signal == Signal::Start {
        let now = time::now();
        let mut checkpoint = Checkpoint::load(&mut tx, job.id).await?;
        checkpoint.started_at = Some(now);
        let deadline = now + timing::grace(&job, watch, now);
        job.next_at = job.next_at.map(|overdue| overdue.min(deadline));
        checkpoint.save(&mut tx, &job, RecheckClass::Fixed).await?;
    }
    tx.commit().await.map(|()| Received::Stored)
}

async fn webhook(app: &App, job: &Job, watch: &Watch, call: Call<'_>) -> Result<Received> {
    if call.is_cut {
        return ignore(app, job, "its body was over 1 MB").await.map(|_| Received::TooLarge);
    }
    let body = match call.signal {
        _ if !call.body.trim().is_empty() => redact(call.body),
        Signal::Failure(Some(code)) => format!("exit code {code}"),
        Signal::Failure(None) => "it reported a failure".to_owned(),
        Signal::Start => "it started".to_owned(),
        Signal::Success | Signal::Log | Signal::Preview => String::new(),
    };
    let origin = Origin::Call { event: call.event.map(|event| text::one_line(event, 60)) };
    let document = Document { origin, ..Document::plain(body) };
    let workload = queue::workload(job.id, &watch.source, false);
    let read = reading::read(document, &watch.options, watch.wanted(), Hints::NotWanted, workload);
    let (probed, received) = match read.await {
        Ok(extracted) => {
            let mut probed = Probed::of(Seen::Content(extracted.reading));
            probed.check.said = extracted.said;
            (probed, Received::Stored)
        }
        Err(ReadError::Miss(Missed { why, .. })) => {
            (Probed::of(Seen::Ignored(why.clone())), Received::Ignored(why))
        }
        Err(ReadError::Unread(why)) => {
            let why = format!("a call could not be read: {why}");
            (Probed::of(Seen::Failed(why.clone())), Received::Unread(why))
        }
    };
    commit(app, job, watch, &probed, Trigger::Call).await.map(|()| received)
}
