//! Asking a server for something: a tool's result, or its resources.

use std::{
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Result, bail};
use rmcp::{
    ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock, ErrorCode, PingRequest,
        ReadResourceRequestParams, Resource, ResourceContents, ResourceTemplate,
    },
};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::{Remote, Server, connection::Session, errors, errors::or_empty};
use crate::time;

const CALL_DEADLINE: Duration = Duration::from_secs(120);
const PING_DEADLINE: Duration = Duration::from_secs(15);

impl Server {
    pub async fn call(
        &self,
        tool: &Remote,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult> {
        let params = CallToolRequestParams::new(tool.own_name.clone()).with_arguments(arguments);
        let result = self.request(|session| async move { session.call_tool(params).await }).await;
        if needs_tasks(&result) {
            self.state.send_modify(|state| _ = state.task_tools.insert(tool.own_name.clone()));
            bail!("{} cannot be used: {}", tool.spec.name, super::NEEDS_TASKS);
        }
        result
    }

    pub async fn read_resource(&self, uri: &str) -> Result<Vec<ResourceContents>> {
        let params = ReadResourceRequestParams::new(uri);
        let read = self.request(|session| async move { session.read_resource(params).await });
        Ok(read.await?.contents)
    }

    pub async fn list_resources(&self) -> Result<(Vec<Resource>, Vec<ResourceTemplate>)> {
        self.request(|session| async move {
            let resources = or_empty(session.list_all_resources().await)?;
            let templates = or_empty(session.list_all_resource_templates().await)?;
            Ok((resources, templates))
        })
        .await
    }

    /// A request that may have had its effect is never made twice.
    async fn request<T, Answer>(&self, send: impl FnOnce(Arc<Session>) -> Answer) -> Result<T>
    where
        Answer: Future<Output = Result<T, ServiceError>>,
    {
        const UNSURE: &str = "the call may or may not have happened";
        let name = &self.name;
        let session = self.responsive_session().await?;
        let used = Arc::downgrade(&session);
        let deadline = self.settings.timeout.map_or(CALL_DEADLINE, |length| time::to_std(length.0));
        // When a request is dropped, rmcp tells the server that it is cancelled.
        let Ok(answer) = timeout(deadline, send(session)).await else {
            self.has_timed_out.store(true, Relaxed);
            bail!(
                "the MCP server {name} gave no answer in {} s, and was told to cancel; {UNSURE}. \
                 The owner can raise mcp.{name}.timeout",
                deadline.as_secs()
            );
        };
        if let Some(why) = answer.as_ref().err().and_then(errors::login_in_request) {
            bail!("the MCP server {name} did not take the call: {why}");
        }
        match answer {
            Ok(answer) => Ok(answer),
            // rmcp also reports an answer that broke off as an internal error.
            Err(ServiceError::McpError(refusal)) if refusal.code != ErrorCode::INTERNAL_ERROR => {
                bail!("{name} refused the call: {}", refusal.message)
            }
            Err(error) if errors::ends_session(&error) => {
                self.restart(&used);
                let why = errors::of_request(&error);
                bail!("the MCP server {name} failed ({why}) and is being restarted; {UNSURE}")
            }
            Err(error) => {
                bail!("the MCP server {name} failed ({}); {UNSURE}", errors::of_request(&error))
            }
        }
    }

    /// A restart loses a server's state, so after a slow call it is restarted only if it is stuck.
    async fn responsive_session(&self) -> Result<Arc<Session>> {
        let session = self.connected().await?;
        if !self.has_timed_out.swap(false, Relaxed) {
            return Ok(session);
        }
        // An error reply also shows that the server is alive.
        let ping = session.send_request(ClientRequest::PingRequest(PingRequest::default()));
        if timeout(PING_DEADLINE, ping).await.is_err() {
            tracing::warn!("MCP server {}: it is stuck, and is being restarted", self.name);
            self.restart(&Arc::downgrade(&session));
        }
        drop(session);
        self.connected().await
    }

    /// Does nothing if another call has already had `failed` replaced.
    fn restart(&self, failed: &Weak<Session>) {
        let is_current = self
            .state
            .send_if_modified(|state| state.session.take_if(|it| it.ptr_eq(failed)).is_some());
        if is_current {
            self.nudge.notify_one();
        }
    }
}

/// rmcp drops the field in which a tool says so beforehand, which leaves the SDKs' refusal.
fn needs_tasks(result: &Result<CallToolResult>) -> bool {
    let says_so = |text: &str| {
        ["requires task augmentation", "requires task-augmented"].iter().any(|it| text.contains(it))
    };
    match result {
        Ok(result) if result.is_error == Some(true) => (result.content.iter())
            .any(|block| matches!(block, ContentBlock::Text(block) if says_so(&block.text))),
        Ok(_) => false,
        Err(error) => says_so(&error.to_string()),
    }
}
