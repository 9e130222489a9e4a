//! Reading the database of Uptime Kuma.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};
use sqlx::{
    AssertSqlSafe, Column, Connection, Row, SqliteConnection, TypeInfo, ValueRef,
    sqlite::{SqliteConnectOptions, SqliteRow},
};

use super::{is_failure, sqlite};

const MOST_ROWS: usize = 100_000;
const DEADLINE: Duration = Duration::from_secs(60);

/// A row by the names of its columns, which differ from release to release.
pub type Fields = Map<String, Value>;

pub struct Tables {
    pub monitors: Vec<Fields>,
    pub tags: Vec<Fields>,
    pub monitor_tags: Vec<Fields>,
    pub notifications: usize,
    pub maintenance_windows: usize,
    pub status_pages: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Only the file itself is read, with no lock, and nothing is made beside it.
    Untouched,
    /// Its write-ahead log is read too, which may change both.
    WithLog,
}

pub async fn read(path: &Path, access: Access) -> Result<Tables> {
    sqlite::tune();
    let is_untouched = access == Access::Untouched;
    let options =
        SqliteConnectOptions::new().filename(path).read_only(is_untouched).immutable(is_untouched);
    let read = async {
        let mut db = SqliteConnection::connect_with(&options).await?;
        let tables = tables(&mut db).await;
        db.close().await?;
        tables
    };
    let tables = tokio::time::timeout(DEADLINE, read).await;
    tables.context("it could not be read within a minute")?.map_err(|error| {
        if is_failure(&error) {
            anyhow!("it is damaged ({}); stop Kuma, and copy it again", error.root_cause())
        } else {
            error
        }
    })
}

async fn tables(db: &mut SqliteConnection) -> Result<Tables> {
    let names = sqlx::query_scalar("SELECT name FROM sqlite_master WHERE type = 'table'");
    let names: Vec<String> = names.fetch_all(&mut *db).await?;
    let has = |table: &str| names.iter().any(|name| name == table);
    ensure!(has("monitor"), "it has no table of monitors; give Uptime Kuma's kuma.db");
    // An older release lacks some of the tables.
    let mut rows = async |table: &'static str| -> Result<Vec<Fields>> {
        if !has(table) {
            return Ok(Vec::new());
        }
        let query = format!("SELECT * FROM {table} LIMIT {}", MOST_ROWS + 1);
        let rows = sqlx::query(AssertSqlSafe(query)).fetch_all(&mut *db).await?;
        ensure!(rows.len() <= MOST_ROWS, "its table {table} has over {MOST_ROWS} rows");
        rows.iter().map(fields).collect()
    };
    Ok(Tables {
        monitors: rows("monitor").await?,
        tags: rows("tag").await?,
        monitor_tags: rows("monitor_tag").await?,
        notifications: rows("notification").await?.len(),
        maintenance_windows: rows("maintenance").await?.len(),
        status_pages: rows("status_page").await?.len(),
    })
}

/// SQLite lets any column hold any type.
fn fields(row: &SqliteRow) -> Result<Fields> {
    let field = |at: usize| -> Result<Value> {
        let raw = row.try_get_raw(at)?;
        Ok(match raw.type_info().name() {
            _ if raw.is_null() => Value::Null,
            "INTEGER" => row.try_get_unchecked::<i64, _>(at)?.into(),
            "REAL" => row.try_get_unchecked::<f64, _>(at)?.into(),
            _ => String::from_utf8_lossy(row.try_get_unchecked(at)?).into(),
        })
    };
    row.columns().iter().map(|it| Ok((it.name().to_owned(), field(it.ordinal())?))).collect()
}
