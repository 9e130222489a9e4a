//! The one loop. It knows nothing of channels, retries or SQL.

use anyhow::{Result, anyhow};
use futures_util::future::join_all;

use super::journal::Journal;
use crate::{
    chat::{Call, Entry, Reply},
    model::{FaultKind, Model, Request},
    tools::{Context, Effect, Toolbox},
};

const STEPS: usize = 50;
const REPEATS: usize = 5;
const READS_AT_ONCE: usize = 8;

pub enum End {
    /// Not yet in the journal: it is committed together with its delivery.
    Answered(Reply),
    /// The model had nothing to say, even when asked again.
    Empty(String),
    /// With the cause and the remedy.
    Failed(String),
    /// There is no longer anyone to do it for.
    Revoked,
}

/// Continues from the journal's last entry, so that a first run and a resumed one are the same.
pub async fn run(
    journal: &mut Journal<'_>,
    model: &dyn Model,
    tools: &Toolbox,
    cx: &Context,
) -> Result<End> {
    loop {
        answer_calls(journal, tools, cx).await?;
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
        let request =
            Request { prefix: journal.prefix(), history: &journal.view(), begin_within: None };
        match model.complete(request).await {
            Ok(reply) if reply.calls.is_empty() => return Ok(End::Answered(reply)),
            Ok(reply) => journal.record(Entry::Reply(reply)).await?,
            Err(fault) if fault.kind == FaultKind::Empty => return Ok(End::Empty(fault.sentence)),
            Err(fault) => return Ok(End::Failed(fault.sentence)),
        }
    }
}

/// Gives every call of the last reply a result, whatever is wrong with it.
async fn answer_calls(journal: &mut Journal<'_>, tools: &Toolbox, cx: &Context) -> Result<()> {
    let (calls, cut_off) = journal.unanswered();
    let reads = |call: &Call| tools.effect(call) == Effect::Reads;
    let together = calls.chunk_by(|a, b| reads(a) && reads(b));
    for batch in together.flat_map(|batch| batch.chunks(READS_AT_ONCE)) {
        let outputs = match batch {
            _ if cut_off => batch.iter().map(|_| Err(anyhow!(CUT_OFF))).collect(),
            [call] if journal.was_started(call) => vec![Err(anyhow!(INTERRUPTED))],
            [call] if tools.effect(call) == Effect::World => {
                journal.record(Entry::Started { call: call.id.clone() }).await?;
                vec![tools.run(call, cx).await]
            }
            _ => join_all(batch.iter().map(|call| tools.run(call, cx))).await,
        };
        for (call, output) in batch.iter().zip(outputs) {
            journal.record_result(call, output).await?;
        }
    }
    Ok(())
}

const CUT_OFF: &str = "your reply was cut off by the output limit, so this call was not run; \
    send it again in smaller parts";
const INTERRUPTED: &str = "this call was interrupted by a restart and may or may not have \
    happened; check before you repeat it";
