//! `lapwing migrate`.

use anyhow::{Context, Result, ensure};

use crate::{
    config::{Database, Home, LockMode},
    store::Store,
};

pub async fn run(home: &Home, to: &str) -> Result<String> {
    let (server, file): (Database, _) = (to.parse().context("--to")?, home.database());
    ensure!(file.exists(), "there is no {}; check LAPWING_HOME", file.display());
    let _alone = home
        .lock(LockMode::Exclusive)?
        .context("the gateway is running; stop it first, so that nothing is left behind")?;
    let from = Store::open(home, None).await?;
    let to = Store::open(home, Some(&server)).await?;
    let counts = from.copy_into(&to).await.with_context(|| format!("cannot copy into {server}"))?;
    let counts: String = counts
        .iter()
        .filter(|it| it.1 > 0)
        .map(|(table, rows)| format!("\n  {table}: {rows}"))
        .collect();
    Ok(format!(
        "Copied to {server}, and the counts agree:{counts}\nNow set `database` in {} to that address. \
         The SQLite file is left as it was.",
        home.config().display()
    ))
}
