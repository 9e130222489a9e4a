//! `lapwing import nanobot`.

mod files;
mod jobs;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    config::{Draft, Home, read_text},
    import::nanobot::{Report, at, settings, words},
};

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_str(&read_text(path)?)
        .with_context(|| format!("{} is not valid JSON", path.display()))
}

pub async fn run(home: &Home, dir: Option<PathBuf>, dry_run: bool) -> Result<String> {
    let user_home = std::env::home_dir().unwrap_or_default();
    let dir = dir.unwrap_or_else(|| user_home.join(".nanobot"));
    let file = dir.join("config.json");
    ensure!(
        file.is_file(),
        "there is no {}; give nanobot's folder after `import nanobot`",
        file.display()
    );
    let source = read_json(&file)?;
    let mut report = Report::default();
    let mut draft = Draft::new(home, &read_text(&home.config())?)?;
    draft.config().with_context(|| format!("mend {} first", home.config().display()))?;
    settings::bring(&source, &mut draft, &mut report);
    if !dry_run && !report.brought.is_empty() {
        draft.save(home)?;
    }
    // A folder that was copied from elsewhere still names its old place.
    let named = words(at(&source, "agents.defaults.workspace"))
        .filter(|path| !path.ends_with(".nanobot/workspace"));
    let named = named
        .map(|path| path.strip_prefix("~/").map_or(dir.join(&path), |rest| user_home.join(rest)));
    let workspace = named.filter(|path| path.is_dir()).unwrap_or(dir.join("workspace"));
    let config = draft.config()?;
    files::bring(&workspace, &home.path().join("workspace"), dry_run, &mut report)?;
    if let Some(path) = [&workspace, &dir]
        .map(|folder| folder.join("cron/jobs.json"))
        .iter()
        .find(|path| path.is_file())
    {
        match read_json(path) {
            Ok(all) => jobs::bring(&all, home, &config, dry_run, &mut report).await?,
            Err(error) => report.left.push(format!("the jobs: {error:#}")),
        }
    }
    let list =
        |lines: &[String]| lines.iter().map(|line| format!("\n  {line}")).collect::<String>();
    let brought = match (report.brought.is_empty(), dry_run) {
        (true, _) => "There is nothing new to bring over.".to_owned(),
        (_, true) => format!("Would bring over:{}", list(&report.brought)),
        _ => format!("Brought over:{}", list(&report.brought)),
    };
    let left = if report.left.is_empty() {
        String::new()
    } else {
        format!("\nNot carried:{}", list(&report.left))
    };
    Ok(format!(
        "{brought}{left}\nStop nanobot before starting Lapwing, since a bot can have one gateway."
    ))
}
