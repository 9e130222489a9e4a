//! `lapwing backup`.

use std::path::{self, Path};

use anyhow::{Context, Result, ensure};

use crate::{config::Home, store::Store};

pub async fn run(home: &Home, file: &Path) -> Result<String> {
    let (database, file) = (home.database(), path::absolute(file)?);
    ensure!(database.exists(), "there is no {}; check LAPWING_HOME", database.display());
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let copied = Store::open(&database).await?.copy_to(&file).await;
    copied.with_context(|| format!("cannot write {}", file.display()))?;
    Ok(format!("Saved the database as {}", file.display()))
}
