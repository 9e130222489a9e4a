//! SQLite's reading connections. sqlx's pool tests each connection that is returned to it, which
//! costs as much as a query. A file cannot disconnect, so these connections are reused without
//! going back to the pool.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use sqlx::{Any, AnyConnection, AnyPool, pool::PoolConnection};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sync::lock;

pub const KEPT: u32 = 2;

pub struct Readers {
    idle: Mutex<Vec<PoolConnection<Any>>>,
    turns: Arc<Semaphore>,
}

pub struct Reader {
    /// Holds exactly one connection, which `drop` moves out.
    connection: Vec<PoolConnection<Any>>,
    home: Arc<Readers>,
    _turn: OwnedSemaphorePermit,
}

impl Readers {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { idle: Mutex::default(), turns: Arc::new(Semaphore::new(KEPT as usize)) })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PoolConnection<Any>>> {
        lock(&self.idle)
    }

    pub async fn lend(self: &Arc<Self>, pool: &AnyPool) -> Result<Reader> {
        let turn = tokio::time::timeout(
            pool.options().get_acquire_timeout(),
            self.turns.clone().acquire_owned(),
        );
        let turn = turn
            .await
            .map_err(|_| sqlx::Error::PoolTimedOut)?
            .map_err(|_| sqlx::Error::PoolClosed)?;
        let idle = self.idle().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => pool.acquire().await?,
        };
        Ok(Reader { connection: vec![connection], home: self.clone(), _turn: turn })
    }

    pub fn close(&self) {
        self.turns.close();
        self.idle().clear();
    }
}

impl Reader {
    pub fn connection(&mut self) -> &mut AnyConnection {
        &mut self.connection[0]
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if !self.home.turns.is_closed() {
            self.home.idle().append(&mut self.connection);
        }
    }
}
