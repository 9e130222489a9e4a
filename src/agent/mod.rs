//! Turns. A chat message, a wakeup, a scheduled task and a subagent all run the loop in `run`,
//! and differ only in how they open (`opening`) and where their answer goes (`finish`).

mod compaction;
mod finish;
mod heading;
mod journal;
mod opening;
mod outcome;
mod pictures;
mod process;
mod prompt;
mod reports;
mod run;
mod session;
mod view;
mod window;

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};

use self::{
    journal::Journal,
    outcome::{TurnError, TurnOutcome, TurnResult},
    session::ModelSession,
};
use crate::{
    access,
    access::Consent,
    app::App,
    bus,
    bus::{Downloaders, Lanes},
    crash,
    domain::{
        Address, ChatId, ConversationId, Entry, Person, Place, Reply, ToolSpec, TurnId, Work,
    },
    errors::bail,
    failpoints, model,
    model::FaultKind,
    store,
    store::{Claim, FinalState, NewWork, Queued, Topic},
    sync::lock,
    time,
    tools::{Context, Scope, Toolbox},
};

const BACKGROUND_DEADLINE: Duration = Duration::from_secs(30 * 60);

pub struct Agent {
    app: Arc<App>,
    tools: Arc<Toolbox>,
    downloaders: Arc<Downloaders>,
}

impl Agent {
    pub fn new(app: Arc<App>, tools: Arc<Toolbox>, downloaders: Downloaders) -> Arc<Self> {
        Arc::new(Self { app, tools, downloaders: Arc::new(downloaders) })
    }

    /// Works the inbox until shutdown, for all chats or `only` one.
    pub async fn serve(self: Arc<Self>, only: Option<ChatId>) {
        let list = || bus::turn_lanes(&self.app, only);
        let work = |id| {
            let agent = self.clone();
            async move {
                let turn = || crash::blaming(id, Box::pin(agent.take_turn(id)));
                bus::or_set_aside(&agent.app, id, turn).await
            }
        };
        Lanes::of(Topic::Turns, Claim::Turn).run(&self.app, list, work).await;
    }

    /// How the model would begin to answer `text` in a new direct chat. No tool is run, so those
    /// that are not set up are offered too, and each call has its arguments as they would be read.
    pub async fn rehearse(&self, model: Option<String>, text: &str) -> Result<Reply> {
        let mut tx = self.app.store.write().await?;
        let chat = tx.upsert_chat(&Place::at(Address::Terminal)).await?;
        tx.commit().await?;
        // The row is rolled back, so that no gateway answers it.
        let mut tx = self.app.store.write().await?;
        let work = Work::from_text("owner", text);
        let id = tx.enqueue_work(NewWork::new(&chat, Person::Terminal, &work)).await?;
        let row =
            tx.queued(id.context("it was not queued")?).await?.context("it was not queued")?;
        drop(tx);
        let mut cx =
            self.context(&row, chat.conversation).await?.context("the terminal has no role")?;
        cx.origin.chat.model = model;
        let offered = self.tools.offered(&cx, &[], &[]);
        let as_offered = |spec: ToolSpec| {
            offered.iter().find(|it| it.name == spec.name).cloned().unwrap_or(spec)
        };
        let tools = self.tools.first_block(&cx.app.config()).into_iter().map(as_offered).collect();
        let prefix = prompt::fresh(&cx, tools).await?;
        let history: Vec<Entry> = opening::prepare(&cx, &row).await?.entry.into_iter().collect();
        let reply = ModelSession::new(&cx).ask(&prefix, &history).await;
        journal::commit_with_usage(&cx, self.app.store.write().await?).await?;
        let mut reply = match reply {
            Ok(reply) => reply,
            Err(TurnError::Model(fault)) => return Err(fault.into()),
            Err(TurnError::Other(error)) => return Err(error),
            Err(TurnError::Stale | TurnError::Revoked) => bail!("the request was stopped"),
        };
        for call in &mut reply.calls {
            if let Ok(arguments) = self.tools.arguments_of(call, &cx).await {
                call.arguments = arguments.to_string();
            }
        }
        Ok(reply)
    }

