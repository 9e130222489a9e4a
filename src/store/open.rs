//! Opening, migrating and copying the database file.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use sqlx::{
    AnyPool, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{Migration, MigrationType, Migrator},
};

use super::Store;

/// A released migration is never edited: its checksum is in users' databases.
const MIGRATIONS: &[(&str, &str)] = &[
    ("bus", include_str!("../../migrations/sqlite/0001_bus.sql")),
    ("watches", include_str!("../../migrations/sqlite/0002_watches.sql")),
    ("access", include_str!("../../migrations/sqlite/0003_access.sql")),
    ("chat", include_str!("../../migrations/sqlite/0004_chat.sql")),
    ("models", include_str!("../../migrations/sqlite/0005_models.sql")),
    ("failures", include_str!("../../migrations/sqlite/0006_failures.sql")),
    ("operations", include_str!("../../migrations/sqlite/0007_operations.sql")),
];
const LATEST: i64 = MIGRATIONS.len() as i64;

impl Store {
    pub async fn open(path: &Path) -> Result<Self> {
        Self::connect(path).await.with_context(|| format!("cannot open {}", path.display()))
    }

    async fn connect(path: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let file = url::Url::from_file_path(path).map_err(|()| anyhow!("the path is relative"))?;
        let url = format!("sqlite://{}?mode=rwc", file.path());
        let store = Self { readers: pool(&url, 2)?, writer: pool(&url, 1)?, bells: <_>::default() };
        if let Err(error) = store.migrate(path).await {
            store.close().await;
            return Err(error);
        }
        Ok(store)
    }

    async fn migrate(&self, path: &Path) -> Result<()> {
        // sqlx takes no lock on SQLite, and a command may start beside the gateway.
        let lock = File::create(path.with_extension("lock"))?;
        let deadline = tokio::time::Instant::now() + Duration::from_secs(60);
        while lock.try_lock().is_err() {
            ensure!(
                tokio::time::Instant::now() < deadline,
                "another process is still migrating it"
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let version = self.version().await.context(
            "it is damaged or not a database; restore a backup, or move it away to start afresh",
        )?;
        ensure!(
            version <= LATEST,
            "it was made by a newer Lapwing (format {version}; this one reads up to {LATEST}) and \
             has not been touched; upgrade Lapwing, or restore an older backup"
        );
        // A backup is a plain file, so this is needed again after restoring one.
        self.writer.execute("PRAGMA journal_mode = WAL").await?;
        if version == LATEST {
            return Ok(());
        }
        if version > 0 {
            let copy = path.with_extension(format!("format{version}.db"));
            self.copy_to(&copy)
                .await
                .context("cannot copy it before migrating; free some space")?;
            tracing::info!("migrating the database; the old one is kept as {}", copy.display());
        }
        let migrations = MIGRATIONS.iter().zip(1..).map(|((name, sql), version)| {
            Migration::new(
                version,
                (*name).into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        });
        Ok(Migrator::with_migrations(migrations.collect()).run(&self.writer).await?)
    }

    async fn version(&self) -> Result<i64> {
        let migrated = "SELECT COUNT(*) FROM sqlite_master WHERE name = '_sqlx_migrations'";
        if sqlx::query_scalar::<_, i64>(migrated).fetch_one(&self.writer).await? == 0 {
            return Ok(0);
        }
        let newest = "SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations";
        Ok(sqlx::query_scalar(newest).fetch_one(&self.writer).await?)
    }

    /// Fails if the file is damaged anywhere.
    pub async fn verify(&self) -> Result<()> {
        let verdict: String =
            sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&self.readers).await?;
        ensure!(verdict == "ok", "it is damaged ({verdict}); restore a backup");
        Ok(())
    }

    /// Writes a consistent copy while others go on writing. `path` appears only once it is whole.
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        let partial = path.with_added_extension("partial");
        let copy = async {
            let file = File::create(&partial)?;
            file.set_permissions(Permissions::from_mode(0o600))?;
            let name = partial.to_str().context("the path is not valid Unicode")?;
            sqlx::query("VACUUM INTO $1").bind(name).execute(&self.readers).await?;
            file.sync_all()?;
            anyhow::Ok(fs::rename(&partial, path)?)
        };
        copy.await.inspect_err(|_| drop(fs::remove_file(&partial)))
    }
}

fn pool(url: &str, connections: u32) -> Result<AnyPool> {
    // FULL makes a commit survive power loss, which confirming a message to a platform promises.
    const SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000";
    let options = AnyPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .after_connect(|connection, _| {
            // A file that is no database fails here, and the pool would retry that for 30 s.
            // The first query reports it instead.
            Box::pin(async move {
                match connection.execute(SETTINGS).await.map_err(anyhow::Error::from) {
                    Err(error) if super::is_outage(&error) => Err(sqlx::Error::PoolTimedOut),
                    _ => Ok(()),
                }
            })
        });
    Ok(options.connect_lazy(url)?)
}
