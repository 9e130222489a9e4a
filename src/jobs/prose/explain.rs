//! One job in full, with its runs.

use super::line;
use crate::{
    jobs::{Explanation, view::JobKind},
    store::{CheckResult, Run, RunState},
    text, time,
    time::Zone,
    watches::{Options, Watch},
};

/// One job in full, with its last runs and why each did or did not notify.
pub fn explanation(explanation: &Explanation) -> String {
    let Explanation { view, runs } = explanation;
    if runs.is_empty() {
        return format!("{}\nIt has not run yet.", details(explanation));
    }
    // Older notices are shown too, which a watch's many quiet checks would push out of sight.
    let had_news = |run: &Run| matches!(run.state, RunState::Notified | RunState::Undelivered);
    let shown = runs.iter().enumerate().filter(|(age, run)| *age < 10 || had_news(run));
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
    format!(
        "{}\n{what}{}",
        line(view),
        view.watch().map(|watch| record(watch, runs)).unwrap_or_default()
    )
}

fn settings(watch: &Watch) -> String {
    let source = match watch.source.traits().hook {
        Some(secret) => format!("/hook/{secret}"),
        None => watch.source.to_string(),
    };
    let urgency = if watch.is_urgent() { ", even in quiet hours" } else { "" };
    let checks = text::counted(watch.confirm() as usize, "check");
    let mut text = format!("Watches {source}, and speaks after {checks}{urgency}");
    for (key, value) in (Options { confirm: None, urgent: None, ..watch.options.clone() }).listed()
    {
        text += &format!("\n{key}: {value}");
    }
    text
}

fn run_line(run: &Run, zone: Zone) -> String {
    let line = format!("{} {}: {}", time::show(run.started_at, zone), run.state, gist(&run.detail));
    line.trim_end_matches([':', ' ']).to_owned()
}

/// Of a change that does not fit, what is new matters more than what is gone.
fn gist(detail: &str) -> String {
    const LONGEST: usize = 200;
    let mut lines: Vec<&str> = detail.lines().collect();
    if detail.chars().nth(LONGEST).is_some() {
        lines.sort_by_key(|line| line.starts_with("− "));
    }
    text::one_line(&lines.join(" "), LONGEST)
}

/// How a watch's recent checks went.
fn record(watch: &Watch, runs: &[Run]) -> String {
    let checks: Vec<&Run> = runs.iter().filter(|run| run.result.is_some()).collect();
    let is_outage = watch.rule.is_about_outages();
    let is_bad = |run: &&&Run| {
        // A slow check is amiss too, and has a value.
        run.state == RunState::Failed
            || (run.result == Some(CheckResult::Amiss) && (is_outage || run.value.is_none()))
    };
    let (good, bad) =
        if is_outage { ("found it up", "found it down") } else { ("worked", "failed") };
    let mut text = match (checks.iter().filter(is_bad).count(), checks.len()) {
        (_, 0) => return String::new(),
        (0, 1) => format!("\nThe last check {good}"),
        (_, 1) => format!("\nThe last check {bad}"),
        (0, all) => format!("\nThe last {all} checks {good}"),
        (count, all) => format!("\n{count} of the last {all} checks {bad}"),
    };
    let unit = if watch.rule.input().is_content() { "" } else { " ms" };
    let values = || runs.iter().filter_map(|run| run.value);
    match values().reduce(f64::min).zip(values().reduce(f64::max)) {
        Some((low, high)) if low < high => text += &format!("; measured {low} to {high}{unit}"),
        Some((only, _)) => text += &format!("; measured {only}{unit}"),
        None => {}
    }
    text
}
