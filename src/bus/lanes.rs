//! Works many queues at once, each strictly in order.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::task::{Id, JoinSet};

use crate::{
    app::App,
    crash,
    domain::ChatId,
    store,
    store::{Claim, Store, Topic},
};

const AFTER_AN_ERROR: Duration = Duration::from_secs(2);
const TRIES: u32 = 3;
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

const LEFT_TO_ITS_NODE: Duration = Duration::from_millis(900);
const RUSH: usize = 8;
const AFTER_A_RACE: Duration = Duration::from_millis(20);

/// How many lanes of slow or background work run at once, and how many of those for one [`Share`].
const SHARED_AT_ONCE: usize = 64;
const FOR_EACH_SHARE: usize = 8;

/// A queue that is worked one row at a time.
#[derive(Clone, Copy)]
pub struct Lane<Row> {
    /// What its rows have in common: the id of their conversation, chat or job.
    pub key: i64,
    /// The row whose turn it is.
    pub head: Row,
    /// Slow and background work has one, and takes no place from the rest.
    pub share: Option<Share>,
}

/// One kind of one chat's slow or background work.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Share {
    pub chat: ChatId,
    pub kind: usize,
}

impl<Row> Lane<Row> {
    pub fn new(key: i64, head: Row) -> Self {
        Self { key, head, share: None }
    }
}

pub struct Lanes {
    pub topic: Topic,
    pub claim: Claim,
    /// How soon rows that another process inserted are noticed.
    pub poll: Duration,
    /// Of the lanes that have no share.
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
            at_once: 256,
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
        let mut busy: HashMap<Id, Lane<Row>> = HashMap::new();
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
            let mut lanes = app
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
            if self.claim == Claim::Turn {
                lanes.retain(|lane| {
                    let row = lane.head.into();
                    let since = earlier.get(&row).copied().unwrap_or(now);
                    app.store.is_assigned(lane.key)
                        || now - *left_since.entry(row).or_insert(since) >= LEFT_TO_ITS_NODE
                });
            }
            for lane in self.admitted(lanes, &busy) {
                let worker = with_claim(app.store.clone(), self.claim, lane, work(lane.head));
                busy.insert(workers.spawn(worker).id(), lane);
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

    /// Those of `lanes` that there is room for. The share that has least under way comes first.
    fn admitted<Row, K>(
        &self,
        mut lanes: Vec<Lane<Row>>,
        busy: &HashMap<K, Lane<Row>>,
    ) -> Vec<Lane<Row>> {
        let taken: HashSet<i64> = busy.values().map(|lane| lane.key).collect();
        lanes.retain(|lane| !taken.contains(&lane.key));
        let mut counts: HashMap<Share, usize> = HashMap::new();
        let mut count = |share: Share| *counts.entry(share).and_modify(|it| *it += 1).or_insert(1);
        let shared = busy.values().filter_map(|lane| lane.share).map(&mut count).count();
        let mut admitted = Vec::new();
        let mut ranked = Vec::new();
        for lane in lanes {
            match lane.share.map(&mut count) {
                None => admitted.push(lane),
                Some(rank @ ..=FOR_EACH_SHARE) => ranked.push((rank, lane)),
                Some(_) => {}
            }
        }
        admitted.truncate(self.at_once.saturating_sub(busy.len() - shared));
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.truncate(SHARED_AT_ONCE.saturating_sub(shared));
        admitted.extend(ranked.into_iter().map(|(_, lane)| lane));
        admitted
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
        Ok(true) => crash::caught(work).await.flatten(),
        Ok(false) => return tokio::time::sleep(AFTER_A_RACE).await,
        Err(error) => Err(error),
    };
    if let Err(error) = done {
        tracing::error!("{kind} {row} will be tried again: {error:#}");
        tokio::time::sleep(AFTER_AN_ERROR).await;
    }
    store.release(kind, lane.key).await;
}

/// Tries `work` a few times. Returns why it fails, if the cause lies in its own row. A failure of
/// the whole store is an error, after which the row is tried again.
pub async fn persist<F: Future<Output = Result<()>>>(
    work: impl Fn() -> F,
) -> Result<Option<String>> {
    let mut tries = 0;
    loop {
        let Err(error) = crash::caught(work()).await.flatten() else { return Ok(None) };
        tries += 1;
        if !store::is_in_a_row(&error) {
            return Err(error);
        }
        if tries == TRIES {
            tracing::error!("a row is set aside: {error:#}");
            return Ok(Some(store::explain(&error)));
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn background_work_is_shared_among_chats_and_takes_no_place_from_people() {
        let of_chat = |key: i64| Lane {
            share: Some(Share { chat: ChatId(key / 100), kind: 0 }),
            ..Lane::new(key, key)
        };
        let lanes = (0..2000).map(of_chat).chain([Lane::new(-1, -1)]).collect();
        let busy = (0..8).map(|key| (key, of_chat(key))).collect();
        let admitted = Lanes::of(Topic::Turns, Claim::Turn).admitted(lanes, &busy);
        let count = |chat| admitted.iter().filter(|lane| lane.key.div_euclid(100) == chat).count();
        assert_eq!(admitted.len(), 1 + SHARED_AT_ONCE - 8);
        assert_eq!([count(-1), count(0), count(1), count(19)], [1, 0, 3, 2]);
    }
}
