//! Jobs in words. Nothing here reads the store, and nothing reads these words back.

use super::{Actor, Explanation, JobView, Outcome, view::JobKind};
use crate::{
    domain::{Job, JobState, JobVerb},
    store::{CheckResult, Run, RunState},
    text, time,
    time::Zone,
    watches::{FirstReport, Options, Watch},
};

const MOST_LISTED: usize = 100;

/// Who the words are for. What a page said is marked as data for the model.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Person,
    Model,
}

pub fn outcome(outcome: &Outcome, reader: Reader) -> String {
    let (verb, view, report) = match outcome {
        Outcome::Added(view, report) => ("Added", view, report),
        Outcome::Updated(view, report) => ("Updated", view, report),
        Outcome::Did(verb, view) => return done(*verb, view),
    };
    let confirmation = confirmation(verb, view);
    let Some((report, watch)) = report.as_ref().zip(view.watch()) else { return confirmation };
    let report = first_report(report, watch);
    match reader {
        Reader::Person => format!("{confirmation}\n{report}"),
        Reader::Model => format!("{confirmation}\n{}", text::as_data(&report)),
    }
}

fn done(verb: JobVerb, view: &JobView) -> String {
    let Job { id, next_at, zone, .. } = view.job;
    match verb {
        JobVerb::Remove => format!("Removed job {id}."),
        JobVerb::Pause => format!("Paused job {id}."),
        JobVerb::Resume => confirmation("Resumed", view),
        JobVerb::Run => format!("Job {id} will run now."),
        JobVerb::Snooze => match next_at.filter(|_| !view.job.is_watch()) {
            Some(again) => {
                format!("Snoozed: I will remind you again at {}.", time::show(again, zone))
            }
            None => {
                format!("Snoozed job {id} for an hour. What changes meanwhile is told afterwards.")
            }
        },
    }
}

/// The id, the terms, and the next three runs.
fn confirmation(verb: &str, view: &JobView) -> String {
    let job = &view.job;
    let later = job.next_at.into_iter().flat_map(|next| job.runs_after(next).take(2));
    let mut runs: Vec<String> =
        job.next_at.into_iter().chain(later).map(|run| time::show(run, job.zone)).collect();
    runs.dedup();
    let next = match job.state {
        JobState::Active if view.is_pushed() => "It waits to be called".to_owned(),
        JobState::Active => format!("Next: {} ({})", runs.join(", "), job.zone),
        JobState::Paused => "It is paused".to_owned(),
        JobState::Done => "It has no more runs".to_owned(),
    };
    format!("{verb} job {}: {}. {next}.", job.id, terms(view))
}

fn first_report(report: &FirstReport, watch: &Watch) -> String {
    match report {
        FirstReport::Address(address) if watch.rule.is_about_outages() => format!(
            "Its secret address is {address}\nCall it after each run, and add /fail to report a failure."
        ),
        FirstReport::Address(address) => format!("Its secret address is {address}\nPOST to it."),
        FirstReport::Seen { shown, number, holds_already, hints } => {
            let mut text = format!("Seen now: {shown}");
            if let Some(number) = number {
                let origin = number.origin.as_ref().map(|it| format!(", from {it}"));
                text += &format!(
                    "\nRead as the number {}{}.",
                    number.value,
                    origin.unwrap_or_default()
                );
            }
            if *holds_already {
                text += &format!("\nThe condition holds already: it {}.", watch.rule.as_started());
            }
            text + hints
        }
    }
}

/// What kind of job it is, when it runs, and where it delivers.
pub fn terms(view: &JobView) -> String {
    let Job { schedule, until, zone, .. } = &view.job;
    let schedule = schedule.describe(time::now(), *zone);
    let mut terms = match &view.kind {
        JobKind::Reminder(_) => format!("reminder, {schedule}"),
        JobKind::Task(_) => format!("task, {schedule}"),
        JobKind::Watch(watch) if watch.is_pushed() && watch.rule.input().is_content() => {
            format!("watch, when {}", watch.rule)
        }
        JobKind::Watch(watch) => format!("watch, when {}, {schedule}", watch.rule),
        JobKind::Unreadable(_) => "a watch that cannot be read".to_owned(),
    };
    if let Some(until) = until {
        terms += &format!(", until {}", time::show(*until, *zone));
    }
    if let Some(audience) = &view.audience {
        terms += &format!(", to {audience}");
    }
    terms
}

fn line(view: &JobView) -> String {
    let job = &view.job;
    let state = match (job.state, job.next_at) {
        (JobState::Active, _) if view.is_pushed() => "waiting to be called".to_owned(),
        (JobState::Active, Some(next)) => {
            format!("next {} {}", time::show(next, job.zone), job.zone)
        }
        (JobState::Paused, _) => "paused".to_owned(),
        (JobState::Active, None) | (JobState::Done, _) => "ended".to_owned(),
    };
    let failing = match job.failures {
        0 => String::new(),
        count => format!("; failed {count} in a row"),
    };
    format!("#{} {} ({}): {state}{failing}", job.id, job.name, terms(view))
}

pub fn list(views: &[JobView], actor: Actor<'_>) -> String {
    if views.is_empty() {
        return "There are no jobs.".to_owned();
    }
    let lines: Vec<String> = match actor {
        Actor::Operator => {
            views.iter().map(|view| format!("{} [{}]", line(view), view.home)).collect()
        }
        Actor::InChat(_) => {
            let more = views.len().checked_sub(MOST_LISTED).filter(|more| *more > 0);
            let rest = more.map(|more| format!("… and {more} more; `lapwing jobs` lists them all"));
            views.iter().take(MOST_LISTED).map(line).chain(rest).collect()
        }
    };
    lines.join("\n")
}

/// One job in full, with its last runs and why each did or did not notify.
pub fn explanation(explanation: &Explanation) -> String {
    let Explanation { view, runs } = explanation;
    if runs.is_empty() {
        return format!("{}\nIt has not run yet.", details(explanation));
    }
    // Older notices are shown too, which a watch's many quiet checks would push out of sight.
    let shown =
        runs.iter().enumerate().filter(|(age, run)| *age < 10 || run.state == RunState::Notified);
    let lines: Vec<String> = shown.take(13).map(|(_, run)| run_line(run, view.job.zone)).collect();
    format!("{}\nLast runs:\n{}", details(explanation), lines.join("\n"))
}

/// One job in full, without the list of its runs.
pub fn details(Explanation { view, runs }: &Explanation) -> String {
    let what = match &view.kind {
        JobKind::Reminder(text) => format!("Says: {text}"),
        JobKind::Task(text) => format!("Task: {text}"),
        JobKind::Watch(watch) => settings(watch),
        JobKind::Unreadable(why) => format!("It cannot run: {why}"),
    };
    format!("{}\n{what}{}", line(view), record(runs))
}

fn settings(watch: &Watch) -> String {
    let source = match watch.source.traits().hook {
        Some(secret) => format!("/hook/{secret}"),
        None => watch.source.to_string(),
    };
    let urgency = if watch.is_urgent() { ", urgent" } else { "" };
    let mut text = format!("Watches {source}, confirm {}{urgency}", watch.confirm());
    for (key, value) in (Options { confirm: None, urgent: None, ..watch.options.clone() }).listed()
    {
        text += &format!("\n{key}: {value}");
    }
    text
}

fn run_line(run: &Run, zone: Zone) -> String {
    let line = format!(
        "{} {}: {}",
        time::show(run.started_at, zone),
        run.state,
        text::one_line(&run.detail, 200)
    );
    line.trim_end_matches([':', ' ']).to_owned()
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
