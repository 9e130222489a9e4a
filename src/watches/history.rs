//! The record of each check: what it measured, and why it did or did not notify.

use anyhow::Result;

use super::{
    Watch,
    alerts::{
        Alert,
        policy::{Reason, Verdict},
    },
    conditions::{Check, Rule, Seen},
    state::State,
};
use crate::{
    domain::{Job, RunId},
    store::{CheckResult, RunState, Tx},
    text,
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
    let mut slot = job.next_at.map_or(check.at, |due| due.min(check.at));
    let run = loop {
        match tx.start_run(job.id, slot).await? {
            Some(run) => break run,
            // Two calls can come in one millisecond.
            None => slot += 1,
        }
    };
    let (outcome, detail) = explanation(watch, state, check, alerts);
    let is_fine = state.failures == 0 && state.since.is_none();
    let result = if is_fine { CheckResult::Fine } else { CheckResult::Amiss };
    let value = state.value.filter(|_| state.failures == 0);
    tx.finish_check(run, outcome, &detail, value, result).await?;
    Ok(run)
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
        Seen::Failed(why) if can_break => (RunState::Failed, text::one_line(why, 200)),
        _ if state.unstable => quiet(&Reason::Flapping.to_string()),
        _ if state.is_unsure(&watch.rule) => quiet("not yet confirmed"),
        _ if state.failures > 0 && can_break => {
            (RunState::Failed, "the rule could not be applied to it".to_owned())
        }
        _ if state.since.is_some() => quiet("already told"),
        _ if watch.rule == Rule::Changes => (RunState::Quiet, "no change".to_owned()),
        _ => quiet("the condition does not hold"),
    }
}
