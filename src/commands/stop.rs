//! `/stop`, `/new` and `/tasks`.

use anyhow::{Context, Result, ensure};

use super::{Answer, Invocation};
use crate::{
    domain::Work,
    jobs,
    store::{Db, NewWork, Queued, Tx},
    text, time,
};

const MOST_LISTED: usize = 30;

pub async fn stop(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { origin, .. } = call;
    let mut tx = call.app.store.write().await?;
    let mut rows = tx.queued_in(origin.chat.id).await?;
    let is_waking = |row: &&Queued| matches!(row.work, Work::Wakeup { .. }) && !row.started;
    let wakeups = rows.iter().filter(is_waking).count();
    rows.retain(|row| {
        (is_current(call, row) || is_background(row))
            && (origin.is_owner() || row.person == origin.person)
    });
    if rows.is_empty() {
        return Ok(Answer::new(tx, "There is nothing to stop."));
    }
    let subagents = rows.iter().filter(|row| matches!(row.work, Work::Subagent { .. })).count();
    let runs = rows.iter().filter(|row| row.work.run().is_some()).count();
    let counts = [(subagents, "subagent"), (runs, "job run")].into_iter().filter(|it| it.0 > 0);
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
    let mut db = call.app.store.read().await?;
    let mut open = db.queued_in(origin.chat.id).await?;
    open.retain(is_background);
    let Some(id) = call.rest.split_whitespace().last().filter(|word| *word != "list") else {
        let text = list(&mut db, &open).await?;
        drop(db);
        return call.says(text).await;
    };
    ensure!(
        call.rest.starts_with("cancel") || call.rest.starts_with("stop"),
        "write /tasks, or /tasks cancel ID"
    );
    let row = open.iter().find(|row| id.trim_start_matches('#').parse() == Ok(row.id));
    let row = row.with_context(|| {
        format!("no subagent {id} is running here, and no such run of a job; /tasks lists them")
    })?;
    ensure!(
        origin.is_owner() || row.person == origin.person,
        "only they or an owner can cancel someone else's"
    );
    let label = label(&mut db, row).await?;
    drop(db);
    let mut tx = call.app.store.write().await?;
    if row.work.run().is_none() {
        let text = format!("The user cancelled subagent {} ({label}).", row.id);
        tx.enqueue_work(NewWork::new(&origin.chat, origin.person, &Work::Note { text })).await?;
    }
    stop_rows(tx, std::slice::from_ref(row), format!("Cancelled {label}.")).await
}

async fn list(db: &mut Db, open: &[Queued]) -> Result<String> {
    if open.is_empty() {
        return Ok("No subagent is running, and no job.".to_owned());
    }
    let mut lines = String::new();
    for row in open.iter().take(MOST_LISTED) {
        let state = if row.started { "" } else { "waiting " };
        let age = time::show_duration(time::now() - row.created_at);
        lines += &format!("#{} {}, {state}for {age}\n", row.id, label(db, row).await?);
    }
    if open.len() > MOST_LISTED {
        lines += &format!("… and {} more\n", open.len() - MOST_LISTED);
    }
    Ok(lines + "\n/tasks cancel ID ends one, and /stop all.")
}

async fn label(db: &mut Db, row: &Queued) -> Result<String> {
    let (verb, run) = match &row.work {
        Work::Subagent { label, .. } => return Ok(label.clone()),
        Work::Then { run, .. } => ("judging the news", *run),
        work => ("the run", work.run().context("it is not background work")?),
    };
    Ok(match db.job_of_run(run).await? {
        Some(job) => format!("{verb} of job {} ({})", job.id, job.name),
        None => format!("{verb} of a removed job"),
    })
}

fn is_background(row: &Queued) -> bool {
    matches!(row.work, Work::Subagent { .. } | Work::Task { .. } | Work::Then { .. })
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
        if tx.stop(row.id).await? {
            jobs::cut_short(&mut tx, &row.work).await?;
        }
    }
    Ok(Answer::new(tx, text))
}
