use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult};
use crate::{domain::Work, errors::ensure, text};

pub struct Spawn;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Complete instructions; it cannot see this chat
    task: String,
    /// false: its result does not wake you
    announce: Option<bool>,
    /// Short name
    label: Option<String>,
}

impl BuiltInTool for Spawn {
    const NAME: &str = "spawn";
    const EFFECT: Effect = Effect::Stores;
    const SCOPES: &[Scope] = &[Scope::Chat];
    type Args = Args;

    fn description(&self) -> String {
        "Start a background subagent for one long job. You are woken with its result. For anything \
         recurring or later, use schedule."
            .to_owned()
    }

    async fn run(&self, Args { task, announce, label }: Args, _: &Context) -> ToolResult {
        ensure!(!task.trim().is_empty(), "task is empty");
        let label = text::one_line(label.as_ref().unwrap_or(&task), 50);
        let work = Work::Subagent { task, label, announce: announce.unwrap_or(true) };
        Ok(Output::from(StoreChange::Spawn(work)))
    }
}
