//! Several nodes on one PostgreSQL: leases, claims and signals. On SQLite the one gateway has every
//! claim, and all of this does nothing.

use std::{
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sqlx::{AnyPool, AssertSqlSafe, Connection, PgConnection, postgres::PgListener};
use tokio::time::{sleep, timeout};

use super::{Db, Store, notify, to_json};
use crate::{
    config::Database,
    domain::{ChatId, TurnId},
    sync::lock,
    time,
};

const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A lease lasts eight seconds by the database's clock. A node relies on it for less than that, to
/// allow for delays.
const COUNTED_ON: Duration = Duration::from_secs(6);
const DEADLINE: Duration = Duration::from_secs(5);
const CHANNEL: &str = "lapwing";
/// After a restart of the server, every node gets a whole lease to come back.
const DEAD: &str =
    "DELETE FROM nodes WHERE pg_postmaster_start_time() < clock_timestamp() - interval '8s'
      AND renewed_at < clock_timestamp() - interval '8s'
    OR renewed_at > pg_postmaster_start_time() AND pid NOT IN (SELECT pid FROM pg_stat_activity)";

pub struct Cluster {
    url: String,
    /// Set once this process is a node, and not only a command.
    node: OnceLock<String>,
    renewed: Mutex<Option<Instant>>,
    /// This node's position among the live nodes, and their number.
    rank: Mutex<(i64, i64)>,
}

/// A kind of queue, each lane of which one node works at a time.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Claim {
    Turn,
    Command,
    Delivery,
    Watch,
    Channel,
}

/// What nodes tell each other. Losing one only causes a delay.
#[derive(Serialize, Deserialize)]
pub enum Signal {
    /// One bit for each [`Topic`].
    #[serde(rename = "Bells")]
    Changed(u8),
    Live(TurnId, ChatId, String),
    Reload,
}

impl Cluster {
    pub fn new(server: &Database) -> Self {
        Self {
            url: server.0.to_string(),
            node: OnceLock::new(),
            renewed: Mutex::new(None),
            rank: Mutex::new((0, 1)),
        }
    }

    fn node(&self) -> &str {
        self.node.get().map_or("", |id| id)
    }

    /// Begins this node's write number `serial`. The id is our own, in hexadecimal.
    pub fn begin(&self, serial: i64) -> AssertSqlSafe<String> {
        let node = self.node();
        AssertSqlSafe(format!(
            "BEGIN; SELECT begin_writing('{node}');
             INSERT INTO commits SELECT '{node}', {serial} WHERE '{node}' != ''
             ON CONFLICT (node) DO UPDATE SET serial = {serial}"
        ))
    }

    /// Finds out what became of a write whose commit got no answer, waiting for the server if need
    /// be. A node that has been expelled meanwhile is told no, and can repeat nothing.
    pub async fn was_committed(&self, pool: &AnyPool, serial: i64) -> bool {
        let ask = async || {
            // The writers' lock is free only once that transaction has ended, either way.
            let mut tx = pool.begin_with("BEGIN; SELECT begin_writing('')").await?;
            let last = sqlx::query_scalar("SELECT serial FROM commits WHERE node = $1");
            last.bind(self.node()).fetch_optional(&mut *tx).await
        };
        while self.node.get().is_some() && !pool.is_closed() {
            match ask().await {
                Ok(last) => return last == Some(serial),
                Err(_) => sleep(RENEW_EVERY / 8).await,
            }
        }
        false
    }

    pub async fn connect(&self) -> Result<PgConnection> {
        let connected = timeout(DEADLINE, PgConnection::connect(&self.url)).await;
        Ok(connected.unwrap_or(Err(sqlx::Error::PoolTimedOut))?)
    }

    /// Returns false if the lease has been taken away.
    async fn renew(&self, connection: &mut PgConnection) -> Result<bool> {
        let asked = Instant::now();
        let renew =
            "UPDATE nodes SET renewed_at = clock_timestamp(), pid = pg_backend_pid() WHERE id = $1";
        let is_held =
            sqlx::query(renew).bind(self.node()).execute(connection).await?.rows_affected() == 1;
        *lock(&self.renewed) = is_held.then_some(asked);
        Ok(is_held)
    }
}

