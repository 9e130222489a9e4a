//! Carrying this process's signals to the other nodes, and theirs to it.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::broadcast::error::RecvError;

use super::{Bus, Live};
use crate::{chat::TurnId, store::Signal};

impl Bus {
    pub async fn tell_other_nodes(&self, signal: Signal) {
        let tell = async { self.store.read().await?.signal(&signal).await };
        if self.store.is_shared()
            && let Err::<(), anyhow::Error>(error) = tell.await
        {
            tracing::debug!("a signal to the other nodes was lost: {error:#}");
        }
    }

    /// Interrupts a turn that the store has ended, wherever it runs.
    pub async fn cancel(&self, turn: TurnId) {
        self.turns.cancel(turn);
        self.tell_other_nodes(Signal::Stop(turn)).await;
    }

    pub async fn relay_signals(self: Arc<Self>) {
        let outward = async {
            let mut signs = self.live.subscribe();
            loop {
                match signs.recv().await {
                    Ok(Live { turn, chat, preview, is_relayed: false }) => {
                        self.tell_other_nodes(Signal::Live(turn, chat, preview)).await
                    }
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return,
                }
            }
        };
        let inward = self.store.listen(|signal| match signal {
            Signal::Stop(turn) => self.turns.cancel(turn),
            Signal::Live(turn, chat, preview) => {
                drop(self.live.send(Live { turn, chat, preview, is_relayed: true }))
            }
            Signal::Reload => drop(tokio::spawn(self.clone().follow_reload())),
            Signal::Bells(_) => {}
        });
        self.shutdown.run_until_cancelled(async { tokio::join!(outward, inward) }).await;
    }

    async fn follow_reload(self: Arc<Self>) -> Result<String> {
        self.reload_here().await.inspect_err(|error| tracing::error!("cannot reload: {error:#}"))
    }

    /// Waits until this node is sure of its claims. Returns false at shutdown.
    pub async fn is_entitled(&self) -> bool {
        while !self.store.has_lease() {
            if !self.pause(std::time::Duration::from_millis(100)).await {
                return false;
            }
        }
        true
    }
}
