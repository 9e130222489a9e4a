//! Pruning the store, and the files that Lapwing itself has put in workspaces.

use std::{
    sync::LazyLock,
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use regex::Regex;

use crate::{app::App, capacity::off_thread, sandbox::Workspace, store::MONTH, time};

/// The names that attachments and unnamed downloads get. A file that someone named is left alone.
static OURS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^inbox/[0-9]+-|^downloads/(?:response|mcp)-[0-9a-f]+(?:\.|$)")
        .expect("a valid pattern")
});

pub async fn prune(app: &App) -> Result<()> {
    let now = time::now();
    app.store.prune(now).await?;
    if app.store.read().await?.has_kept_for_a_month(now).await? {
        off_thread(|| prune_files(app, UNIX_EPOCH + time::to_std(now - MONTH)))?;
    }
    Ok(())
}

fn prune_files(app: &App, before: SystemTime) -> Result<()> {
    for name in Workspace::all_names(&app.home)? {
        let files = Workspace::named(&app.home, &app.config(), name)?;
        for folder in ["inbox", "downloads"] {
            let prune = || {
                let all = files.files_by_age(folder)?.into_iter();
                let mut old =
                    all.filter(|(changed, path)| *changed < before && OURS.is_match(path));
                old.try_for_each(|(_, path)| files.remove(&path))
            };
            if let Err(error) = prune() {
                tracing::warn!("cannot prune {}/{folder}: {error:#}", files.name());
            }
        }
    }
    Ok(())
}
