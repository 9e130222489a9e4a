//! The files that messages carry. Each is a copy, so that what is sent is what the file held when it
//! was queued. It is written, read and removed a chunk at a time, which holds neither much memory
//! nor the writer for long.

use std::{io, pin::Pin};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Db, Store, Tx};
use crate::{
    domain::{DeliveryId, FileId},
    time,
};

const CHUNK: u64 = 512 << 10;

type Content = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send>>;

/// A file of a queued message.
pub struct StoredFile {
    store: Store,
    /// Earlier versions kept all of a file in its row.
    start: Bytes,
    id: Option<FileId>,
    chunks: i64,
    pub size: u64,
}

impl StoredFile {
    /// A file whose content is at hand.
    pub fn of_text(store: &Store, text: &str) -> Self {
        let start = Bytes::copy_from_slice(text.as_bytes());
        Self { store: store.clone(), size: start.len() as u64, start, id: None, chunks: 0 }
    }

    pub fn content(&self) -> Content {
        let store = self.store.clone();
        let id = self.id;
        let chunks = stream::iter(0..self.chunks).then(move |part| {
            let store = store.clone();
            // On a task of its own, it cannot be left holding a reader while the upload stalls.
            let chunk = tokio::spawn(async move { store.read().await?.chunk(id, part).await });
            async { chunk.await? }
        });
        let start = Some(self.start.clone()).filter(|start| !start.is_empty());
        Box::pin(stream::iter(start.map(Ok)).chain(chunks.map_err(io::Error::other)))
    }
}

impl Store {
    /// Copies a file in, for a message that is yet to be queued. If none is, it is pruned.
    pub async fn add_file(&self, source: impl AsyncRead + Unpin, most: u64) -> Result<FileId> {
        let id = FileId(fastrand::i64(1..));
        let mut source = source.take(most + 1);
        for part in 0_i64.. {
            let mut chunk = Vec::new();
            if (&mut source).take(CHUNK).read_to_end(&mut chunk).await? == 0 {
                break;
            }
            ensure!(source.limit() > 0, "it is larger than the limit of {} MB", most >> 20);
            // The commit of its message takes these to the disk as well.
            let mut tx = self.write_without_sync().await?;
            let add = "INSERT INTO file_chunks (file_id, part, content, created_at)
                VALUES ($1, $2, $3, $4)";
            let add = sqlx::query(add).bind(id).bind(part).bind(chunk).bind(time::now());
            add.execute(tx.sql()).await?;
            tx.commit().await?;
        }
        Ok(id)
    }

    pub async fn outbox_file(&self, message: DeliveryId, position: usize) -> Result<StoredFile> {
        let query = sqlx::query_as(
            "SELECT content, file_id,
               (SELECT COUNT(*) FROM file_chunks c WHERE c.file_id = f.file_id),
               (SELECT CAST(COALESCE(SUM(LENGTH(c.content)), 0) AS BIGINT) FROM file_chunks c
                WHERE c.file_id = f.file_id)
             FROM outbox_files f WHERE outbox_id = $1 AND place = $2",
        );
        let query = query.bind(message).bind(i64::try_from(position)?);
        let (start, id, chunks, rest): (Vec<u8>, _, _, i64) =
            query.fetch_one(self.read().await?.sql()).await?;
        let size = start.len() as u64 + u64::try_from(rest)?;
        Ok(StoredFile { store: self.clone(), start: start.into(), id, chunks, size })
    }

    /// Removes the content of files that no message needs any more.
    pub async fn remove_files(&self, files: &[FileId]) -> Result<()> {
        for file in files {
            let mut removed = 1;
            while removed > 0 {
                let mut tx = self.write_without_sync().await?;
                let remove = sqlx::query(
                    "DELETE FROM file_chunks WHERE file_id = $1 AND part IN
                       (SELECT part FROM file_chunks WHERE file_id = $1 LIMIT 8)",
                );
                removed = remove.bind(*file).execute(tx.sql()).await?.rows_affected();
                tx.commit().await?;
            }
        }
        Ok(())
    }
}

impl Db {
    async fn chunk(&mut self, file: Option<FileId>, part: i64) -> Result<Bytes> {
        let query = "SELECT content FROM file_chunks WHERE file_id = $1 AND part = $2";
        let query = sqlx::query_scalar::<_, Vec<u8>>(query).bind(file).bind(part);
        Ok(query.fetch_one(self.sql()).await?.into())
    }

    pub async fn has_file(&mut self, file: FileId) -> Result<bool> {
        let query = sqlx::query("SELECT part FROM file_chunks WHERE file_id = $1 LIMIT 1");
        Ok(query.bind(file).fetch_optional(self.sql()).await?.is_some())
    }

    /// Those begun before `before` that belong to no message.
    pub async fn abandoned_files(&mut self, before: time::Millis) -> Result<Vec<FileId>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT file_id FROM file_chunks c
             WHERE NOT EXISTS (SELECT 1 FROM outbox_files f WHERE f.file_id = c.file_id)
               AND created_at < $1",
        );
        Ok(query.bind(before).fetch_all(self.sql()).await?)
    }
}

impl Tx {
    pub(super) async fn attach_files(&mut self, to: DeliveryId, files: &[FileId]) -> Result<()> {
        for (file, position) in files.iter().zip(0_i64..) {
            let add = "INSERT INTO outbox_files (outbox_id, place, content, file_id)
                VALUES ($1, $2, $3, $4)";
            let add = sqlx::query(add).bind(to).bind(position).bind(Vec::<u8>::new()).bind(*file);
            add.execute(self.sql()).await?;
        }
        Ok(())
    }

    /// Returns those that are then for [`Store::remove_files`].
    pub async fn detach_files(&mut self, from: DeliveryId) -> Result<Vec<FileId>> {
        let detach = "DELETE FROM outbox_files WHERE outbox_id = $1 RETURNING file_id";
        let files: Vec<Option<FileId>> =
            sqlx::query_scalar(detach).bind(from).fetch_all(self.sql()).await?;
        Ok(files.into_iter().flatten().collect())
    }
}
