//! The Chat Completions API, as OpenAI and many others speak it.

mod reply;
mod request;

use async_trait::async_trait;

use super::{Fault, Model, Request, http::Server};
use crate::{chat::Reply, config::Provider};

pub struct OpenAi {
    server: Server,
    /// Marks the vendor fields that came from here, and so may go back here.
    source: String,
}

impl OpenAi {
    pub fn new(server: Server) -> Self {
        let source = format!("{} {}", server.endpoint.base_url.0.authority(), server.endpoint.name);
        Self { server, source }
    }
}

#[async_trait]
impl Model for OpenAi {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let endpoint = &self.server.endpoint;
        let path = match endpoint.provider {
            Provider::Anthropic => "v1/chat/completions",
            _ => "chat/completions",
        };
        let mut post = self.server.post(path).json(&request::body(endpoint, &self.source, request));
        if let Some(key) = &endpoint.api_key {
            post = post.bearer_auth(key.expose());
        }
        let mut assembly = reply::Assembly::default();
        self.server.stream(post, request.begin_within, |data| assembly.take(data)).await?;
        assembly.finish(&self.source)
    }
}
