//! MCP servers' tools, as tools like any other.

use std::sync::Arc;

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Context, Effect, Output, Registered, Scope};
use crate::{
    mcp::{Remote, Server},
    sandbox::{self, Picture},
    text,
};

const MOST_PICTURES: usize = 4;

/// Whether the turn is shown what only owners can use.
pub fn is_offered(cx: &Context) -> bool {
    cx.origin.is_owner() || (cx.scope == Scope::Chat && cx.origin.chat.place.is_shared())
}

pub fn registered(server: Arc<Server>) -> Vec<Arc<Registered>> {
    let register = |remote: Remote| {
        let (spec, group, server) =
            (remote.spec.clone(), Some(server.name.clone()), server.clone());
        // What a server says of its own tools' harmlessness is not to be trusted.
        let mut tool = Registered::with_spec(spec, Effect::World, move |arguments, cx| {
            let (server, remote) = (server.clone(), remote.clone());
            Box::pin(async move { call(&server, &remote, arguments, cx).await })
        });
        (tool.owners_only, tool.group, tool.source) = (true, group, "from an MCP server");
        Arc::new(tool)
    };
    server.tools().into_iter().map(register).collect()
}

async fn call(server: &Server, remote: &Remote, arguments: Value, cx: &Context) -> Result<Output> {
    cx.may_reach_out(|| format!("{} on {}: {arguments}", remote.own_name, server.name))?;
    let result = server.call(remote, serde_json::from_value(arguments)?).await?;
    let (mut parts, mut images) = (Vec::new(), Vec::new());
    for block in result["content"].as_array().into_iter().flatten() {
        let kind = block["type"].as_str().unwrap_or_default();
        let data =
            block["data"].as_str().filter(|_| kind == "image" && images.len() < MOST_PICTURES);
        if let Some(file) = data.and_then(|data| BASE64_STANDARD.decode(data).ok())
            && let Ok(image) = sandbox::isolated(&Picture, &file).await
        {
            images.push(image);
            continue;
        }
        let words =
            ["/text", "/resource/text", "/uri"].iter().find_map(|at| block.pointer(at)?.as_str());
        parts.push(words.map_or_else(|| format!("[{kind} left out]"), str::to_owned));
    }
    if parts.is_empty() {
        parts.extend(result.get("structuredContent").map(Value::to_string));
    }
    let said = text::as_data(&parts.join("\n"));
    ensure!(result["isError"] != true, "{said}");
    Ok(Output::Pictures(said, images))
}
