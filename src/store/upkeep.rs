//! Removing what no longer matters. The words of a chat's own history are never among it.
//!
//! A reader finds the rows, and the writer is taken only to remove a few at a time.

use anyhow::Result;
use sqlx::AssertSqlSafe;

use super::{Db, Store, Tx, id_list, readable};
use crate::{
    domain::StoredEntry,
    time::{DAY, Millis},
};

/// Telegram redelivers for a day at most, and Discord only what is newer than a chat's cursor.
/// Keys are kept far longer than either.
const WEEK: Millis = 7 * DAY;
pub const MONTH: Millis = 30 * DAY;
const BATCH: i64 = 200;

/// A table, the condition for a row to go, and the age for which `$1` stands in it.
const STALE: [(&str, &str, Millis); 7] = [
    ("inbox", "finished_at < $1", WEEK),
    ("outbox", "state = 'sent' AND created_at < $1", WEEK),
    (
        "conversations",
        "main = 0 AND created_at < $1 AND id NOT IN (SELECT conversation_id FROM inbox
           WHERE conversation_id IS NOT NULL AND finished_at IS NULL)",
        MONTH,
    ),
    (
        "jobs",
        "state = 'done' AND created_at < $1 AND NOT EXISTS (SELECT 1 FROM runs
           WHERE job_id = jobs.id AND (started_at >= $1 OR runs.state = 'running'))",
        MONTH,
    ),
    ("passages", "source IN (SELECT 'doc' || id FROM documents WHERE used_at < $1)", MONTH),
    ("documents", "used_at < $1", MONTH),
    ("failures", "created_at < $1", WEEK),
];

/// Messages that nobody has come for.
const UNCLAIMED: &str = "created_at < $1 AND (state = 'parked' OR state = 'queued'
    AND chat_id IN (SELECT id FROM chats WHERE address = 'terminal'))";

macro_rules! strangers {
    () => {
        "(SELECT chat_id FROM pairings p WHERE expires_at < $1
          AND person NOT IN (SELECT person FROM people)
          AND NOT EXISTS (SELECT 1 FROM inbox WHERE inbox.chat_id = p.chat_id)
          AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.chat_id = p.chat_id AND proactive = 1)
          AND NOT EXISTS (SELECT 1 FROM jobs WHERE p.chat_id IN (jobs.chat_id, to_chat_id)))"
    };
}

impl Store {
    pub async fn prune(&self, now: Millis) -> Result<()> {
        for (table, condition, kept) in STALE {
            self.delete(table, condition, now - kept).await?;
        }
        if self.read().await?.has_kept_for_a_month(now).await? {
            self.delete("outbox", UNCLAIMED, now - MONTH).await?;
            self.drop_pictures(now - MONTH).await?;
        }
        let abandoned = self.read_at_length().await?.abandoned_files(now - DAY).await?;
        self.remove_files(&abandoned).await?;
        self.forget_strangers(now).await
    }

    async fn delete(&self, table: &str, condition: &str, before: Millis) -> Result<()> {
        let find =
            format!("SELECT id FROM {table} WHERE {condition} AND id > $2 ORDER BY id LIMIT $3");
        let mut last = 0;
        loop {
            let find = sqlx::query_scalar(AssertSqlSafe(find.clone())).bind(before).bind(last);
            let ids: Vec<i64> =
                find.bind(BATCH).fetch_all(self.read_at_length().await?.sql()).await?;
            let Some(newest) = ids.last() else { return Ok(()) };
            last = *newest;
            let ids = id_list(ids.into_iter());
            let delete = format!("DELETE FROM {table} WHERE id IN ({ids}) AND {condition}");
            let mut tx = self.write_without_sync().await?;
            sqlx::query(AssertSqlSafe(delete)).bind(before).execute(tx.sql()).await?;
            tx.commit().await?;
        }
    }

    /// Goes on through the history from where it stopped last time.
    async fn drop_pictures(&self, before: Millis) -> Result<()> {
        const DONE: &str = "pictures_up_to";
        let mut done = self.read().await?.upkeep(DONE).await?.unwrap_or(0);
        loop {
            let mut db = self.read_at_length().await?;
            let next = sqlx::query_as(
                r#"SELECT id, created_at,
                     CAST(CASE WHEN body LIKE '%"images":[%' THEN 1 ELSE 0 END AS BIGINT)
                   FROM entries WHERE id > $1 ORDER BY id LIMIT $2"#,
            );
            let mut next: Vec<(i64, Millis, i64)> =
                next.bind(done).bind(10 * BATCH).fetch_all(db.sql()).await?;
            drop(db);
            next.truncate(next.iter().take_while(|(_, at, _)| *at < before).count());
            let Some((last, ..)) = next.last() else { return Ok(()) };
            for (id, ..) in next.iter().filter(|(.., has_pictures)| *has_pictures == 1) {
                let mut tx = self.write_without_sync().await?;
                tx.drop_pictures_of(*id).await?;
                tx.commit().await?;
            }
            done = *last;
            let mut tx = self.write_without_sync().await?;
            let save = "INSERT INTO upkeep (name, value) VALUES ($1, $2)
                ON CONFLICT (name) DO UPDATE SET value = $2";
            sqlx::query(save).bind(DONE).bind(done).execute(tx.sql()).await?;
            tx.commit().await?;
        }
    }

    /// A stranger who was never admitted leaves nothing behind.
    async fn forget_strangers(&self, now: Millis) -> Result<()> {
        let expired = sqlx::query("SELECT code FROM pairings WHERE expires_at < $1 LIMIT 1");
        if expired.bind(now).fetch_optional(self.read().await?.sql()).await?.is_none() {
            return Ok(());
        }
        let mut tx = self.write().await?;
        for sql in [
            concat!("DELETE FROM outbox WHERE chat_id IN ", strangers!()),
            concat!("DELETE FROM conversations WHERE chat_id IN ", strangers!()),
            concat!("DELETE FROM chats WHERE id IN ", strangers!()),
            "DELETE FROM pairings WHERE expires_at < $1",
        ] {
            sqlx::query(sql).bind(now).execute(tx.sql()).await?;
        }
        tx.commit().await
    }
}

impl Db {
    async fn upkeep(&mut self, name: &str) -> Result<Option<i64>> {
        let query = sqlx::query_scalar("SELECT value FROM upkeep WHERE name = $1");
        Ok(query.bind(name).fetch_optional(self.sql()).await?)
    }

    /// False for a month after the upgrade from a version that kept attachments, pictures and
    /// undelivered messages for ever.
    pub async fn has_kept_for_a_month(&mut self, now: Millis) -> Result<bool> {
        Ok(self.upkeep("upgraded_at").await?.is_none_or(|at| now - at > MONTH))
    }
}

impl Tx {
    async fn drop_pictures_of(&mut self, entry: i64) -> Result<()> {
        let query = sqlx::query("SELECT id, turn_id, body FROM entries WHERE id = $1").bind(entry);
        let lines: Vec<StoredEntry> = readable(&query.fetch_all(self.sql()).await?);
        for StoredEntry { id, mut entry, .. } in lines {
            entry.drop_pictures();
            let save = sqlx::query("UPDATE entries SET body = $2 WHERE id = $1");
            save.bind(id).bind(&entry).execute(self.sql()).await?;
        }
        Ok(())
    }
}
