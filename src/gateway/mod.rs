//! Wiring, supervision and shutdown.

mod examine;
mod log;
mod monitor;

use std::{
    fs::File,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
pub use log::start_logging;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    agent::Agent,
    app::App,
    bus,
    bus::Downloaders,
    channels::{Channel, Courier},
    commands, crash,
    domain::ChatId,
    scheduler, server, status,
    tools::Toolbox,
};

const RESTART_AFTER: Duration = Duration::from_secs(2);
/// Leaves time to close the store and exit within the ten seconds that service managers allow.
const SHUTDOWN_DEADLINE: Duration = Duration::from_millis(8500);

/// Whether the process has been asked to end, which outlasts any one gateway in it.
static TERMINATION: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// The long-lived tasks of this process.
pub struct Gateway {
    app: Arc<App>,
    services: JoinSet<()>,
    lock: Option<File>,
    /// Ends when this node's lease is lost. It runs until the last send has been recorded.
    lease: Option<AbortOnDropHandle<()>>,
}

/// Installs the signal handlers, once. The token is cancelled at SIGTERM or SIGINT.
pub fn termination() -> Result<CancellationToken> {
    static HEEDED: AtomicBool = AtomicBool::new(false);
    if !HEEDED.swap(true, Ordering::Relaxed) {
        // Unhandled, a limit on file size would kill the process; handled, it is a failed write.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let mut signal = signal(kind)?;
            tokio::spawn(async move {
                signal.recv().await;
                TERMINATION.cancel();
            });
        }
    }
    Ok(TERMINATION.clone())
}

impl Gateway {
    pub fn new(app: Arc<App>) -> Result<Self> {
        let termination = termination()?;
        let shutdown = app.shutdown.clone();
        tokio::spawn(async move {
            shutdown.run_until_cancelled(termination.cancelled()).await;
            shutdown.cancel();
        });
        Ok(Self { app, services: JoinSet::new(), lock: None, lease: None })
    }

    pub fn is_working(&self) -> bool {
        self.lock.is_some()
    }

    /// Starts the workers, which also resume unfinished turns. With `only`, they serve that one
    /// chat and no jobs run. On SQLite, holding `lock` proves that no other gateway is running.
    pub async fn work(
        &mut self,
        lock: File,
        tools: Arc<Toolbox>,
        downloaders: Downloaders,
        only: Option<ChatId>,
    ) -> Result<()> {
        self.lock = Some(lock);
        let app = self.app.clone();
        app.check_tool_names()?;
        let lease = app.store.join().await?;
        let shutdown = app.shutdown.clone();
        self.lease = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            lease.await;
            tracing::error!("this node was away too long, and others have taken over its work");
            shutdown.cancel();
        })));
        if app.store.is_shared() {
            File::create(app.home.mark_of(app.store.node()))?;
            self.keep_running("signals", bus::relay_signals);
        }
        app.mcp.start(&app.config());
        if let Some(turn) = crash::watch(&app.home.path().join("gateway.crash"))? {
            tracing::error!("the last run crashed while working on turn {turn}");
            let mut tx = app.store.write().await?;
            tx.count_crash(turn).await?;
            tx.commit().await?;
        }
        let agent = Agent::new(app.clone(), tools, downloaders);
        self.keep_running("the agent", move |_| agent.clone().serve(only));
        self.keep_running("stops", bus::interrupt_stopped);
        self.keep_running("commands", move |app| commands::serve(app, only));
        if only.is_none() {
            self.keep_running("the health record", |app| async move {
                status::keep_health_recorded(&app).await
            });
            match server::listen(&app.config()).await {
                Ok(None) => {}
                Ok(Some(listener)) => {
                    drop(self.services.spawn(server::serve(app.clone(), listener)))
                }
                // Another node on this machine may have the port.
                Err(error) if app.store.is_shared() => {
                    tracing::warn!("{error:#}; trying again every second");
                    self.keep_running("the HTTP server", server::serve_when_free);
                }
                Err(error) => return Err(error),
            }
            self.keep_running("the index", scheduler::keep_history_indexed);
            self.keep_running("watches", scheduler::watches::serve);
            self.keep_running("the clock", |app| async move {
                while let Err(error) = scheduler::serve(app.clone()).await {
                    tracing::error!("the clock failed: {error:#}");
                    if !app.pause(RESTART_AFTER).await {
                        break;
                    }
                }
            });
        }
        Ok(())
    }

    pub fn connect(&mut self, channels: Vec<Arc<dyn Channel>>) {
        let courier = Courier::new(self.app.clone());
        for channel in channels {
            let courier = courier.clone();
            self.keep_running(channel.platform().key(), move |_| {
                courier.clone().hold(channel.clone())
            });
        }
        // If another process does the work, its commits notify no one here, so the outbox is polled
        // faster.
        let poll = Duration::from_millis(if self.is_working() { 1000 } else { 100 });
        if self.is_working() {
            let courier = courier.clone();
            self.keep_running("the monitor", move |app| monitor::serve(app, courier.clone()));
        }
        let previews = courier.clone();
        self.keep_running("previews", move |_| previews.clone().show_progress());
        self.keep_running("the outbox", move |_| courier.clone().serve(poll));
    }

    /// Starts a service, and starts it again if it panics.
    fn keep_running<F: Future<Output = ()> + Send>(
        &mut self,
        name: &'static str,
        service: impl Fn(Arc<App>) -> F + Send + 'static,
    ) {
        let app = self.app.clone();
        self.services.spawn(async move {
            while crash::caught(service(app.clone())).await.is_err() {
                tracing::error!("{name} panicked and is being restarted");
                if !app.pause(RESTART_AFTER).await {
                    break;
                }
            }
        });
    }

    /// Waits for shutdown, then for sends in flight. Unfinished turns resume at the next start.
    /// Returns whether it ended because its lease was lost, and so should start again.
    pub async fn finish(mut self) -> bool {
        let app = self.app.clone();
        app.shutdown.cancelled().await;
        let wind_down = async {
            while self.services.join_next().await.is_some() {}
            let is_expelled = self.lease.take().is_some_and(|lease| lease.is_finished());
            let leave = timeout(Duration::from_secs(1), app.store.leave());
            let _ = tokio::join!(app.mcp.stop(), app.browser.stop(), leave);
            if app.store.has_vanished()
                && let Err(error) = examine::rescue(&app).await
            {
                tracing::error!("cannot save a copy of the deleted database: {error:#}");
            }
            let _ = timeout(Duration::from_secs(1), app.store.close()).await;
            is_expelled
        };
        let ended = timeout(SHUTDOWN_DEADLINE, wind_down).await;
        let _ = std::fs::remove_file(app.home.mark_of(app.store.node()));
        ended.unwrap_or(app.store.is_shared()) && !TERMINATION.is_cancelled()
    }
}
