//! Reading the config again while running. Whatever is broken in the new one, the old stays.

use anyhow::{Context, Result, bail};

use super::{App, with_models};
use crate::{
    capacity::off_thread, config::Config, domain::ToolSpec, sandbox::Workspace, skills,
    store::Signal, sync::lock, text,
};

impl App {
    /// Fails if the config names a tool that does not exist. A typo in `tools.disable` would
    /// otherwise leave that tool on.
    pub fn check_tool_names(&self) -> Result<()> {
        self.check_tools(&self.config())
    }

    fn check_tools(&self, config: &Config) -> Result<()> {
        let path = self.home.config();
        let builtin = self.tool_names.iter();
        let mut reserved =
            builtin.clone().filter(|name| !ToolSpec::SHARED_NAMES.contains(&name.as_str()));
        if let Some(taken) = reserved.find(|name| config.mcp.contains_key(*name)) {
            bail!(
                "{}: [mcp.{taken}] has the name of a tool or group; call it something else",
                path.display()
            );
        }
        let known: Vec<&str> = builtin.chain(config.mcp.keys()).map(String::as_str).collect();
        match config
            .tools
            .disable
            .iter()
            .find(|name| !known.contains(&name.as_str()) && !name.contains("__"))
        {
            Some(name) => {
                let meant =
                    text::nearest(name, known.clone()).map_or(known.join(", "), str::to_owned);
                bail!(
                    "{}: tools.disable: there is no `{name}`; did you mean {meant}?",
                    path.display()
                )
            }
            None => Ok(()),
        }
    }

    /// Reloads on every node, and returns a report for whoever asked.
    pub async fn reload(&self) -> Result<String> {
        let outcome = self.reload_here().await?;
        self.store.broadcast(Signal::Reload).await;
        Ok(outcome)
    }

    pub async fn reload_here(&self) -> Result<String> {
        let load = || {
            let new = Config::load(&self.home)?;
            self.check_tools(&new)?;
            with_models(new)
        };
        let (new, models) = off_thread(load).context("the old settings stay")?;
        let (old, _) = std::mem::replace(&mut *lock(&self.settings), (new.clone(), models));
        let mut lines = vec!["Reloaded the config, skills and MCP servers.".to_owned()];
        lines.extend(new.needs_restart_after(&old).then(|| {
            "Changes to bot tokens, API addresses, the proxy, the database and [http] take a restart.".to_owned()
        }));
        lines.extend(self.mcp.update(&new).await);
        let workspace = Workspace::named(&self.home, &new, "workspace".to_owned())?;
        let found = off_thread(|| skills::find(&workspace, &new.exec.env));
        lines.extend(
            found
                .iter()
                .filter_map(|it| Some(format!("Skill {}: {}", it.name, it.problem.as_ref()?))),
        );
        let mut tx = self.store.write().await?;
        tx.forget_prefixes().await?;
        tx.commit().await?;
        Ok(lines.join("\n"))
    }
}
