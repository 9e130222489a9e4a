//! `lapwing run`, and `lapwing` alone.

use std::{fs::File, sync::Arc};

use anyhow::{Context, Result};

use crate::{
    bus::Bus,
    channels::{self, Terminal},
    config::Home,
    gateway::Gateway,
    model,
    tools::Toolbox,
};

pub async fn run(home: Home, tools: Arc<Toolbox>, with_terminal: bool) -> Result<()> {
    let mut lock = home.lock()?;
    if lock.is_none() {
        // `lapwing status` takes it for an instant, to see whether it is free.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        lock = home.lock()?;
    }
    let lock = lock.with_context(|| {
        format!(
            "another gateway is already running on {}; stop it first, talk to it with `lapwing \
             chat`, or set LAPWING_HOME to another folder",
            home.path().display()
        )
    })?;
    serve(home, tools, lock, with_terminal).await
}

pub async fn serve(home: Home, tools: Arc<Toolbox>, lock: File, with_terminal: bool) -> Result<()> {
    let bus = Bus::open(home).await?;
    let mut channels = channels::configured(&bus)?;
    let has_model = !bus.config().models.is_empty();
    if with_terminal {
        greet(&bus);
        channels.push(Arc::new(Terminal::new(bus.clone())));
    } else {
        tracing::info!(
            "Lapwing {} runs in {}",
            env!("CARGO_PKG_VERSION"),
            bus.home.path().display()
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
    let mut gateway = Gateway::new(bus)?;
    gateway.work(lock, tools, None).await?;
    gateway.connect(channels);
    gateway.finish().await;
    Ok(())
}

pub fn greet(bus: &Bus) {
    use std::io::IsTerminal;
    if !std::io::stdin().is_terminal() {
        return;
    }
    let config = bus.config();
    let model = config.models.first();
    let about =
        model.map_or(model::HOW_TO_ADD_ONE.to_owned(), |model| format!("Model: {}", model.name));
    let version = env!("CARGO_PKG_VERSION");
    super::print(&format!(
        "Lapwing {version}. /help lists the commands; Ctrl-D leaves.\n{about}\n"
    ));
}
