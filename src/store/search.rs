//! Full-text search over what was said in chats and over documents.

use anyhow::Result;
use futures_util::TryStreamExt;
use sqlx::{Row, any::AnyRow};

use super::{Db, Tx};
use crate::{text, time};

#[derive(Clone)]
pub struct Passage {
    pub id: i64,
    pub source: String,
    pub place: String,
    pub text: String,
}

fn passage(row: &AnyRow) -> Result<Passage> {
    Ok(Passage {
        id: row.try_get("id")?,
        source: row.try_get("source")?,
        place: row.try_get("place")?,
        text: row.try_get("body")?,
    })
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
        let any = |words: &[String]| format!("(\"{}\")", words.join("\" OR \""));
        let query = sqlx::query(
            "SELECT id, passages.source, place, body FROM passages JOIN
               (SELECT rowid, bm25(passage_words, 0, 1) AS score FROM passage_words
                WHERE passage_words MATCH $1 ORDER BY score, rowid DESC LIMIT $2) best ON id = best.rowid
             ORDER BY score, id DESC",
        );
        let query = query.bind(format!("source: {} AND terms: {}", any(sources), any(&terms)));
        query.bind(limit).fetch_all(self.sql()).await?.iter().map(passage).collect()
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
        let (mut rows, mut best) =
            (query.bind(source).fetch(self.sql()), Vec::<(f32, Passage)>::new());
        while let Some(row) = rows.try_next().await? {
            let stored: Vec<u8> = row.try_get("embedding")?;
            let stored = stored.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
            let likeness: f32 = stored.zip(vector).map(|(a, b)| a * b).sum();
            best.insert(
                best.partition_point(|(other, _)| *other >= likeness),
                (likeness, passage(&row)?),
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
        place: &str,
        text: &str,
        embedding: Option<&[f32]>,
    ) -> Result<()> {
        let embedding = embedding
            .map(|vector| vector.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<u8>>());
        let add = "INSERT INTO passages (source, place, body, embedding) VALUES ($1, $2, $3, $4) RETURNING id";
        let query = sqlx::query_scalar(add).bind(source).bind(place).bind(text).bind(embedding);
        let id: i64 = query.fetch_one(self.sql()).await?;
        let words =
            sqlx::query("INSERT INTO passage_words (rowid, source, terms) VALUES ($1, $2, $3)");
        words.bind(id).bind(source).bind(text::index_terms(text)).execute(self.sql()).await?;
        Ok(())
    }
}
