//! `/stop`, `/new` and `/tasks`.

use anyhow::{Result, bail};

use super::{Answer, Invocation};
use crate::{
    domain::Work,
    store::{NewWork, Queued, Tx},
    tasks, text,
};

pub async fn stop(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { origin, .. } = call;
    let mut tx = call.app.store.write().await?;
    let mut rows = tx.queued_in(origin.chat.id).await?;
    let is_waking = |row: &&Queued| matches!(row.work, Work::Wakeup { .. }) && !row.started;
    let wakeups = rows.iter().filter(is_waking).count();
    rows.retain(|row| {
        (is_current(call, row) || row.work.is_background())
            && (origin.is_owner() || row.person == origin.person)
    });
    if rows.is_empty() {
        return Ok(Answer::new(tx, "There is nothing to stop."));
    }
    let subagents = rows.iter().filter(|row| matches!(row.work, Work::Subagent { .. })).count();
    let processes = rows.iter().filter(|row| matches!(row.work, Work::Process(_))).count();
    let runs = rows.iter().filter(|row| row.work.run().is_some()).count();
    let counts = [(subagents, "subagent"), (processes, "background command"), (runs, "job run")];
    let counts = counts.into_iter().filter(|it| it.0 > 0);
    let others: Vec<String> = counts.map(|(count, noun)| text::counted(count, noun)).collect();
    let mut text = match &others[..] {
        [] => "Stopped.".to_owned(),
        others => format!("Stopped, along with {}.", others.join(" and ")),
    };
    if runs > 0 {
        text += " Jobs that repeat will run again; /jobs pauses or removes them.";
    }
    if wakeups > 0 {
        let reports = text::counted(wakeups, "report");
        text += &format!(" I will still pass on {reports} from programs or finished subagents.");
    }
    let note = Work::Note {
        text: "The user stopped your work, subagents and background commands included.".to_owned(),
    };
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
    let mut db = call.app.store.read().await?;
    let (verb, which) = call.rest.split_once(char::is_whitespace).unwrap_or((call.rest, ""));
    match (verb.to_lowercase().as_str(), which) {
        ("" | "list", "") => {
            let text = match tasks::describe(&mut db, origin.chat.id).await? {
                Some(lines) => lines + "\n\n/tasks cancel ID ends one, and /stop all.",
                None => "No subagent is running, and no command or job.".to_owned(),
            };
            drop(db);
            return call.says(text).await;
        }
        ("cancel" | "stop", which) if !which.is_empty() => {}
        _ => bail!("write /tasks, or /tasks cancel ID"),
    }
    let task = tasks::find(&mut db, origin, which).await?;
    drop(db);
    let mut tx = call.app.store.write().await?;
    if !tasks::stop(&mut tx, &task.row).await? {
        return Ok(Answer::new(tx, format!("{} has just ended by itself.", task.title())));
    }
    if task.row.work.run().is_none() {
        let text = format!("The user cancelled the background work {}.", task.title());
        tx.enqueue_work(NewWork::new(&origin.chat, origin.person, &Work::Note { text })).await?;
    }
    Ok(Answer::new(tx, format!("Cancelled {}.", task.label)))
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
        tasks::stop(&mut tx, row).await?;
    }
    let mut answer = Answer::new(tx, text);
    answer.body.receipts = rows.iter().flat_map(|row| row.receipts.lines()).collect();
    Ok(answer)
}
