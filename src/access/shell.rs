//! A piece of work's workspace, and the shell that its commands get.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{
    app::App,
    config::{Config, Variables},
    domain::Origin,
    sandbox::{Jail, Shell, Workspace},
    store::{GrantKind, Store},
};

pub fn workspace(app: &App, origin: &Origin) -> Result<Workspace> {
    Workspace::open(&app.home, &app.config(), origin)
}

/// `on_host` asks for a shell outside the sandbox.
pub async fn shell(app: &App, origin: &Origin, on_host: bool, timeout: Duration) -> Result<Shell> {
    let config = app.config();
    ensure!(origin.is_owner(), "only an owner can run a command");
    ensure!(!config.disables("exec"), "commands are switched off by tools.disable");
    let jail = if on_host { Jail::Host } else { app.jail().await };
    let secrets = secrets(&config, origin);
    let workspace = workspace(app, origin)?;
    Ok(Shell { workspace, home: app.home.clone(), config, jail, timeout, secrets })
}

/// The variables that `origin`'s commands get.
pub fn secrets(config: &Config, origin: &Origin) -> Variables {
    let is_trusted = origin.is_owner() && !origin.chat.place.is_shared();
    if is_trusted { config.exec.env.clone() } else { Variables::default() }
}

/// Whether `command` would run unconfined in `shell`, with no owner having allowed it for good.
pub async fn needs_approval(store: &Store, shell: &Shell, command: &str) -> Result<bool> {
    Ok(shell.needs_an_owners_word()
        && !store.read().await?.is_granted(GrantKind::Command, command).await?)
}
