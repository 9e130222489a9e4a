//! The configured models, the order in which they are tried, and retries.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::{Fault, FaultKind, Request, link::Link};
use crate::{
    config::{Config, Purpose},
    domain::{Entry, Prefix, Reply, ToolSpec},
    time,
};

const RETRIES: u32 = 5;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
/// With a fallback waiting, how long after its first error a model may still begin to answer.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Models(Vec<Link>);

/// The models to try for one piece of work. The first is the preferred one.
pub struct Chain<'a>(Vec<&'a Link>);

/// What a model showed when it was tried out.
pub struct Trial {
    pub window: usize,
    pub overrides: Vec<String>,
}

impl Models {
    pub fn new(config: &Config) -> Result<Self> {
        let links = config.models.iter().map(|endpoint| Link::new(config, endpoint));
        links.collect::<Result<_>>().map(Self)
    }

    /// The cheap model for background work, or else the one that the chat picked, then the rest.
    pub fn chain(&self, picked: Option<&str>, is_background: bool) -> Chain<'_> {
        let rank = |link: &Link| match link.endpoint().purpose {
            Purpose::Cheap if is_background => Some(0),
            _ if Some(&*link.endpoint().name) == picked => Some(1),
            Purpose::Main | Purpose::Fallback => Some(2),
            Purpose::Cheap | Purpose::Choice => None,
        };
        let mut links: Vec<&Link> = self.0.iter().filter(|link| rank(link).is_some()).collect();
        links.sort_by_key(|link| rank(link));
        Chain(links)
    }

    /// One short request to one of the models, with no retry. Some refuse only when sent `tools`.
    pub async fn try_out(&self, number: usize, tools: Vec<ToolSpec>) -> Result<Trial, Fault> {
        let prefix = Prefix { prompt: "Answer with one word.".to_owned(), tools, serial: 0 };
        let request = Request {
            prefix: &prefix,
            history: &[Entry::user("Hello")],
            begin_within: None,
            listener: &(),
        };
        let link = &self.0[number];
        link.complete(request).await?;
        Ok(Trial { window: link.window(), overrides: link.overrides() })
    }

    /// Whether the main model has lately failed for good.
    pub fn is_failing(&self) -> bool {
        self.0.first().is_some_and(Link::is_cooling)
    }

    /// One line for each setting that a model's server has made us depart from.
    pub fn overrides(&self) -> Vec<String> {
        let lines = |link: &Link| {
            let name = link.endpoint().name.clone();
            link.overrides().into_iter().map(move |what| format!("{name}: {what}"))
        };
        self.0.iter().flat_map(lines).collect()
    }
}

impl Chain<'_> {
    /// Each with its rank, those that are cooling down last.
    fn in_order(&self) -> Vec<(usize, &Link)> {
        let mut links: Vec<_> = self.0.iter().copied().enumerate().collect();
        links.sort_by_key(|(_, link)| link.is_cooling());
        links
    }

    /// Lets the model that is asked next say how large its window is, if it can.
    pub async fn prepare(&self) {
        if let Some((_, link)) = self.in_order().first() {
            link.load().await;
        }
    }

    /// The window of the preferred model. Only this one may cause a stored compaction, since a
    /// fallback is temporary.
    pub fn preferred_window(&self) -> usize {
        self.0.first().map_or(0, |link| link.window())
    }

    /// Of the model that would be asked next.
    pub fn next_window(&self) -> usize {
        self.in_order().first().map_or(0, |(_, link)| link.window())
    }

    /// Leaves out the fallbacks that could not read a request of this size whole.
    pub fn holding(mut self, tokens: usize) -> Self {
        let fallbacks = self.0.split_off(self.0.len().min(1));
        self.0.extend(fallbacks.into_iter().filter(|link| link.window() >= tokens));
        self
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
                FaultKind::Passing(_)
                | FaultKind::Stalled
                | FaultKind::Unusable
                | FaultKind::Gone => link.cool_down(),
                FaultKind::Overflow(_) if rank > 0 => {
                    return Err(Fault { kind: FaultKind::TooLarge, ..fault });
                }
                // The caller can mend these, which is better than changing models.
                FaultKind::Overflow(_) | FaultKind::TooLarge | FaultKind::StaleThinking => {
                    return Err(fault);
                }
                FaultKind::Empty | FaultKind::Rejected => {}
            }
            faults.push((rank, fault));
        }
        // The main model's fault is the one that its owner most needs to hear.
        let main = faults.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, fault)| fault);
        Err(main.unwrap_or_else(|| Fault::new(FaultKind::Unusable, super::HOW_TO_ADD_ONE)))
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
            FaultKind::Overflow(_) | FaultKind::TooLarge | FaultKind::StaleThinking => {
                tracing::debug!("{fault}")
            }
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
