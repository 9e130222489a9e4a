//! Wiring, supervision and shutdown.

mod log;

pub use log::start_logging;

use std::{fs::File, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

use crate::{
    agent::Agent,
    bus::Bus,
    channels::{Channel, Courier},
    chat::ChatId,
    commands, crash, scheduler, server,
    tools::Toolbox,
};

const RESTART_AFTER: Duration = Duration::from_secs(2);
/// Leaves time to close the store and exit within the ten seconds that service managers allow.
const SHUTDOWN_DEADLINE: Duration = Duration::from_millis(8500);

/// The long-lived tasks of this process.
pub struct Gateway {
    bus: Arc<Bus>,
    services: JoinSet<()>,
    lock: Option<File>,
}

impl Gateway {
    pub fn new(bus: Arc<Bus>) -> Result<Self> {
        // Unhandled, a limit on file size would kill the process; handled, it is a failed write.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signal, shutdown) = (signal(kind)?, bus.shutdown.clone());
            tokio::spawn(async move {
                signal.recv().await;
                shutdown.cancel();
            });
        }
        Ok(Self { bus, services: JoinSet::new(), lock: None })
    }

    /// Takes over the home's work, unfinished turns included: all of it with the clock, or `only`
    /// one chat's. Holding `lock` is the proof that no other gateway is doing it.
    pub async fn work(
        &mut self,
        lock: File,
        tools: Arc<Toolbox>,
        only: Option<ChatId>,
    ) -> Result<()> {
        self.lock = Some(lock);
        let bus = self.bus.clone();
        bus.know_tools(tools.names())?;
        bus.mcp.start(&bus.config());
        if let Some(turn) = crash::watch(&bus.home.path().join("gateway.crash"))? {
            tracing::error!("the last run crashed while working on turn {turn}");
            let mut tx = bus.store.write().await?;
            tx.count_crash(turn).await?;
            tx.commit().await?;
        }
        let agent = Agent::new(bus.clone(), tools);
        self.keep_running("the agent", move |_| agent.clone().serve(only));
        self.keep_running("commands", move |bus| commands::serve(bus, only));
        if only.is_none() {
            self.keep_running("the health record", |bus| async move {
                bus.keep_health_recorded().await
            });
            if let Some(listener) = server::listen(&bus.config()).await? {
                self.services.spawn(server::serve(bus.clone(), listener));
            }
            self.keep_running("watches", scheduler::watches::serve);
            self.keep_running("the clock", |bus| async move {
                while let Err(error) = scheduler::serve(bus.clone()).await {
                    tracing::error!("the clock failed: {error:#}");
                    if !bus.pause(RESTART_AFTER).await {
                        break;
                    }
                }
            });
        }
        Ok(())
    }

    pub fn connect(&mut self, channels: Vec<Arc<dyn Channel>>) {
        for channel in channels.clone() {
            self.keep_running(channel.platform().key(), move |_| {
                let channel = channel.clone();
                async move { channel.listen().await }
            });
        }
        // When another process does the work, its answers can only be found by looking.
        let poll = Duration::from_millis(if self.lock.is_some() { 1000 } else { 100 });
        let courier = Courier::new(self.bus.clone(), channels);
        let previews = courier.clone();
        self.keep_running("previews", move |_| previews.clone().show_progress());
        self.keep_running("the outbox", move |_| courier.clone().serve(poll));
    }

    /// Starts a service, and starts it again if it panics.
    fn keep_running<F: Future<Output = ()> + Send>(
        &mut self,
        name: &'static str,
        service: impl Fn(Arc<Bus>) -> F + Send + 'static,
    ) {
        let bus = self.bus.clone();
        self.services.spawn(async move {
            while crash::caught(service(bus.clone())).await.is_err() {
                tracing::error!("{name} panicked and is being restarted");
                if !bus.pause(RESTART_AFTER).await {
                    break;
                }
            }
        });
    }

    /// Waits for shutdown, then for sends in flight. Unfinished turns resume at the next start.
    pub async fn finish(mut self) {
        self.bus.shutdown.cancelled().await;
        let wind_down = async {
            while self.services.join_next().await.is_some() {}
            self.bus.mcp.stop().await;
            self.bus.store.close().await;
        };
        let _ = tokio::time::timeout(SHUTDOWN_DEADLINE, wind_down).await;
    }
}
