//! Works many queues at once, each strictly in order.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::task::{Id, JoinSet};

use crate::{
    app::App,
    store::{Bell, Claim, Lane, Store},
};

const AFTER_AN_ERROR: Duration = Duration::from_secs(2);

const LEFT_TO_ITS_NODE: Duration = Duration::from_millis(900);
const RUSH: usize = 8;
const AFTER_A_RACE: Duration = Duration::from_millis(20);

pub struct Lanes {
    pub bell: Bell,
    pub claim: Claim,
    /// How soon rows that another process inserted are noticed.
    pub poll: Duration,
    pub at_once: usize,
    /// How long rows in hand get to finish at shutdown.
    pub grace: Duration,
}

impl Lanes {
    pub const fn of(bell: Bell, claim: Claim) -> Self {
        Self {
            bell,
            claim,
            poll: Duration::from_secs(1),
            at_once: 128,
            grace: Duration::from_secs(2),
        }
    }

    /// Until shutdown, calls `work` with the head row of every lane that `list` names.
    pub async fn run<L, W>(self, app: &App, list: impl Fn() -> L, work: impl Fn(i64) -> W)
    where
        L: Future<Output = Result<Vec<Lane>>>,
        W: Future<Output = Result<()>> + Send + 'static,
    {
        let mut workers = JoinSet::new();
        let mut busy: HashMap<Id, i64> = HashMap::new();
        let mut left_since: HashMap<i64, Instant> = HashMap::new();
        while !app.shutdown.is_cancelled() {
            let free = async {
                let mut lanes = list().await?;
                if !lanes.is_empty() {
                    let taken = app.store.taken(self.claim).await?;
                    lanes.retain(|(lane, _)| !taken.contains(lane));
                }
                anyhow::Ok(lanes)
            };
            let lanes = app
                .shutdown
                .run_until_cancelled(free)
                .await
                .unwrap_or(Ok(Vec::new()))
                .unwrap_or_else(|error| {
                    tracing::error!("cannot read the queues: {error:#}");
                    Vec::new()
                });
            let (now, earlier) = (Instant::now(), std::mem::take(&mut left_since));
            for (lane, row) in lanes {
                if self.claim == Claim::Turn && !app.store.is_first_for(lane) {
                    let since =
                        *left_since.entry(row).or_insert(earlier.get(&row).copied().unwrap_or(now));
                    if now - since < LEFT_TO_ITS_NODE {
                        continue;
                    }
                }
                if busy.len() < self.at_once && !busy.values().any(|taken| *taken == lane) {
                    let worker = workers.spawn(with_claim(
                        app.store.clone(),
                        self.claim,
                        (lane, row),
                        work(row),
                    ));
                    busy.insert(worker.id(), lane);
                }
            }
            let mut ended = tokio::select! {
                Some(ended) = workers.join_next_with_id() => Some(ended),
                () = app.store.rung(self.bell) => None,
                _ = app.pause(self.poll) => None,
            };
            // A listing costs as much as there are lanes, so in a rush each serves several changes.
            if busy.len() > RUSH {
                tokio::time::sleep(Duration::from_millis((busy.len() / RUSH).min(20) as u64)).await;
            }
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

/// Does `work` if this node gets the lane. After an error it holds the lane a while longer.
pub async fn with_claim(
    store: Store,
    kind: Claim,
    (lane, row): Lane,
    work: impl Future<Output = Result<()>>,
) {
    let done = match store.claim(kind, lane, row).await {
        Ok(true) => crate::crash::caught(work).await.flatten(),
        Ok(false) => return tokio::time::sleep(AFTER_A_RACE).await,
        Err(error) => Err(error),
    };
    if let Err(error) = done {
        tracing::error!("{kind:?} {row} will be tried again: {error:#}");
        tokio::time::sleep(AFTER_AN_ERROR).await;
    }
    store.release(kind, lane).await;
}
