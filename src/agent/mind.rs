//! All that stands between the loop and a model: the budget, the prefix, and the window.

use anyhow::Result;

use super::{compaction, journal::Journal, run::End, view};
use crate::{
    chat::{Entry, Prefix, Reply, Usage},
    model::{self, Fault, FaultKind, Listener, Request},
    sync::lock,
    tools::{Context, Scope},
};

/// Each overflow teaches a smaller window, and then the view is fitted to it.
const REPAIRS: usize = 4;

pub struct Mind<'a> {
    cx: &'a Context,
    /// For a summary, which is made by the cheap model and shown to no one.
    is_aside: bool,
}

impl<'a> Mind<'a> {
    pub fn new(cx: &'a Context) -> Self {
        Self { cx, is_aside: false }
    }

    pub fn aside(&self) -> Self {
        Self { cx: self.cx, is_aside: true }
    }

    fn with_chain<'m>(&self, models: &'m model::Models) -> model::Chain<'m> {
        models.chain(
            self.cx.origin.chat.model.as_deref(),
            self.is_aside || self.cx.scope != Scope::Chat,
        )
    }

    pub fn window(&self) -> usize {
        self.with_chain(&self.cx.bus.models()).window()
    }

    /// The outer error is the store's, and the inner one the model's.
    pub async fn ask(&self, prefix: &Prefix, history: &[Entry]) -> Result<Result<Reply, Fault>> {
        let bus = &self.cx.bus;
        if let Some(why) = bus.over_budget(&bus.spender(&self.cx.origin, self.cx.job)).await? {
            return Ok(Err(Fault::new(FaultKind::Unusable, why)));
        }
        let request = Request { prefix, history, begin_within: None, listener: self };
        Ok(self.with_chain(&bus.models()).complete(request).await)
    }

    /// The model's next reply in the journal's conversation.
    pub async fn next(&self, journal: &mut Journal<'_>) -> Result<Result<Reply, Fault>> {
        if journal.steps() > 0 && journal.prefix.tools != journal.tools() {
            journal.renew(journal.fold.clone()).await?;
        }
        let (mut repairs, mut was_stale) = (0, false);
        loop {
            let mut history = view::for_model(&journal.fold, &journal.lines);
            if compaction::is_due(journal, &history, self.window()) {
                compaction::compact(journal, self, false).await?;
                history = view::for_model(&journal.fold, &journal.lines);
            }
            match self.ask(&journal.prefix, &history).await? {
                Err(Fault { kind: FaultKind::Overflow(_), .. }) if repairs < REPAIRS => {
                    repairs += 1
                }
                Err(Fault { kind: FaultKind::StaleThinking, .. }) if !was_stale => {
                    was_stale = true;
                    journal.renew(journal.fold.clone()).await?;
                }
                answer => return Ok(answer),
            }
        }
    }

    pub async fn compact_now(&self, journal: &mut Journal<'_>) -> Result<End> {
        let size = |journal: &Journal<'_>| {
            model::tokens_of(&view::for_model(&journal.fold, &journal.lines))
        };
        if journal.lines.is_empty() {
            return Ok(End::Done("There is nothing to compact.".to_owned()));
        }
        let before = size(journal);
        let how = match compaction::compact(journal, self, true).await? {
            Some(why) => format!(
                " No summary could be made, so only the start of each message is kept. {why}"
            ),
            None => String::new(),
        };
        Ok(End::Done(format!(
            "Compacted from about {before} tokens to {}.{how} The originals can still be searched.",
            size(journal)
        )))
    }
}

impl Listener for Mind<'_> {
    fn begins(&self) {
        self.cx.shared.progress.restart();
    }

    fn writes(&self, more: &str) {
        if !self.is_aside {
            self.cx.shared.progress.write(more);
        }
    }

    fn spends(&self, usage: Usage) {
        lock(&self.cx.shared.unbilled).push(usage);
    }
}
