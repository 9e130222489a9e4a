//! Works many queues at once, each strictly in order.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::task::{Id, JoinSet};

use crate::{
    app::App,
    store::{Claim, Lane, Store, Topic},
};

const AFTER_AN_ERROR: Duration = Duration::from_secs(2);

const LEFT_TO_ITS_NODE: Duration = Duration::from_millis(900);
const RUSH: usize = 8;
const AFTER_A_RACE: Duration = Duration::from_millis(20);

pub struct Lanes {
    pub topic: Topic,
    pub claim: Claim,
    /// How soon rows that another process inserted are noticed.
    pub poll: Duration,
    pub at_once: usize,
    /// How long rows that are being worked get to finish at shutdown.
    pub grace: Duration,
}

impl Lanes {
    pub const fn of(topic: Topic, claim: Claim) -> Self {
        Self {
            topic,
            claim,
            poll: Duration::from_secs(1),
            at_once: 128,
            grace: Duration::from_secs(2),
        }
    }

    /// Until shutdown, calls `work` with the head row of every lane that `list` names.
    pub async fn run<Row, L, W>(self, app: &App, list: impl Fn() -> L, work: impl Fn(Row) -> W)
    where
        Row: Copy + Into<i64> + Send + 'static,
        L: Future<Output = Result<Vec<Lane<Row>>>>,
        W: Future<Output = Result<()>> + Send + 'static,
    {
        let mut workers = JoinSet::new();
        let mut busy: HashMap<Id, i64> = HashMap::new();
        let mut left_since: HashMap<i64, Instant> = HashMap::new();
        while !app.shutdown.is_cancelled() {
            let free = async {
                let mut lanes = list().await?;
                if !lanes.is_empty() {
                    let taken = app.store.claimed_elsewhere(self.claim).await?;
                    lanes.retain(|lane| !taken.contains(&lane.key));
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
            let now = Instant::now();
            let earlier = std::mem::take(&mut left_since);
            for lane in lanes {
                let row = lane.head.into();
                if self.claim == Claim::Turn && !app.store.is_assigned(lane.key) {
                    let since =
                        *left_since.entry(row).or_insert(earlier.get(&row).copied().unwrap_or(now));
                    if now - since < LEFT_TO_ITS_NODE {
                        continue;
                    }
                }
                if busy.len() < self.at_once && !busy.values().any(|taken| *taken == lane.key) {
                    let worker = workers.spawn(with_claim(
                        app.store.clone(),
                        self.claim,
                        lane,
                        work(lane.head),
                    ));
                    busy.insert(worker.id(), lane.key);
                }
            }
            let mut ended = tokio::select! {
                Some(ended) = workers.join_next_with_id() => Some(ended),
                () = app.store.notified(self.topic) => None,
                _ = app.pause(self.poll) => None,
            };
            // Listing the lanes is slow when there are many, so this pause lets one listing cover
            // several changes.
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
    lane: Lane<impl Into<i64>>,
    work: impl Future<Output = Result<()>>,
) {
    let row = lane.head.into();
    let done = match store.claim(kind, lane.key, row).await {
        Ok(true) => crate::crash::caught(work).await.flatten(),
        Ok(false) => return tokio::time::sleep(AFTER_A_RACE).await,
        Err(error) => Err(error),
    };
    if let Err(error) = done {
        tracing::error!("{kind} {row} will be tried again: {error:#}");
        tokio::time::sleep(AFTER_AN_ERROR).await;
    }
    store.release(kind, lane.key).await;
}
