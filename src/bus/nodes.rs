//! Carrying this process's signals to the other nodes, and theirs to it.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::broadcast::error::RecvError;

use crate::{app::App, domain::Live, store::Signal};

pub async fn relay_signals(app: Arc<App>) {
    let outward = async {
        let mut signs = app.live.subscribe();
        loop {
            match signs.recv().await {
                Ok(Live { turn, chat, preview, is_relayed: false }) => {
                    app.store.broadcast(Signal::Live(turn, chat, preview)).await
                }
                Ok(_) | Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return,
            }
        }
    };
    let inward = app.store.listen(|signal| match signal {
        Signal::Live(turn, chat, preview) => {
            drop(app.live.send(Live { turn, chat, preview, is_relayed: true }))
        }
        Signal::Reload => drop(tokio::spawn(follow_reload(app.clone()))),
        Signal::Changed(_) => {}
    });
    app.shutdown.run_until_cancelled(async { tokio::join!(outward, inward) }).await;
}

async fn follow_reload(app: Arc<App>) -> Result<String> {
    app.reload_here().await.inspect_err(|error| tracing::error!("cannot reload: {error:#}"))
}

/// Waits until this node is sure of its claims. Returns false at shutdown.
pub async fn wait_for_lease(app: &App) -> bool {
    while !app.store.has_lease() {
        if !app.pause(std::time::Duration::from_millis(100)).await {
            return false;
        }
    }
    true
}