impl Db {
    /// Within a transaction, it is sent with the commit.
    pub async fn signal(&mut self, signal: &Signal) -> Result<()> {
        let Some(cluster) = self.cluster.clone() else { return Ok(()) };
        let notify = sqlx::query("SELECT 1 FROM pg_notify($1, $2)").bind(CHANNEL);
        notify.bind(to_json(&(cluster.node(), signal))?).execute(self.sql()).await?;
        Ok(())
    }
}

impl Store {
    pub fn is_shared(&self) -> bool {
        self.cluster.is_some()
    }

    /// This process, among those that share the database.
    pub fn node(&self) -> &str {
        self.cluster.as_ref().map_or("only", |cluster| cluster.node())
    }

    /// Whether what it has claimed is surely still its own, as it must be before a send.
    pub fn has_lease(&self) -> bool {
        let Some(cluster) = self.cluster.as_ref().filter(|it| it.node.get().is_some()) else {
            return true;
        };
        lock(&cluster.renewed).is_some_and(|at| at.elapsed() < COUNTED_ON)
    }

    /// Makes this process a node. The future keeps its lease, and ends when that is lost.
    pub async fn join(&self) -> Result<impl Future<Output = ()> + Send + use<>> {
        let store = self.clone();
        let mut connection = None;
        if let Some(cluster) = &self.cluster {
            let id = format!("{:016x}", fastrand::u64(..));
            let mut own = cluster.connect().await?;
            let add = "INSERT INTO nodes (id, name, health, started_at, pid) VALUES ($1, '', '{}', $2, pg_backend_pid())";
            sqlx::query(add).bind(&id).bind(time::now()).execute(&mut own).await?;
            let _ = cluster.node.set(id);
            cluster.renew(&mut own).await?;
            connection = Some(own);
        }
        Ok(async move {
            let Some(cluster) = &store.cluster else { return std::future::pending().await };
            tokio::select! {
                () = keep_lease(cluster, connection) => {}
                () = store.reap_dead_nodes(cluster) => {}
            }
        })
    }

    /// Frees the claims of nodes that have died or frozen. It is a write like any other, so a node
    /// cannot be reaped in the middle of one of its own.
    async fn reap_dead_nodes(&self, cluster: &Cluster) {
        let reap = async || {
            let mut tx = self.write().await?;
            if let dead @ 1.. = sqlx::query(DEAD).execute(tx.sql()).await?.rows_affected() {
                tracing::warn!("taking over the work of {dead} node(s) that stopped answering");
                tx.changed = u8::MAX;
            }
            let position =
                sqlx::query_as("SELECT COUNT(*) FILTER (WHERE id < $1), COUNT(*) FROM nodes");
            let rank = position.bind(cluster.node()).fetch_one(tx.sql()).await?;
            *lock(&cluster.rank) = rank;
            if tx.changed == 0 { Ok(()) } else { tx.commit().await }
        };
        loop {
            let _ = reap().await;
            sleep(RENEW_EVERY / 2).await;
        }
    }

    /// Sends a signal to the other nodes, if there are any.
    pub async fn broadcast(&self, signal: Signal) {
        let send = async { self.read().await?.signal(&signal).await };
        if self.is_shared()
            && let Err::<(), anyhow::Error>(error) = send.await
        {
            tracing::debug!("a signal to the other nodes was lost: {error:#}");
        }
    }

    /// Hands this node's claims on at once.
    pub async fn leave(&self) -> Result<()> {
        let Some(cluster) = self.cluster.as_ref().filter(|it| it.node.get().is_some()) else {
            return Ok(());
        };
        let mut db = self.read().await?;
        sqlx::query("DELETE FROM nodes WHERE id = $1")
            .bind(cluster.node())
            .execute(db.sql())
            .await?;
        db.signal(&Signal::Changed(u8::MAX)).await
    }

