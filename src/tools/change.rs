//! What tools ask the store to do. Each is committed together with the call's result.

use anyhow::{Context as _, Result, ensure};

use super::{Context, Scope};
use crate::{
    domain::{FileId, MessageBody, Place, Work},
    jobs,
    jobs::prose,
    store::{NewWork, Outgoing, Priority, Tx},
    tasks,
    tasks::Task,
};

const SUBAGENTS: usize = 8;

#[derive(Clone)]
pub enum StoreChange {
    Send {
        to: Place,
        body: MessageBody,
        files: Vec<FileId>,
    },
    Spawn(Work),
    Tell(Box<Task>, String),
    Cancel(Box<Task>),
    Job(jobs::Change),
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
                let open = tx.queued_in(here.id).await?;
                ensure!(
                    open.iter().filter(|row| matches!(row.work, Work::Subagent { .. })).count()
                        < SUBAGENTS,
                    "a chat can have {SUBAGENTS} subagents running; wait for one to report"
                );
                let new = NewWork::new(here, cx.origin.person, &work);
                let id = tx
                    .enqueue_work(NewWork { parent: Some(cx.turn), ..new })
                    .await?
                    .context("the subagent was not queued")?;
                Ok(format!(
                    "Subagent {id} has started. Do not wait for it: its result comes later."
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
            Self::Noted(change, note) => Ok(Box::pin(change.apply(tx, cx)).await? + &note),
            Self::Job(change) => Ok(prose::outcome(&change.apply(tx).await?, prose::Reader::Model)),
        }
    }
}
