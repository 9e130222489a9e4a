//! `lapwing run`, and `lapwing` alone.

use std::{fs::File, sync::Arc, time::Duration};

use anyhow::{Context, Result};

use crate::{
    app::App,
    channels,
    channels::Terminal,
    config::{Config, Home},
    gateway,
    gateway::Gateway,
    model, store,
    tools::Toolbox,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Frontend {
    /// Only the chat platforms and the log.
    Service,
    /// A chat in the terminal as well.
    Terminal,
}

pub async fn run(home: Home, tools: Arc<Toolbox>, frontend: Frontend) -> Result<()> {
    let config = Config::load(&home)?;
    let is_shared = config.database.is_some();
    let with_terminal = frontend == Frontend::Terminal;
    let mut lock = home.lock(config.lock_mode())?;
    if lock.is_none() {
        // `lapwing status` holds the lock for an instant to see whether it is free, so try twice.
        tokio::time::sleep(Duration::from_millis(100)).await;
        lock = home.lock(config.lock_mode())?;
    }
    let lock = lock.with_context(|| {
        format!(
            "another gateway is already running on {}; stop it first, talk to it with `lapwing \
             chat`, or set LAPWING_HOME to another folder",
            home.path().display()
        )
    })?;
    if !is_shared {
        store::rescue::restore(&home.database())?;
    }
    // A node waits for its database, and one that has lost its lease starts over as a new one.
    let termination = gateway::termination()?;
    loop {
        let term = async {
            let Some(app) =
                termination.run_until_cancelled(App::open(home.clone(), tools.names())).await
            else {
                return Ok(false);
            };
            serve(app?, tools.clone(), lock.try_clone()?, frontend).await
        };
        match term.await {
            Ok(true) if !with_terminal => {}
            Err(error) if is_shared && !with_terminal && store::is_outage(&error) => {
                tracing::error!("{error:#}");
                termination.run_until_cancelled(tokio::time::sleep(Duration::from_secs(2))).await;
            }
            ended => return ended.map(drop),
        }
    }
}

/// Returns whether it ended because its lease was lost.
pub async fn serve(
    app: Arc<App>,
    tools: Arc<Toolbox>,
    lock: File,
    frontend: Frontend,
) -> Result<bool> {
    let (mut channels, downloaders) = channels::configured(&app)?;
    let has_model = !app.config().models.is_empty();
    if frontend == Frontend::Terminal {
        greet(&app);
        channels.push(Arc::new(Terminal::new(app.clone())));
    } else {
        tracing::info!(
            "Lapwing {} runs in {}",
            env!("CARGO_PKG_VERSION"),
            app.home.path().display()
        );
        if !has_model {
            tracing::warn!("{}", model::HOW_TO_ADD_ONE);
        }
        if channels.is_empty() {
            tracing::warn!(
                "no channel is set up; run `lapwing init`, or set TELEGRAM_BOT_TOKEN or DISCORD_BOT_TOKEN"
            );
        }
    }
    let mut gateway = Gateway::new(app)?;
    gateway.work(lock, tools, downloaders, None).await?;
    gateway.connect(channels);
    Ok(gateway.finish().await)
}

pub fn greet(app: &App) {
    use std::io::IsTerminal;
    if !std::io::stdin().is_terminal() {
        return;
    }
    let config = app.config();
    let model = config.models.first();
    let about =
        model.map_or(model::HOW_TO_ADD_ONE.to_owned(), |model| format!("Model: {}", model.name));
    let version = env!("CARGO_PKG_VERSION");
    super::print(&format!(
        "Lapwing {version}. /help lists the commands; Ctrl-D leaves.\n{about}\n"
    ));
}
