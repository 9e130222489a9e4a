//! Jobs in words. Nothing here reads the store, and nothing reads these words back.

mod applied;
mod explain;
mod history;
mod receipts;

pub use applied::applied;
pub use explain::{details, explanation};
pub use history::{report, share};
pub use receipts::receipts;

use super::{Actor, JobView, Outcome, Trial, draft::Caveat, view::JobKind};
use crate::{
    domain::{Job, JobId, JobState, JobVerb},
    text, time,
    time::Millis,
    watches::{FirstReport, Latest, Rule, Standing, Watch},
};

const MOST_LISTED: usize = 100;
const MOST_ALARMS: usize = 20;

/// Who the words are for. What a page said is marked as data for the model.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Person,
    Model,
}

pub fn outcome(outcome: &Outcome, reader: Reader) -> String {
    let (mut text, view, report) = match outcome {
        Outcome::Added { view, report, .. } => (confirmation("Added", view), view, report),
        Outcome::Updated(view, report) => (confirmation("Updated", view), view, report),
        Outcome::Unchanged(view) => return confirmation("Nothing changed in", view),
        Outcome::But(saved, Caveat::TooManySearches(limit)) => {
            return format!(
                "{}\nThat is more often than search.daily_searches ({limit}) allows, so it will \
                 stop each day when they are used up.",
                self::outcome(saved, reader)
            );
        }
        Outcome::But(saved, Caveat::NoLongerRepeats) => {
            return format!(
                "{}\nIt no longer repeats. To move a job that does, give its days and time in \
                 `every`.",
                self::outcome(saved, reader)
            );
        }
        Outcome::But(removed, Caveat::Orphans(ids)) => {
            let ids: Vec<String> = ids.iter().map(|id| format!("#{id}")).collect();
            let removed = self::outcome(removed, reader);
            return format!("{removed} These depended on it, and go on alone: {}", ids.join(", "));
        }
        Outcome::DidEach(verb, done, left) => return done_to_each(*verb, done, left),
        Outcome::Did(verb, view) => return done(*verb, view),
        Outcome::Removed(JobView { job, .. }, runs) => {
            let runs = text::counted(*runs, "unfinished run");
            return format!("Removed job {} ({}), along with {runs}.", job.id, job.name);
        }
    };
    if let Outcome::Added { twin: Some(twin), .. } = outcome {
        text += &format!("\nJob {twin} does the same. To keep only one, write /jobs remove {twin}");
    }
    let Some((report, watch)) = report.as_ref().zip(view.watch()) else { return text };
    let report = first_report(report, watch);
    match reader {
        Reader::Person => format!("{text}\n{report}"),
        Reader::Model => format!("{text}\n{}", text::as_data(&report)),
    }
}

fn done(verb: JobVerb, view: &JobView) -> String {
    let Job { id, next_at, zone, .. } = view.job;
    match verb {
        JobVerb::Remove => format!("Removed job {id} ({}).", view.job.name),
        JobVerb::Pause => format!("Paused job {id} ({}){}.", view.job.name, pause_end(&view.job)),
        JobVerb::Resume => confirmation("Resumed", view),
        JobVerb::Use => confirmation("Updated", view),
        JobVerb::Run => format!("Job {id} will run now."),
        JobVerb::Snooze => match next_at.filter(|_| !view.job.is_watch()) {
            Some(again) => {
                format!("Snoozed: I will remind you again at {}.", time::show(again, zone))
            }
            None => format!(
                "Snoozed job {id}{}. What changes meanwhile is told afterwards.",
                snooze_end(&view.job)
            ),
        },
        JobVerb::Acknowledge if view.job.is_reminder() => {
            let next = next_at.map(|at| format!(" It next comes at {}.", time::show(at, zone)));
            format!("Marked job {id} as done.{}", next.unwrap_or_default())
        }
        JobVerb::Acknowledge => {
            format!("Acknowledged job {id} ({}). I will write again when it ends.", view.job.name)
        }
    }
}

