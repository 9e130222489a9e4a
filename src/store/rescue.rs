//! The copy that is saved of a SQLite file that was deleted or replaced while it was in use.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::time;

pub fn copy_of(database: &Path) -> PathBuf {
    database.with_extension("rescued.db")
}

fn stands_in_for(database: &Path) -> bool {
    !database.exists() && copy_of(database).exists()
}

/// Keeps a command from making an empty database where the copy belongs.
pub fn check_none_waits(database: &Path) -> Result<()> {
    ensure!(
        !stands_in_for(database),
        "{} has been deleted, and what it held is in {}. Restart Lapwing, which then uses that \
         copy, or remove the copy to start afresh",
        database.display(),
        copy_of(database).display()
    );
    Ok(())
}

/// Puts the copy in the place of a deleted database. No gateway may be running.
pub fn restore(database: &Path) -> Result<()> {
    if !stands_in_for(database) {
        return Ok(());
    }
    let restore = || {
        for leftover in ["db-wal", "db-shm"].map(|it| database.with_extension(it)) {
            if leftover.exists() {
                fs::remove_file(leftover)?;
            }
        }
        fs::rename(copy_of(database), database)
    };
    restore().context("cannot put the copy of the deleted database in its place")?;
    tracing::warn!("the database had been deleted, so its saved copy has taken its place");
    Ok(())
}

/// Moves the copy from an earlier time aside, so that the next does not replace it.
pub fn keep_earlier(database: &Path) -> io::Result<()> {
    if !copy_of(database).exists() {
        return Ok(());
    }
    fs::rename(copy_of(database), database.with_extension(format!("rescued.{}.db", time::now())))
}
