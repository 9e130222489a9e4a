use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The file
    path: String,
    /// Its whole text
    content: String,
}

impl BuiltInTool for WriteFile {
    const NAME: &str = "write_file";
    const EFFECT: Effect = Effect::World;
    type Args = Args;

    fn description(&self) -> String {
        "Create or replace a workspace file.".to_owned()
    }

    async fn run(&self, Args { path, content }: Args, cx: &Context) -> ToolResult {
        let done = format!("Wrote {} bytes to {path}.", content.len());
        cx.with_files(move |files| files.write(&path, content.as_bytes())).await?;
        Ok(done.into())
    }
}
