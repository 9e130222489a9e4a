//! Interrupting the turns that the store has stopped. The stop may come from a command, from another
//! node or from the command line.

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use crate::{app::App, store::Topic};

const POLL: Duration = Duration::from_secs(1);

pub async fn interrupt_stopped(app: Arc<App>) {
    while !app.shutdown.is_cancelled() {
        let notified = app.store.notified(Topic::Stops);
        if let Some(Err(error)) = app.shutdown.run_until_cancelled(interrupt(&app)).await {
            tracing::debug!("cannot look for stopped turns: {error:#}");
        }
        tokio::select! {
            () = notified => {}
            _ = app.pause(POLL) => {}
        }
    }
}

async fn interrupt(app: &App) -> Result<()> {
    let Some(oldest) = app.turns.oldest() else { return Ok(()) };
    for turn in app.store.read().await?.stopped_since(oldest).await? {
        app.turns.cancel(turn);
    }
    Ok(())
}
