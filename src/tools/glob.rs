use std::ops::ControlFlow;

use anyhow::{Result, anyhow};
use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};

const MOST: usize = 200;

pub struct Glob;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Such as **/*.log
    pattern: String,
    /// Folder to search, default the workspace
    path: Option<String>,
}

impl BuiltInTool for Glob {
    const NAME: &str = "glob";
    const EFFECT: Effect = Effect::Reads;
    const GROUP: Option<&str> = Some("files");
    type Args = Args;

    fn description(&self) -> String {
        "Find files by name.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let matcher = matcher(&args.pattern)?;
        let search = cx.with_files(move |files| {
            let mut found = Vec::new();
            files.walk(args.path.as_deref().unwrap_or("."), |path, below| {
                found.extend(
                    (matcher.is_match(below) || matcher.is_match(path)).then(|| path.to_owned()),
                );
                if found.len() > MOST { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            if let Some(last) = found.get_mut(MOST) {
                *last = format!("[There are more; the limit is {MOST}]");
            }
            Ok(if found.is_empty() { "No file matches.".to_owned() } else { found.join("\n") })
        });
        Ok(search.await?.into())
    }
}

/// A pattern with no folder in it matches at any depth, as in a `.gitignore`.
pub fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let bare = ["./", "~/", "/workspace/"].iter().find_map(|root| pattern.strip_prefix(root));
    let whole = if pattern.contains('/') {
        bare.unwrap_or(pattern).to_owned()
    } else {
        format!("**/{pattern}")
    };
    anyhow::ensure!(whole.len() <= 500, "the pattern is too long");
    let glob = GlobBuilder::new(&whole).literal_separator(true).build();
    Ok(glob.map_err(|error| anyhow!("{error}; write a pattern like **/*.log"))?.compile_matcher())
}
