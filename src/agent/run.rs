//! The one loop. It knows nothing of channels, retries or SQL.

use anyhow::{Result, anyhow};
use futures_util::future::join_all;

use super::{journal::Journal, outcome::End, session::Mind, window};
use crate::{
    domain::{Call, Entry},
    model::FaultKind,
    tools::{Context, Effect, Output},
};

const STEPS: usize = 50;
const REPEATS: usize = 5;
const READS_AT_ONCE: usize = 8;

/// Continues from the journal's last entry, so that a first run and a resumed one are the same.
pub async fn run(journal: &mut Journal<'_>, mind: &Mind<'_>, cx: &Context) -> Result<End> {
    loop {
        answer_calls(journal, cx).await?;
        if journal.steps() >= STEPS {
            return Ok(End::Failed(format!(
                "I stopped at the limit of {STEPS} steps without finishing. Ask me to continue."
            )));
        }
        if journal.repeats() >= REPEATS {
            return Ok(End::Failed(format!(
                "I stopped because I repeated the same step {REPEATS} times with the same result. \
                 Tell me what to try instead."
            )));
        }
        journal.listen().await?;
        let answer =
            journal.followers().unless_superseded(window::next_reply(mind, journal)).await?;
        let Some(answer) = answer else { continue };
        match answer {
            Ok(reply) if reply.calls.is_empty() => return Ok(End::Answered(reply)),
            Ok(reply) => journal.record(Entry::Reply(reply)).await?,
            Err(fault) if fault.kind == FaultKind::Empty => return Ok(End::Empty(fault.sentence)),
            Err(fault) => return Ok(End::Failed(fault.sentence)),
        }
    }
}

/// Gives every call of the last reply a result, whatever is wrong with it.
async fn answer_calls(journal: &mut Journal<'_>, cx: &Context) -> Result<()> {
    while let Some(step) = journal.last_step()
        && let calls = step.unanswered()
        && let Some(first) = calls.first()
    {
        let is_plain_read = |call: &&Call| {
            cx.tools.effect(call, cx) == Effect::Reads && step.approval(call).is_none()
        };
        let reads: Vec<&Call> =
            calls.iter().take_while(is_plain_read).take(READS_AT_ONCE).collect();
        let outputs = match step.approval(first) {
            _ if step.reply.cut_off => vec![Err(anyhow!(CUT_OFF))],
            _ if step.was_started(first) => vec![Err(anyhow!(INTERRUPTED))],
            approval if reads.is_empty() => vec![run_alone(journal, first, approval, cx).await?],
            _ => join_all(reads.into_iter().map(|call| cx.tools.run(call, cx))).await,
        };
        for (call, output) in calls.iter().zip(outputs) {
            journal.record_result(call, output).await?;
        }
    }
    Ok(())
}

/// The outer error is the journal's, and the inner one the call's.
async fn run_alone(
    journal: &mut Journal<'_>,
    call: &Call,
    approval: Option<i64>,
    cx: &Context,
) -> Result<Result<Output>> {
    if let Some(approval) = approval
        && let Err(denial) = journal.answer_to(approval).await?
    {
        return Ok(Err(denial));
    }
    if cx.tools.effect(call, cx) == Effect::World {
        journal.record(Entry::Started { call: call.id.clone() }).await?;
    }
    Ok(cx.tools.run(call, &Context { approved: approval.is_some(), ..cx.clone() }).await)
}

const CUT_OFF: &str = "your reply was cut off by the output limit, so this call was not run; \
    send it again in smaller parts";
const INTERRUPTED: &str = "this call was interrupted by a restart and may or may not have \
    happened; check before you repeat it";
