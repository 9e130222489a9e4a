//! All SQL. Queries are written for `sqlx::Any`: `$n` placeholders, integer times, JSON as text.
//!
//! Reads are methods of [`Db`], writes are methods of [`Tx`], and a commit notifies
//! whoever has new work, so that no caller can forget to.

mod access;
mod approvals;
mod chats;
mod clock;
mod cluster;
mod columns;
mod conversations;
mod copy;
mod directory;
mod failures;
mod file;
mod files;
mod flag;
mod history;
mod inbox;
mod jobs;
mod journal;
pub mod kuma;
mod links;
mod logins;
mod open;
mod outbox;
mod overview;
mod previews;
mod readers;
pub mod rescue;
mod runs;
mod search;
mod sessions;
mod soundness;
mod sqlite;
mod stuck;
mod upkeep;
mod uptime;
mod usage;
mod watches;
mod writer;

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

pub use access::{Access, GrantKind, Pairing};
use anyhow::Result;
pub use approvals::Decision;
pub use chats::{Overheard, Unaddressed};
pub use cluster::{Claim, Signal};
pub use conversations::{BrokenTurn, ConversationSummary, Conversations};
pub use directory::{Listing, ListingKind};
pub use files::StoredFile;
pub use history::{Incident, Sample, Totals};
pub use inbox::{Asked, FinalState, Head, NewWork, Queued};
pub use jobs::{CheckResult, RecheckClass, RunState};
pub use links::{Link, LinkNotes};
pub use logins::{LoginKey, LoginRow};
pub use outbox::{Attempt, Delivery, DeliveryState, Outgoing, PiecePosition, Priority};
pub use overview::{Counts, Node};
pub use runs::{DIFFS_KEPT, Run};
pub use search::{Passage, chat_source};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AnyConnection, AnyPool, FromRow, Row, any::AnyRow};
pub use stuck::StuckMessage;
use tokio::sync::Notify;
pub use upkeep::MONTH;
pub use uptime::Uptime;
pub use usage::{Account, Spent};
pub use watches::HeldAlert;

use self::{
    cluster::Cluster,
    readers::{Purpose, Reader, Readers},
    writer::{Durability, Loan, RolledBack, Writer},
};

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    kept: Arc<Readers>,
    /// One connection: writers queue for it, in order, rather than polling the database's lock.
    writing: AnyPool,
    writer: Writer,
    topics: Arc<[Notify; Topic::COUNT]>,
    /// On PostgreSQL.
    cluster: Option<Arc<Cluster>>,
}

/// What a commit notifies of. A notification is only a hint, since the tables are polled as well.
#[derive(Clone, Copy)]
pub enum Topic {
    Turns,
    Commands,
    Outbox,
    Jobs,
    Watches,
    Approvals,
    /// A further part of a question, whose turn may have begun.
    Parts,
    Stops,
}

impl Topic {
    const COUNT: usize = 8;
}

impl Store {
    pub async fn read(&self) -> Result<Db> {
        self.read_for(Purpose::Prompt).await
    }

    /// Thousands of checks can fall due together.
    pub async fn read_for_a_check(&self) -> Result<Db> {
        self.read_for(Purpose::Checks).await
    }

    /// For a scan, or many queries in a row. There is only one such reader.
    pub async fn read_at_length(&self) -> Result<Db> {
        self.read_for(Purpose::Lengthy).await
    }

    async fn read_for(&self, purpose: Purpose) -> Result<Db> {
        let connection = Connection::Read(self.kept.lend(purpose).await?);
        Ok(Db { connection, cluster: self.cluster.clone() })
    }

    /// Holds the one writer until it is committed or dropped: make no network call meanwhile.
    /// The commit survives power loss, which confirming a message to a platform promises.
    pub async fn write(&self) -> Result<Tx> {
        self.begin(Durability::SurvivesPowerCut).await
    }

    /// A write that does not wait for the disk, for changes that can safely be made again after a
    /// power cut. It survives a kill like any commit, and reaches the disk with the next full one.
    pub async fn write_without_sync(&self) -> Result<Tx> {
        self.begin(Durability::SurvivesKill).await
    }

    async fn begin(&self, durability: Durability) -> Result<Tx> {
        let connection = Connection::Write(self.writer.borrow(durability).await?);
        let db = Db { connection, cluster: self.cluster.clone() };
        Ok(Tx { db, topics: self.topics.clone(), changed: 0 })
    }

    pub fn notify(&self, topic: Topic) {
        notify(&self.topics, 1 << topic as u8);
    }

    /// Waits for a notification, or takes one that came while no one was waiting. Waiting
    /// begins with this call, so the table can be read between it and the `await`.
    pub fn notified(&self, topic: Topic) -> impl Future<Output = ()> {
        self.topics[topic as usize].notified()
    }

    pub async fn close(&self) {
        self.kept.close();
        self.readers.close().await;
        self.writing.close().await;
    }
}

pub struct Db {
    connection: Connection,
    cluster: Option<Arc<Cluster>>,
}

