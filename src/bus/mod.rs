//! The inbox and outbox as the rest of the program uses them, and the signals that let layers
//! talk without importing each other.

mod access;
mod cancel;
mod health;
mod intake;
mod lanes;
mod outbox;

pub use health::Status;
pub use intake::{Incoming, read_work};
pub use lanes::Lanes;
pub use outbox::record_piece;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use chrono_tz::Tz;
use tokio_util::sync::CancellationToken;

use crate::{
    chat::Chat,
    config::{Config, Home},
    store::{self, Store},
    time::{self, Millis},
    web::{Search, Web},
};

pub struct Bus {
    pub home: Home,
    config: Mutex<Arc<Config>>,
    pub store: Store,
    pub web: Web,
    pub search: Search,
    pub health: health::Health,
    pub turns: cancel::Running,
    /// Cancelled when the process is asked to end.
    pub shutdown: CancellationToken,
    pub started_at: Millis,
}

impl Bus {
    pub async fn open(home: Home) -> Result<Arc<Self>> {
        let config = Config::load(&home)?;
        let store = Store::open(&home.database()).await?;
        Ok(Arc::new(Self {
            home,
            config: Mutex::new(Arc::new(config)),
            store,
            web: Web::default(),
            search: Search::default(),
            health: <_>::default(),
            turns: <_>::default(),
            shutdown: CancellationToken::new(),
            started_at: time::now(),
        }))
    }

    /// The settings as of now. A reload replaces them as a whole.
    pub fn config(&self) -> Arc<Config> {
        lock(&self.config).clone()
    }

    pub fn zone(&self, chat: &Chat) -> Tz {
        chat.zone.unwrap_or(self.config().zone())
    }

    /// Repeats `write` until the store takes it, so that a full disk delays work already paid for
    /// and does not lose it.
    pub async fn until_stored<T, F>(&self, write: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut failures = 0;
        loop {
            match write().await {
                Err(error) if store::is_outage(&error) && !self.shutdown.is_cancelled() => {
                    if failures == 0 {
                        self.report_outage(&error);
                    }
                    failures += 1;
                    self.pause(time::backoff(failures.min(3))).await;
                }
                result => return result,
            }
        }
    }

    pub fn report_outage(&self, error: &anyhow::Error) {
        let database = self.home.database();
        tracing::error!(
            "cannot write to {}: {error}. If the disk is full, free some space; nothing is \
             confirmed meanwhile, and work goes on by itself afterwards",
            database.display()
        );
    }

    /// Sleeps, and returns false if shutdown cut that short.
    pub async fn pause(&self, length: Duration) -> bool {
        self.shutdown.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
    }
}

/// A panic elsewhere must not spread through a lock: every guarded value is valid at each step.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