    async fn take_turn(&self, id: TurnId) -> Result<()> {
        let Some(row) = self.app.store.read().await?.queued(id).await? else { return Ok(()) };
        let conversation = row.conversation.context("a command is not a turn")?;
        match &row.work {
            Work::Note { text } => return self.take_note(&row, conversation, text).await,
            Work::Process(it) => return Box::pin(process::work(&self.app, &row, it)).await,
            _ => {}
        }
        let cx = self.context(&row, conversation).await?;
        let turn = async {
            match &cx {
                Some(cx) => converse(cx, &row).await,
                None => Ok(TurnOutcome::Revoked),
            }
        };
        let turn = self.app.turns.run(id, crash::caught(turn)).await;
        let turn = turn.unwrap_or(Ok(Err(TurnError::Stale)));
        let outcome = match turn.unwrap_or_else(|bug| Err(bug.into())) {
            Ok(outcome) => outcome,
            Err(TurnError::Stale) => return self.charge(cx.as_ref()).await,
            Err(TurnError::Revoked) => TurnOutcome::Revoked,
            Err(TurnError::Model(fault)) if fault.kind == FaultKind::Empty => {
                TurnOutcome::Empty(fault.sentence)
            }
            Err(TurnError::Model(fault)) => TurnOutcome::Failed(fault.sentence),
            Err(TurnError::Other(error)) if store::is_outage(&error) => return Err(error),
            Err(TurnError::Other(error)) => {
                TurnOutcome::Failed(format!("I could not finish this: {error:#}."))
            }
        };
        let answer = self.app.until_stored(|| pictures::illustrate(cx.as_ref(), &outcome)).await?;
        self.app
            .until_stored(|| {
                finish::finish_turn(
                    &self.app,
                    cx.as_ref(),
                    &row,
                    conversation,
                    &outcome,
                    answer.clone(),
                )
            })
            .await?;
        self.charge(cx.as_ref()).await
    }

    /// Records the model calls of a turn that was stopped before it could.
    async fn charge(&self, cx: Option<&Context>) -> Result<()> {
        let Some(cx) = cx.filter(|cx| !lock(&cx.shared.unbilled).is_empty()) else { return Ok(()) };
        let record =
            || async { journal::commit_with_usage(cx, self.app.store.write().await?).await };
        self.app.until_stored(record).await
    }

    async fn take_note(
        &self,
        row: &Queued,
        conversation: ConversationId,
        text: &str,
    ) -> Result<()> {
        let mut tx = self.app.store.write().await?;
        let chat = tx.chat(row.chat).await?;
        if tx.finish(row, FinalState::Done).await? {
            let heading = heading::of_event(row, self.app.config().zone_of(&chat));
            tx.append(conversation, row.id, &Entry::user(format!("{heading}\n{text}"))).await?;
        }
        tx.commit().await
    }

    /// `None` if the person that the work is for has lost their access, or its job is gone.
    async fn context(&self, row: &Queued, conversation: ConversationId) -> Result<Option<Context>> {
        let mut db = self.app.store.read().await?;
        let Some(origin) =
            access::origin(&self.app.config(), &mut db, row.chat, row.person).await?
        else {
            return Ok(None);
        };
        let (scope, job, audience) = match row.work {
            Work::Subagent { .. } => (Scope::Subagent, None, origin.chat.place.clone()),
            Work::Task { run, .. } | Work::Then { run, .. } => {
                let Some(job) = db.job_of_run(run).await? else { return Ok(None) };
                let scope = if job.is_watch() { Scope::Watch } else { Scope::Task };
                (scope, Some(job.id), db.chat(job.to).await?.place)
            }
            _ => (Scope::Chat, None, origin.chat.place.clone()),
        };
        Ok(Some(Context {
            app: self.app.clone(),
            tools: self.tools.clone(),
            downloaders: self.downloaders.clone(),
            origin,
            scope,
            turn: row.id,
            conversation,
            job,
            audience,
            consent: Consent::Assumed,
            shared: Arc::default(),
        }))
    }
}

async fn converse(cx: &Context, row: &Queued) -> TurnResult<TurnOutcome> {
    if row.is_set_aside() {
        return Ok(TurnOutcome::Failed(format!(
            "Working on this crashed Lapwing {} times, so I have set it aside. Please ask in \
             another way, and report the crash in the log.",
            row.crashes
        )));
    }
    if cx.app.config().models.is_empty() {
        return Ok(TurnOutcome::Failed(model::HOW_TO_ADD_ONE.to_owned()));
    }
    let turn = async {
        let Some(mut journal) = Journal::open(cx, row).await? else { return Ok(TurnOutcome::Told) };
        match row.work {
            Work::Compact => window::compact_now(&ModelSession::new(cx), &mut journal).await,
            _ => run::run(&mut journal, &ModelSession::new(cx), cx).await,
        }
    };
    match (&row.work, cx.scope) {
        (Work::Message { .. } | Work::Compact, _) => tokio::select! {
            outcome = turn => outcome,
            never = cx.shared.progress.show(&cx.app, row.id, &cx.origin.chat) => match never {},
        },
        (_, Scope::Chat) => turn.await,
        _ => {
            let deadline = failpoints::timeout("DEADLINE", BACKGROUND_DEADLINE);
            tokio::time::timeout(deadline, turn).await.unwrap_or_else(|_| {
                let limit = time::show_duration(time::from_std(deadline));
                Ok(TurnOutcome::Failed(format!(
                    "It timed out: background work has a limit of {limit}."
                )))
            })
        }
    }
}
