//! Finding and reading Uptime Kuma's data.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::read;
use crate::{
    config::Home,
    import::kuma::Data,
    store::kuma::{self, Access},
};

const WHAT_TO_GIVE: &str = "give Uptime Kuma's kuma.db, its data folder or a JSON export";
const FROM_MARIADB: &str = "which Lapwing cannot read. Dump the tables monitor, tag and \
    monitor_tag, turn the dump into a SQLite file with a converter such as mysql2sqlite, and \
    import that file";
/// A running Kuma may write to its database while that is being copied.
const MOST_COPIES: usize = 3;

pub async fn read(home: &Home, given: &Path) -> Result<Data> {
    let path = locate(given)?;
    let mut head = Vec::new();
    let read_head = File::open(&path).and_then(|file| file.take(4096).read_to_end(&mut head));
    read_head.context("cannot read it")?;
    ensure!(!head.is_empty(), "it is empty; {WHAT_TO_GIVE}");
    if head.starts_with(b"SQLite format 3\0") {
        // SQLite would fill up a page that is cut short, and read what is missing as empty.
        ensure!(
            path.metadata()?.len().is_multiple_of(page_size(&head)),
            "it is damaged, since it ends in the middle of a page; stop Kuma, and copy it again"
        );
        return read_database(home, &path).await;
    }
    let head = crate::text::decode(&head);
    if head.trim_start().starts_with('{') {
        let export = read::text(File::open(&path)?).and_then(|text| read::json(&text));
        return export
            .and_then(Data::of_export)
            .map_err(|why| anyhow::anyhow!("{why:#}; {WHAT_TO_GIVE}"));
    }
    let is_a_dump =
        ["MariaDB dump", "MySQL dump", "CREATE TABLE"].iter().any(|it| head.contains(it))
            || [".sql", ".sql.gz"].iter().any(|it| path.to_string_lossy().ends_with(it));
    ensure!(!is_a_dump, "it is an SQL dump, as of MariaDB, {FROM_MARIADB}");
    bail!("it is neither a SQLite database nor JSON; {WHAT_TO_GIVE}")
}

/// As the header of a SQLite file gives it.
fn page_size(head: &[u8]) -> u64 {
    match head.get(16..18) {
        Some(&[high, low]) if high > 0 => u16::from_be_bytes([high, low]).into(),
        _ => 1 << 16,
    }
}

fn locate(given: &Path) -> Result<PathBuf> {
    let given = given.canonicalize().context("cannot read it")?;
    let path = if given.is_dir() {
        let has_data = |folder: &PathBuf| {
            ["kuma.db", "db-config.json"].iter().any(|name| folder.join(name).exists())
        };
        let folder = [given.clone(), given.join("data")].into_iter().find(has_data);
        folder.with_context(|| format!("it has no kuma.db; {WHAT_TO_GIVE}"))?.join("kuma.db")
    } else if given.ends_with("db-config.json") {
        given.with_file_name("kuma.db")
    } else {
        given
    };
    // A kuma.db may be left over from before the move to MariaDB.
    let settings = path.with_file_name("db-config.json");
    if path.ends_with("kuma.db") && settings.is_file() {
        let json = File::open(&settings).map_err(Into::into).and_then(read::text);
        let json = json.and_then(|text| read::json(&text)).context("db-config.json")?;
        let is_mariadb = json["type"].as_str().is_some_and(|it| it.contains("mariadb"));
        ensure!(!is_mariadb, "db-config.json says that this Kuma uses MariaDB, {FROM_MARIADB}");
    }
    ensure!(path.is_file(), "there is no file {}; {WHAT_TO_GIVE}", path.display());
    Ok(path.canonicalize()?)
}

/// Reading the log of recent changes makes SQLite write beside it, so that is done on a copy.
async fn read_database(home: &Home, path: &Path) -> Result<Data> {
    let tables = if log_of(path).metadata().is_ok_and(|log| log.len() > 0) {
        let scratch = Scratch(home.path().join(format!("import-{}", std::process::id())));
        let copy = scratch.0.join("kuma.db");
        fs::create_dir_all(&scratch.0).and_then(|()| copy_with_log(path, &copy)).with_context(
            || format!("cannot copy it to {}; stop Kuma, and import again", home.path().display()),
        )?;
        kuma::read(&copy, Access::WithLog).await?
    } else {
        kuma::read(path, Access::Untouched).await?
    };
    Ok(Data::of_tables(tables))
}

fn log_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

fn copy_with_log(from: &Path, to: &Path) -> io::Result<()> {
    // `fs::copy` would keep a file read-only.
    let copy = |from: &Path, to: &Path| io::copy(&mut File::open(from)?, &mut File::create(to)?);
    for _ in 0..MOST_COPIES {
        let before = from.metadata()?.modified()?;
        copy(from, to)?;
        copy(&log_of(from), &log_of(to))?;
        if from.metadata()?.modified()? == before {
            return Ok(());
        }
    }
    Err(io::Error::other("it keeps changing"))
}

/// A folder that is removed after use.
struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.0) {
            tracing::warn!("cannot remove {}: {error}", self.0.display());
        }
    }
}