enum Connection {
    Read(Reader),
    Write(Loan),
}

impl Db {
    /// For the few statements that differ: full-text search and locking.
    fn either(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        if self.cluster.is_some() { postgres } else { sqlite }
    }

    fn sql(&mut self) -> &mut AnyConnection {
        match &mut self.connection {
            Connection::Read(reader) => reader.connection(),
            Connection::Write(loan) => loan.connection(),
        }
    }
}

/// Rolled back unless committed.
pub struct Tx {
    db: Db,
    topics: Arc<[Notify; Topic::COUNT]>,
    /// One bit for each [`Topic`].
    changed: u8,
}

impl Tx {
    pub async fn commit(mut self) -> Result<()> {
        if self.changed != 0 {
            self.db.signal(&Signal::Changed(self.changed)).await?;
        }
        if let Connection::Write(loan) = self.db.connection {
            loan.commit().await?;
        }
        notify(&self.topics, self.changed);
        Ok(())
    }

    fn notify(&mut self, topic: Topic) {
        self.changed |= 1 << topic as u8;
    }
}

fn notify(topics: &[Notify; Topic::COUNT], changed: u8) {
    for (topic, _) in topics.iter().zip(0..).filter(|(_, number)| changed >> number & 1 == 1) {
        topic.notify_waiters();
        topic.notify_one();
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.db
    }
}

/// An error that may stem from an outage of the store.
pub trait StoreFailure {
    fn outage(&self) -> Option<&anyhow::Error>;
}

impl StoreFailure for anyhow::Error {
    fn outage(&self) -> Option<&anyhow::Error> {
        is_outage(self).then_some(self)
    }
}

/// Whether the store itself failed, as on a full disk, so that the same write can succeed later.
///
/// Any function that uses the store can meet an outage, so this one kind of error is recognised
/// inside an `anyhow::Error` and not named in signatures.
pub fn is_outage(error: &anyhow::Error) -> bool {
    error.chain().any(is_outage_itself)
}

/// Whether the store failed in any way, as on a damaged row.
pub fn is_failure(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<sqlx::Error>() || cause.is::<RolledBack>())
}

/// Whether the cause can lie in the row that was being worked on, and not in the whole store.
pub fn is_in_a_row(error: &anyhow::Error) -> bool {
    !is_outage(error) && !is_damage(error)
}

fn is_damage(error: &anyhow::Error) -> bool {
    let code = |error: &sqlx::Error| error.as_database_error()?.code()?.parse().ok();
    error.chain().filter_map(|cause| code(cause.downcast_ref()?)).any(sqlite::means_damage)
}

/// An error in words for a chat, where a row that cannot be decoded needs no more detail.
pub fn explain(error: &anyhow::Error) -> String {
    match error.chain().find_map(|cause| cause.downcast_ref()) {
        Some(sqlx::Error::ColumnDecode { index, .. }) => {
            let column = index.trim_matches('"');
            format!("its stored `{column}` is damaged, or from a newer Lapwing")
        }
        _ if error.is::<serde_json::Error>() => {
            format!("what is stored of it is damaged ({error})")
        }
        _ => format!("{error:#}"),
    }
}

fn is_outage_itself(error: &(dyn std::error::Error + 'static)) -> bool {
    match error.downcast_ref() {
        Some(sqlx::Error::Database(error)) => match error.code().unwrap_or_default() {
            // PostgreSQL: connection, read-only standby, conflict, resources, shutdown, I/O.
            code if code.len() == 5 => ["08", "25006", "25P03", "40", "53", "55P03", "57", "58"]
                .iter()
                .any(|class| code.starts_with(class)),
            // SQLite: BUSY, LOCKED, NOMEM, READONLY, IOERR, FULL, CANTOPEN and PROTOCOL.
            code => {
                code.parse::<i32>().is_ok_and(|code| matches!(code & 0xff, 5..=8 | 10 | 13..=15))
            }
        },
        Some(
            sqlx::Error::Io(_)
            | sqlx::Error::PoolTimedOut
            | sqlx::Error::PoolClosed
            | sqlx::Error::Protocol(_)
            | sqlx::Error::BeginFailed,
        ) => true,
        _ => error.is::<RolledBack>(),
    }
}

/// Outside text for a column of its own. PostgreSQL refuses a NUL, which JSON escapes anyway.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Those of `rows` that can be read, for a list that one damaged row must not spoil.
fn readable<T: for<'r> FromRow<'r, AnyRow>>(rows: &[AnyRow]) -> Vec<T> {
    let read = |row| T::from_row(row).inspect_err(|why| tracing::debug!("a damaged row: {why}"));
    rows.iter().flat_map(read).collect()
}

/// For `IN (…)`.
fn id_list(ids: impl Iterator<Item = impl Into<i64>>) -> String {
    ids.map(|id| id.into().to_string()).collect::<Vec<_>>().join(", ")
}

fn json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> sqlx::Result<T> {
    serde_json::from_str(&row.try_get::<String, _>(column)?).map_err(sqlx::Error::decode)
}

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}
