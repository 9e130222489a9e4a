//! The inbox and outbox as the rest of the program uses them, and the signals that let layers
//! talk without importing each other.

mod access;
mod budget;
mod cancel;
mod health;
mod intake;
mod lanes;
mod lines;
mod live;
mod memory;
mod nodes;
mod outbox;
mod overview;
mod pairing;
mod reload;
mod shell;

pub use health::Status;
pub use intake::{Incoming, Quote, Via, read_work};
pub use lanes::{Lanes, claimed};
pub use lines::Lines;
pub use live::{Downloads, Live, Progress};
pub use memory::Memory;
pub use outbox::record_piece;
pub use overview::Overview;
pub use pairing::random_code;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use anyhow::Result;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use crate::{
    chat::{Chat, Platform},
    config::{Config, Home},
    mcp,
    model::Models,
    sandbox::Jails,
    store::{self, Store},
    sync::lock,
    time::{self, Millis, Zone},
    web::{Search, Web},
};

pub struct Bus {
    pub home: Home,
    settings: Mutex<(Arc<Config>, Arc<Models>)>,
    pub store: Store,
    pub web: Web,
    pub search: Search,
    pub mcp: mcp::Servers,
    /// Of the tools and their groups, for checking the config against.
    tool_names: OnceLock<Vec<String>>,
    jails: Jails,
    pub health: health::Health,
    pub turns: cancel::Running,
    /// What turns are doing. Nothing depends on one of these arriving.
    pub live: broadcast::Sender<Live>,
    pub downloads: OnceLock<HashMap<Platform, Arc<dyn Downloads>>>,
    /// Cancelled when the process is asked to end.
    pub shutdown: CancellationToken,
    pub started_at: Millis,
}

impl Bus {
    pub async fn open(home: Home) -> Result<Arc<Self>> {
        let config = Config::load(&home)?;
        let store = Store::open(&home, config.database.as_ref()).await?;
        Ok(Arc::new(Self {
            home,
            settings: Mutex::new(with_models(config)?),
            store,
            web: Web::default(),
            search: Search::default(),
            mcp: <_>::default(),
            tool_names: OnceLock::new(),
            jails: Jails::default(),
            health: <_>::default(),
            turns: <_>::default(),
            live: broadcast::Sender::new(256),
            downloads: OnceLock::new(),
            shutdown: CancellationToken::new(),
            started_at: time::now(),
        }))
    }

    /// The settings as of now. A reload replaces them as a whole.
    pub fn config(&self) -> Arc<Config> {
        lock(&self.settings).0.clone()
    }

    pub fn models(&self) -> Arc<Models> {
        lock(&self.settings).1.clone()
    }

    pub fn zone(&self, chat: &Chat) -> Zone {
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
        let file = self.home.database().display().to_string();
        let database = self.config().database.as_ref().map_or(file, ToString::to_string);
        tracing::error!(
            "cannot write to {database}: {error}. If the disk is full, free some space; nothing is \
             confirmed meanwhile, and work goes on by itself afterwards"
        );
    }

    /// Sleeps, and returns false if shutdown cut that short.
    pub async fn pause(&self, length: Duration) -> bool {
        self.shutdown.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
    }
}

fn with_models(config: Config) -> Result<(Arc<Config>, Arc<Models>)> {
    let models = Models::new(&config)?;
    Ok((Arc::new(config), Arc::new(models)))
}
