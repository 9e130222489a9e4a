//! The reading connections, and who may use how many.
//!
//! sqlx's pool tests each connection that is returned to it, which costs as much as a query. A file
//! cannot disconnect, so SQLite's connections are reused without going back to the pool.

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use sqlx::{Any, AnyConnection, AnyPool, pool::PoolConnection};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::file::DatabaseFile;
use crate::sync::lock;

/// Each has connections of its own, so that none waits for another.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Turns, commands and deliveries.
    Prompt,
    Checks,
    /// Scans, and whole pages of the dashboard.
    Lengthy,
}

const FOR_EACH_PURPOSE: [u32; 3] = [2, 2, 1];
/// One more than the purposes have, for the statements that go straight to the pool.
pub const CONNECTIONS: u32 = 6;

pub struct Readers {
    pool: AnyPool,
    /// `None` on PostgreSQL.
    file: Option<DatabaseFile>,
    idle: Mutex<Vec<PoolConnection<Any>>>,
    turns: [Arc<Semaphore>; 3],
}

pub struct Reader {
    /// Holds exactly one connection, which `drop` moves out.
    connection: Vec<PoolConnection<Any>>,
    home: Arc<Readers>,
    turn: OwnedSemaphorePermit,
}

impl Readers {
    pub fn of_file(pool: AnyPool, path: &Path) -> Self {
        Self { file: Some(DatabaseFile::at(path)), ..Self::of_server(pool) }
    }

    pub fn of_server(pool: AnyPool) -> Self {
        let turns = FOR_EACH_PURPOSE.map(|count| Arc::new(Semaphore::new(count as usize)));
        Self { pool, file: None, idle: Mutex::default(), turns }
    }

    pub fn file(&self) -> Option<&DatabaseFile> {
        self.file.as_ref()
    }

    pub async fn lend(self: &Arc<Self>, purpose: Purpose) -> Result<Reader> {
        let lend = async {
            let turn = self.turns[purpose as usize].clone().acquire_owned().await;
            let turn = turn.map_err(|_| sqlx::Error::PoolClosed)?;
            let connection = vec![self.connection().await?];
            Ok(Reader { connection, home: self.clone(), turn })
        };
        let lent = tokio::time::timeout(self.pool.options().get_acquire_timeout(), lend).await;
        lent.map_err(|_| sqlx::Error::PoolTimedOut)?
    }

    async fn connection(&self) -> sqlx::Result<PoolConnection<Any>> {
        loop {
            if let Some(connection) = lock(&self.idle).pop() {
                return Ok(connection);
            }
            if !self.file.as_ref().is_some_and(DatabaseFile::has_vanished) {
                return self.pool.acquire().await;
            }
            // A new connection would be to another database, so those that are open take turns.
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    pub fn close(&self) {
        self.turns.iter().for_each(|turns| turns.close());
        lock(&self.idle).clear();
    }
}

impl Reader {
    pub fn connection(&mut self) -> &mut AnyConnection {
        &mut self.connection[0]
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.home.file.is_some() && !self.turn.semaphore().is_closed() {
            lock(&self.home.idle).append(&mut self.connection);
        }
    }
}
