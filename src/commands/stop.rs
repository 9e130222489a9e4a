//! `/stop`, `/new` and `/tasks`.

use anyhow::{Context, Result, ensure};

use super::{Answer, Invocation};
use crate::{
    domain::Work,
    store::{FinalState, NewWork, Queued, Tx},
    time,
};

pub async fn stop(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { origin, .. } = call;
    let mut tx = call.app.store.write().await?;
    let mut rows = tx.queued_in(origin.chat.id).await?;
    rows.retain(|row| {
        (is_current(call, row) || matches!(row.work, Work::Subagent { .. }))
            && (origin.is_owner() || row.person == origin.person)
    });
    let subagents = rows.iter().filter(|row| matches!(row.work, Work::Subagent { .. })).count();
    let text = match (rows.len(), subagents) {
        (0, _) => return Ok(Answer::new(tx, "There is nothing to stop.")),
        (_, 0) => "Stopped.".to_owned(),
        (_, 1) => "Stopped, along with 1 subagent.".to_owned(),
        (_, count) => format!("Stopped, along with {count} subagents."),
    };
    let note = Work::Note { text: "The user stopped your work, subagents included.".to_owned() };
    tx.enqueue_work(NewWork::new(&origin.chat, origin.person, &note)).await?;
    stop_rows(tx, &rows, text).await
}

pub async fn reset_conversation(call: &Invocation<'_>) -> Result<Answer> {
    call.may_change_settings()?;
    let chat = &call.origin.chat;
    let mut tx = call.app.store.write().await?;
    let mut rows = tx.queued_in(chat.id).await?;
    rows.retain(|row| is_current(call, row));
    let text = if rows.is_empty() {
        "Started a fresh conversation."
    } else {
        "Stopped, and started a fresh conversation."
    };
    tx.reset_conversation(chat.conversation).await?;
    stop_rows(tx, &rows, text.to_owned()).await
}

pub async fn tasks(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { origin, .. } = call;
    let mut tx = call.app.store.write().await?;
    let open = tx.queued_in(origin.chat.id).await?;
    let mut subagents = open.iter().filter_map(|row| match &row.work {
        Work::Subagent { label, .. } => Some((row, label)),
        _ => None,
    });
    let Some(id) = call.rest.split_whitespace().last().filter(|word| *word != "list") else {
        let age = |row: &Queued| time::show_duration(time::now() - row.created_at);
        let lines: String = subagents
            .map(|(row, label)| format!("#{} {label}, for {}\n", row.id, age(row)))
            .collect();
        let text = if lines.is_empty() {
            "No subagent is running.".to_owned()
        } else {
            lines + "\n/tasks cancel ID ends one."
        };
        return Ok(Answer::new(tx, text));
    };
    ensure!(
        call.rest.starts_with("cancel") || call.rest.starts_with("stop"),
        "write /tasks, or /tasks cancel ID"
    );
    let found = subagents.find(|(row, _)| id.trim_start_matches('#').parse() == Ok(row.id));
    let (row, label) =
        found.with_context(|| format!("no subagent {id} is running here; /tasks lists them"))?;
    ensure!(
        origin.is_owner() || row.person == origin.person,
        "only they or an owner can cancel someone else's"
    );
    let note = Work::Note { text: format!("The user cancelled subagent {} ({label}).", row.id) };
    tx.enqueue_work(NewWork::new(&origin.chat, origin.person, &note)).await?;
    stop_rows(tx, std::slice::from_ref(row), format!("Cancelled {label}.")).await
}

/// The turn under way, and messages sent before the command. A wakeup that has not begun carries
/// finished work, so it is left to arrive.
fn is_current(call: &Invocation<'_>, row: &Queued) -> bool {
    match row.work {
        Work::Message { .. } | Work::Compact => row.id < call.id,
        Work::Wakeup { .. } => row.started,
        _ => false,
    }
}

async fn stop_rows(mut tx: Tx, rows: &[Queued], text: String) -> Result<Answer> {
    for row in rows {
        tx.finish(row, FinalState::Stopped).await?;
        if let Some(conversation) = row.conversation.filter(|_| row.started) {
            tx.advance_epoch(conversation).await?;
        }
    }
    Ok(Answer { tx, text, stopped: rows.iter().map(|row| row.id).collect() })
}
