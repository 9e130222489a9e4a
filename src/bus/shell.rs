//! A piece of work's workspace, and the shell that its commands get.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Bus;
use crate::{
    chat::Origin,
    sandbox::{Jail, Shell, Workspace},
    store::GrantKind,
};

impl Bus {
    pub fn workspace(&self, origin: &Origin) -> Result<Workspace> {
        Workspace::open(&self.home, &self.config(), origin)
    }

    /// What confines commands here. It is found out when first needed.
    pub async fn jail(&self) -> Jail {
        self.jails.find(&self.home, self.config().exec.sandbox).await
    }

    /// `on_host` asks for a shell outside the sandbox.
    pub async fn shell(&self, origin: &Origin, on_host: bool, timeout: Duration) -> Result<Shell> {
        let config = self.config();
        ensure!(origin.is_owner(), "only an owner can run a command");
        ensure!(!config.disables("exec"), "commands are switched off by tools.disable");
        let jail = if on_host { Jail::Host } else { self.jail().await };
        Ok(Shell {
            workspace: self.workspace(origin)?,
            home: self.home.clone(),
            config,
            jail,
            timeout,
        })
    }

    /// Whether `command` would run unconfined in `shell`, with no owner having allowed it for good.
    pub async fn needs_approval(&self, shell: &Shell, command: &str) -> Result<bool> {
        Ok(matches!(shell.jail, Jail::Host | Jail::Missing)
            && !self.store.read().await?.is_granted(GrantKind::Command, command).await?)
    }
}
