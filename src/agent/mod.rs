//! Turns. A chat message, a wakeup, a scheduled task and a subagent all run the loop in `run`,
//! and differ only in how they open (`prompt`) and where their answer goes (`ending`).

mod ending;
mod journal;
mod prompt;
mod run;
mod view;

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use self::{
    journal::{Journal, Stale},
    run::End,
};
use crate::{
    bus::{Bus, Lanes},
    chat::{ChatId, Entry, Prefix, TurnId, Work},
    crash,
    model::{self, Model},
    store::{self, Bell, Ending, Queued},
    tools::{Context, Scope, Toolbox},
};

const BACKGROUND_DEADLINE: Duration = Duration::from_secs(30 * 60);

pub struct Agent {
    bus: Arc<Bus>,
    model: Option<Arc<dyn Model>>,
    tools: Toolbox,
}

impl Agent {
    pub fn new(bus: Arc<Bus>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            model: model::connect(&bus.config())?,
            tools: Toolbox::standard(),
            bus,
        }))
    }

    /// Works the inbox until shutdown, for all chats or `only` one.
    pub async fn serve(self: Arc<Self>, only: Option<ChatId>) {
        let list = || async { self.bus.store.read().await?.turn_lanes(only).await };
        let work = |id| {
            let agent = self.clone();
            async move {
                let turn = crash::blaming(id, agent.take_turn(id));
                agent.bus.turns.run(id, turn).await.unwrap_or(Ok(()))
            }
        };
        Lanes::of(Bell::Turns).run(&self.bus, list, work).await;
    }

    async fn take_turn(&self, id: TurnId) -> Result<()> {
        let Some(row) = self.bus.store.read().await?.queued(id).await? else { return Ok(()) };
        if let Work::Note { .. } = row.work {
            return self.take_note(&row).await;
        }
        let end = match crash::caught(self.converse(&row)).await.flatten() {
            Ok(end) => end,
            Err(error) if error.is::<Stale>() => return Ok(()),
            Err(error) if store::is_outage(&error) => return Err(error),
            Err(error) => End::Failed(format!("I could not finish this: {error:#}.")),
        };
        self.bus.until_stored(|| ending::conclude(&self.bus, &row, &end)).await
    }

    async fn take_note(&self, row: &Queued) -> Result<()> {
        let mut tx = self.bus.store.write().await?;
        let chat = tx.chat(row.chat).await?;
        if tx.finish(row, Ending::Done).await? {
            let text = prompt::opening(row, self.bus.zone(&chat));
            tx.append(row.conversation, row.id, &Entry::User { text }).await?;
        }
        tx.commit().await
    }

    async fn converse(&self, row: &Queued) -> Result<End> {
        if row.is_set_aside() {
            return Ok(End::Failed(format!(
                "Working on this crashed Lapwing {} times, so I have set it aside. Please ask in \
                 another way, and report the crash in the log.",
                row.crashes
            )));
        }
        let Some(cx) = self.context(row).await? else { return Ok(End::Revoked) };
        let Some(model) = &self.model else {
            return Ok(End::Failed(model::HOW_TO_ADD_ONE.to_owned()));
        };
        let opening = prompt::opening(row, self.bus.zone(&cx.origin.chat));
        let prefix = Prefix { prompt: prompt::system(&cx), tools: self.tools.offered(&cx) };
        let mut journal = Journal::open(&cx, row, opening, prefix).await?;
        let turn = run::run(&mut journal, &**model, &self.tools, &cx);
        if cx.scope == Scope::Chat {
            return turn.await;
        }
        let staged = crash::staged("DEADLINE").and_then(|seconds| seconds.parse().ok());
        let deadline = staged.map_or(BACKGROUND_DEADLINE, Duration::from_secs);
        tokio::time::timeout(deadline, turn).await.unwrap_or_else(|_| {
            let limit = crate::time::show_duration(crate::time::from_std(deadline));
            Ok(End::Failed(format!("It timed out: background work has a limit of {limit}.")))
        })
    }

    /// `None` if the person that the work is for has lost their access, or its job is gone.
    async fn context(&self, row: &Queued) -> Result<Option<Context>> {
        let mut db = self.bus.store.read().await?;
        let Some(origin) = self.bus.origin(&mut db, row.chat, row.person).await? else {
            return Ok(None);
        };
        let (scope, audience) = match row.work {
            Work::Subagent { .. } => (Scope::Subagent, origin.chat.place.clone()),
            Work::Task { run, .. } | Work::Then { run, .. } => {
                let Some(job) = db.job_of_run(run).await? else { return Ok(None) };
                let scope = if job.watch().is_some() { Scope::Watch } else { Scope::Task };
                (scope, db.chat(job.to).await?.place)
            }
            _ => (Scope::Chat, origin.chat.place.clone()),
        };
        Ok(Some(Context { bus: self.bus.clone(), origin, scope, turn: row.id, audience }))
    }
}
