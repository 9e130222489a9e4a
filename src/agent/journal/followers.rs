//! The messages that join a turn under way, and so get no turn of their own.
//!
//! An ordinary message goes to the model at once. If it turns out to be the first part of
//! something, such as the comment on a forward, the next part supersedes that call.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::Result;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::{
    agent::outcome::TurnResult,
    domain::{Part, TurnId},
    store::{Queued, Topic},
    tasks,
    time::{self, Millis, SECOND},
    tools::{Context, Scope},
};

/// An album, a run of forwards and a paste have no end marker, so each has ended when nothing has
/// joined it for this long.
const GAP: Millis = 1200;
/// The model is asked after this long even if parts keep coming. The rest follow later.
pub const LONGEST_WAIT: Millis = 60 * SECOND;
/// A dropped call may still be paid for, so a turn drops only this many.
const MOST_SUPERSESSIONS: usize = 3;

#[derive(Clone)]
pub struct Followers<'a> {
    cx: &'a Context,
    row: &'a Queued,
    /// The last message that the turn took in. `None` if no person's message began the turn.
    latest: Option<Heard>,
    supersessions: Arc<AtomicUsize>,
    /// Held while the call does something that must not be dropped halfway.
    busy: Arc<Mutex<()>>,
}

#[derive(Clone)]
struct Heard {
    /// The row of its question's first part.
    question: TurnId,
    part: Part,
    arrived_at: Millis,
}

impl Heard {
    fn of(message: &Queued) -> Option<Self> {
        let part = message.work.part()?.clone();
        let question = part.first.unwrap_or(message.id);
        Some(Self { question, part, arrived_at: message.created_at })
    }

    fn is_continued_by(&self, message: &Queued) -> bool {
        let next = message.work.part();
        next.is_some_and(|it| it.first == Some(self.question) || it.shares_album_with(&self.part))
    }
}

impl<'a> Followers<'a> {
    pub fn of(cx: &'a Context, row: &'a Queued) -> Self {
        let latest = Heard::of(row);
        Self { cx, row, latest, supersessions: Arc::default(), busy: Arc::default() }
    }

    /// Notes that the turn has taken `message` in.
    pub fn note(&mut self, message: &Queued) {
        self.latest = Heard::of(message);
    }

    /// All that the same person has written since the turn's own message.
    pub async fn queued(&self) -> Result<Vec<Queued>> {
        if self.latest.is_none() {
            return Ok(Vec::new());
        }
        let row = self.row;
        let open = self.cx.app.store.read().await?.queued_in(row.chat).await?;
        // What follows a command waits for it, since that may be `/new`.
        let later =
            open.into_iter().filter(|it| it.id > row.id).take_while(|it| it.conversation.is_some());
        Ok(later.filter(|it| it.person == row.person && it.work.part().is_some()).collect())
    }

    /// What a subagent has been told since its last step.
    pub async fn told(&self) -> Result<Vec<Queued>> {
        if self.cx.scope != Scope::Subagent {
            return Ok(Vec::new());
        }
        tasks::unheard(&mut self.cx.app.store.read().await?, self.row).await
    }

    async fn queued_parts(&self) -> Result<Vec<Queued>> {
        let mut queued = self.queued().await?;
        queued.retain(|it| self.latest.as_ref().is_some_and(|latest| latest.is_continued_by(it)));
        Ok(queued)
    }

    /// Further parts of the question. It waits for some only if the last part suggests more.
    pub async fn next_parts(&self) -> Result<Vec<Queued>> {
        if let Some(latest) = self.latest.as_ref().filter(|latest| latest.part.expects_more()) {
            // After a restart, the rest may still be waiting at the platform.
            let since = latest.arrived_at.max(self.cx.app.started_at);
            let wait = time::to_std((since + GAP - time::now()).clamp(0, GAP));
            if let Ok(arrived) = tokio::time::timeout(wait, self.arrival()).await {
                return arrived;
            }
        }
        self.queued_parts().await
    }

    /// Waits until at least one further part is queued.
    async fn arrival(&self) -> Result<Vec<Queued>> {
        loop {
            let notified = self.cx.app.store.notified(Topic::Parts);
            let parts = self.queued_parts().await?;
            if !parts.is_empty() {
                return Ok(parts);
            }
            notified.await;
        }
    }

    /// Runs a model call. Returns `None` if a further part arrived before its end, so that the
    /// model has to be asked again.
    pub async fn unless_superseded<T>(
        self,
        call: impl Future<Output = TurnResult<T>>,
    ) -> TurnResult<Option<T>> {
        if self.latest.is_none() || self.supersessions.load(Relaxed) >= MOST_SUPERSESSIONS {
            return call.await.map(Some);
        }
        // An answer that has been paid for is worth more than these reads, so their failure only
        // means that the part is answered separately.
        let superseded = async {
            self.arrival().await.ok()?;
            Some(self.hold_off().await)
        };
        let outcome = tokio::select! {
            outcome = call => Some(outcome),
            Some(_idle) = superseded => None,
        };
        // A quick answer can overtake the notification.
        if let Some(outcome) = outcome
            && self.queued_parts().await.unwrap_or_default().is_empty()
        {
            return outcome.map(Some);
        }
        self.supersessions.fetch_add(1, Relaxed);
        self.cx.shared.progress.restart();
        Ok(None)
    }

    /// No call is dropped while the guard lives.
    pub async fn hold_off(&self) -> OwnedMutexGuard<()> {
        self.busy.clone().lock_owned().await
    }
}
