//! MCP servers' tools and resources, as tools like any other.

mod content;

use std::sync::Arc;

use content::Content;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Effect, Registered, Scope, ToolResult, typed};
use crate::{
    errors::ensure,
    mcp::{Remote, Server},
    text,
};

#[derive(Deserialize, JsonSchema)]
struct ResourceArgs {
    /// The resource to read. Leave it out to list them
    uri: Option<String>,
}

/// Whether the turn is shown what only owners can use.
pub fn is_offered(cx: &Context) -> bool {
    cx.origin.is_owner() || (cx.scope == Scope::Chat && cx.origin.chat.place.is_shared())
}

pub fn registered(server: Arc<Server>) -> Vec<Arc<Registered>> {
    let tools = server.tools().into_iter().map(|remote| remote_tool(server.clone(), remote));
    let reader = server.resource_tool().map(|name| resource_tool(server.clone(), &name));
    let for_owners = |mut tool: Registered| {
        tool.owners_only = true;
        tool.group = Some(server.name.clone());
        tool.source = "from an MCP server";
        Arc::new(tool)
    };
    tools.chain(reader).map(for_owners).collect()
}

fn remote_tool(server: Arc<Server>, remote: Remote) -> Registered {
    // What a server says of its own tools' harmlessness is not to be trusted.
    Registered::with_spec(remote.spec.clone(), Effect::World, move |arguments, cx| {
        let server = server.clone();
        let remote = remote.clone();
        Box::pin(async move { call(&server, &remote, arguments, cx).await })
    })
}

fn resource_tool(server: Arc<Server>, name: &str) -> Registered {
    let description = format!("Read or list the resources of {}.", server.name);
    Registered::new::<ResourceArgs>(name, description, Effect::World, move |arguments, cx| {
        let server = server.clone();
        Box::pin(async move {
            match typed::<ResourceArgs>(arguments)?.uri.filter(|uri| !uri.is_empty()) {
                Some(uri) => read_resource(&server, &uri, cx).await,
                None => list_resources(&server, cx).await,
            }
        })
    })
}

async fn call(server: &Server, remote: &Remote, arguments: Value, cx: &Context) -> ToolResult {
    cx.requester()
        .may_reach_out(|| format!("{} on {}: {arguments}", remote.own_name, server.name))?;
    let result = server.call(remote, typed(arguments)?).await?;
    let mut content = Content::new(server, cx);
    for block in result.content {
        content.add_block(block).await;
    }
    if content.lines.is_empty() {
        content.lines.extend(result.structured_content.as_ref().map(Value::to_string));
    }
    ensure!(result.is_error != Some(true), "{}", content.text());
    Ok(content.into_output())
}

async fn read_resource(server: &Server, uri: &str, cx: &Context) -> ToolResult {
    cx.requester().may_reach_out(|| format!("Read {uri} on {}", server.name))?;
    let mut content = Content::new(server, cx);
    for resource in server.read_resource(uri).await? {
        content.add_resource(resource).await;
    }
    Ok(content.into_output())
}

async fn list_resources(server: &Server, cx: &Context) -> ToolResult {
    cx.requester().may_reach_out(|| format!("List the resources of {}", server.name))?;
    let (resources, templates) = server.list_resources().await?;
    let resources =
        resources.iter().map(|it| content::describe(&it.uri, &it.name, it.description.as_deref()));
    let templates = (templates.iter())
        .map(|it| content::describe(&it.uri_template, &it.name, it.description.as_deref()));
    let lines: Vec<String> = resources.chain(templates).collect();
    if lines.is_empty() {
        return Ok(format!("{} lists no resources.", server.name).into());
    }
    Ok(text::as_data(&lines.join("\n")).into())
}
