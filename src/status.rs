//! How the gateway is doing, for `lapwing status`, `/healthz`, `/metrics` and the dashboard.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::{
    access,
    app::App,
    budget,
    config::{LockMode, redact},
    domain::{ChannelStatus, Platform, Usage},
    mcp,
    store::{Counts, Node},
    time,
    time::MINUTE,
};

#[derive(Serialize)]
pub struct Overview {
    pub version: &'static str,
    pub running: bool,
    pub nodes: Vec<Node>,
    pub model: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub usage_today: Usage,
    pub budget_used: i64,
    pub budget: i64,
    /// One line for each MCP server that waits for an owner to sign in.
    pub logins_needed: Vec<String>,
}

pub async fn overview(app: &App) -> Result<Overview> {
    // This works in the gateway too: its own lock is in the way, as it would be for any other
    // process.
    let running = app.store.is_shared() || app.home.lock(LockMode::Exclusive)?.is_none();
    let config = app.config();
    let logins_needed = mcp::logins_needed(&config, &app.store).await?;
    let mut db = app.store.read().await?;
    let mut usage_today = Usage::default();
    db.usage_since(budget::today(&app.config()))
        .await?
        .iter()
        .for_each(|row| usage_today.add(&row.usage));
    let nodes = if running { db.nodes().await? } else { Vec::new() };
    Ok(Overview {
        version: env!("CARGO_PKG_VERSION"),
        running: !nodes.is_empty(),
        nodes,
        model: config.models.first().map(|model| model.name.clone()),
        counts: db.counts().await?,
        budget_used: usage_today.weight(),
        usage_today,
        budget: config.budget.daily_tokens,
        logins_needed,
    })
}

async fn record_health(app: &App) -> Result<()> {
    let states = app
        .health
        .all()
        .into_iter()
        .map(|(on, status)| (on.key().to_owned(), redact(&status.to_string()).into()));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let name = format!("{host}, process {}", std::process::id());
    let mut tx = app.store.write().await?;
    tx.save_node(&Node {
        id: app.store.node().to_owned(),
        name,
        channels: states.collect(),
        started_at: app.started_at,
    })
    .await?;
    tx.commit().await
}

/// Writes the channels' states down whenever they change, for other processes to read.
pub async fn keep_health_recorded(app: &App) {
    // The pause lets the several changes at start-up share one write, after the first answers have
    // gone.
    while app.pause(Duration::from_millis(200)).await {
        if let Err(error) = app.until_stored(|| record_health(app)).await {
            tracing::warn!("cannot record the gateway's health: {error:#}");
        }
        app.shutdown.run_until_cancelled(app.health.changed()).await;
    }
}

/// The parts that are stuck. Only a write proves that the store can take one.
pub async fn stuck_parts(app: &App) -> Vec<&'static str> {
    let is_stuck = |status: &ChannelStatus| match status {
        ChannelStatus::Healthy => false,
        ChannelStatus::Starting => time::now() - app.started_at > MINUTE,
        ChannelStatus::Failing(_) | ChannelStatus::Stopped(_) => true,
    };
    let mut stuck: Vec<_> =
        app.health.all().iter().filter(|it| is_stuck(&it.1)).map(|it| it.0.key()).collect();
    stuck.extend(app.health.problems().iter().map(|problem| problem.kind.part()));
    let is_unusable = app.store.has_vanished() || try_writing(app).await.is_err();
    stuck.extend(is_unusable.then_some("database"));
    stuck.sort_unstable();
    stuck.dedup();
    stuck
}

pub async fn try_writing(app: &App) -> Result<()> {
    let written = tokio::time::timeout(Duration::from_secs(3), record_health(app)).await;
    written.context("it does not answer")?
}

/// Marks a channel as stopped and tells an owner through another.
pub async fn stop_channel(app: &App, platform: Platform, why: &str) {
    let why = redact(why);
    app.health.set(platform, ChannelStatus::Stopped(why.clone()));
    let text = format!("{platform} has stopped: {why}");
    let tell = || async {
        let mut tx = app.store.write().await?;
        access::notify_owner(app, &mut tx, &text, &text, None).await?;
        tx.commit().await
    };
    if let Err(error) = app.until_stored(tell).await {
        tracing::error!("cannot tell an owner that {platform} has stopped: {error:#}");
    }
}
