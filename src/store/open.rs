//! Opening, migrating and copying the database.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use sqlx::{
    AnyPool, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{Migration, MigrationType, Migrator},
    postgres::{PgConnectOptions, PgSslMode},
};

use super::{Cluster, Readers, Store, Writer, readers, rescue, sqlite};
use crate::config::{Database, Home};

type Migrations = &'static [(&'static str, &'static str)];

/// A released migration is never edited: its checksum is in users' databases.
const SQLITE: Migrations = &[
    ("bus", include_str!("../../migrations/sqlite/0001_bus.sql")),
    ("watches", include_str!("../../migrations/sqlite/0002_watches.sql")),
    ("access", include_str!("../../migrations/sqlite/0003_access.sql")),
    ("chat", include_str!("../../migrations/sqlite/0004_chat.sql")),
    ("models", include_str!("../../migrations/sqlite/0005_models.sql")),
    ("failures", include_str!("../../migrations/sqlite/0006_failures.sql")),
    ("operations", include_str!("../../migrations/sqlite/0007_operations.sql")),
    ("pauses", include_str!("../../migrations/sqlite/0008_pauses.sql")),
    ("pressure", include_str!("../../migrations/sqlite/0009_pressure.sql")),
    ("alerts", include_str!("../../migrations/sqlite/0010_alerts.sql")),
    ("history", include_str!("../../migrations/sqlite/0011_history.sql")),
    ("logins", include_str!("../../migrations/sqlite/0012_logins.sql")),
    ("teams", include_str!("../../migrations/sqlite/0013_teams.sql")),
    ("links", include_str!("../../migrations/sqlite/0014_links.sql")),
    ("dashboard", include_str!("../../migrations/sqlite/0015_dashboard.sql")),
    ("tallies", include_str!("../../migrations/sqlite/0016_tallies.sql")),
];
const POSTGRES: Migrations = &[
    ("everything", include_str!("../../migrations/postgres/0001_everything.sql")),
    ("pauses", include_str!("../../migrations/postgres/0002_pauses.sql")),
    ("pressure", include_str!("../../migrations/postgres/0003_pressure.sql")),
    ("alerts", include_str!("../../migrations/postgres/0004_alerts.sql")),
    ("history", include_str!("../../migrations/postgres/0005_history.sql")),
    ("logins", include_str!("../../migrations/postgres/0006_logins.sql")),
    ("teams", include_str!("../../migrations/postgres/0007_teams.sql")),
    ("links", include_str!("../../migrations/postgres/0008_links.sql")),
    ("dashboard", include_str!("../../migrations/postgres/0009_dashboard.sql")),
    ("tallies", include_str!("../../migrations/postgres/0010_tallies.sql")),
];

const SQLITE_SETTINGS: &str =
    "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000; PRAGMA cache_size = -1000";
/// A node that freezes inside a transaction must not hold up the others.
const POSTGRES_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '5s';
    SET statement_timeout = '5min'; SET client_min_messages = warning; SET jit = off";

impl Store {
    /// The `server` if there is one, and otherwise the home's file.
    pub async fn open(home: &Home, server: Option<&Database>) -> Result<Self> {
        sqlite::tune();
        sqlx::any::install_default_drivers();
        let path = home.database();
        let server = server.map(with_system_authorities);
        let server = server.as_ref();
        let (url, settings) = match server {
            Some(server) => (server.0.to_string(), POSTGRES_SETTINGS),
            None => {
                rescue::check_none_waits(&path)?;
                let file = url::Url::from_file_path(&path)
                    .map_err(|()| anyhow!("the home's path is relative"))?;
                (format!("sqlite://{}?mode=rwc", file.path()), SQLITE_SETTINGS)
            }
        };
        let cluster = server.map(|server| Arc::new(Cluster::new(server)));
        let writing = pool(&url, 1, settings)?;
        let readers = pool(&url, readers::CONNECTIONS, settings)?;
        let kept = match server {
            Some(_) => Readers::of_server(readers.clone()),
            None => Readers::of_file(readers.clone(), &path),
        };
        let store = Self {
            readers,
            kept: Arc::new(kept),
            writer: Writer::start(writing.clone(), cluster.clone()),
            writing,
            topics: <_>::default(),
            cluster,
        };
        let ready = match server {
            Some(server) => store
                .migrate_server()
                .await
                .with_context(|| format!("cannot use {server}; check `database` and that it runs")),
            None => store
                .migrate_file(&path)
                .await
                .with_context(|| format!("cannot open {}", path.display())),
        };
        if ready.is_err() {
            store.close().await;
        }
        ready.map(|()| store)
    }

    async fn migrate_server(&self) -> Result<()> {
        // Made without the pool, which would answer a refusal with "timed out".
        if let Some(cluster) = &self.cluster {
            cluster.connect().await?;
        }
        let version = self.version("SELECT COUNT(to_regclass('_sqlx_migrations'))").await?;
        if is_behind(version, POSTGRES)? { self.apply(POSTGRES).await } else { Ok(()) }
    }