fn done_to_each(verb: JobVerb, done: &[JobView], left: &[(JobId, String)]) -> String {
    let first = done.first().map(|view| &view.job);
    let (did, end) = match verb {
        JobVerb::Remove => ("Removed", None),
        JobVerb::Pause => ("Paused", first.map(pause_end)),
        JobVerb::Resume => ("Resumed", None),
        JobVerb::Run => ("Started", None),
        JobVerb::Use => ("Updated", None),
        JobVerb::Snooze => ("Snoozed", first.map(snooze_end)),
        JobVerb::Acknowledge => ("Acknowledged", None),
    };
    let head = format!("{did} {}{}.", text::counted(done.len(), "job"), end.unwrap_or_default());
    let names = done.iter().map(|view| format!("#{} {}", view.job.id, view.job.name));
    let reasons = left.iter().map(|(id, why)| format!("Left #{id} as it was: {why}"));
    [vec![head], few(names.collect()), few(reasons.collect())].concat().join("\n")
}

/// The first lines, and the number of the rest.
fn few(mut lines: Vec<String>) -> Vec<String> {
    if let Some(more @ 1..) = lines.len().checked_sub(MOST_ALARMS) {
        lines.truncate(MOST_ALARMS);
        lines.push(format!("… and {more} more; /jobs lists them"));
    }
    lines
}

fn snooze_end(job: &Job) -> String {
    job.snoozed_until
        .map(|at| format!(" until {}", time::in_words(at, job.zone)))
        .unwrap_or_default()
}

fn pause_end(job: &Job) -> String {
    job.resume_at.map(|at| format!(" until {}", time::in_words(at, job.zone))).unwrap_or_default()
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
        JobState::Paused => format!("It is paused{}", pause_end(job)),
        JobState::Done => "It has no more runs".to_owned(),
    };
    let name = own_name(view).map(|name| format!(" ({name})")).unwrap_or_default();
    let keys = view.watch().map(|watch| watch.options.in_words()).filter(|it| !it.is_empty());
    let keys = keys.map(|phrases| format!("\nIt {}.", phrases.join("; "))).unwrap_or_default();
    format!("{verb} job {}{name}. {}{keys}\n{next}.", job.id, terms(view))
}

/// The job's name, unless that only repeats its text or its address.
fn own_name(view: &JobView) -> Option<&str> {
    let name = view.job.name.trim_end_matches('…');
    let repeats = match &view.kind {
        JobKind::Reminder(text) | JobKind::Task(text) => {
            text::one_line(text.trim_start_matches('⏰'), 100).starts_with(name)
        }
        JobKind::Watch(watch) => watch
            .source
            .to_string()
            .split("://")
            .any(|it| it.trim_end_matches('/') == name.trim_end_matches('/')),
        JobKind::Unreadable(_) => false,
    };
    (!repeats).then_some(&view.job.name)
}

/// What a job that is not stored would read, and when it would run.
pub fn trial(Trial { first, runs, zone }: &Trial) -> String {
    let runs: Vec<String> = runs.iter().map(|run| time::show(*run, *zone)).collect();
    let next = format!("It would run at {} ({zone}).", runs.join(", "));
    match first {
        Some((FirstReport::Address(_), _)) => {
            "It reads nothing, and waits to be called at its secret address.".to_owned()
        }
        Some((report, watch)) => format!("{}\n{next}", first_report(report, watch)),
        None => next,
    }
}

