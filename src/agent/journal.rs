//! One turn's record. Each entry is committed before the turn goes on.

mod followers;

use std::time::Duration;

use anyhow::Result;

use self::followers::Followers;
use super::{
    opening::{self, Opening},
    outcome::{TurnError, TurnResult},
    prompt,
    view::{self, Step},
};
use crate::{
    access::Question,
    budget,
    config::redact,
    domain::{ApprovalId, Call, Entry, Fold, MessageBody, Prefix, StoredEntry, ToolSpec, Work},
    failpoints, store,
    store::{Decision, FinalState, Outgoing, Queued, Topic, Tx},
    sync::lock,
    time,
    time::{MINUTE, Millis},
    tools::{Context, Output, Scope, StoreChange, ToolError, ToolResult},
};

const APPROVAL_WAIT: Millis = 10 * MINUTE;
/// A view of this many entries is compacted, however short they are.
pub const MOST_LINES: usize = 600;

pub struct Journal<'a> {
    cx: &'a Context,
    row: &'a Queued,
    epoch: i64,
    pub prefix: Prefix,
    pub fold: Fold,
    /// The entries that are in the model's view.
    pub lines: Vec<StoredEntry>,
    /// This turn's entries, even where compaction has taken them out of view.
    own: Vec<Entry>,
    followers: Followers<'a>,
}

/// What one commit adds.
#[derive(Clone, Copy)]
enum Addition<'a> {
    Entry(&'a Entry),
    Failure(&'a Call, &'a str),
    Change(&'a Call, &'a StoreChange),
    Question(&'a Call, &'a Question),
    /// A message that joins the turn, and so needs none of its own.
    Follower(&'a Queued, &'a Opening),
}

impl<'a> Journal<'a> {
    /// Starts the turn, or picks it up where it was left. `None` if there is nothing to answer.
    pub async fn open(cx: &'a Context, row: &'a Queued) -> TurnResult<Option<Self>> {
        let mut db = cx.app.store.read().await?;
        let (stored, fold) = db.prefix_and_fold(cx.conversation).await?;
        let mut lines = db.entries(cx.conversation, fold.after, None, MOST_LINES as i64).await?;
        // Notices join the history with no compaction, and must not push what people said past it.
        if lines.len() == MOST_LINES {
            let most = 2 * MOST_LINES as i64;
            let older = db.entries_but_notices(cx.conversation, fold.after, lines[0].id, most);
            lines.splice(..0, older.await?);
        }
        let own = if row.started { db.entries_of_turn(row.id).await? } else { Vec::new() };
        drop(db);
        let set_aside: Vec<_> =
            lines.iter().filter(|it| it.entry.hides_its_turn()).map(|it| it.turn).collect();
        lines.retain(|line| !set_aside.contains(&line.turn));
        let tools = cx.tools.offered(cx, stored.as_ref().map_or(&[], |it| &it.tools), &lines);
        let (is_new, prefix) = match (stored, tools) {
            (Some(stored), tools) if stored.tools == tools => (false, stored),
            (_, tools) => (true, prompt::fresh(cx, tools).await?),
        };
        let own = own.into_iter().map(|line| line.entry).collect();
        let followers = Followers::of(cx, row);
        let mut journal = Self { cx, row, epoch: 0, prefix, fold, lines, own, followers };
        let opening = if row.started { None } else { Some(opening::prepare(cx, row).await?) };
        let begin = || journal.begin(opening.as_ref(), is_new);
        let (epoch, line) = cx.app.until_stored(begin).await?;
        journal.epoch = epoch;
        journal.keep(line);
        if let Some(Entry::User { text, .. }) = journal.own.first() {
            failpoints::crash_if_named(text);
        }
        Ok((!journal.own.is_empty() || row.work == Work::Compact).then_some(journal))
    }

