//! The configured models, with retries, fallbacks and what each has taught us about itself.

use std::{
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use anyhow::Result;
use tokio::time::Instant;

use super::{Fault, FaultKind, Request, anthropic, http::Server, openai, quirks::Quirks, reply};
use crate::{
    chat::{Entry, Prefix, Reply, Usage},
    config::{Config, Provider, Purpose},
    sync::lock,
    time::{self, MINUTE, Millis},
};

const RETRIES: u32 = 5;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
/// With a fallback waiting, how long after its first error a model may still begin to answer.
const PATIENCE: Duration = Duration::from_secs(10);
const COOL_DOWN: Millis = 2 * MINUTE;

pub struct Models(Vec<Link>);

struct Link {
    server: Server,
    learnt: Mutex<Learnt>,
}

#[derive(Clone, Copy)]
struct Learnt {
    quirks: Quirks,
    /// In tokens as we estimate them.
    window: usize,
    /// Until then it is tried last, so that each turn does not wait out the same outage.
    cooling_until: Millis,
}

/// The models to try for one piece of work, in order.
pub struct Chain<'a>(Vec<&'a Link>);

impl Models {
    pub fn new(config: &Config) -> Result<Self> {
        let links = config.models.iter().map(|endpoint| {
            let (quirks, window) = (Quirks::of(endpoint.provider), endpoint.context_tokens);
            let learnt = Mutex::new(Learnt { quirks, window, cooling_until: 0 });
            Ok(Link { server: Server::new(config, endpoint)?, learnt })
        });
        links.collect::<Result<_>>().map(Self)
    }

    /// The cheap model for background work, or else the one that the chat picked, then the rest.
    pub fn chain(&self, picked: Option<&str>, is_background: bool) -> Chain<'_> {
        let rank = |link: &Link| match (&link.server.endpoint, link.server.endpoint.purpose) {
            (_, Purpose::Cheap) if is_background => Some(0),
            (endpoint, _) if Some(&*endpoint.name) == picked => Some(1),
            (_, Purpose::Main | Purpose::Fallback) => Some(2),
            _ => None,
        };
        let mut links: Vec<&Link> = self.0.iter().filter(|link| rank(link).is_some()).collect();
        links.sort_by_key(|link| rank(link));
        Chain(links)
    }

    /// One short request to one of the models, with no retry.
    pub async fn try_out(&self, number: usize) -> Result<(), Fault> {
        let prefix =
            Prefix { prompt: "Answer with one word.".to_owned(), tools: Vec::new(), serial: 0 };
        let request = Request {
            prefix: &prefix,
            history: &[Entry::user("Hello")],
            begin_within: None,
            listener: &(),
        };
        self.0[number].complete(request).await.map(drop)
    }

    /// Whether the main model has lately failed for good.
    pub fn is_failing(&self) -> bool {
        self.0.first().is_some_and(|link| link.learnt().cooling_until > time::now())
    }
}

impl Chain<'_> {
    /// Each with its rank, those that are cooling down last.
    fn in_order(&self) -> Vec<(usize, &Link)> {
        let (now, mut links) =
            (time::now(), self.0.iter().copied().enumerate().collect::<Vec<_>>());
        links.sort_by_key(|(_, link)| link.learnt().cooling_until > now);
        links
    }

    /// Of the model that would be asked next.
    pub fn window(&self) -> usize {
        self.in_order().first().map_or(0, |(_, link)| link.learnt().window)
    }

    /// A reply has text or calls; an empty one is a fault.
    pub async fn complete(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let mut faults = Vec::new();
        for (rank, link) in self.in_order() {
            let has_fallback = faults.len() + 1 < self.0.len();
            let fault = match persist(link, request, has_fallback).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            match fault.kind {
                FaultKind::Passing(_) | FaultKind::Stalled | FaultKind::Unusable => {
                    link.learnt().cooling_until = time::now() + COOL_DOWN;
                }
                // The caller can mend these, which is better than changing models.
                FaultKind::Overflow(_) | FaultKind::StaleThinking => return Err(fault),
                FaultKind::Empty | FaultKind::Rejected => {}
            }
            faults.push((rank, fault));
        }
        // The main model's fault is the one that its owner most needs to hear.
        let main = faults.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, fault)| fault);
        Err(main.unwrap_or_else(|| Fault::new(FaultKind::Unusable, super::HOW_TO_ADD_ONE)))
    }
}

