//! The one writer. Those who queue for it while a transaction is open take their turns inside that
//! one, each under a savepoint, and share its commit: a busy gateway waits for the disk once for
//! many chats. No one hears that a write is committed before it is.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use sqlx::{Any, AnyConnection, AnyPool, Executor, Transaction};
use tokio::sync::{mpsc, oneshot};

use super::Cluster;
use crate::failpoints;

/// How long further writers may join an open transaction before it is committed.
const SHARED_FOR: Duration = Duration::from_millis(10);
/// PostgreSQL slows down for everyone past 64 savepoints in a transaction.
const MOST_SHARERS: usize = 48;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Durability {
    SurvivesKill,
    SurvivesPowerCut,
}

/// The shared transaction was rolled back as a whole. The writer that gets this can try again.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct RolledBack(String);

#[derive(Clone)]
pub struct Writer {
    /// Each sender waits for its answer, so the queue is as long as there are tasks.
    requests: mpsc::UnboundedSender<Request>,
    deadline: Duration,
    has_failed: Arc<AtomicBool>,
}

struct Request {
    durability: Durability,
    answer: oneshot::Sender<sqlx::Result<Loan>>,
}

type Open = Transaction<'static, Any>;
type Receipt = oneshot::Sender<Result<(), RolledBack>>;
/// With a receipt if the changes are to be kept.
type Returned = (Open, Option<Receipt>);

/// One writer's turn with the open transaction. Its changes are undone unless it is committed.
pub struct Loan {
    /// Holds exactly one pair, which `drop` moves out.
    held: Vec<(Open, oneshot::Sender<Returned>)>,
    receipt: Option<Receipt>,
}

impl Writer {
    pub fn start(pool: AnyPool, cluster: Option<Arc<Cluster>>) -> Self {
        let (requests, queue) = mpsc::unbounded_channel();
        let deadline = pool.options().get_acquire_timeout();
        let has_failed = Arc::new(AtomicBool::new(false));
        tokio::spawn(serve(pool, cluster, queue, has_failed.clone()));
        Self { requests, deadline, has_failed }
    }

    pub fn take_failure(&self) -> bool {
        self.has_failed.swap(false, Relaxed)
    }

    pub async fn borrow(&self, durability: Durability) -> sqlx::Result<Loan> {
        let (answer, loan) = oneshot::channel();
        self.requests.send(Request { durability, answer }).map_err(|_| sqlx::Error::PoolClosed)?;
        let loan = tokio::time::timeout(self.deadline, loan).await;
        loan.map_err(|_| sqlx::Error::PoolTimedOut)?.map_err(|_| sqlx::Error::PoolClosed)?
    }
}

impl Loan {
    pub fn connection(&mut self) -> &mut AnyConnection {
        &mut self.held[0].0
    }

    pub async fn commit(mut self) -> Result<()> {
        let (receipt, outcome) = oneshot::channel();
        self.receipt = Some(receipt);
        drop(self);
        Ok(outcome.await.map_err(|_| sqlx::Error::PoolClosed)??)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some((open, back)) = self.held.pop() {
            let _ = back.send((open, self.receipt.take()));
        }
    }
}

async fn serve(
    pool: AnyPool,
    cluster: Option<Arc<Cluster>>,
    mut queue: mpsc::UnboundedReceiver<Request>,
    has_failed: Arc<AtomicBool>,
) {
    let mut next = None;
    for serial in 1.. {
        let first = match next.take() {
            Some(request) => request,
            None => match queue.recv().await {
                Some(request) => request,
                None => return,
            },
        };
        if first.answer.is_closed() {
            continue;
        }
        let durability =
            if cluster.is_some() { Durability::SurvivesPowerCut } else { first.durability };
        let begun = match (&cluster, durability) {
            (Some(cluster), _) => pool.begin_with(cluster.begin(serial)).await,
            (_, Durability::SurvivesPowerCut) => {
                pool.begin_with("PRAGMA synchronous = FULL; BEGIN IMMEDIATE").await
            }
            (_, Durability::SurvivesKill) => {
                pool.begin_with("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE").await
            }
        };
        let open = match begun {
            Ok(open) => open,
            Err(error) => {
                has_failed.store(true, Relaxed);
                let _ = first.answer.send(Err(error));
                continue;
            }
        };
        // SQLite cannot raise its durability inside a transaction, so that request starts the next.
        let sharer = || {
            next = queue.try_recv().ok();
            next.take_if(|request| request.durability <= durability)
        };
        let mut receipts = Vec::new();
        let mut outcome = share(open, first, sharer, &mut receipts).await;
        if let (Err(_), Some(cluster)) = (&outcome, &cluster)
            && cluster.was_committed(&pool, serial).await
        {
            outcome = Ok(());
        }
        has_failed.fetch_or(outcome.is_err(), Relaxed);
        let outcome = outcome.map_err(|error| RolledBack(error.to_string()));
        for receipt in receipts {
            let _ = receipt.send(outcome.clone());
        }
    }
}

