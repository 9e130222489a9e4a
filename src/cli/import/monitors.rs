//! Storing the watches that another monitor's data has become.

use anyhow::{Context, Result};

use super::{allow, report::Report};
use crate::{
    access,
    config::{Config, Home},
    import::Translation,
    jobs,
    store::{GrantKind, Store},
};

pub async fn bring(
    home: &Home,
    config: &Config,
    found: &Translation,
    to: &str,
    is_a_dry_run: bool,
) -> Result<String> {
    let store = Store::open(home, config.database.as_ref()).await?;
    let mut tx = store.write().await?;
    let to = access::chat_called(config, &mut tx, to).await.context("--to")?.address;
    let watches = found.carried().flat_map(|it| &it.watches);
    let definitions: Vec<_> = watches.map(|it| (it.key.clone(), it.definition(to))).collect();
    let results = jobs::import(config, &mut tx, found.program, &definitions).await?;
    let mut allowed = config.web.allow_private.clone();
    for grant in tx.grants(GrantKind::Host).await? {
        allowed.push(grant.subject.parse()?);
    }
    if is_a_dry_run {
        drop(tx);
    } else {
        tx.commit().await?;
    }
    let needs = allow::needed(found, &allowed).await;
    Ok(Report::new(config, found, &results, is_a_dry_run).text(&needs))
}
