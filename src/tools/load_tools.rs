use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Registered, ToolResult, mcp};
use crate::{domain::Call, errors::ensure, text};

const INSTRUCTION_CHARS: usize = 8000;

/// Every request carries this, so it names fewer keys than the group has.
const MONITORING: &str =
    "more job keys: headers, steps, expect, repeat, depends_on, tags, say, mention";

pub struct LoadTools;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Its name
    group: String,
}

impl BuiltInTool for LoadTools {
    const NAME: &str = "load_tools";
    const EFFECT: Effect = Effect::Reads;
    type Args = Args;

    fn description(&self) -> String {
        "Load a group of further tools:".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let group = args.group.trim();
        let mut notes = String::new();
        if let Some(server) = cx.app.mcp.get(group).filter(|_| cx.origin.is_owner()) {
            server.connected().await?;
            notes.extend(server.set_aside().iter().map(|why| format!("\nLeft out {why}")));
            notes.extend(server.instructions().map(|instructions| {
                let instructions =
                    text::as_data(&text::head_and_tail(&instructions, INSTRUCTION_CHARS));
                format!("\nThe server says this about using them:\n{instructions}")
            }));
        }
        let all = cx.tools.available(cx);
        let names = members(&all, group);
        ensure!(!names.is_empty(), "there is no group `{group}` here. {}", describe(cx, &all));
        Ok(format!("Loaded {names}.{notes}").into())
    }
}

/// The group that a call loads. The journal is the only record of that, so it survives a restart.
pub fn group_of(call: &Call) -> Option<String> {
    let args = (call.name == LoadTools::NAME)
        .then(|| serde_json::from_str::<Args>(&call.arguments).ok())??;
    Some(args.group.trim().to_owned())
}

fn members(all: &[Arc<Registered>], group: &str) -> String {
    let member = |tool: &Arc<Registered>| match &tool.further {
        Some(further) if further.group == group => {
            Some(format!("{}'s {}", tool.spec.name, further.arguments.join(", ")))
        }
        _ => (tool.group.as_deref() == Some(group)).then(|| tool.spec.name.clone()),
    };
    all.iter().filter_map(member).collect::<Vec<_>>().join(", ")
}

/// A server is only named, so that its tools cost nothing and their coming and going changes no prefix.
pub fn describe(cx: &Context, all: &[Arc<Registered>]) -> String {
    let own = ["files", "web", "monitoring", "tasks", "debug"]
        .into_iter()
        .map(|group| (group, members(all, group)));
    let own = own.filter(|(_, names)| !names.is_empty()).map(|(group, names)| {
        format!("{group} ({})", if group == "monitoring" { MONITORING } else { &names })
    });
    let servers = cx.app.mcp.all().into_iter().filter(|_| mcp::is_offered(cx));
    let groups: Vec<String> =
        own.chain(servers.map(|server| format!("{} (MCP server)", server.name))).collect();
    format!("{} {}.", LoadTools.description(), groups.join("; "))
}
