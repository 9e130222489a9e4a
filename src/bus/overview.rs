//! How the gateway is doing, for `lapwing status`, `/healthz`, `/metrics` and the dashboard.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::{Bus, Status};
use crate::{
    chat::Usage,
    config::redact,
    store::{Counts, Node},
    time::{self, MINUTE},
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
}

impl Bus {
    /// `is_a_gateway` saves asking the home's lock whether one is running.
    pub async fn overview(&self, is_a_gateway: bool) -> Result<Overview> {
        let running = is_a_gateway || self.store.is_shared() || self.home.lock(false)?.is_none();
        let (config, mut db) = (self.config(), self.store.read().await?);
        let mut usage_today = Usage::default();
        db.usage_since(self.today()).await?.iter().for_each(|row| usage_today.add(&row.usage));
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
        })
    }

    async fn record_health(&self) -> Result<()> {
        let states = self
            .health
            .all()
            .into_iter()
            .map(|(on, status)| (on.key().to_owned(), redact(&status.to_string())));
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let name = format!("{host}, process {}", std::process::id());
        let mut tx = self.store.write().await?;
        tx.save_node(&Node {
            id: self.store.node().to_owned(),
            name,
            channels: states.collect(),
            started_at: self.started_at,
        })
        .await?;
        tx.commit().await
    }

    /// Writes the channels' states down whenever they change, for other processes to read.
    pub async fn keep_health_recorded(&self) {
        // The pause lets a start's several changes share one write, behind its first answers.
        while self.pause(Duration::from_millis(200)).await {
            if let Err(error) = self.until_stored(|| self.record_health()).await {
                tracing::warn!("cannot record the gateway's health: {error:#}");
            }
            self.shutdown.run_until_cancelled(self.health.1.notified()).await;
        }
    }

    /// The parts that are stuck. Only a write proves that the store can take one.
    pub async fn stuck(&self) -> Vec<&'static str> {
        let is_stuck = |status: &Status| match status {
            Status::Healthy => false,
            Status::Starting => time::now() - self.started_at > MINUTE,
            _ => true,
        };
        let mut stuck: Vec<_> =
            self.health.all().iter().filter(|it| is_stuck(&it.1)).map(|it| it.0.key()).collect();
        let written = tokio::time::timeout(Duration::from_secs(3), self.record_health()).await;
        stuck.extend((!matches!(written, Ok(Ok(())))).then_some("database"));
        stuck
    }
}
