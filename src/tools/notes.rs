use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult};

pub struct Notes;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The whole of your notes
    text: String,
}

impl BuiltInTool for Notes {
    const NAME: &str = "notes";
    const EFFECT: Effect = Effect::Stores;
    const SCOPES: &[Scope] = &[Scope::Task];
    const IS_STRICT: bool = true;
    type Args = Args;

    fn description(&self) -> String {
        "Replace this task's notes, which its next run is given. Your reports are kept anyway, so \
         note only what they do not say."
            .to_owned()
    }

    async fn run(&self, args: Args, _: &Context) -> ToolResult {
        Ok(Output::from(StoreChange::Notes(args.text)))
    }
}
