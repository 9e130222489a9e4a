//! `lapwing import`. It only adds what is missing, so a second run changes nothing.

mod files;
mod jobs;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::config::{Draft, Home, read_text};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = ["nanobot"])]
    from: String,
    /// Its folder; default ~/.nanobot
    dir: Option<PathBuf>,
    /// Say what would be done, and do nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default)]
struct Report {
    brought: Vec<String>,
    left: Vec<String>,
}

/// A field by its dotted path in camelCase. nanobot reads snake_case too.
fn at<'a>(json: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(json, |json, key| {
        let snake = key
            .chars()
            .flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
        json.get(key).unwrap_or(&json[snake.collect::<String>()])
    })
}

/// Text that is not empty, or a number as text.
fn words(json: &Value) -> Option<String> {
    let text = json
        .as_str()
        .map(|text| text.trim().to_owned())
        .or(json.as_number().map(ToString::to_string));
    text.filter(|text| !text.is_empty())
}

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_str(&read_text(path)?)
        .with_context(|| format!("{} is not valid JSON", path.display()))
}

pub async fn run(home: &Home, args: Args) -> Result<String> {
    let user_home = std::env::home_dir().unwrap_or_default();
    let dir = args.dir.unwrap_or_else(|| user_home.join(".nanobot"));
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
    if !args.dry_run && !report.brought.is_empty() {
        draft.save(home)?;
    }
    // A folder that was copied from elsewhere still names its old place.
    let named = words(at(&source, "agents.defaults.workspace"))
        .filter(|path| !path.ends_with(".nanobot/workspace"));
    let named = named
        .map(|path| path.strip_prefix("~/").map_or(dir.join(&path), |rest| user_home.join(rest)));
    let workspace = named.filter(|path| path.is_dir()).unwrap_or(dir.join("workspace"));
    let config = draft.config()?;
    files::bring(&workspace, &home.path().join("workspace"), args.dry_run, &mut report)?;
    if let Some(path) = [&workspace, &dir]
        .map(|folder| folder.join("cron/jobs.json"))
        .iter()
        .find(|path| path.is_file())
    {
        match read_json(path) {
            Ok(all) => jobs::bring(&all, home, &config, args.dry_run, &mut report).await?,
            Err(error) => report.left.push(format!("the jobs: {error:#}")),
        }
    }
    let list =
        |lines: &[String]| lines.iter().map(|line| format!("\n  {line}")).collect::<String>();
    let brought = match (report.brought.is_empty(), args.dry_run) {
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
