//! Jobs in words.

use anyhow::Result;

use crate::{
    chat::{Action, ChatId, Job, JobState},
    store::{Db, Run, RunState},
    time,
};

/// The id, the zone and the next runs.
pub async fn confirmation(db: &mut Db, verb: &str, job: &Job) -> Result<String> {
    let later = job.next_at.into_iter().flat_map(|next| job.runs_after(next).take(2));
    let mut runs: Vec<String> =
        job.next_at.into_iter().chain(later).map(|run| time::show(run, job.zone)).collect();
    runs.dedup();
    let next = match job.state {
        JobState::Active => format!("Next: {} ({})", runs.join(", "), job.zone),
        JobState::Paused => "It is paused".to_owned(),
        JobState::Done => "It has no more runs".to_owned(),
    };
    Ok(format!("{verb} job {}: {}. {next}.", job.id, terms(db, job).await?))
}

async fn terms(db: &mut Db, job: &Job) -> Result<String> {
    let kind = match job.action {
        Action::Say(_) => "reminder",
        Action::Task(_) => "task",
    };
    let mut terms = format!("{kind}, {}", job.schedule);
    if let Some(until) = job.until {
        terms += &format!(", until {}", time::show(until, job.zone));
    }
    if job.to != job.chat {
        terms += &format!(", to {}", db.chat(job.to).await?.place.name);
    }
    Ok(terms)
}

async fn line(db: &mut Db, job: &Job) -> Result<String> {
    let state = match (job.state, job.next_at) {
        (JobState::Active, Some(next)) => {
            format!("next {} {}", time::show(next, job.zone), job.zone)
        }
        (JobState::Paused, _) => "paused".to_owned(),
        _ => "ended".to_owned(),
    };
    let failing = match job.failures {
        0 => String::new(),
        count => format!("; failed {count} in a row"),
    };
    Ok(format!("#{} {} ({}): {state}{failing}", job.id, job.name, terms(db, job).await?))
}

/// The jobs of one chat, or of all with each one's chat.
pub async fn list(db: &mut Db, chat: Option<ChatId>) -> Result<String> {
    let mut lines = Vec::new();
    for job in db.jobs(chat).await? {
        let line = line(db, &job).await?;
        lines.push(match chat {
            Some(_) => line,
            None => format!("{line} [{}]", db.chat(job.chat).await?.place.address),
        });
    }
    Ok(if lines.is_empty() { "There are no jobs.".to_owned() } else { lines.join("\n") })
}

/// One job in full, with its last runs and why each did or did not notify.
pub async fn explain(db: &mut Db, job: &Job) -> Result<String> {
    let what = match &job.action {
        Action::Say(text) => format!("Says: {text}"),
        Action::Task(text) => format!("Task: {text}"),
    };
    let run_line = |run: &Run| {
        let outcome = match run.state {
            RunState::Running => "running",
            RunState::Notified => "notified",
            RunState::Quiet => "quiet",
            RunState::Failed => "failed",
            RunState::Skipped => "skipped",
        };
        let line = format!("{} {outcome}: {}", time::show(run.started_at, job.zone), run.detail);
        line.trim_end_matches([':', ' ']).to_owned()
    };
    let runs: Vec<String> = db.runs(job.id, 10).await?.iter().map(run_line).collect();
    let runs = match runs.is_empty() {
        true => "It has not run yet.".to_owned(),
        false => format!("Last runs:\n{}", runs.join("\n")),
    };
    Ok(format!("{}\n{what}\n{runs}", line(db, job).await?))
}
