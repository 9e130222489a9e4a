//! The record of each check: what it measured, and why it did or did not notify.

use anyhow::Result;

use crate::watches::{
    Input, Watch,
    alerts::{
        Alert,
        policy::{Reason, Verdict},
    },
    conditions::{Check, Seen},
    rule::{Rule, Tone},
    state::State,
};
use crate::{
    domain::{Job, RunId},
    store::{CheckResult, RunState, Tx},
    text, time,
    time::Millis,
};

/// `state` is the one after the check, and `alerts` are the news that the check brought.
pub async fn record(
    tx: &mut Tx,
    job: &Job,
    watch: &Watch,
    state: &State,
    check: &Check,
    alerts: &[Alert],
) -> Result<RunId> {
    let run = start(tx, job, job.next_at.map_or(check.at, |due| due.min(check.at))).await?;
    let (outcome, detail) = explanation(watch, state, check, alerts);
    finish(tx, run, outcome, &detail, watch, state).await?;
    Ok(run)
}

/// The check that was made when the watch was added or changed.
pub async fn record_first(
    tx: &mut Tx,
    job: &Job,
    watch: &Watch,
    state: &State,
    at: Millis,
) -> Result<()> {
    let run = start(tx, job, at).await?;
    let detail = format!("the first check; {}", text::clip(&state.shown, 80));
    finish(tx, run, RunState::Quiet, &detail, watch, state).await
}

/// A call that was no check.
pub async fn note(tx: &mut Tx, job: &Job, outcome: RunState, detail: &str) -> Result<()> {
    let run = start(tx, job, time::now()).await?;
    tx.finish_run(run, outcome, detail).await
}

async fn start(tx: &mut Tx, job: &Job, mut slot: Millis) -> Result<RunId> {
    loop {
        match tx.start_run(job.id, slot).await? {
            Some(run) => return Ok(run),
            // Two calls can come in one millisecond.
            None => slot += 1,
        }
    }
}

async fn finish(
    tx: &mut Tx,
    run: RunId,
    outcome: RunState,
    detail: &str,
    watch: &Watch,
    state: &State,
) -> Result<()> {
    let result = match state.since.map(|_| state.tone(&watch.rule)) {
        _ if outcome == RunState::Skipped || state.faults > 0 => None,
        _ if state.failures > 0 => Some(CheckResult::Amiss),
        Some(Tone::Bad) => Some(CheckResult::Amiss),
        Some(Tone::Neutral) => Some(CheckResult::Holds),
        Some(Tone::Good) | None => Some(CheckResult::Fine),
    };
    let value = state.value.filter(|_| result.is_some() && state.failures == 0);
    tx.finish_check(run, outcome, detail, value, result).await
}

fn explanation(
    watch: &Watch,
    state: &State,
    check: &Check,
    alerts: &[Alert],
) -> (RunState, String) {
    let waiting = alerts.iter().find_map(|alert| match alert.verdict {
        Verdict::Send => Some("the notice is waiting".to_owned()),
        Verdict::Hold { reason, .. } => Some(reason.to_string()),
        Verdict::Suppress(_) => None,
    });
    // The run stays open until its notice is queued.
    if let Some(why) = waiting {
        return (RunState::Running, why);
    }
    let can_break = !watch.rule.is_about_outages();
    let quiet = |why: &str| (RunState::Quiet, format!("{why}; {}", text::clip(&state.shown, 80)));
    match &check.seen {
        Seen::Unknown => (RunState::Skipped, "this machine was offline".to_owned()),
        Seen::Behind(cause) => (RunState::Skipped, format!("it failed, and {cause} was down")),
        Seen::Fault(why) => {
            (RunState::Skipped, format!("it could not be checked: {}", text::one_line(why, 200)))
        }
        Seen::Ignored(why) => (RunState::Quiet, format!("a call was ignored: {why}")),
        Seen::Failed(why) if can_break => (RunState::Failed, text::one_line(why, 200)),
        _ if state.unstable => quiet(&Reason::Flapping.to_string()),
        _ if let Some(Verdict::Suppress(reason)) = alerts.first().map(|it| it.verdict) => {
            quiet(&reason.to_string())
        }
        _ if state.is_unsure(&watch.rule) => quiet("not yet confirmed"),
        _ if state.failures > 0 && can_break => {
            (RunState::Failed, "the rule could not be applied to it".to_owned())
        }
        _ if state.since.is_some() => quiet("already told"),
        _ if watch.rule == Rule::Changes => (RunState::Quiet, "no change".to_owned()),
        _ if watch.rule.input() == Input::List => quiet("nothing new"),
        _ => quiet("the condition does not hold"),
    }
}
