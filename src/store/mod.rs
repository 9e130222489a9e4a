//! All SQL. Queries are written for `sqlx::Any`: `$n` placeholders, integer times, JSON as text.
//!
//! Reads are methods of [`Db`], writes are methods of [`Tx`], and a commit rings the bell of
//! whoever has new work, so that no caller can forget to.

mod access;
mod approvals;
mod chats;
mod cluster;
mod copy;
mod failures;
mod inbox;
mod jobs;
mod journal;
mod open;
mod outbox;
mod overview;
mod previews;
mod readers;
mod search;
mod sqlite;
mod upkeep;
mod usage;
mod watches;
mod writer;

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

pub use access::{Access, GrantKind, Pairing};
use anyhow::Result;
pub use chats::{Overheard, Unaddressed};
pub use cluster::{Claim, Signal};
pub use inbox::{Ending, Lane, NewWork, Queued};
pub use jobs::{Run, RunState};
pub use outbox::{Delivery, DeliveryState, Outgoing};
pub use overview::{Counts, Node, Talk};
pub use search::{Passage, chat_source};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyConnection, AnyPool, Row, any::AnyRow, pool::PoolConnection};
use tokio::sync::Notify;
pub use usage::Spender;
pub use watches::{Alert, Standing};

use self::{
    cluster::Cluster,
    readers::{Reader, Readers},
    writer::{Loan, Survives, Undone, Writer},
};

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    kept: Arc<Readers>,
    /// One connection: writers queue for it, in order, rather than polling the database's lock.
    writing: AnyPool,
    writer: Writer,
    bells: Arc<[Notify; Bell::COUNT]>,
    /// On PostgreSQL.
    cluster: Option<Arc<Cluster>>,
}

/// A hint that a table has new work. The table is the truth, and is polled as well.
#[derive(Clone, Copy)]
pub enum Bell {
    Turns,
    Commands,
    Outbox,
    Jobs,
    Watches,
    Approvals,
    /// A further part of a question, whose turn may have begun.
    Parts,
}

impl Bell {
    const COUNT: usize = 7;
}

impl Store {
    pub async fn read(&self) -> Result<Db> {
        let connection = match self.cluster {
            Some(_) => Connection::Pooled(self.readers.acquire().await?),
            None => Connection::Kept(self.kept.lend(&self.readers).await?),
        };
        Ok(Db(connection, self.cluster.clone()))
    }

    /// Holds the one writer until it is committed or dropped: make no network call meanwhile.
    /// The commit survives power loss, which confirming a message to a platform promises.
    pub async fn write(&self) -> Result<Tx> {
        self.begin(Survives::PowerCut).await
    }

    /// For what would only be done again, unseen, after a power cut. It survives a kill like any
    /// commit, and reaches the disk with the next full one.
    pub async fn write_lightly(&self) -> Result<Tx> {
        self.begin(Survives::Kill).await
    }

    async fn begin(&self, survives: Survives) -> Result<Tx> {
        let db = Db(Connection::Write(self.writer.borrow(survives).await?), self.cluster.clone());
        Ok(Tx { db, bells: self.bells.clone(), rung: 0 })
    }

    pub fn ring(&self, bell: Bell) {
        ring(&self.bells, 1 << bell as u8);
    }

    /// Wakes all who are listening. If no one is, the next to listen hears it. Listening
    /// begins with this call, so the table can be read between it and the `await`.
    pub fn rung(&self, bell: Bell) -> impl Future<Output = ()> {
        self.bells[bell as usize].notified()
    }

    pub async fn close(&self) {
        self.kept.close();
        self.readers.close().await;
        self.writing.close().await;
    }
}

pub struct Db(Connection, Option<Arc<Cluster>>);

enum Connection {
    Kept(Reader),
    Pooled(PoolConnection<Any>),
    Write(Loan),
}

impl Db {
    /// For the few statements that differ: full-text search and locking.
    fn either(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        if self.1.is_some() { postgres } else { sqlite }
    }

    fn sql(&mut self) -> &mut AnyConnection {
        match &mut self.0 {
            Connection::Kept(reader) => reader.connection(),
            Connection::Pooled(connection) => connection,
            Connection::Write(loan) => loan.connection(),
        }
    }
}

/// Rolled back unless committed.
pub struct Tx {
    db: Db,
    bells: Arc<[Notify; Bell::COUNT]>,
    /// One bit for each bell.
    rung: u8,
}

impl Tx {
    pub async fn commit(mut self) -> Result<()> {
        if self.rung != 0 {
            self.db.signal(&Signal::Bells(self.rung)).await?;
        }
        if let Connection::Write(loan) = self.db.0 {
            loan.commit().await?;
        }
        ring(&self.bells, self.rung);
        Ok(())
    }

    fn ring(&mut self, bell: Bell) {
        self.rung |= 1 << bell as u8;
    }
}

fn ring(bells: &[Notify; Bell::COUNT], rung: u8) {
    for (bell, _) in bells.iter().zip(0..).filter(|(_, number)| rung >> number & 1 == 1) {
        bell.notify_waiters();
        bell.notify_one();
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

/// Whether the store itself failed, as on a full disk, so that the same write can succeed later.
pub fn is_outage(error: &anyhow::Error) -> bool {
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
        _ => error.is::<Undone>(),
    }
}

/// Outside text for a column of its own. PostgreSQL refuses a NUL, which JSON escapes anyway.
fn plain(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    Ok(serde_json::from_str(&row.try_get::<String, _>(column)?)?)
}

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// A column that holds the name of an enum's variant.
fn variant<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    Ok(serde_json::from_value(row.try_get::<String, _>(column)?.into())?)
}

/// The name of an enum's variant, or its `kind` tag.
fn variant_name(value: &impl Serialize) -> Result<String> {
    let value = serde_json::to_value(value)?;
    Ok(value.get("kind").unwrap_or(&value).as_str().unwrap_or_default().to_owned())
}

fn parsed<T: std::str::FromStr<Err = anyhow::Error>>(row: &AnyRow, column: &str) -> Result<T> {
    row.try_get::<String, _>(column)?.parse()
}
