//! What tools ask the store to do. Each is committed together with the call's result.

use std::mem::discriminant;

use anyhow::{Context as _, Result, ensure};

use super::{Context, Scope};
use crate::{
    domain::{FileId, MessageBody, Place, Process, TurnId, Work},
    jobs,
    jobs::prose,
    store::{NewWork, Outgoing, Priority, Tx},
    tasks,
    tasks::Task,
};

const SUBAGENTS: usize = 8;
const PROCESSES: usize = 8;

#[derive(Clone)]
pub enum StoreChange {
    Send {
        to: Place,
        body: MessageBody,
        files: Vec<FileId>,
    },
    Spawn(Work),
    Start(Process),
    Tell(Box<Task>, String),
    Cancel(Box<Task>),
    Job(jobs::Change),
    /// A task's notes for its next run.
    Notes(String),
    /// With words to add to its result.
    Noted(Box<StoreChange>, String),
}

impl StoreChange {
    /// Returns the call's result.
    pub async fn apply(self, tx: &mut Tx, cx: &Context) -> Result<String> {
        let here = &cx.origin.chat;
        match self {
            Self::Send { to, body, files } => {
                let chat = tx.upsert_chat(&to).await?;
                let proactive = cx.scope != Scope::Chat || chat.id != here.id;
                // A subagent's words must not be overtaken by the reply that reports its end.
                let is_awaited = chat.id == here.id && cx.job.is_none();
                let priority = if is_awaited { Priority::Reply } else { Priority::Notice };
                let reply = Outgoing::reply(chat.id, cx.turn, body);
                tx.enqueue_message(Outgoing { proactive, files, priority, ..reply }).await?;
                Ok(format!("Queued for {}.", chat.place.address))
            }
            Self::Spawn(work) => {
                ensure!(
                    tx.subagents_of(cx.turn).await? < SUBAGENTS as i64,
                    "a turn can start {SUBAGENTS} subagents; do the rest yourself"
                );
                ensure!(
                    count_open(tx, cx, &work).await? < SUBAGENTS,
                    "a chat can have {SUBAGENTS} subagents running; wait for one to report"
                );
                let id = start(tx, cx, &work).await?;
                Ok(format!(
                    "Subagent {id} has started. Do not wait for it: its result comes later."
                ))
            }
            Self::Start(process) => {
                let work = Work::Process(process);
                ensure!(
                    count_open(tx, cx, &work).await? < PROCESSES,
                    "a chat can have {PROCESSES} background commands running; cancel one first"
                );
                let id = start(tx, cx, &work).await?;
                Ok(format!(
                    "Background command {id} has started, and writes to {}. Do not wait for it: \
                     its end wakes the chat.",
                    Process::log(id)
                ))
            }
            Self::Tell(task, words) => {
                tasks::tell(tx, &cx.origin, &task.row, &words).await?;
                Ok(format!("{} hears that at its next step.", task.title()))
            }
            Self::Cancel(task) => {
                let title = task.title();
                ensure!(tasks::stop(tx, &task.row).await?, "{title} has just ended by itself");
                Ok(format!("Cancelled {title}. It will not report."))
            }
            Self::Notes(notes) => {
                jobs::keep_notes(tx, cx.job.context("only a task has notes")?, &notes).await?;
                let done = if notes.trim().is_empty() { "Cleared" } else { "Kept" };
                Ok(format!("{done} for the next run."))
            }
            Self::Noted(change, note) => Ok(Box::pin(change.apply(tx, cx)).await? + &note),
            Self::Job(change) => {
                let outcome = change.apply(tx).await?;
                tx.add_receipts(cx.turn, prose::receipts(&outcome)).await?;
                Ok(prose::outcome(&outcome, prose::Reader::Model))
            }
        }
    }
}

/// The chat's unfinished rows of the same kind as `work`.
async fn count_open(tx: &mut Tx, cx: &Context, work: &Work) -> Result<usize> {
    let open = tx.queued_in(cx.origin.chat.id).await?;
    Ok(open.iter().filter(|row| discriminant(&row.work) == discriminant(work)).count())
}

async fn start(tx: &mut Tx, cx: &Context, work: &Work) -> Result<TurnId> {
    let new = NewWork::new(&cx.origin.chat, cx.origin.person, work);
    tx.enqueue_work(NewWork { parent: Some(cx.turn), ..new }).await?.context("it was not queued")
}
