//! Works many queues at once, each strictly in order.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use tokio::task::{Id, JoinSet};

use super::Bus;
use crate::store::{Bell, Lane};

const AFTER_AN_ERROR: Duration = Duration::from_secs(2);

pub struct Lanes {
    pub bell: Bell,
    /// How soon rows that another process inserted are noticed.
    pub poll: Duration,
    pub at_once: usize,
    /// How long rows in hand get to finish at shutdown.
    pub grace: Duration,
}

impl Lanes {
    pub const fn of(bell: Bell) -> Self {
        Self { bell, poll: Duration::from_secs(1), at_once: 128, grace: Duration::from_secs(2) }
    }

    /// Until shutdown, calls `work` with the head row of every lane that `list` names.
    pub async fn run<L, W>(self, bus: &Bus, list: impl Fn() -> L, work: impl Fn(i64) -> W)
    where
        L: Future<Output = Result<Vec<Lane>>>,
        W: Future<Output = Result<()>> + Send + 'static,
    {
        let mut workers = JoinSet::new();
        let mut busy: HashMap<Id, i64> = HashMap::new();
        while !bus.shutdown.is_cancelled() {
            let lanes = list().await.unwrap_or_else(|error| {
                tracing::error!("cannot read the queues: {error:#}");
                Vec::new()
            });
            for (lane, row) in lanes {
                if busy.len() < self.at_once && !busy.values().any(|taken| *taken == lane) {
                    let worker = workers.spawn(holding_back_on_error(row, work(row)));
                    busy.insert(worker.id(), lane);
                }
            }
            let mut ended = tokio::select! {
                Some(ended) = workers.join_next_with_id() => Some(ended),
                () = bus.store.rung(self.bell) => None,
                _ = bus.pause(self.poll) => None,
            };
            // Lanes are freed before the next listing, so that it cannot name a finished row.
            while let Some(worker) = ended.take().or_else(|| workers.try_join_next_with_id()) {
                busy.remove(&worker.map_or_else(|error| error.id(), |(id, ())| id));
            }
        }
        let finish = async { while workers.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(self.grace, finish).await;
        workers.shutdown().await;
    }
}

async fn holding_back_on_error(row: i64, work: impl Future<Output = Result<()>>) {
    if let Err(error) = crate::crash::caught(work).await.flatten() {
        tracing::error!("row {row} will be tried again: {error:#}");
        tokio::time::sleep(AFTER_AN_ERROR).await;
    }
}
