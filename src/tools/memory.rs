use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Scope, ToolResult};
use crate::{errors::ensure, memory, text};

pub struct MemoryTool;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Save,
    Search,
    Forget,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// What to do
    action: Action,
    /// The fact, or words to find
    text: String,
}

impl BuiltInTool for MemoryTool {
    const NAME: &str = "memory";
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[Scope] = &[Scope::Chat, Scope::Task];
    type Args = Args;

    fn description(&self) -> String {
        "Save or forget one lasting fact, or search the facts and all earlier conversations."
            .to_owned()
    }

    async fn run(&self, Args { action, text }: Args, cx: &Context) -> ToolResult {
        ensure!(cx.speaks_at_home(), "this task reports to another chat, so it has no memory");
        let name = cx.app.store.read().await?.shown_name(cx.origin.person).await?;
        let done = match action {
            Action::Save => {
                cx.with_files(move |files| memory::Facts(files).save(&text, &name)).await?
            }
            Action::Forget => {
                cx.with_files(move |files| memory::Facts(files).forget(&text, &name)).await?
            }
            Action::Search => text::as_data(&memory::recall(&cx.app, &cx.origin, &text).await?),
        };
        Ok(done.into())
    }
}