fn first_report(report: &FirstReport, watch: &Watch) -> String {
    match report {
        FirstReport::Address(address) if watch.rule.is_about_outages() => format!(
            "Its secret address is {address}\nCall it after each run. Add /fail or /EXIT_CODE to report a failure, and /start before a run."
        ),
        FirstReport::Address(address) if watch.rule != Rule::Changes => {
            format!("Its secret address is {address}\nPOST to it.")
        }
        FirstReport::Address(address) => format!(
            "Its secret address is {address}\nPOST to it. A body that repeats the last one is no news, unless you set when=called."
        ),
        FirstReport::Deferred => "Its first check is due now.".to_owned(),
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

/// When it runs and what it does, such as `Every weekday at 09:00: stand-up`.
pub fn terms(view: &JobView) -> String {
    let Job { schedule, until, zone, .. } = &view.job;
    let mut timing = match view.watch().filter(|watch| watch.is_pushed()) {
        Some(watch) if watch.rule.input().is_content() => "at each call".to_owned(),
        Some(_) => format!("a call is due {}", schedule.describe(time::now(), *zone)),
        None => schedule.describe(time::now(), *zone),
    };
    if let Some(until) = until {
        timing += &format!(", until {}", time::in_words(*until, *zone));
    }
    if let Some(audience) = &view.audience {
        timing += &format!(", to {audience}");
    }
    if !view.job.mentions.is_empty() {
        timing += &format!(", pinging {}", view.job.mentions);
    }
    let what = match &view.kind {
        JobKind::Reminder(text) => text::one_line(text.trim_start_matches('⏰'), 200),
        JobKind::Task(text) => format!("work on \"{}\"", text::one_line(text, 200)),
        JobKind::Watch(watch) => purpose(watch, &view.latest),
        JobKind::Unreadable(_) => {
            return "It cannot be read; remove it and add it again".to_owned();
        }
    };
    let mut letters = timing.chars();
    let capital = letters.next().unwrap_or_default().to_ascii_uppercase();
    format!("{capital}{}: {what}", letters.as_str())
}

fn purpose(watch: &Watch, latest: &Latest) -> String {
    let source = text::one_line(&watch.source.to_string(), 200);
    let way = if latest.uses_the_browser { " with the browser" } else { "" };
    let part = watch.options.select.as_ref().map(|it| format!("{it} in ")).unwrap_or_default();
    let rule = watch.rule.as_awaited();
    let ignoring =
        watch.options.ignore.as_ref().map(|it| format!(", ignoring lines that match {it}"));
    let ignoring = ignoring.unwrap_or_default();
    match (watch.is_pushed(), watch.rule.is_about_outages()) {
        (true, true) => "tell when it goes down, by missing one or reporting a failure".to_owned(),
        (true, false) if watch.rule == Rule::Called => format!("tell {part}its body{ignoring}"),
        (true, false) => format!("tell when {part}its body {rule}{ignoring}"),
        (false, _) => format!("check {part}{source}{way}, and tell when it {rule}{ignoring}"),
    }
}

/// What is wrong or holding, and since when. `None` if nothing is.
pub fn standing(view: &JobView) -> Option<String> {
    let Job { zone, failures, .. } = view.job;
    let since = |at: Millis| {
        let ago = time::show_duration(time::now() - at);
        format!("since {} ({ago})", time::local(at, zone).format("%-d %b %H:%M"))
    };
    match (view.latest.standing, view.watch()) {
        (Standing::Holding { since: at, .. }, Some(watch)) => {
            Some(format!("{} {}", watch.rule, since(at)))
        }
        (Standing::Failing { since: at }, _) => Some(format!("failing {}", since(at))),
        (Standing::Behind { since: at }, _) => {
            Some(format!("cut off by what it depends on {}", since(at)))
        }
        (Standing::Unstable, _) => Some("unstable".to_owned()),
        (Standing::Calm | Standing::Holding { .. }, _) => match failures {
            0 => None,
            1 => Some("its last run failed".to_owned()),
            _ => Some(format!("its last {failures} runs failed")),
        },
    }
}

fn line(view: &JobView) -> String {
    let job = &view.job;
    let state = match (job.state, job.next_at) {
        (JobState::Active, _) if job.is_watch() && job.snooze_after(time::now()).is_some() => {
            format!("snoozed{}", snooze_end(job))
        }
        (JobState::Active, _) if view.is_pushed() => "waiting to be called".to_owned(),
        (JobState::Active, Some(next)) => {
            format!("next {} {}", time::show(next, job.zone), job.zone)
        }
        (JobState::Paused, _) => format!("paused{}", pause_end(job)),
        (JobState::Active, None) | (JobState::Done, _) => "ended".to_owned(),
    };
    let name = own_name(view).map(|name| format!("{name}. ")).unwrap_or_default();
    let standing = standing(view).map(|it| format!("{it}; ")).unwrap_or_default();
    format!("#{} {name}{} – {standing}{state}", job.id, terms(view))
}

/// A line for each active job that is down, holding or failing.
pub fn alarms(views: &[JobView]) -> Vec<String> {
    let active = views.iter().filter(|view| view.job.state == JobState::Active);
    let line =
        |view: &JobView| Some(format!("#{} {}: {}", view.job.id, view.job.name, standing(view)?));
    few(active.filter_map(line).collect())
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
