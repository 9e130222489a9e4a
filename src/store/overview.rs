//! Reads for status, metrics and the dashboard.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use sqlx::{Row, any::AnyRow};

use super::{Db, Tx, json, to_json};
use crate::{domain::ConversationId, time::Millis};

#[derive(Serialize)]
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
    pub channels: BTreeMap<String, String>,
    pub started_at: Millis,
}

/// A conversation, as a list shows it.
pub struct Talk {
    pub id: ConversationId,
    pub chat: String,
    pub is_main: bool,
    /// The newest entry's.
    pub at: Millis,
}

impl Db {
    pub async fn counts(&mut self) -> Result<Counts> {
        let query = sqlx::query_as(
            "SELECT (SELECT COUNT(*) FROM inbox WHERE finished_at IS NULL AND kind != 'subagent'),
               (SELECT COUNT(*) FROM inbox WHERE finished_at IS NULL AND kind = 'subagent'),
               (SELECT COUNT(*) FROM outbox WHERE state = 'queued'),
               (SELECT COUNT(*) FROM outbox WHERE state = 'parked'),
               COUNT(*) FILTER (WHERE state = 'active' AND standing IS NULL),
               COUNT(*) FILTER (WHERE state = 'active' AND standing IS NOT NULL),
               COUNT(*) FILTER (WHERE state = 'paused'),
               COUNT(*) FILTER (WHERE state = 'active' AND failures > 0)
             FROM jobs",
        );
        let (turns, subagents, waiting, parked, schedules, watches, paused, failing) =
            query.fetch_one(self.sql()).await?;
        Ok(Counts { turns, subagents, waiting, parked, schedules, watches, paused, failing })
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
            let (id, name, started_at) =
                (row.try_get("id")?, row.try_get("name")?, row.try_get("started_at")?);
            Ok(Node { id, name, channels: json(row, "health")?, started_at })
        };
        rows.iter().map(node).collect()
    }

    /// Those with the newest entries, of every chat or of the one that `beside` is in.
    pub async fn talks(&mut self, beside: Option<ConversationId>) -> Result<Vec<Talk>> {
        let query = sqlx::query_as(
            "SELECT v.id, chats.name, v.main, entries.created_at
             FROM conversations v JOIN chats ON chats.id = v.chat_id JOIN entries
               ON entries.id = (SELECT MAX(id) FROM entries WHERE conversation_id = v.id)
             WHERE $1 = 0 OR v.chat_id = (SELECT chat_id FROM conversations WHERE id = $1)
             ORDER BY v.id = $1 DESC, entries.id DESC LIMIT 30",
        );
        let rows: Vec<(_, _, i64, _)> =
            query.bind(beside.unwrap_or(0)).fetch_all(self.sql()).await?;
        Ok(rows
            .into_iter()
            .map(|(id, chat, main, at)| Talk { id, chat, is_main: main == 1, at })
            .collect())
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
