//! `lapwing eval`. It scores the first thing that a model does, and runs no tool.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::print;
use crate::{agent::Agent, app::App, bus::Downloaders, domain::Reply, model, text, tools::Toolbox};

#[derive(clap::Args)]
pub struct Args {
    /// One of the configured models; default the main one
    #[arg(long)]
    model: Option<String>,
    /// Only the first few requests
    #[arg(long, value_name = "COUNT")]
    first: Option<usize>,
}

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    say: String,
    tool: String,
    #[serde(default)]
    with: BTreeMap<String, String>,
}

impl Case {
    /// Whether the tool is right, and whether its arguments are too.
    fn judge(&self, reply: &Reply) -> Result<(bool, bool)> {
        let Some(call) = reply.calls.iter().find(|call| call.name == self.tool) else {
            let is_right = self.tool.is_empty() && reply.calls.is_empty();
            return Ok((is_right, is_right));
        };
        let given: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        for (names, pattern) in &self.with {
            let pattern = Regex::new(&format!("(?i){pattern}"))?;
            let mut values = names.split('|').filter_map(|name| given.get(name));
            if !values.any(|value| {
                pattern.is_match(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            }) {
                return Ok((true, false));
            }
        }
        Ok((true, true))
    }
}

pub async fn run(app: Arc<App>, tools: Arc<Toolbox>, args: Args) -> Result<()> {
    let names: Vec<String> = app.config().models.iter().map(|model| model.name.clone()).collect();
    ensure!(!names.is_empty(), model::HOW_TO_ADD_ONE);
    ensure!(
        args.model.as_ref().is_none_or(|name| names.contains(name)),
        "the configured models are {}",
        names.join(", ")
    );
    let mut cases = toml::from_str::<Cases>(include_str!("eval.toml"))?.case;
    cases.truncate(args.first.unwrap_or(usize::MAX));
    let agent = Agent::new(app, tools, Downloaders::new());
    let mut right_tools = 0;
    let mut right_calls = 0;
    for case in &cases {
        let reply = agent.rehearse(args.model.clone(), &case.say).await?;
        let (tool, arguments) = case.judge(&reply)?;
        right_tools += u32::from(tool);
        right_calls += u32::from(arguments);
        print(&format!(
            "{} {}",
            if arguments {
                "ok  "
            } else if tool {
                "args"
            } else {
                "MISS"
            },
            case.say
        ));
        if !arguments {
            let did = reply
                .calls
                .first()
                .map_or(reply.text.clone(), |call| format!("{} {}", call.name, call.arguments));
            print(&format!(
                "     wanted {} {:?}\n     got {}",
                case.tool,
                case.with,
                text::one_line(&did, 200)
            ));
        }
    }
    print(&format!(
        "\nRight tool: {right_tools} of {0}. Right tool and arguments: {right_calls} of {0}.",
        cases.len()
    ));
    Ok(())
}
