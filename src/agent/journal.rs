//! One turn's record. Each entry is committed before the turn goes on.

use anyhow::{Result, ensure};

use super::view;
use crate::{
    chat::{Call, Entry, Prefix},
    config::redact,
    crash,
    store::{self, Queued, Tx},
    tools::{Change, Context, Output},
};

/// The turn was stopped or taken over, so this worker may write nothing more.
#[derive(Debug, thiserror::Error)]
#[error("the turn has been stopped")]
pub struct Stale;

pub struct Journal<'a> {
    cx: &'a Context,
    row: &'a Queued,
    epoch: i64,
    prefix: Prefix,
    entries: Vec<Entry>,
    /// Where this turn's entries begin.
    first: usize,
}

impl<'a> Journal<'a> {
    /// Starts the turn with `opening`, or picks it up where it was left.
    pub async fn open(
        cx: &'a Context,
        row: &'a Queued,
        opening: String,
        fresh: Prefix,
    ) -> Result<Self> {
        let (epoch, prefix) = cx.bus.until_stored(|| begin(cx, row, &opening, &fresh)).await?;
        crash::staged_failure(&opening);
        let mut entries = cx.bus.store.read().await?.entries(row.conversation).await?;
        let set_aside: Vec<_> =
            entries.iter().filter(|it| it.1 == Entry::SetAside).map(|it| it.0).collect();
        entries.retain(|(turn, _)| !set_aside.contains(turn));
        let first = entries.iter().position(|(turn, _)| *turn == row.id).ok_or(Stale)?;
        let entries = entries.into_iter().map(|(_, entry)| entry).collect();
        Ok(Self { cx, row, epoch, prefix, entries, first })
    }

    pub fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    pub fn view(&self) -> Vec<Entry> {
        view::for_model(&self.entries)
    }

    fn own(&self) -> &[Entry] {
        &self.entries[self.first..]
    }

    pub fn steps(&self) -> usize {
        self.own().iter().filter(|entry| matches!(entry, Entry::Reply(_))).count()
    }

    pub fn repeats(&self) -> usize {
        view::repeats(self.own())
    }

    /// The last reply's calls that have no result yet, and whether that reply was cut off.
    pub fn unanswered(&self) -> (Vec<Call>, bool) {
        view::steps(self.own()).last().map_or_else(<_>::default, |step| {
            let open = step.reply.calls.iter().filter(|call| step.result(call).is_none());
            (open.cloned().collect(), step.reply.cut_off)
        })
    }

    pub fn was_started(&self, call: &Call) -> bool {
        view::steps(self.own()).last().is_some_and(|step| step.was_started(call))
    }

    pub async fn record(&mut self, entry: Entry) -> Result<()> {
        let write = || async { self.append(self.transaction().await?, &entry).await };
        self.cx.bus.until_stored(write).await?;
        self.entries.push(entry);
        Ok(())
    }

    pub async fn record_result(&mut self, call: &Call, output: Result<Output>) -> Result<()> {
        let error = match output {
            Ok(Output::Text(text)) => return self.record(result(call, text, false)).await,
            Ok(Output::Change(change)) => {
                match self.cx.bus.until_stored(|| self.apply(call, change.clone())).await {
                    Ok(entry) => {
                        self.entries.push(entry);
                        return Ok(());
                    }
                    Err(error) if error.is::<Stale>() || store::is_outage(&error) => {
                        return Err(error);
                    }
                    Err(refusal) => refusal,
                }
            }
            Err(error) => error,
        };
        self.record(result(call, redact(&format!("Error: {error:#}")), true)).await
    }

    async fn apply(&self, call: &Call, change: Change) -> Result<Entry> {
        let mut tx = self.transaction().await?;
        let entry = result(call, change.apply(&mut tx, self.cx).await?, false);
        self.append(tx, &entry).await?;
        Ok(entry)
    }

    async fn transaction(&self) -> Result<Tx> {
        let mut tx = self.cx.bus.store.write().await?;
        ensure!(tx.epoch(self.row.conversation).await? == self.epoch, Stale);
        Ok(tx)
    }

    async fn append(&self, mut tx: Tx, entry: &Entry) -> Result<()> {
        tx.append(self.row.conversation, self.row.id, entry).await?;
        tx.commit().await
    }
}

fn result(call: &Call, text: String, failed: bool) -> Entry {
    Entry::Result { call: call.id.clone(), text, failed }
}

/// Returns the epoch that the turn runs in, and the prefix that it uses.
async fn begin(cx: &Context, row: &Queued, opening: &str, fresh: &Prefix) -> Result<(i64, Prefix)> {
    let mut tx = cx.bus.store.write().await?;
    if row.started {
        tx.queued(row.id).await?.ok_or(Stale)?;
    } else {
        ensure!(tx.start_turn(row.id).await?, Stale);
        tx.append(row.conversation, row.id, &Entry::User { text: opening.to_owned() }).await?;
    }
    // The stored prefix stands until the tools change, as after an upgrade or a change of role.
    let stored = tx.prefix(row.conversation).await?;
    let prefix = match stored.filter(|stored| row.started || stored.tools == fresh.tools) {
        Some(stored) => stored,
        None => {
            tx.set_prefix(row.conversation, Some(fresh)).await?;
            fresh.clone()
        }
    };
    let epoch = tx.epoch(row.conversation).await?;
    tx.commit().await?;
    Ok((epoch, prefix))
}
