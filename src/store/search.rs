//! Full-text search over what was said in chats and over documents.

use anyhow::Result;
use futures_util::TryStreamExt;
use sqlx::{FromRow, Row};

use super::{Db, Tx, json, without_nul};
use crate::{
    domain::{ChatId, Entry},
    text,
    time::{self, Zone},
};

#[derive(Clone, FromRow)]
pub struct Passage {
    pub id: i64,
    pub source: String,
    /// Where in its source it stands, such as a page or a time.
    #[sqlx(rename = "place")]
    pub label: String,
    #[sqlx(rename = "body")]
    pub text: String,
}

pub fn chat_source(chat: ChatId) -> String {
    format!("chat{chat}")
}

impl Db {
    /// The passages of these sources that best match any text, by BM25.
    pub async fn search(
        &mut self,
        sources: &[String],
        query: &str,
        limit: i64,
    ) -> Result<Vec<Passage>> {
        let terms = text::query_terms(query);
        if terms.is_empty() || sources.is_empty() {
            return Ok(Vec::new());
        }
        if self.cluster.is_some() {
            // PostgreSQL's own ranking knows nothing of how rare a word is, so that is counted here.
            let query = sqlx::query_as(
                "WITH hits AS (
                   SELECT rowid, ts_rank(terms, wanted, 1) AS fit, COUNT(*) OVER (PARTITION BY term) AS among
                   FROM unnest(string_to_array($2, ' ')) term, plainto_tsquery('english', term) wanted, passage_words
                   WHERE terms @@ wanted AND source = ANY (string_to_array($1, ' ')))
                 SELECT id, source, place, body FROM passages JOIN
                   (SELECT rowid, SUM(fit * ln(1 + 1e5 / among)) AS score FROM hits
                    GROUP BY rowid ORDER BY score DESC, rowid DESC LIMIT $3) best ON id = best.rowid
                 ORDER BY score DESC, id DESC",
            );
            let query = query.bind(sources.join(" ")).bind(terms.join(" ")).bind(limit);
            return Ok(query.fetch_all(self.sql()).await?);
        }
        let any = |words: &[String]| format!("(\"{}\")", words.join("\" OR \""));
        let query = sqlx::query_as(
            "SELECT id, passages.source, place, body FROM passages JOIN
               (SELECT rowid, bm25(passage_words, 0, 1) AS score FROM passage_words
                WHERE passage_words MATCH $1 ORDER BY score, rowid DESC LIMIT $2) best ON id = best.rowid
             ORDER BY score, id DESC",
        );
        let query = query.bind(format!("source: {} AND terms: {}", any(sources), any(&terms)));
        Ok(query.bind(limit).fetch_all(self.sql()).await?)
    }

    /// The passages of a source whose embeddings are nearest `vector`, each with its likeness.
    pub async fn nearest(
        &mut self,
        source: &str,
        vector: &[f32],
        limit: usize,
    ) -> Result<Vec<(f32, Passage)>> {
        let query =
            sqlx::query("SELECT * FROM passages WHERE source = $1 AND embedding IS NOT NULL");
        let mut rows = query.bind(source).fetch(self.sql());
        let mut best = Vec::<(f32, Passage)>::new();
        while let Some(row) = rows.try_next().await? {
            let stored: Vec<u8> = row.try_get("embedding")?;
            let stored = stored.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
            let likeness: f32 = stored.zip(vector).map(|(a, b)| a * b).sum();
            best.insert(
                best.partition_point(|(other, _)| *other >= likeness),
                (likeness, Passage::from_row(&row)?),
            );
            best.truncate(limit);
        }
        Ok(best)
    }
}

impl Tx {
    /// The source that a document's passages have, and the stamp that they were indexed under.
    pub async fn document(&mut self, path: &str) -> Result<(String, String)> {
        let query = sqlx::query_as(
            "INSERT INTO documents (path, stamp, used_at) VALUES ($1, '', $2)
             ON CONFLICT (path) DO UPDATE SET used_at = $2 RETURNING 'doc' || id, stamp",
        );
        Ok(query.bind(path).bind(time::now()).fetch_one(self.sql()).await?)
    }

    pub async fn stamp_document(&mut self, path: &str, stamp: &str) -> Result<()> {
        let query = sqlx::query("UPDATE documents SET stamp = $2 WHERE path = $1");
        query.bind(path).bind(stamp).execute(self.sql()).await?;
        Ok(())
    }

    /// Indexes the next few things said in chats. Returns false if there were none.
    pub async fn index_history(&mut self) -> Result<bool> {
        const INDEXED_CHARS: usize = 8000;
        let query = sqlx::query(
            "SELECT entries.id, chat_id, main, body, entries.created_at
             FROM entries JOIN conversations v ON v.id = conversation_id
             WHERE entries.id > (SELECT COALESCE(MAX(entry_id), 0) FROM indexed) ORDER BY entries.id LIMIT 50",
        );
        let rows = query.fetch_all(self.sql()).await?;
        for row in &rows {
            let (who, said) = match json(row, "body") {
                Ok(Entry::User { text, .. }) => (String::new(), text),
                Ok(Entry::Reply(reply)) => (
                    format!("[{} UTC, you] ", time::show(row.try_get("created_at")?, Zone::UTC)),
                    reply.text,
                ),
                _ => continue,
            };
            if row.try_get::<i64, _>("main")? == 1 && !said.is_empty() {
                // A message's heading is not searched, or its date would match every number.
                let (heading, said) = said
                    .split_once('\n')
                    .filter(|_| who.is_empty())
                    .map_or((who, &*said), |(heading, rest)| (format!("{heading} "), rest));
                self.index(
                    &chat_source(row.try_get("chat_id")?),
                    &heading,
                    &text::head_and_tail(said, INDEXED_CHARS),
                    None,
                )
                .await?;
            }
        }
        let Some(last) = rows.last() else { return Ok(false) };
        sqlx::query("DELETE FROM indexed").execute(self.sql()).await?;
        sqlx::query("INSERT INTO indexed VALUES ($1)")
            .bind(last.try_get::<i64, _>("id")?)
            .execute(self.sql())
            .await?;
        Ok(true)
    }

    pub async fn unindex(&mut self, source: &str) -> Result<()> {
        sqlx::query("DELETE FROM passages WHERE source = $1")
            .bind(source)
            .execute(self.sql())
            .await?;
        Ok(())
    }

    /// `source` is one word of letters and digits.
    pub async fn index(
        &mut self,
        source: &str,
        label: &str,
        text: &str,
        embedding: Option<&[f32]>,
    ) -> Result<()> {
        let embedding = embedding
            .map(|vector| vector.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<u8>>());
        let add = "INSERT INTO passages (source, place, body, embedding) VALUES ($1, $2, $3, $4) RETURNING id";
        let query = sqlx::query_scalar(add)
            .bind(source)
            .bind(without_nul(label))
            .bind(without_nul(text))
            .bind(embedding);
        let id: i64 = query.fetch_one(self.sql()).await?;
        self.index_words(id, source, text).await
    }

    pub(super) async fn index_words(&mut self, id: i64, source: &str, text: &str) -> Result<()> {
        let words = sqlx::query(self.either(
            "INSERT INTO passage_words (rowid, source, terms) VALUES ($1, $2, $3)",
            "INSERT INTO passage_words (rowid, source, terms) VALUES ($1, $2, to_tsvector('english', $3))",
        ));
        words.bind(id).bind(source).bind(text::index_terms(text)).execute(self.sql()).await?;
        Ok(())
    }
}