/// Lends `open` to `first` and then to each sharer, and commits what they want kept.
async fn share(
    open: Open,
    first: Request,
    mut sharer: impl FnMut() -> Option<Request>,
    receipts: &mut Vec<Receipt>,
) -> sqlx::Result<()> {
    let began = Instant::now();
    let (mut open, Some(receipt)) = lend(open, first).await? else { return Ok(()) };
    receipts.push(receipt);
    // Ending a turn fails if the database has given up the whole transaction, as on a full disk.
    let mut release = "";
    for _ in (0..MOST_SHARERS).take_while(|_| began.elapsed() < SHARED_FOR) {
        let Some(request) = sharer() else { break };
        open.execute(sqlx::AssertSqlSafe(format!("{release}SAVEPOINT turn"))).await?;
        let receipt;
        (open, receipt) = lend(open, request).await?;
        release =
            if receipt.is_some() { "RELEASE turn;" } else { "ROLLBACK TO turn; RELEASE turn;" };
        receipts.extend(receipt);
    }
    if !release.is_empty() {
        open.execute(release).await?;
    }
    failpoints::kill_point();
    open.commit().await?;
    failpoints::kill_point();
    Ok(())
}

async fn lend(open: Open, to: Request) -> sqlx::Result<Returned> {
    let (back, returned) = oneshot::channel();
    // If the writer has stopped waiting, the loan is dropped here and so comes straight back.
    drop(to.answer.send(Ok(Loan { held: vec![(open, back)], receipt: None })));
    returned.await.map_err(|_| sqlx::Error::PoolClosed)
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};
    use sqlx::any::AnyPoolOptions;

    use super::*;

    /// A writer, and another connection to the same file.
    async fn open(folder: &tempfile::TempDir) -> (Writer, AnyPool) {
        sqlx::any::install_default_drivers();
        let url = format!("sqlite://{}/test.db?mode=rwc", folder.path().display());
        let pool = || AnyPoolOptions::new().max_connections(1).connect_lazy(&url).unwrap();
        let reader = pool();
        reader.execute("PRAGMA journal_mode = WAL; CREATE TABLE kept (n BIGINT)").await.unwrap();
        (Writer::start(pool(), None), reader)
    }

    async fn insert(writer: &Writer, durability: Durability, n: i64) -> Loan {
        let mut loan = writer.borrow(durability).await.unwrap();
        let insert = sqlx::query("INSERT INTO kept VALUES ($1)").bind(n);
        insert.execute(loan.connection()).await.unwrap();
        loan
    }

    async fn kept(reader: &AnyPool) -> Vec<i64> {
        sqlx::query_scalar("SELECT n FROM kept").fetch_all(reader).await.unwrap()
    }

    #[tokio::test]
    async fn in_a_rush_only_what_was_committed_is_kept_and_as_durably_as_asked() {
        let folder = tempfile::tempdir().unwrap();
        let (writer, reader) = &open(&folder).await;
        let commits = |n: &i64| n % 5 > 1;
        let write = async |n: i64| {
            let durability =
                if n % 7 < 4 { Durability::SurvivesKill } else { Durability::SurvivesPowerCut };
            if n % 5 == 0 {
                return drop(writer.borrow(durability).now_or_never());
            }
            let mut loan = insert(writer, durability, n).await;
            let level = sqlx::query_scalar("PRAGMA synchronous").fetch_one(loan.connection());
            let level: i64 = level.await.unwrap();
            assert!(level == 2 || durability == Durability::SurvivesKill);
            if commits(&n) {
                loan.commit().await.unwrap();
                assert!(kept(reader).await.contains(&n));
            }
        };
        join_all((0..200).map(write)).await;
        let mut all = kept(reader).await;
        all.sort_unstable();
        assert_eq!(all, (0..200).filter(commits).collect::<Vec<_>>());
    }

    #[tokio::test]
    async fn no_one_is_told_of_a_commit_that_a_later_writer_brought_down() {
        let folder = tempfile::tempdir().unwrap();
        let (writer, reader) = &open(&folder).await;
        // A slow machine may close a transaction before it is shared, so this tries until one is.
        for n in 0..1000 {
            let first = async { insert(writer, Durability::SurvivesKill, n).await.commit().await };
            let second = async {
                // As SQLite does by itself when the disk fills.
                insert(writer, Durability::SurvivesKill, -1)
                    .await
                    .connection()
                    .execute("ROLLBACK")
                    .await
            };
            let (told, _) = tokio::join!(biased; first, second);
            assert_eq!(kept(reader).await.contains(&n), told.is_ok());
            if let Err(error) = told {
                assert!(crate::store::is_outage(&error));
                return insert(writer, Durability::SurvivesKill, n).await.commit().await.unwrap();
            }
        }
        panic!("no transaction was shared");
    }
}
