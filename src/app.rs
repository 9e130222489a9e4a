//! The handles that every part of a running Lapwing shares, and reloading the settings among them.

mod health;
mod reload;
mod turns;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use crate::{
    browser::Browser,
    config::{Config, Home},
    domain::Live,
    mcp,
    model::Models,
    sandbox::{Jail, Jails},
    store::{Store, StoreFailure},
    sync::lock,
    time,
    time::Millis,
    web::{Search, Web},
};

pub struct App {
    pub home: Home,
    settings: Mutex<(Arc<Config>, Arc<Models>)>,
    pub store: Store,
    pub web: Arc<Web>,
    pub browser: Browser,
    pub search: Search,
    pub mcp: mcp::Servers,
    /// The names of the tools and their groups, which the config is checked against.
    tool_names: Vec<String>,
    jails: Jails,
    pub health: health::Health,
    pub turns: turns::RunningTurns,
    /// Progress of running turns, for previews. Losing one does no harm.
    pub live: broadcast::Sender<Live>,

    /// Cancelled when the process is asked to end.
    pub shutdown: CancellationToken,
    pub started_at: Millis,
}

impl App {
    pub async fn open(home: Home, tool_names: Vec<String>) -> Result<Arc<Self>> {
        let config = Config::load(&home)?;
        let store = Store::open(&home, config.database.as_ref()).await?;
        let web = Arc::new(Web::default());
        Ok(Arc::new(Self {
            browser: Browser::new(home.clone(), web.clone()),
            home,
            settings: Mutex::new(with_models(config)?),
            mcp: mcp::Servers::new(store.clone()),
            store,
            web,
            search: Search::default(),
            tool_names,
            jails: Jails::default(),
            health: <_>::default(),
            turns: <_>::default(),
            live: broadcast::Sender::new(256),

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

    /// The sandbox that confines commands on this machine. It is probed when first needed.
    pub async fn jail(&self) -> Jail {
        self.jails.find(&self.home, self.config().exec.sandbox).await
    }

    /// Repeats `write` until the store takes it, so that a full disk delays work already paid for
    /// and does not lose it.
    pub async fn until_stored<T, E, F>(&self, write: impl Fn() -> F) -> Result<T, E>
    where
        E: StoreFailure,
        F: Future<Output = Result<T, E>>,
    {
        let mut failures = 0;
        loop {
            let result = write().await;
            match result.as_ref().err().and_then(E::outage) {
                Some(_) if self.shutdown.is_cancelled() => return result,
                Some(outage) if failures == 0 => self.report_outage(outage),
                Some(_) => {}
                None => return result,
            }
            drop(result);
            failures += 1;
            self.pause(time::backoff(failures.min(3))).await;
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
