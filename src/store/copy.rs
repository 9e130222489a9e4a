//! Moving an installation from SQLite to PostgreSQL.

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Row, any::AnyRow};

use super::{Db, Store, Tx, without_nul};

/// Each after those that it refers to.
const TABLES: &str = "chats conversations entries inbox outbox outbox_files file_chunks jobs runs \
    baselines alerts people grants pairings approvals chatter previews usage spending passages \
    indexed documents failures upkeep samples incidents logins directory job_links sessions \
    run_messages run_diffs broken_turns tallies";
const ROWS_IN_A_STATEMENT: usize = 200;

impl Store {
    /// Copies every row in one transaction, and returns each table's count once both sides agree.
    pub async fn copy_into(&self, server: &Self) -> Result<Vec<(&'static str, i64)>> {
        let mut from = self.write().await?;
        let mut to = server.write().await?;
        let mut counts = Vec::new();
        // This one transaction may pause while a large file is read.
        sqlx::query("SET LOCAL idle_in_transaction_session_timeout = 0").execute(to.sql()).await?;
        for table in TABLES.split(' ') {
            ensure!(
                count(&mut to, table).await? == 0,
                "it has Lapwing's data already; give an empty database"
            );
            copy_table(&mut from, &mut to, table).await?;
            let had = count(&mut from, table).await?;
            let has = count(&mut to, table).await?;
            ensure!(had == has, "{table} has {had} rows, but {has} arrived; nothing was kept");
            counts.push((table, has));
        }
        // Ids are never reused, even those of rows that are gone.
        let used: Vec<(String, i64)> =
            sqlx::query_as("SELECT name, seq FROM sqlite_sequence WHERE seq > 0")
                .fetch_all(from.sql())
                .await?;
        for (table, last) in used {
            let set = sqlx::query("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)");
            set.bind(table).bind(last).execute(to.sql()).await?;
        }
        let mut passages =
            sqlx::query_as::<_, (i64, String, String)>("SELECT id, source, body FROM passages")
                .fetch(from.sql());
        while let Some((id, source, text)) = passages.try_next().await? {
            to.index_words(id, &source, &text).await?;
        }
        to.commit().await.map(|()| counts)
    }
}

async fn count(db: &mut Db, table: &str) -> Result<i64> {
    Ok(sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")))
        .fetch_one(db.sql())
        .await?)
}

async fn copy_table(from: &mut Db, to: &mut Tx, table: &str) -> Result<()> {
    let described = sqlx::query_as("SELECT name, type FROM pragma_table_info($1)");
    let columns: Vec<(String, String)> = described.bind(table).fetch_all(from.sql()).await?;
    let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let rows = sqlx::query(AssertSqlSafe(format!("SELECT {names} FROM {table}"))).fetch(from.sql());
    // A row with a file in it can be 50 MB by itself.
    let has_files = ["outbox_files", "file_chunks"].contains(&table);
    let mut batches = rows.try_chunks(if has_files { 1 } else { ROWS_IN_A_STATEMENT });
    while let Some(batch) = batches.try_next().await.map_err(|error| error.1)? {
        let tuple = |row: usize| {
            let places =
                (1..=columns.len()).map(|column| format!("${}", row * columns.len() + column));
            format!("({})", places.collect::<Vec<_>>().join(", "))
        };
        let tuples: Vec<String> = (0..batch.len()).map(tuple).collect();
        let mut insert = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO {table} ({names}) VALUES {}",
            tuples.join(", ")
        )));
        for row in &batch {
            for (at, (_, kind)) in columns.iter().enumerate() {
                insert = match kind.as_str() {
                    "TEXT" => insert.bind(cell::<String>(row, at)?.as_deref().map(without_nul)),
                    "BLOB" => insert.bind(cell::<Vec<u8>>(row, at)?),
                    "DOUBLE PRECISION" => insert.bind(cell::<f64>(row, at)?),
                    _ => insert.bind(cell::<i64>(row, at)?),
                };
            }
        }
        insert.execute(to.sql()).await?;
    }
    Ok(())
}

fn cell<'a, T: sqlx::Decode<'a, sqlx::Any> + sqlx::Type<sqlx::Any>>(
    row: &'a AnyRow,
    at: usize,
) -> Result<Option<T>> {
    Ok(row.try_get(at)?)
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs, path::Path};

    use regex::Regex;

    fn tables_made_in(folder: &str) -> BTreeSet<String> {
        let create = Regex::new(r"CREATE (?:VIRTUAL )?TABLE (\w+)").unwrap();
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations").join(folder);
        let files = fs::read_dir(folder).unwrap();
        let sql: String =
            files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        create.captures_iter(&sql).map(|found| found[1].to_owned()).collect()
    }

    #[test]
    fn every_table_of_both_schemas_is_copied() {
        // The word index is rebuilt, and nodes and their claims belong to running processes.
        let listed = super::TABLES.split(' ').chain(["passage_words", "nodes"]);
        let mut expected: BTreeSet<String> = listed.map(str::to_owned).collect();
        assert_eq!(tables_made_in("sqlite"), expected);
        expected.extend(["claims", "commits"].map(str::to_owned));
        assert_eq!(tables_made_in("postgres"), expected);
    }
}