    async fn migrate_file(&self, path: &Path) -> Result<()> {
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
        let version = self
            .version("SELECT COUNT(*) FROM sqlite_master WHERE name = '_sqlx_migrations'")
            .await;
        let version = version.context(
            "it is damaged or not a database; restore a backup, or move it away to start afresh",
        )?;
        let is_behind = is_behind(version, SQLITE)?;
        // A backup is a plain file, so this is needed again after restoring one.
        self.writing.execute("PRAGMA journal_mode = WAL").await?;
        if is_behind && version > 0 {
            let copy = path.with_extension(format!("format{version}.db"));
            self.copy_to(&copy)
                .await
                .context("cannot copy it before migrating; free some space")?;
            tracing::info!("migrating the database; the old one is kept as {}", copy.display());
        }
        if is_behind {
            self.apply(SQLITE).await?;
        }
        // With one connection at hand, reading goes on if the file is deleted.
        drop(self.read().await?);
        Ok(self.kept.file().map_or(Ok(()), |file| file.note_opened())?)
    }

    async fn apply(&self, all: Migrations) -> Result<()> {
        let migrations = all.iter().zip(1..).map(|((name, sql), version)| {
            Migration::new(
                version,
                (*name).into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        });
        Ok(Migrator::with_migrations(migrations.collect()).run(&self.writing).await?)
    }

    async fn version(&self, has_any: &'static str) -> Result<i64> {
        if sqlx::query_scalar::<_, i64>(has_any).fetch_one(&self.writing).await? == 0 {
            return Ok(0);
        }
        let newest = "SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations";
        Ok(sqlx::query_scalar(newest).fetch_one(&self.writing).await?)
    }

    /// Writes a consistent copy while others go on writing. `path` appears only once it is whole.
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        let partial = path.with_added_extension("partial");
        let copy = async {
            let file = File::create(&partial)?;
            file.set_permissions(Permissions::from_mode(0o600))?;
            let name = partial.to_str().context("the path is not valid Unicode")?;
            sqlx::query("VACUUM INTO $1")
                .bind(name)
                .execute(self.read_at_length().await?.sql())
                .await?;
            file.sync_all()?;
            anyhow::Ok(fs::rename(&partial, path)?)
        };
        copy.await.inspect_err(|_| drop(fs::remove_file(&partial)))
    }
}

/// sqlx trusts its bundled roots and one file more. Unless the user has named that file, it is the
/// system's.
fn with_system_authorities(server: &Database) -> Database {
    let mut url = server.0.clone();
    let verifies = url.as_str().parse::<PgConnectOptions>().is_ok_and(|options| {
        matches!(options.get_ssl_mode(), PgSslMode::VerifyCa | PgSslMode::VerifyFull)
    });
    let names_a_file = std::env::var_os("PGSSLROOTCERT").is_some()
        || (url.query_pairs())
            .any(|(key, _)| ["sslrootcert", "ssl-root-cert", "ssl-ca"].contains(&&*key));
    if verifies
        && !names_a_file
        && let Some(file) = openssl_probe::probe().cert_file
    {
        // sqlx would refuse to connect at all because of one malformed certificate.
        match check_certificates(&file) {
            Ok(()) => _ = url.query_pairs_mut().append_pair("sslrootcert", &file.to_string_lossy()),
            Err(error) => tracing::warn!("PostgreSQL cannot use {}: {error}", file.display()),
        }
    }
    Database(url)
}

fn check_certificates(file: &Path) -> Result<()> {
    let mut roots = rustls::RootCertStore::empty();
    CertificateDer::pem_file_iter(file)?.try_for_each(|certificate| Ok(roots.add(certificate?)?))
}

fn is_behind(version: i64, all: Migrations) -> Result<bool> {
    let latest = i64::try_from(all.len())?;
    ensure!(
        version <= latest,
        "it was made by a newer Lapwing (format {version}; this one reads up to {latest}) and has \
         not been touched; upgrade Lapwing, or restore an older backup"
    );
    Ok(version < latest)
}

fn pool(url: &str, connections: u32, settings: &'static str) -> Result<AnyPool> {
    let options = AnyPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .after_connect(move |connection, _| {
            // A file that is no database fails here, and the pool would retry that for 30 s.
            // The first query reports it instead.
            Box::pin(async move {
                match connection.execute(settings).await.map_err(anyhow::Error::from) {
                    Err(error) if super::is_outage(&error) => Err(sqlx::Error::PoolTimedOut),
                    _ => Ok(()),
                }
            })
        });
    Ok(options.connect_lazy(url)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_migration_file_is_run() {
        for (folder, listed) in [("sqlite", SQLITE), ("postgres", POSTGRES)] {
            let folder = format!("{}/migrations/{folder}", env!("CARGO_MANIFEST_DIR"));
            assert_eq!(std::fs::read_dir(folder).unwrap().count(), listed.len());
        }
    }
}
