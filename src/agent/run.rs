//! The one loop. It knows nothing of channels, retries or SQL.

use anyhow::anyhow;
use futures_util::future::join_all;

use super::{
    journal::Journal,
    outcome::{TurnOutcome, TurnResult},
    session::ModelSession,
    window,
};
use crate::{
    access::Consent,
    domain::{ApprovalId, Call, Entry},
    model::MOST_CALLS,
    store::Decision,
    tools::{Context, Effect, ToolResult},
};

const STEPS: usize = 50;
const REPEATS: usize = 5;
const READS_AT_ONCE: usize = 8;

/// Continues from the journal's last entry, so that a first run and a resumed one are the same.
pub async fn run(
    journal: &mut Journal<'_>,
    session: &ModelSession<'_>,
    cx: &Context,
) -> TurnResult<TurnOutcome> {
    loop {
        answer_calls(journal, cx).await?;
        if journal.steps() >= STEPS {
            return Ok(TurnOutcome::Failed(format!(
                "I stopped at the limit of {STEPS} steps without finishing. Ask me to continue."
            )));
        }
        if journal.repeats() >= REPEATS {
            return Ok(TurnOutcome::Failed(format!(
                "I stopped because I repeated the same step {REPEATS} times with the same result. \
                 Tell me what to try instead."
            )));
        }
        journal.take_follow_ups().await?;
        let reply =
            journal.followers().unless_superseded(window::next_reply(session, journal)).await?;
        let Some(reply) = reply else { continue };
        if reply.calls.is_empty() && journal.followers().told().await?.is_empty() {
            return Ok(TurnOutcome::Answered(reply));
        }
        journal.record(Entry::Reply(reply)).await?;
    }
}

/// Gives every call of the last reply a result, whatever is wrong with it.
async fn answer_calls(journal: &mut Journal<'_>, cx: &Context) -> TurnResult<()> {
    while let Some(step) = journal.last_step()
        && let calls = step.unanswered()
        && let Some(first) = calls.first()
    {
        let is_plain_read = |call: &&Call| {
            cx.tools.effect(call, cx) == Effect::Reads && step.approval(call).is_none()
        };
        let allowed = MOST_CALLS.saturating_sub(step.reply.calls.len() - calls.len());
        let reads: Vec<&Call> =
            calls.iter().take_while(is_plain_read).take(READS_AT_ONCE.min(allowed)).collect();
        let outputs = match step.approval(first) {
            _ if step.reply.cut_off => vec![Err(anyhow!(CUT_OFF).into())],
            _ if allowed == 0 => vec![Err(too_many().into())],
            _ if step.was_started(first) => vec![Err(anyhow!(INTERRUPTED).into())],
            approval if reads.is_empty() => vec![run_alone(journal, first, approval, cx).await?],
            _ => join_all(reads.into_iter().map(|call| cx.tools.run(call, cx))).await,
        };
        for (call, output) in calls.iter().zip(outputs) {
            journal.record_result(call, output).await?;
        }
    }
    Ok(())
}

/// Runs a call that may change something, once any question about it has been answered.
async fn run_alone(
    journal: &mut Journal<'_>,
    call: &Call,
    approval: Option<ApprovalId>,
    cx: &Context,
) -> TurnResult<ToolResult> {
    if let Some(approval) = approval {
        match journal.decision_on(approval).await? {
            Some(Decision::Allowed) => {}
            Some(Decision::Denied) => return Ok(Err(anyhow!(DENIED).into())),
            None => return Ok(Err(anyhow!(EXPIRED).into())),
        }
    }
    if cx.tools.effect(call, cx) == Effect::World {
        journal.record(Entry::Started { call: call.id.clone() }).await?;
    }
    let consent = if approval.is_some() { Consent::Approved } else { Consent::Assumed };
    Ok(cx.tools.run(call, &Context { consent, ..cx.clone() }).await)
}

fn too_many() -> anyhow::Error {
    anyhow!("a step can have {MOST_CALLS} calls, so this one and any after it were not run")
}

const DENIED: &str = "the owner denied this; do not try another way";
const EXPIRED: &str = "no owner answered in 10 minutes, which is a denial";
const CUT_OFF: &str = "your reply was cut off by the output limit, so this call was not run; \
    send it again in smaller parts";
const INTERRUPTED: &str = "this call was interrupted by a restart and may or may not have \
    happened; check before you repeat it";
