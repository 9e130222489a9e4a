//! Retries and fallbacks, around any models.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use tokio::time::Instant;

use super::{Fault, FaultKind, Model, Request};
use crate::{
    chat::Reply,
    time::{self, MINUTE, Millis},
};

const RETRIES: u32 = 5;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
/// With a fallback waiting, how long after its first error a model may still begin to answer.
const PATIENCE: Duration = Duration::from_secs(10);
const COOL_DOWN: Millis = 2 * MINUTE;

pub struct Chain(Vec<Link>);

struct Link {
    model: Box<dyn Model>,
    /// Until then it is tried last, so that each turn does not wait out the same outage.
    cooling_until: AtomicI64,
}

impl Chain {
    pub fn new(models: Vec<Box<dyn Model>>) -> Self {
        Self(models.into_iter().map(|model| Link { model, cooling_until: 0.into() }).collect())
    }
}

#[async_trait]
impl Model for Chain {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let now = time::now();
        let (ready, cooling): (Vec<_>, Vec<_>) = (self.0.iter().enumerate())
            .partition(|(_, link)| link.cooling_until.load(Ordering::Relaxed) <= now);
        let mut faults = Vec::new();
        for (rank, link) in ready.into_iter().chain(cooling) {
            let has_fallback = faults.len() + 1 < self.0.len();
            let fault = match persist(&*link.model, request, has_fallback).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            if let FaultKind::Passing(_) | FaultKind::Stalled | FaultKind::Unusable = fault.kind {
                link.cooling_until.store(time::now() + COOL_DOWN, Ordering::Relaxed);
            }
            faults.push((rank, fault));
        }
        // The main model's fault is the one that its owner most needs to hear.
        let main = faults.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, fault)| fault);
        Err(main.unwrap_or_else(|| Fault::new(FaultKind::Unusable, super::HOW_TO_ADD_ONE)))
    }
}

async fn persist(
    model: &dyn Model,
    mut request: Request<'_>,
    has_fallback: bool,
) -> Result<Reply, Fault> {
    let mut first_error = None;
    let mut failures = 0;
    loop {
        let fault = match model.complete(request).await {
            Ok(reply) => return Ok(reply),
            Err(fault) => fault,
        };
        tracing::warn!("{fault}");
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
