//! One turn's use of the models: which of them answers, the budget, and how much a request may hold.

use std::sync::Mutex;

use super::outcome::{TurnError, TurnResult};
use crate::{
    budget,
    domain::{Entry, Prefix, Reply, Usage},
    model::{self, Fault, FaultKind, Listener, Request},
    sync::lock,
    tools::{Context, Scope},
};

pub struct ModelSession<'a> {
    cx: &'a Context,
    /// For a summary, which is made by the cheap model and shown to no one.
    is_aside: bool,
    lessons: Mutex<Lessons>,
}

/// What refusals have shown about this conversation. It lasts for one turn and binds no other chat.
#[derive(Clone, Copy, Default)]
struct Lessons {
    /// The most tokens of this conversation that the model accepts, by our own estimate.
    window: Option<usize>,
    /// A temporary limit on the size of a request. It never causes a stored compaction.
    request_limit: Option<usize>,
    cannot_summarise: bool,
}

impl<'a> ModelSession<'a> {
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

    pub fn can_summarise(&self) -> bool {
        !lock(&self.lessons).cannot_summarise
    }

    /// Asks for no further summary during this turn.
    pub fn give_up_summarising(&self) {
        lock(&self.lessons).cannot_summarise = true;
    }

    /// What the stored view has to fit.
    pub async fn window(&self) -> usize {
        let models = self.cx.app.models();
        let chain = self.chain(&models);
        chain.prepare().await;
        chain.preferred_window().min(lock(&self.lessons).window.unwrap_or(usize::MAX))
    }

    /// What the next request has to fit. That is less while a smaller model stands in.
    pub async fn request_window(&self) -> usize {
        let window = self.window().await;
        let limit = lock(&self.lessons).request_limit.unwrap_or(usize::MAX);
        let models = self.cx.app.models();
        let next = if self.is_aside { window } else { self.chain(&models).next_window() };
        window.min(next).min(limit)
    }

    pub async fn ask(&self, prefix: &Prefix, history: &[Entry]) -> TurnResult<Reply> {
        let app = &self.cx.app;
        if let Some(why) =
            budget::refusal(app, &budget::account(&app.config(), &self.cx.origin, self.cx.job))
                .await?
        {
            return Err(TurnError::Model(Fault::new(FaultKind::Unusable, why)));
        }
        let size = || model::tokens_of_request(prefix, history);
        let models = app.models();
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
        answer.map_err(TurnError::Model)
    }
}

impl Listener for ModelSession<'_> {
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
