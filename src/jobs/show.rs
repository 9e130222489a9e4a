//! Jobs in words.

use anyhow::{Context, Result};

use crate::{
    domain::{Action, ChatId, Job, JobState},
    store::{CheckResult, Db, Run, RunState},
    text, time,
    watches::{FirstReport, Watch},
};

const MOST_LISTED: usize = 100;

/// The id, the zone and the next runs.
pub async fn confirmation(db: &mut Db, verb: &str, job: &Job) -> Result<String> {
    let later = job.next_at.into_iter().flat_map(|next| job.runs_after(next).take(2));
    let mut runs: Vec<String> =
        job.next_at.into_iter().chain(later).map(|run| time::show(run, job.zone)).collect();
    runs.dedup();
    let next = match job.state {
        JobState::Active if Watch::of(job)?.is_some_and(|it| it.is_pushed()) => {
            "It waits to be called".to_owned()
        }
        JobState::Active => format!("Next: {} ({})", runs.join(", "), job.zone),
        JobState::Paused => "It is paused".to_owned(),
        JobState::Done => "It has no more runs".to_owned(),
    };
    Ok(format!("{verb} job {}: {}. {next}.", job.id, terms(db, job).await?))
}

pub async fn terms(db: &mut Db, job: &Job) -> Result<String> {
    let watch = Watch::of(job)?;
    let kind = match &job.action {
        Action::Say(_) => "reminder".to_owned(),
        Action::Task(_) => "task".to_owned(),
        Action::Watch(_) => format!("watch, when {}", watch.as_ref().context("no watch")?.rule),
    };
    let mut terms = match watch {
        Some(watch) if watch.is_pushed() && watch.rule.input().is_content() => kind,
        _ => format!("{kind}, {}", job.schedule),
    };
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
        (JobState::Active, _) if Watch::of(job)?.is_some_and(|it| it.is_pushed()) => {
            "waiting to be called".to_owned()
        }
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
    if chat.is_some() && lines.len() > MOST_LISTED {
        let more = lines.split_off(MOST_LISTED).len();
        lines.push(format!("… and {more} more; `lapwing jobs` lists them all"));
    }
    Ok(if lines.is_empty() { "There are no jobs.".to_owned() } else { lines.join("\n") })
}

/// One job in full, with its last runs and why each did or did not notify.
pub async fn explain(db: &mut Db, job: &Job) -> Result<String> {
    let what = match &job.action {
        Action::Say(text) => format!("Says: {text}"),
        Action::Task(text) => format!("Task: {text}"),
        Action::Watch(_) => {
            let watch = Watch::of(job)?.context("no watch")?;
            let given =
                watch.options.listed().into_iter().map(|(key, value)| format!("\n{key}: {value}"));
            let urgency = if watch.is_urgent() { ", urgent" } else { "" };
            let source = watch
                .source
                .traits()
                .hook
                .map_or(watch.source.to_string(), |secret| format!("/hook/{secret}"));
            format!(
                "Watches {source}, confirm {}{urgency}{}",
                watch.confirm(),
                given.collect::<String>()
            )
        }
    };
    let run_line = |run: &Run| {
        let outcome = match run.state {
            RunState::Running => "running",
            RunState::Notified => "notified",
            RunState::Quiet => "quiet",
            RunState::Failed => "failed",
            RunState::Skipped => "skipped",
        };
        let detail = text::one_line(&run.detail, 200);
        let line = format!("{} {outcome}: {detail}", time::show(run.started_at, job.zone));
        line.trim_end_matches([':', ' ']).to_owned()
    };
    // Older notices are shown too, which a watch's many quiet checks would push out of sight.
    let runs = db.runs(job.id, 200).await?;
    let what = what + &record(&runs);
    let runs = runs.into_iter().enumerate();
    let runs = runs.filter(|(at, run)| *at < 10 || run.state == RunState::Notified).take(13);
    let runs: Vec<String> = runs.map(|(_, run)| run_line(&run)).collect();
    let runs = if runs.is_empty() {
        "It has not run yet.".to_owned()
    } else {
        format!("Last runs:\n{}", runs.join("\n"))
    };
    Ok(format!("{}\n{what}\n{runs}", line(db, job).await?))
}

/// How a watch's recent checks went.
fn record(runs: &[Run]) -> String {
    let checks: Vec<bool> =
        runs.iter().filter_map(|run| Some(run.result? == CheckResult::Fine)).collect();
    if checks.is_empty() {
        return String::new();
    }
    let values = || runs.iter().filter_map(|run| run.value);
    let range = values().reduce(f64::min).zip(values().reduce(f64::max));
    format!(
        "\nNothing amiss in {} of the last {} checks{}",
        checks.iter().filter(|fine| **fine).count(),
        checks.len(),
        range.map(|(low, high)| format!("; measured {low} to {high}")).unwrap_or_default()
    )
}

pub fn first_report(report: &FirstReport, watch: &Watch) -> String {
    match report {
        FirstReport::Address(address) if watch.rule.is_about_outages() => format!(
            "Its secret address is {address}\nCall it after each run, and add /fail to report a failure."
        ),
        FirstReport::Address(address) => format!("Its secret address is {address}\nPOST to it."),
        FirstReport::Seen { shown, number, holds_already, hints } => {
            let mut text = format!("Seen now: {shown}");
            if let Some(number) = number {
                text += &format!("\nRead as the number {number}.");
            }
            if *holds_already {
                text += &format!("\nThe condition holds already: it {}.", watch.rule.as_started());
            }
            text + hints
        }
    }
}