    /// Returns the epoch that the turn runs in, and its first line if this wrote one.
    async fn begin(
        &self,
        opening: Option<&Opening>,
        is_new_prefix: bool,
    ) -> TurnResult<(i64, Option<StoredEntry>)> {
        let row = self.row;
        let mut tx = self.cx.app.store.write_without_sync().await?;
        let epoch = tx.start_turn(row).await?.ok_or(TurnError::Stale)?;
        let entry = match opening {
            Some(opening) => self.report_problems(&mut tx, opening).await?,
            None => None,
        };
        if is_new_prefix {
            tx.set_prefix(self.cx.conversation, Some(&self.prefix)).await?;
        }
        Ok((epoch, self.commit(tx, entry).await?))
    }

    async fn report_problems(&self, tx: &mut Tx, opening: &Opening) -> Result<Option<Entry>> {
        let row = self.row;
        for problem in &opening.problems {
            tx.enqueue_message(Outgoing::reply(row.chat, row.id, MessageBody::plain(problem)))
                .await?;
        }
        Ok(opening.entry.clone())
    }

    /// Takes in the rest of the question and, after the first step, whatever else the person has
    /// written since. A subagent takes in what it has been told.
    pub async fn take_follow_ups(&mut self) -> TurnResult<()> {
        self.take_in(self.followers.told().await?).await?;
        if self.steps() > 0 {
            self.take_in(self.followers.queued().await?).await?;
        }
        let deadline = time::now() + followers::LONGEST_WAIT;
        while time::now() < deadline
            && let parts = self.followers.next_parts().await?
            && !parts.is_empty()
        {
            self.take_in(parts).await?;
        }
        Ok(())
    }

    async fn take_in(&mut self, messages: Vec<Queued>) -> TurnResult<()> {
        for message in messages {
            let opening = opening::prepare(self.cx, &message).await?;
            self.add(Addition::Follower(&message, &opening)).await?;
            self.followers.note(&message);
        }
        Ok(())
    }

