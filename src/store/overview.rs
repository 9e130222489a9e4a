//! Reads for status, metrics and the dashboard.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use sqlx::{FromRow, Row, any::AnyRow};

use super::{Db, Tx, json, to_json};
use crate::{domain::ChannelStatus, time::Millis};

#[derive(Serialize, FromRow)]
pub struct Counts {
    pub turns: i64,
    pub subagents: i64,
    pub waiting: i64,
    pub parked: i64,
    pub schedules: i64,
    pub watches: i64,
    pub paused: i64,
    pub failing: i64,
}

#[derive(Clone, Serialize)]
pub struct Node {
    pub id: String,
    pub name: String,
    /// The state of each channel that it holds.
    pub channels: BTreeMap<String, ChannelStatus>,
    pub started_at: Millis,
}

impl Db {
    pub async fn counts(&mut self) -> Result<Counts> {
        let query = sqlx::query_as(
            "SELECT (SELECT COUNT(*) FROM inbox WHERE finished_at IS NULL AND kind != 'subagent') AS turns,
               (SELECT COUNT(*) FROM inbox WHERE finished_at IS NULL AND kind = 'subagent') AS subagents,
               (SELECT COUNT(*) FROM outbox WHERE state = 'queued') AS waiting,
               (SELECT COUNT(*) FROM outbox WHERE state = 'parked') AS parked,
               COUNT(*) FILTER (WHERE state = 'active' AND standing IS NULL) AS schedules,
               COUNT(*) FILTER (WHERE state = 'active' AND standing IS NOT NULL) AS watches,
               COUNT(*) FILTER (WHERE state = 'paused') AS paused,
               COUNT(*) FILTER (WHERE state = 'active' AND failures > 0) AS failing
             FROM jobs",
        );
        Ok(query.fetch_one(self.sql()).await?)
    }

    pub async fn nodes(&mut self) -> Result<Vec<Node>> {
        let rows = sqlx::query(self.either(
            "SELECT id, name, health, started_at FROM nodes",
            "SELECT id, name, health, started_at FROM nodes
             WHERE renewed_at > clock_timestamp() - interval '8s' ORDER BY started_at",
        ))
        .fetch_all(self.sql())
        .await?;
        let node = |row: &AnyRow| {
            let id = row.try_get("id")?;
            let name = row.try_get("name")?;
            let started_at = row.try_get("started_at")?;
            Ok(Node { id, name, channels: json(row, "health")?, started_at })
        };
        rows.iter().map(node).collect()
    }
}

impl Tx {
    pub async fn save_node(&mut self, node: &Node) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO nodes (id, name, health, started_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET name = $2, health = $3, started_at = $4",
        );
        let query = query.bind(&node.id).bind(&node.name).bind(to_json(&node.channels)?);
        query.bind(node.started_at).execute(self.sql()).await?;
        Ok(())
    }
}
