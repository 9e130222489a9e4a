//! All that stands between the loop and a model: the budget, the prefix, and the window.

use std::sync::Mutex;

use anyhow::Result;

use super::{
    compaction::{self, Extent, Outcome},
    journal::Journal,
    run::End,
    view,
};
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
    lessons: Mutex<Lessons>,
}

/// What refusals have shown about this conversation. It lasts for one turn and binds no other chat.
#[derive(Clone, Copy, Default)]
struct Lessons {
    /// The model holds no more of it than this, in tokens as we estimate them.
    window: Option<usize>,
    /// Larger requests fail for now, for a reason that is no ground to shorten it for good.
    request_limit: Option<usize>,
    cannot_summarise: bool,
}

impl<'a> Mind<'a> {
    pub fn new(cx: &'a Context) -> Self {
        Self { cx, is_aside: false, lessons: Mutex::default() }
    }

    pub fn aside(&self) -> Self {
        Self { is_aside: true, ..Self::new(self.cx) }
    }

    fn chain<'m>(&self, models: &'m model::Models) -> model::Chain<'m> {
        models.chain(
            self.cx.origin.chat.model.as_deref(),
            self.is_aside || self.cx.scope != Scope::Chat,
        )
    }

    /// What the stored view has to fit.
    pub async fn window(&self) -> usize {
        let models = self.cx.bus.models();
        let chain = self.chain(&models);
        chain.prepare().await;
        chain.preferred_window().min(lock(&self.lessons).window.unwrap_or(usize::MAX))
    }

    /// What the next request has to fit. That is less while a smaller model stands in.
    pub async fn request_window(&self) -> usize {
        let window = self.window().await;
        let limit = lock(&self.lessons).request_limit.unwrap_or(usize::MAX);
        let models = self.cx.bus.models();
        let next = if self.is_aside { window } else { self.chain(&models).next_window() };
        window.min(next).min(limit)
    }

    /// The outer error is the store's, and the inner one the model's.
    pub async fn ask(&self, prefix: &Prefix, history: &[Entry]) -> Result<Result<Reply, Fault>> {
        let bus = &self.cx.bus;
        if let Some(why) = bus.over_budget(&bus.spender(&self.cx.origin, self.cx.job)).await? {
            return Ok(Err(Fault::new(FaultKind::Unusable, why)));
        }
        let size = || model::tokens_of_request(prefix, history);
        let models = bus.models();
        let mut chain = self.chain(&models);
        if self.is_aside {
            // A summary is kept, so a model that could read only part of the text must not write it.
            chain = chain.holding(size());
        }
        let request = Request { prefix, history, begin_within: None, listener: self };
        let answer = chain.complete(request).await;
        match answer.as_ref().map_err(|fault| fault.kind) {
            Err(FaultKind::Overflow(Some(named))) if named < size() => {}
            // The request should have fitted, so our estimate runs low for this conversation.
            Err(FaultKind::Overflow(_)) => lock(&self.lessons).window = Some(size() * 3 / 4),
            Err(FaultKind::TooLarge) => lock(&self.lessons).request_limit = Some(size() * 3 / 4),
            _ => {}
        }
        Ok(answer)
    }

    /// The model's next reply in the journal's conversation.
    pub async fn next(&self, journal: &mut Journal<'_>) -> Result<Result<Reply, Fault>> {
        if journal.steps() > 0 && journal.prefix.tools != journal.tools() {
            journal.renew(journal.fold.clone()).await?;
        }
        let mut repairs = 0;
        let mut was_stale = false;
        loop {
            match self.ask_within_window(journal).await? {
                Err(fault) if fault.is_about_size() && repairs < REPAIRS => repairs += 1,
                Err(Fault { kind: FaultKind::StaleThinking, .. }) if !was_stale => {
                    was_stale = true;
                    journal.renew(journal.fold.clone()).await?;
                }
                answer => return Ok(answer),
            }
        }
    }

    async fn ask_within_window(&self, journal: &mut Journal<'_>) -> Result<Result<Reply, Fault>> {
        let mut history = view::for_model(&journal.fold, &journal.lines);
        let may_compact = !lock(&self.lessons).cannot_summarise;
        if may_compact && compaction::is_due(journal, &history, self.window().await) {
            let outcome = compaction::compact(journal, self, Extent::Enough).await?;
            lock(&self.lessons).cannot_summarise = matches!(outcome, Outcome::Postponed(_));
            history = view::for_model(&journal.fold, &journal.lines);
        }
        let window = self.request_window().await;
        if compaction::fits(&journal.prefix, &history, window) {
            return self.ask(&journal.prefix, &history).await;
        }
        // Earlier messages differ in this request, so no reasoning that is bound to them is valid.
        let prefix = Prefix { serial: fastrand::u32(1..), ..journal.prefix.clone() };
        let fold = compaction::for_one_request(journal, window);
        self.ask(&prefix, &view::for_model(&fold, &journal.lines)).await
    }

    pub async fn compact_now(&self, journal: &mut Journal<'_>) -> Result<End> {
        let size = |journal: &Journal<'_>| {
            model::tokens_of(&view::for_model(&journal.fold, &journal.lines))
        };
        if journal.lines.is_empty() {
            return Ok(End::Done("There is nothing to compact.".to_owned()));
        }
        let before = size(journal);
        let how = match compaction::compact(journal, self, Extent::Everything).await? {
            Outcome::Compacted => String::new(),
            Outcome::Outlined(why) => format!(
                " No summary could be made, so only the start of each message is kept. {why}"
            ),
            Outcome::Postponed(why) => {
                return Ok(End::Failed(format!(
                    "No summary could be made just now, so nothing was compacted. {why}"
                )));
            }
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
