use anyhow::Context as _;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult};
use crate::tasks;

pub struct Subagents;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Tell,
    Cancel,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// tell and cancel need id
    action: Action,
    /// Its number or its label
    id: Option<String>,
    /// For tell: what it hears at its next step
    text: Option<String>,
}

impl BuiltInTool for Subagents {
    const NAME: &str = "subagents";
    const EFFECT: Effect = Effect::Stores;
    const SCOPES: &[Scope] = &[Scope::Chat];
    const GROUP: Option<&str> = Some("tasks");
    type Args = Args;

    fn description(&self) -> String {
        "List this chat's subagents and background commands, tell a subagent something, or cancel \
         one. Do not list them to wait: you are woken when they end."
            .to_owned()
    }

    fn implied_action(given: &[&str]) -> Option<&'static str> {
        match given {
            [] => Some("list"),
            _ => given.contains(&"text").then_some("tell"),
        }
    }

    fn unused(action: &str, key: &str) -> bool {
        matches!((action, key), ("list", "id" | "text") | ("cancel", "text"))
    }

    async fn run(&self, Args { action, id, text }: Args, cx: &Context) -> ToolResult {
        let mut db = cx.app.store.read().await?;
        let words = match action {
            Action::List => {
                let listed = tasks::describe(&mut db, cx.origin.chat.id).await?;
                return Ok(listed.unwrap_or_else(|| "Nothing is running.".to_owned()).into());
            }
            Action::Tell => Some(text.context("give the text that it is to hear")?),
            Action::Cancel => None,
        };
        let id = id.context("give its id or label; action list shows them")?;
        let task = Box::new(tasks::find(&mut db, &cx.origin, &id).await?);
        Ok(Output::from(match words {
            Some(words) => StoreChange::Tell(task, words),
            None => StoreChange::Cancel(task),
        }))
    }
}