impl Link {
    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        lock(&self.learnt)
    }

    /// One try, and one more for each quirk that a refusal reveals.
    async fn complete(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let mut quirks = self.learnt().quirks;
        loop {
            let fault = match self.ask(request, &mut quirks).await {
                Ok(reply) => {
                    let mut learnt = self.learnt();
                    (learnt.quirks, learnt.cooling_until) = (quirks, 0);
                    return Ok(reply);
                }
                Err(fault) => fault,
            };
            if let FaultKind::Overflow(named) = fault.kind {
                // If the request should have fitted, our estimate runs low for this model.
                let sent =
                    super::tokens_of_prefix(request.prefix) + super::tokens_of(request.history);
                let mut learnt = self.learnt();
                learnt.window =
                    named.filter(|named| *named < sent).unwrap_or(sent * 3 / 4).min(learnt.window);
                return Err(fault);
            }
            let wiser = quirks.after(&fault, request);
            if std::mem::replace(&mut quirks, wiser) == wiser {
                return Err(fault);
            }
            tracing::info!("adapting the request to {}: {fault}", self.server.endpoint.name);
        }
    }

    async fn ask(&self, request: Request<'_>, quirks: &mut Quirks) -> Result<Reply, Fault> {
        request.listener.begins();
        if quirks.begins_thinking {
            request.listener.writes("<think>");
        }
        let endpoint = &self.server.endpoint;
        let (reply, usage) = match endpoint.provider {
            Provider::Anthropic => anthropic::complete(&self.server, request, *quirks).await?,
            _ => openai::complete(&self.server, request, *quirks).await?,
        };
        quirks.begins_thinking |=
            reply.text.contains("</think>") && !reply.text.contains("<think>");
        // A server that reports nothing must not be free as far as the budget knows.
        let estimate = |tokens: usize| tokens.try_into().unwrap_or(0);
        let mut usage = usage.unwrap_or_else(|| Usage {
            input: estimate(
                super::tokens_of_prefix(request.prefix) + super::tokens_of(request.history),
            ),
            output: estimate(super::tokens_of(&[Entry::Reply(reply.clone())])),
            ..Usage::default()
        });
        usage.cost = usage.cost.or(endpoint.prices.map(|price| {
            let cached = usage.cached as f64 * price.cached.unwrap_or(price.input / 10.0);
            (usage.input as f64 * price.input + cached + usage.output as f64 * price.output) / 1e6
        }));
        request.listener.spends(Usage { model: endpoint.name.clone(), ..usage });
        reply::tidied(reply)
    }
}

async fn persist(
    link: &Link,
    mut request: Request<'_>,
    has_fallback: bool,
) -> Result<Reply, Fault> {
    let mut first_error = None;
    let mut failures = 0;
    loop {
        let fault = match link.complete(request).await {
            Ok(reply) => return Ok(reply),
            Err(fault) => fault,
        };
        match fault.kind {
            // The caller repairs these, and reports them only if that fails.
            FaultKind::Overflow(_) | FaultKind::StaleThinking => tracing::debug!("{fault}"),
            _ => tracing::warn!("{fault}"),
        }
        failures += 1;
        let (asked, retries) = match fault.kind {
            FaultKind::Passing(asked) => (asked, RETRIES),
            FaultKind::Empty => (None, 2),
            FaultKind::Stalled if !has_fallback => (None, 1),
            _ => (None, 0),
        };
        let wait = asked.unwrap_or_default().max(time::backoff(failures));
        let left = PATIENCE.checked_sub(first_error.get_or_insert_with(Instant::now).elapsed());
        let left = left.and_then(|left| left.checked_sub(wait));
        if failures > retries || wait > LONGEST_RETRY_AFTER || (has_fallback && left.is_none()) {
            return Err(fault);
        }
        request.begin_within = left.filter(|_| has_fallback);
        tokio::time::sleep(wait).await;
    }
}
