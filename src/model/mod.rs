//! Language models. Only this module knows a provider's wire format.

mod chain;
mod fault;
mod http;
mod openai;

pub use fault::{Fault, FaultKind};

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;

use crate::{
    chat::{Entry, Prefix, Reply},
    config::Config,
};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub prefix: &'a Prefix,
    /// Every call in it has its result.
    pub history: &'a [Entry],
    /// Gives up sooner than the model's own deadline if the answer has not begun.
    pub begin_within: Option<Duration>,
}

#[async_trait]
pub trait Model: Send + Sync {
    /// A reply has text or calls; an empty one is a fault.
    async fn complete(&self, request: Request<'_>) -> Result<Reply, Fault>;
}

pub const HOW_TO_ADD_ONE: &str = "No model is set up, so I can only follow commands such as \
    /remind and /help.\nTo add one, set OPENAI_API_KEY (or ANTHROPIC_, OPENROUTER_, GEMINI_, …), \
    or put [model] in config.toml, and restart.";

/// The configured model with its retries and fallbacks, if there is one.
pub fn connect(config: &Config) -> Result<Option<Arc<dyn Model>>> {
    let mut models: Vec<Box<dyn Model>> = Vec::new();
    for endpoint in &config.models {
        models.push(Box::new(openai::OpenAi::new(http::Server::new(config, endpoint)?)));
    }
    Ok((!models.is_empty()).then(|| Arc::new(chain::Chain::new(models)) as _))
}