    /// For the next model call, which a further part of the question may supersede.
    pub fn followers(&self) -> Followers<'a> {
        self.followers.clone()
    }

    pub fn turn(&self) -> &Queued {
        self.row
    }

    /// What this turn has been asked.
    pub fn requests(&self) -> String {
        let asked = self.own.iter().filter_map(|entry| match entry {
            Entry::User { text, .. } => Some(text.as_str()),
            _ => None,
        });
        asked.collect::<Vec<_>>().join("\n")
    }

    pub fn steps(&self) -> usize {
        view::steps(&self.own).count()
    }

    pub fn repeats(&self) -> usize {
        view::repeats(&self.own)
    }

    pub fn last_step(&self) -> Option<Step<'_>> {
        view::steps(&self.own).next_back()
    }

    /// What the next request should offer.
    pub fn tools(&self) -> Vec<ToolSpec> {
        self.cx.tools.offered(self.cx, &self.prefix.tools, &self.lines)
    }

    /// Starts a new prefix, over a view that may have been shortened.
    pub async fn renew(&mut self, fold: Fold) -> TurnResult<()> {
        // Dropped halfway, this would leave the stored view ahead of the one in memory.
        let _uninterrupted = self.followers.hold_off().await;
        let prefix = prompt::fresh(self.cx, self.tools()).await?;
        let write = || async {
            let mut tx = self.transaction().await?;
            tx.set_prefix(self.cx.conversation, Some(&prefix)).await?;
            tx.set_fold(self.cx.conversation, &fold).await?;
            TurnResult::Ok(self.commit(tx, None).await?)
        };
        self.cx.app.until_stored(write).await?;
        self.lines.retain(|line| Some(line.id) > fold.after);
        self.prefix = prefix;
        self.fold = fold;
        Ok(())
    }

    /// Waits for an owner's decision. Returns `None` if the question expires first.
    pub async fn decision_on(&self, approval: ApprovalId) -> Result<Option<Decision>> {
        let store = &self.cx.app.store;
        self.cx.shared.progress.waiting();
        loop {
            let (decision, expires_at) = store.read().await?.approval(approval).await?;
            if decision.is_some() || expires_at <= time::now() {
                return Ok(decision);
            }
            let _ = tokio::time::timeout(Duration::from_secs(1), store.notified(Topic::Approvals))
                .await;
        }
    }

    pub async fn record(&mut self, entry: Entry) -> TurnResult<()> {
        self.add(Addition::Entry(&entry)).await
    }

    pub async fn record_result(&mut self, call: &Call, output: ToolResult) -> TurnResult<()> {
        let error = match output {
            Ok(Output::Text(text)) => return self.record(Entry::result(call, text)).await,
            Ok(Output::Pictures(text, images)) => {
                return self
                    .record(Entry::Result { call: call.id.clone(), text, failed: false, images })
                    .await;
            }
            Ok(Output::Change(change)) => match self.add(Addition::Change(call, &change)).await {
                Err(TurnError::Other(refusal)) if !store::is_outage(&refusal) => refusal,
                added => return added,
            },
            Err(ToolError::NeedsApproval(question)) => {
                return self.add(Addition::Question(call, &question)).await;
            }
            Err(ToolError::Revoked) => return Err(TurnError::Revoked),
            Err(ToolError::Failed(error)) if store::is_outage(&error) => return Err(error.into()),
            Err(ToolError::Failed(error)) => error,
        };
        let text = crate::text::head_and_tail(&redact(&format!("Error: {error:#}")), 8000);
        self.add(Addition::Failure(call, &text)).await
    }

    async fn add(&mut self, addition: Addition<'_>) -> TurnResult<()> {
        let line = self.cx.app.until_stored(|| self.write(addition)).await?;
        self.keep(line);
        Ok(())
    }

    fn keep(&mut self, line: Option<StoredEntry>) {
        self.own.extend(line.iter().map(|line| line.entry.clone()));
        self.lines.extend(line);
    }

    async fn write(&self, addition: Addition<'_>) -> TurnResult<Option<StoredEntry>> {
        let row = self.row;
        let mut tx = self.transaction().await?;
        let entry = match addition {
            Addition::Entry(entry) => Some(entry.clone()),
            Addition::Failure(call, error) => {
                tx.add_failure(row.chat, call, error).await?;
                Some(Entry::failure(call, error))
            }
            Addition::Change(call, change) => {
                Some(Entry::result(call, redact(&change.clone().apply(&mut tx, self.cx).await?)))
            }
            Addition::Question(call, question) => {
                let approval = tx
                    .add_approval(row.id, &question.commands, time::now() + APPROVAL_WAIT)
                    .await?;
                tx.enqueue_message(Outgoing::reply(row.chat, row.id, question.body(approval)))
                    .await?;
                Some(Entry::Asked { call: call.id.clone(), approval })
            }
            Addition::Follower(follower, _) if !tx.finish(follower, FinalState::Done).await? => {
                None
            }
            Addition::Follower(_, opening) => self.report_problems(&mut tx, opening).await?,
        };
        Ok(self.commit(tx, entry).await?)
    }

    async fn transaction(&self) -> TurnResult<Tx> {
        let mut tx = self.cx.app.store.write().await?;
        if tx.epoch(self.cx.conversation).await? != self.epoch {
            return Err(TurnError::Stale);
        }
        Ok(tx)
    }

    async fn commit(&self, mut tx: Tx, entry: Option<Entry>) -> Result<Option<StoredEntry>> {
        let line = match entry {
            Some(entry) => Some(StoredEntry {
                id: tx.append(self.cx.conversation, self.row.id, &entry).await?,
                turn: self.row.id,
                entry,
            }),
            None => None,
        };
        commit_with_usage(self.cx, tx).await?;
        Ok(line)
    }
}

/// Commits `tx` together with the cost of the model calls that have not been recorded yet.
pub async fn commit_with_usage(cx: &Context, mut tx: Tx) -> Result<()> {
    let unbilled = lock(&cx.shared.unbilled).clone();
    for usage in &unbilled {
        budget::spend(
            &cx.app,
            &mut tx,
            &budget::account(&cx.app.config(), &cx.origin, cx.job),
            usage,
        )
        .await?;
        if cx.scope != Scope::Chat {
            tx.charge_turn(cx.turn, usage).await?;
        }
    }
    tx.commit().await?;
    lock(&cx.shared.unbilled).drain(..unbilled.len());
    Ok(())
}
