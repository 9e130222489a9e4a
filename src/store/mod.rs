//! All SQL. Queries are written for `sqlx::Any`: `$n` placeholders, integer times, JSON as text.
//!
//! Reads are methods of [`Db`], writes are methods of [`Tx`], and a commit rings the bell of
//! whoever has new work, so that no caller can forget to.

mod access;
mod approvals;
mod chats;
mod failures;
mod inbox;
mod jobs;
mod journal;
mod open;
mod outbox;
mod overview;
mod previews;
mod search;
mod upkeep;
mod usage;
mod watches;

pub use access::{Access, GrantKind, Pairing};
pub use inbox::{Ending, Lane, NewWork, Queued};
pub use jobs::{Run, RunState};
pub use outbox::{Delivery, DeliveryState, Outgoing};
pub use overview::{Counts, Node, Talk};
pub use search::Passage;
pub use usage::Spender;
pub use watches::{Alert, Standing};

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyConnection, AnyPool, Row, Transaction, any::AnyRow, pool::PoolConnection};
use tokio::sync::Notify;

use crate::crash;

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    /// One connection: writers queue here, in order, rather than polling SQLite's lock.
    writer: AnyPool,
    bells: Arc<[Notify; Bell::COUNT]>,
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
}

impl Bell {
    const COUNT: usize = 6;
}

impl Store {
    pub async fn read(&self) -> Result<Db> {
        Ok(Db(Connection::Read(self.readers.acquire().await?)))
    }

    /// Holds the one writer until it is committed or dropped: make no network call meanwhile.
    pub async fn write(&self) -> Result<Tx> {
        let transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        let db = Db(Connection::Write(transaction));
        Ok(Tx { db, bells: self.bells.clone(), rung: [false; Bell::COUNT] })
    }

    /// Wakes all who are listening. If no one is, the next to listen hears it.
    pub async fn rung(&self, bell: Bell) {
        self.bells[bell as usize].notified().await;
    }

    /// This process, among those that share the database.
    pub fn node(&self) -> &str {
        "only"
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

pub struct Db(Connection);

enum Connection {
    Read(PoolConnection<Any>),
    Write(Transaction<'static, Any>),
}

impl Db {
    fn sql(&mut self) -> &mut AnyConnection {
        match &mut self.0 {
            Connection::Read(connection) => connection,
            Connection::Write(transaction) => transaction,
        }
    }
}

/// Rolled back unless committed.
pub struct Tx {
    db: Db,
    bells: Arc<[Notify; Bell::COUNT]>,
    rung: [bool; Bell::COUNT],
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        if let Connection::Write(transaction) = self.db.0 {
            crash::staged_kill();
            transaction.commit().await?;
            crash::staged_kill();
        }
        let rung = self.bells.iter().zip(self.rung).filter(|(_, rung)| *rung);
        rung.for_each(|(bell, _)| {
            bell.notify_waiters();
            bell.notify_one();
        });
        Ok(())
    }

    fn ring(&mut self, bell: Bell) {
        self.rung[bell as usize] = true;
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
        Some(sqlx::Error::Database(error)) => {
            // BUSY, LOCKED, NOMEM, READONLY, IOERR, FULL, CANTOPEN and PROTOCOL.
            let code = error.code().and_then(|code| code.parse::<i32>().ok());
            code.is_some_and(|code| matches!(code & 0xff, 5..=8 | 10 | 13..=15))
        }
        Some(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed) => true,
        _ => false,
    }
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
