//! Starting one due job. The claim, the work that it causes and the next run commit together.

use anyhow::Result;

use crate::{
    access,
    app::App,
    config::redact,
    domain::{Action, Job, JobId, JobVerb, MessageBody, Work},
    jobs,
    store::{NewWork, Outgoing, Priority, RunState, Tx},
    time,
    time::MINUTE,
};

/// How the line begins that marks a reminder as late.
const LATE: &str = "\n(late: ";

pub async fn fire(app: &App, tx: &mut Tx, id: JobId) -> Result<()> {
    let now = time::now();
    let Some(mut job) = tx.job(id).await? else { return Ok(()) };
    if let Action::Unreadable(why) = &job.action {
        return jobs::set_aside(tx, id, why).await;
    }
    let Some(slot) = job.next_at else { return Ok(()) };
    // The next run is counted from now, so this one run stands for all that were missed.
    job.advance(now);
    let origin = access::origin_of_job(&app.config(), tx, &job).await?;
    if origin.is_none() {
        job.pause();
    }
    tx.update_job(&job).await?;
    let overlaps = tx.is_running(id).await?;
    let Some(run) = tx.start_run(id, slot).await? else { return Ok(()) };
    let Some(origin) = origin else {
        return tx.finish_run(run, RunState::Skipped, Job::REVOKED).await;
    };
    if overlaps {
        return tx.finish_run(run, RunState::Skipped, "the run before it had not finished").await;
    }
    let late = (slot < app.started_at || now - slot > MINUTE)
        .then(|| format!("(late: this was due at {})", time::show(slot, job.zone)));
    match job.action.clone() {
        Action::Say(text) => {
            let unsent = tx.unsent_reminders(&job).await?;
            let said = redact(&text);
            if unsent.iter().any(|row| row.body.text.split(LATE).next() == Some(&said)) {
                let why = "the same reminder was still waiting to be sent";
                return tx.finish_run(run, RunState::Skipped, why).await;
            }
            tx.finish_run(run, RunState::Notified, late.as_deref().unwrap_or("on time")).await?;
            let text = late.map_or(text.clone(), |late| format!("{text}\n{late}"));
            let mentions = jobs::mentions_of_reminder(tx, &job).await?;
            let body = MessageBody { mentions, ..MessageBody::plain(text) }
                .with_job_button("Done", JobVerb::Acknowledge, id)
                .with_job_button("Snooze", JobVerb::Snooze, id);
            let reminder = Outgoing::notice(job.to, body, Priority::Reminder);
            tx.enqueue_message(Outgoing { job: Some(id), ..reminder }).await
        }
        Action::Watch(_) | Action::Unreadable(_) => anyhow::bail!("it is no reminder or task"),
        Action::Task(mut text) => {
            text += &jobs::from_earlier_runs(tx, id).await?;
            let work = Work::Task { run, text, late };
            tx.enqueue_work(NewWork::new(&origin.chat, job.person, &work)).await.map(drop)
        }
    }
}
