//! `lapwing backup`.

use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    config::{Config, Home},
    store::Store,
};

pub async fn run(home: &Home, file: &Path) -> Result<String> {
    // A config that is broken is no reason to go without a backup.
    if let Some(server) = Config::load(home).ok().and_then(|config| config.database) {
        bail!("the data is in {server}; back it up with `pg_dump --format=custom --file FILE URL`");
    }
    let database = home.database();
    let file = path::absolute(file)?;
    ensure!(database.exists(), "there is no {}; check LAPWING_HOME", database.display());
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let copied = Store::open(home, None).await?.copy_to(&file).await;
    copied.with_context(|| format!("cannot write {}", file.display()))?;
    Ok(format!("Saved the database as {}", file.display()))
}
