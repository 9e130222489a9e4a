use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Effect, Output, Tool};
use crate::sandbox::Workspace;

const LARGEST: u64 = 10 << 20;

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// Must match exactly once, unless replace_all
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

impl Tool for EditFile {
    const NAME: &str = "edit_file";
    const EFFECT: Effect = Effect::World;
    type Args = Args;

    fn description(&self) -> String {
        "Replace text in a workspace file.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> Result<Output> {
        cx.with_files(move |files| edit(files, &args)).await.map(Output::Text)
    }
}

fn edit(files: &Workspace, args: &Args) -> Result<String> {
    let Args { path, old_text, new_text, replace_all } = args;
    ensure!(!old_text.is_empty(), "old_text is empty; use write_file to make a file");
    let content = String::from_utf8(files.read(path, LARGEST)?).ok();
    let content =
        content.with_context(|| format!("{path} is not UTF-8 text; it was not changed"))?;
    let count = content.matches(old_text).count();
    ensure!(count > 0, "old_text matches 0 times in {path}; read the file and copy it exactly");
    ensure!(
        count == 1 || *replace_all == Some(true),
        "old_text matches {count} times in {path}; include more of the text around it, or set \
         replace_all"
    );
    files.write(path, content.replace(old_text, new_text).as_bytes())?;
    Ok(format!("Replaced {count} in {path}."))
}
