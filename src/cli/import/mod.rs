//! `lapwing import`. It only adds what is missing, so a second run changes nothing.

mod allow;
mod changedetection;
mod kuma;
mod monitors;
mod nanobot;
mod read;
mod report;

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::{
    config::{Config, Home},
    import,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    from: Program,
    /// Say what would be done, and do nothing
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Program {
    /// Uptime Kuma's monitors
    Kuma {
        /// Its kuma.db, its data folder, or a JSON export of version 1
        file: PathBuf,
        /// The chat to notify, such as telegram:1001; /status shows it
        #[arg(long, value_name = "ADDRESS")]
        to: String,
    },
    /// changedetection.io's watches
    Changedetection {
        /// Its datastore folder, or a backup
        folder_or_zip: PathBuf,
        /// The chat to notify, such as telegram:1001; /status shows it
        #[arg(long, value_name = "ADDRESS")]
        to: String,
    },
    /// nanobot's settings, jobs, memory and skills
    Nanobot {
        /// Its folder; default ~/.nanobot
        dir: Option<PathBuf>,
    },
}

pub async fn run(home: &Home, Args { from, dry_run }: Args) -> Result<String> {
    match from {
        Program::Kuma { file, to } => {
            let config = Config::load(home)?;
            let data = kuma::read(home, &file).await.with_context(|| file.display().to_string())?;
            let found = import::kuma::translate(&data, config.schedule.min_interval.0);
            monitors::bring(home, &config, &found, &to, dry_run).await
        }
        Program::Changedetection { folder_or_zip: path, to } => {
            let config = Config::load(home)?;
            let data = changedetection::read(&path).with_context(|| path.display().to_string())?;
            let found = import::changedetection::translate(&data, config.schedule.min_interval.0);
            monitors::bring(home, &config, &found, &to, dry_run).await
        }
        Program::Nanobot { dir } => nanobot::run(home, dir, dry_run).await,
    }
}
