//! How a job stands, in a word and in a line.

use maud::{Markup, html};

use super::layout::relative;
use crate::{
    domain::JobState,
    jobs::{Condition, JobKind, JobView, prose},
    store::{Run, RunState},
    text, time,
    watches::{Standing, Tone},
};

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Group {
    Wrong,
    /// A condition holds that is not bad in itself, such as a low price.
    Met,
    Fine,
    Paused,
    Ended,
}

pub fn group(view: &JobView) -> Group {
    let is_bad = matches!(view.latest.standing, Standing::Holding { tone: Tone::Bad, .. });
    match (view.job.state, view.condition().0) {
        (JobState::Done, _) => Group::Ended,
        (_, Condition::Unreadable) => Group::Wrong,
        (JobState::Paused, _) => Group::Paused,
        (_, Condition::Fine | Condition::Unchecked) => Group::Fine,
        (_, Condition::Holding) if !is_bad => Group::Met,
        _ => Group::Wrong,
    }
}

/// What has failed by itself goes before what is only cut off by that.
pub fn rank(view: &JobView) -> (Group, bool) {
    (group(view), view.condition().0 == Condition::CutOff)
}

fn is_about_outages(view: &JobView) -> bool {
    view.watch().is_some_and(|watch| watch.rule.is_about_outages())
}

/// `runs` are its last, newest first.
pub fn badge(view: &JobView, runs: &[Run]) -> Markup {
    let is_undelivered = runs.first().is_some_and(|run| run.state == RunState::Undelivered);
    let (colour, word) = match (group(view), view.condition().0) {
        (Group::Fine | Group::Ended, _) if is_undelivered => ("bad", "Unsent"),
        (Group::Ended, _) => ("idle", "Ended"),
        (Group::Paused, _) => ("idle", "Paused"),
        (Group::Met, _) => ("met", "Met"),
        (_, Condition::Down) => ("bad", "Down"),
        (_, Condition::Holding) => ("bad", "Slow"),
        (_, Condition::Failing) => ("bad", "Failing"),
        (_, Condition::Unstable) => ("bad", "Unstable"),
        (_, Condition::CutOff) => ("bad", "Cut off"),
        (_, Condition::Unreadable) => ("bad", "Damaged"),
        (_, Condition::Unchecked) => ("idle", "Waiting"),
        (_, Condition::Fine) if is_about_outages(view) => ("good", "Up"),
        (_, Condition::Fine) if view.job.is_watch() => ("good", "Fine"),
        (_, Condition::Fine) => ("good", "Planned"),
    };
    html! { span.badge.(colour) { (word) } }
}

/// What is wrong or holds, with its cause.
pub fn trouble(view: &JobView, runs: &[Run]) -> Option<String> {
    let last = runs.first();
    let cause = match (&view.kind, view.condition().0) {
        (JobKind::Unreadable(why), _) => return Some(format!("it cannot run: {why}")),
        (_, Condition::Down | Condition::Failing) if is_about_outages(view) => {
            let unmade = last.filter(|run| run.state == RunState::Skipped);
            Some(unmade.map_or(&view.latest.seen, |run| &run.detail))
        }
        (_, Condition::Failing | Condition::CutOff) => {
            let failed = |run: &&Run| matches!(run.state, RunState::Failed | RunState::Skipped);
            runs.iter().find(failed).map(|run| &run.detail)
        }
        _ => None,
    };
    let cause = cause.map(|it| format!(": {}", text::one_line(it, 200))).unwrap_or_default();
    let standing = prose::standing(view).map(|standing| standing + &cause);
    let refused = last.filter(|run| run.state == RunState::Undelivered).map(|run| {
        format!("its message was not delivered: {}", run.detail.lines().next().unwrap_or_default())
    });
    [standing, refused].into_iter().flatten().reduce(|one, other| format!("{one}; {other}"))
}

/// What a watch has read. One that cannot read just now says when it last could.
pub fn reading(view: &JobView) -> Option<String> {
    let latest = &view.latest;
    let seen = Some(text::one_line(&latest.seen, 120)).filter(|seen| !seen.is_empty())?;
    let (condition, since) = view.condition();
    let is_current = view.job.state == JobState::Active
        && !matches!(condition, Condition::Failing | Condition::CutOff | Condition::Down);
    let show = |at| time::show(at, view.job.zone);
    match (latest.read_at, since) {
        _ if is_current => Some(seen),
        _ if is_about_outages(view) => None,
        (Some(at), _) => Some(format!("Last seen {seen}, at {}", show(at))),
        (None, Some(since)) => Some(format!("Last seen {seen}, before {}", show(since))),
        (None, None) => Some(format!("Last seen {seen}")),
    }
}

/// When something next happens to it.
pub fn next(view: &JobView) -> Option<String> {
    let job = &view.job;
    match job.state {
        JobState::Paused => job.resume_at.map(|at| format!("resumes {}", relative(at))),
        JobState::Done => None,
        JobState::Active => job.next_at.map(|at| match job.snooze_after(time::now()) {
            Some(end) => format!("snooze ends {}", relative(end)),
            None if at <= time::now() => "due now".to_owned(),
            None => format!("next {}", relative(at)),
        }),
    }
}
