use anyhow::Result;
use cap_std::fs::Dir;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};

const MOST_SHOWN: usize = 200;
const MOST_READ: usize = 20_000;

pub struct ListDir;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Default the whole workspace
    path: Option<String>,
    /// Levels to show, default 1
    depth: Option<u32>,
}

impl BuiltInTool for ListDir {
    const NAME: &str = "list_dir";
    const EFFECT: Effect = Effect::Reads;
    type Args = Args;

    fn description(&self) -> String {
        "List the user's files and folders.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let listing = cx.with_files(move |files| {
            let root = files.open_dir(args.path.as_deref().unwrap_or("."))?;
            list(&root, args.depth.unwrap_or(1))
        });
        Ok(listing.await?.into())
    }
}

/// Level by level, so that one large folder cannot hide its neighbours.
fn list(root: &Dir, depth: u32) -> Result<String> {
    let mut lines = Vec::new();
    let mut level = vec![String::new()];
    for _ in 0..depth.clamp(1, 10) {
        let mut found = Vec::new();
        for folder in std::mem::take(&mut level) {
            let Ok(entries) = root.read_dir(format!("./{folder}")) else { continue };
            for entry in entries.flatten().take(MOST_READ - found.len()) {
                let Ok(about) = entry.metadata() else { continue };
                let name = format!("{folder}{}", entry.file_name().to_string_lossy());
                found.push(match about.file_type() {
                    kind if kind.is_dir() => format!("{name}/"),
                    kind if kind.is_symlink() => format!("{name} (link)"),
                    _ => format!("{name} ({} bytes)", about.len()),
                });
            }
        }
        found.sort();
        level.extend(found.iter().filter(|line| line.ends_with('/')).cloned());
        lines.extend(found);
        if lines.len() > MOST_SHOWN {
            break;
        }
    }
    let more = lines.split_off(lines.len().min(MOST_SHOWN)).len();
    lines.sort();
    if more > 0 {
        lines.push(format!("[At least {more} more; the limit is {MOST_SHOWN} entries]"));
    }
    Ok(if lines.is_empty() { "[The folder is empty]".to_owned() } else { lines.join("\n") })
}
