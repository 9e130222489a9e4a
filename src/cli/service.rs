//! `lapwing service`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;

use crate::config::Home;

#[derive(Subcommand)]
pub enum Action {
    /// Write a systemd unit, or on macOS a launchd one, and say how to start it
    Install {
        /// Show it instead
        #[arg(long)]
        print: bool,
        /// Replace one that differs
        #[arg(long)]
        force: bool,
    },
}

pub fn run(home: &Home, Action::Install { print, force }: Action) -> Result<String> {
    let user_home = std::env::home_dir().context("this user has no home folder")?;
    let (path, template, start) = if cfg!(target_os = "macos") {
        let path = user_home.join("Library/LaunchAgents/lapwing.plist");
        (
            path,
            include_str!("../../config/lapwing.plist"),
            "launchctl load -w ~/Library/LaunchAgents/lapwing.plist",
        )
    } else {
        let folder =
            std::env::var_os("XDG_CONFIG_HOME").map_or(user_home.join(".config"), PathBuf::from);
        let start = "systemctl --user daemon-reload && systemctl --user enable --now lapwing\n  \
            loginctl enable-linger   # so that it runs while you are logged out";
        (
            folder.join("systemd/user/lapwing.service"),
            include_str!("../../config/lapwing.service"),
            start,
        )
    };
    let escaped = |text: &str| {
        if cfg!(target_os = "macos") {
            html_escape::encode_text(text).into_owned()
        } else {
            text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('\n', "\\n")
        }
    };
    let unit = template
        .replace("@PROGRAM@", &escaped(&std::env::current_exe()?.to_string_lossy()))
        .replace("@HOME@", &escaped(&home.path().to_string_lossy()))
        .replace("@PATH@", &escaped(&std::env::var("PATH").unwrap_or_default()));
    if print {
        return Ok(unit.trim_end().to_owned());
    }
    let is_free = !fs::read_to_string(&path).is_ok_and(|old| old != unit);
    ensure!(is_free || force, "{} exists and differs; add --force to replace it", path.display());
    let write =
        || path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, unit));
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(format!(
        "Wrote {}. A service sees no exported keys, so keep them in .env in the home. Start it with:\n  {start}",
        path.display()
    ))
}
