//! One model on one server, and what has been learnt from its refusals.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use tokio::sync::OnceCell;

use super::{
    Attempt, Fault, FaultKind, Request, catalog, chat_completions,
    concessions::Concessions,
    http::Server,
    messages,
    meter::Meter,
    ollama::{self, Loaded},
    quirks::Quirks,
    reply, responses,
};
use crate::{
    capacity,
    config::{Api, Config, Endpoint, Provider},
    domain::{Entry, Reply, Usage},
    sync::lock,
    time::{self, MINUTE, Millis},
};

const COOL_DOWN: Millis = 2 * MINUTE;

pub struct Link {
    server: Server,
    learnt: Mutex<Learnt>,
    /// What Ollama says of the model. It is `None` on any other server.
    loaded: OnceCell<Option<Loaded>>,
}

struct Learnt {
    quirks: Quirks,
    /// The window that the server named when a request overflowed it.
    named_window: Option<usize>,
    /// The output limit that a low balance forced on the last request.
    affordable_tokens: Option<usize>,
    /// Until then it is tried last, so that each turn does not wait out the same outage.
    cooling_until: Option<Millis>,
}

impl Link {
    pub fn new(config: &Config, endpoint: &Endpoint) -> Result<Self> {
        let learnt = Learnt {
            quirks: Quirks::of(endpoint),
            named_window: None,
            affordable_tokens: None,
            cooling_until: None,
        };
        Ok(Self {
            server: Server::new(config, endpoint)?,
            learnt: Mutex::new(learnt),
            loaded: OnceCell::new(),
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.server.endpoint
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        lock(&self.learnt)
    }

    pub fn is_cooling(&self) -> bool {
        self.learnt().cooling_until.is_some_and(|until| until > time::now())
    }

    pub fn cool_down(&self) {
        self.learnt().cooling_until = Some(time::now() + COOL_DOWN);
    }

    /// In tokens: the least of what the config and the server say, or else the preset's guess.
    pub fn window(&self) -> usize {
        let endpoint = self.endpoint();
        let loaded = self.loaded.get().and_then(|loaded| loaded.as_ref()?.window);
        let known = endpoint.context_tokens.into_iter().chain(loaded).min();
        let assumed = known.unwrap_or(endpoint.provider.usual_window());
        self.learnt().named_window.map_or(assumed, |named| named.min(assumed))
    }

    /// Where requests differ from what the config says or implies, for an owner to read.
    pub fn overrides(&self) -> Vec<String> {
        let endpoint = self.endpoint();
        let window = self.window();
        let learnt = self.learnt();
        let mut all = learnt.quirks.overrides(endpoint);
        let expected = endpoint.context_tokens.unwrap_or(endpoint.provider.usual_window());
        if window < expected {
            all.push(format!(
                "context_tokens is {window} in place of {expected}, as its server says"
            ));
        }
        if let Some(tokens) = learnt.affordable_tokens {
            all.push(format!("max_tokens is {tokens}, since the account's balance covers no more"));
        }
        all
    }

    /// Asks Ollama about the model, once. If it cannot be reached, the next call asks again.
    pub async fn load(&self) -> Option<Loaded> {
        if self.endpoint().provider != Provider::Ollama {
            return None;
        }
        match self.loaded.get_or_try_init(|| ollama::load(&self.server)).await {
            Ok(loaded) => *loaded,
            Err(error) => {
                tracing::debug!("Ollama did not describe {}: {error:#}", self.endpoint().name);
                None
            }
        }
    }

    /// One try, and one more for each quirk or concession that a refusal calls for. Both only
    /// ever move one way, so this ends.
    pub async fn complete(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let mut quirks = self.learnt().quirks;
        let mut concessions = Concessions::default();
        loop {
            let fault = match self.ask(request, &mut quirks, concessions).await {
                Ok(reply) => {
                    let mut learnt = self.learnt();
                    learnt.quirks = quirks;
                    learnt.affordable_tokens = concessions.affordable_tokens;
                    learnt.cooling_until = None;
                    return Ok(reply);
                }
                Err(fault) => fault,
            };
            let more_quirks = quirks.after(&fault, self.endpoint());
            let more_concessions = concessions.after(&fault, request.history);
            if more_quirks != quirks {
                quirks = more_quirks;
            } else if more_concessions != concessions {
                concessions = more_concessions;
            } else {
                return Err(self.give_up(fault).await);
            }
            tracing::info!("adapting the request to {}: {fault}", self.endpoint().name);
        }
    }

    async fn give_up(&self, mut fault: Fault) -> Fault {
        match fault.kind {
            FaultKind::Overflow(Some(named)) => self.learnt().named_window = Some(named),
            FaultKind::Gone => {
                fault.sentence =
                    format!("{} {}", fault.sentence, catalog::advice(&self.server).await);
            }
            FaultKind::Rejected => {
                let is_named = |key: &&String| fault.mentions(&[&key.to_lowercase()]);
                if let Some(key) = self.endpoint().extra.keys().find(is_named) {
                    fault.sentence += &format!(" `{key}` comes from model.extra; try without it.");
                }
            }
            _ => {}
        }
        fault
    }

    async fn ask(
        &self,
        request: Request<'_>,
        quirks: &mut Quirks,
        concessions: Concessions,
    ) -> Result<Reply, Fault> {
        request.listener.begins();
        if quirks.begins_thinking {
            request.listener.writes("<think>");
        }
        let history = concessions.applied(*quirks, request.history);
        let meter = Meter::default();
        let attempt = Attempt {
            server: &self.server,
            request: Request { history: &history, ..request },
            quirks: *quirks,
            max_tokens: concessions.affordable_tokens.or(self.endpoint().max_tokens),
            sampling: self.load().await.map(|loaded| loaded.sampling),
            meter: &meter,
        };
        let mut unfinished = Unfinished { link: self, attempt: Some(attempt) };
        let answer = match quirks.api {
            Api::Chat => chat_completions::complete(attempt).await,
            Api::Responses => responses::complete(attempt).await,
            Api::Messages => messages::complete(attempt).await,
        };
        // A request that was refused, or that reached no server, costs nothing.
        let is_free = |fault: &Fault| meter.tokens() == 0 && fault.kind != FaultKind::Stalled;
        if answer.as_ref().err().is_none_or(is_free) {
            unfinished.attempt = None;
        }
        let (reply, usage) = answer?;
        quirks.begins_thinking |=
            reply.text.contains("</think>") && !reply.text.contains("<think>");
        // If the server reports no usage, it is estimated, so that the budget still applies.
        let usage = usage.unwrap_or_else(|| {
            estimate(attempt.request, super::tokens_of(&[Entry::Reply(reply.clone())]))
        });
        request.listener.spends(self.priced(usage));
        capacity::off_thread_if_large(reply.text.len(), || reply::tidied(reply, request))
    }

    fn priced(&self, usage: Usage) -> Usage {
        let endpoint = self.endpoint();
        let at_configured_prices = endpoint.prices.map(|price| {
            let parts = [
                (usage.input - usage.cache_written, price.input),
                (usage.cache_written, price.input * 1.25),
                (usage.cached, price.cached.unwrap_or(price.input / 10.0)),
                (usage.output, price.output),
            ];
            parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
        });
        Usage { model: endpoint.name.clone(), cost: usage.cost.or(at_configured_prices), ..usage }
    }
}

/// Charges for a request that ends without a whole answer, also by being dropped.
struct Unfinished<'a> {
    link: &'a Link,
    attempt: Option<Attempt<'a>>,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(Attempt { request, meter, .. }) = self.attempt {
            request.listener.spends(self.link.priced(estimate(request, meter.tokens())));
        }
    }
}

fn estimate(request: Request<'_>, output: usize) -> Usage {
    let count = |tokens: usize| tokens.try_into().unwrap_or(i64::MAX);
    Usage {
        input: count(super::tokens_of_request(request.prefix, request.history)),
        output: count(output),
        ..Usage::default()
    }
}