    /// Passes on other nodes' notifications, and gives their other signals to `hear`, until dropped.
    pub async fn listen(&self, hear: impl Fn(Signal)) {
        let Some(cluster) = &self.cluster else { return };
        let listen = async || {
            let mut listener = timeout(DEADLINE, PgListener::connect(&cluster.url)).await??;
            listener.listen(CHANNEL).await?;
            loop {
                let heard = listener.try_recv().await?.context("the connection closed")?;
                match serde_json::from_str::<(String, Signal)>(heard.payload()) {
                    Ok((from, _)) if from == cluster.node() => {}
                    Ok((_, Signal::Changed(changed))) => notify(&self.topics, changed),
                    Ok((_, signal)) => hear(signal),
                    Err(_) => {}
                }
            }
        };
        loop {
            let _: Result<()> = listen().await;
            sleep(RENEW_EVERY / 2).await;
        }
    }

    /// Whether a lane is in this node's share. It leaves the others to their own nodes for a
    /// moment, or the node that takes messages in would win every race.
    pub fn is_assigned(&self, lane: i64) -> bool {
        let rank = self.cluster.as_ref().map(|it| *lock(&it.rank));
        rank.is_none_or(|(position, nodes)| {
            lane.checked_rem(nodes).is_none_or(|share| share == position)
        })
    }

    /// The lanes that other nodes are working.
    pub async fn claimed_elsewhere(&self, kind: Claim) -> Result<Vec<i64>> {
        let Some(cluster) = &self.cluster else { return Ok(Vec::new()) };
        let query = sqlx::query_scalar("SELECT lane FROM claims WHERE kind = $1 AND node != $2");
        Ok(query.bind(kind.to_string()).bind(cluster.node()).fetch_all(&self.readers).await?)
    }

    /// Takes a lane by the row at its head, unless another node is at it.
    pub async fn claim(&self, kind: Claim, lane: i64, row: i64) -> Result<bool> {
        let Some(cluster) = self.cluster.as_ref().filter(|it| it.node.get().is_some()) else {
            return Ok(true);
        };
        let head = match kind {
            Claim::Turn | Claim::Command => {
                "inbox WHERE id = $4 AND finished_at IS NULL FOR UPDATE SKIP LOCKED"
            }
            Claim::Delivery => "outbox WHERE id = $4 AND state = 'queued' FOR UPDATE SKIP LOCKED",
            Claim::Watch => "jobs WHERE id = $4 FOR UPDATE SKIP LOCKED",
            Claim::Channel => "nodes WHERE id = $3 AND $4 = $2",
        };
        let claim = format!(
            "INSERT INTO claims (kind, lane, node) SELECT $1, $2, $3 FROM (SELECT 1 FROM {head}) head
             WHERE EXISTS (SELECT 1 FROM nodes WHERE id = $3)
             ON CONFLICT (kind, lane) DO UPDATE SET node = $3 WHERE claims.node = $3"
        );
        let claim = sqlx::query(AssertSqlSafe(claim))
            .bind(kind.to_string())
            .bind(lane)
            .bind(cluster.node());
        Ok(claim.bind(row).execute(&self.readers).await?.rows_affected() == 1)
    }

    /// If this fails, the lane only stays with this node.
    pub async fn release(&self, kind: Claim, lane: i64) {
        let Some(cluster) = &self.cluster else { return };
        let release = sqlx::query("DELETE FROM claims WHERE kind = $1 AND lane = $2 AND node = $3");
        let _ = release
            .bind(kind.to_string())
            .bind(lane)
            .bind(cluster.node())
            .execute(&self.readers)
            .await;
    }
}

async fn keep_lease(cluster: &Cluster, mut connection: Option<PgConnection>) {
    let mut is_away = false;
    loop {
        sleep(if connection.is_some() { RENEW_EVERY } else { RENEW_EVERY / 8 }).await;
        let renew = async {
            let own = match &mut connection {
                Some(own) => own,
                none => none.insert(cluster.connect().await?),
            };
            cluster.renew(own).await
        };
        match timeout(DEADLINE, renew).await.context("no answer").flatten() {
            Ok(false) => return,
            Ok(true) if std::mem::take(&mut is_away) => tracing::info!("PostgreSQL is back"),
            Ok(true) => {}
            Err(error) => {
                if !std::mem::replace(&mut is_away, true) {
                    tracing::error!(
                        "PostgreSQL is away ({error:#}); nothing is confirmed until it is back"
                    );
                }
                connection = None;
            }
        }
    }
}
