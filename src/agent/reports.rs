//! How background work reports to its chat. The subagents of one turn share one wakeup, which the
//! inbox holds back while any of them is still running.

use anyhow::Result;

use super::outcome::{TurnOutcome, words};
use crate::{
    domain::{ChatId, TurnId, Work},
    store::{Db, FinalState, NewWork, Queued, Tx},
    tasks, text,
};

const REPORT_CHARS: usize = 16_000;

/// However a subagent ends, that is reported to its chat, behind the turn now running there.
pub async fn of_subagent(
    tx: &mut Tx,
    row: &Queued,
    outcome: &TurnOutcome,
    label: &str,
    announce: bool,
) -> Result<FinalState> {
    let (state, verb, report) = match outcome {
        TurnOutcome::Revoked | TurnOutcome::Told | TurnOutcome::Done(_) => {
            return Ok(FinalState::Stopped);
        }
        TurnOutcome::Answered(reply) => (FinalState::Done, "finished", words(reply)),
        TurnOutcome::Empty(why) | TurnOutcome::Failed(why) => {
            (FinalState::Failed, "failed", why.clone())
        }
    };
    let data = text::as_data(&text::head_and_tail(&report, REPORT_CHARS));
    let mut text =
        format!("Subagent {} ({label}) {verb}. The user has not seen its report:\n{data}", row.id);
    if !tasks::unheard(tx, row).await?.is_empty() {
        text += "\nIt ended before it heard what you last told it.";
    }
    if announce {
        let fallback = format!("Background job \"{label}\" {verb}.\n\n{report}");
        wake(tx, row, row.parent, text, fallback).await?;
    } else {
        queue(tx, row, None, &Work::Note { text }).await?;
    }
    Ok(state)
}

/// Adds to the wakeup of `team` if one has yet to begin, and otherwise queues one.
pub async fn wake(
    tx: &mut Tx,
    from: &Queued,
    team: Option<TurnId>,
    text: String,
    fallback: String,
) -> Result<()> {
    let open = tx.queued_in(from.chat).await?;
    let waiting = open.into_iter().find(|row| team.is_some() && row.team == team && !row.started);
    match waiting {
        Some(Queued { id, work: Work::Wakeup { text: texts, fallback: fallbacks }, .. }) => {
            let text = format!("{texts}\n\n{text}");
            let fallback = format!("{fallbacks}\n\n{fallback}");
            tx.rewrite(id, &Work::Wakeup { text, fallback }).await
        }
        _ => queue(tx, from, team, &Work::Wakeup { text, fallback }).await,
    }
}

async fn queue(tx: &mut Tx, from: &Queued, team: Option<TurnId>, work: &Work) -> Result<()> {
    let chat = tx.chat(from.chat).await?;
    let new = NewWork { parent: Some(from.id), team, ..NewWork::new(&chat, from.person, work) };
    tx.enqueue_work(new).await.map(drop)
}

/// A paragraph for the end of a wakeup, or nothing if no more reports are to come.
pub async fn still_running(db: &mut Db, chat: ChatId) -> Result<String> {
    let open = tasks::open(db, chat).await?;
    let reporting = open.iter().filter(|task| task.row.work.run().is_none());
    let titles: Vec<String> = reporting.map(tasks::Task::title).collect();
    Ok(if titles.is_empty() {
        String::new()
    } else {
        format!("\n\nStill running: {}.", titles.join("; "))
    })
}
