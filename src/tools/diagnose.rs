//! The `debug` group, with which the model can look up failed calls and tools' schemas.

use anyhow::Context as _;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{text, time};

pub struct ToolFailures;
pub struct DescribeTool;
pub struct Reload;

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// One failure to show whole; default a list
    id: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Named {
    /// The tool's name
    name: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

impl BuiltInTool for ToolFailures {
    const NAME: &str = "tool_failures";
    const EFFECT: Effect = Effect::Reads;
    const OWNERS_ONLY: bool = true;
    const GROUP: Option<&str> = Some("debug");
    type Args = Which;

    fn description(&self) -> String {
        "List the last tool calls that failed, or show one in full.".to_owned()
    }

    async fn run(&self, Which { id }: Which, cx: &Context) -> ToolResult {
        let chat = &cx.origin.chat;
        let only = Some(chat.id).filter(|_| chat.place.is_shared() || !cx.speaks_at_home());
        let all = cx.app.store.read().await?.failures(only, id).await?;
        let mut lines = all.iter().map(|it| {
            let head = format!(
                "#{} {} {}",
                it.id,
                time::show(it.at, cx.app.config().zone_of(chat)),
                it.tool
            );
            match id {
                Some(_) => format!("{head}\nArguments: {}\n{}", it.arguments, it.error),
                None => format!("{head}: {}", text::one_line(&it.error, 200)),
            }
        });
        Ok(match id {
            None if all.is_empty() => "No call has failed lately.".to_owned(),
            None => text::as_data(&lines.collect::<Vec<_>>().join("\n")),
            Some(id) => {
                text::as_data(&lines.next().with_context(|| {
                    format!("there is no failure {id}; leave out id for the list")
                })?)
            }
        }
        .into())
    }
}

impl BuiltInTool for DescribeTool {
    const NAME: &str = "describe_tool";
    const EFFECT: Effect = Effect::Reads;
    const OWNERS_ONLY: bool = true;
    const GROUP: Option<&str> = Some("debug");
    type Args = Named;

    fn description(&self) -> String {
        "Show a tool's definition and where it comes from.".to_owned()
    }

    async fn run(&self, Named { name }: Named, cx: &Context) -> ToolResult {
        let tool = cx.tools.find(name.trim(), cx).await?;
        let group = tool.group.as_ref().map(|group| format!(", group {group}")).unwrap_or_default();
        let users = if tool.owners_only { "owners only" } else { "for owners and members" };
        let crash = if tool.effect == Effect::World { "not repeated" } else { "safe to resume" };
        let definition =
            serde_json::to_string_pretty(&tool.spec).context("cannot show the definition")?;
        Ok(format!("{}{group}; {users}; {crash} after a crash.\n{definition}", tool.source).into())
    }
}

impl BuiltInTool for Reload {
    const NAME: &str = "reload";
    const EFFECT: Effect = Effect::Reads;
    const OWNERS_ONLY: bool = true;
    const GROUP: Option<&str> = Some("debug");
    type Args = Nothing;

    fn description(&self) -> String {
        "Read the config, skills and MCP servers again.".to_owned()
    }

    async fn run(&self, _: Nothing, cx: &Context) -> ToolResult {
        Ok(cx.app.reload().await?.into())
    }
}
