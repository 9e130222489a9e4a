//! What a program that uses this crate can add to it.

mod context;

use std::{error::Error, sync::Arc, time::Duration};

use anyhow::{Context as _, anyhow};
pub use context::{Context, Response};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    text, tools,
    tools::{Effect, Registered, ToolResult},
};

const DEADLINE: Duration = Duration::from_mins(10);

/// A tool of your own, for [`Lapwing::tool`](crate::Lapwing::tool).
///
/// Implement [`run`](Self::run), as `examples/weather.rs` does, or [`run_with`](Self::run_with) if
/// the tool needs its caller, the workspace or guarded HTTP, as `examples/snapshot.rs` does.
pub trait Tool: Send + Sync + 'static {
    /// Up to 64 letters, digits, `_` and `-`.
    const NAME: &str;
    const DESCRIPTION: &str;
    /// A call that changes nothing runs beside other such calls, and again after a crash. Any other
    /// is never repeated, and in a group an owner's call waits for an owner's button.
    const READS_ONLY: bool = false;
    /// Whether members can use it too.
    const FOR_MEMBERS: bool = false;
    /// Doc comments on its fields are what the model reads about them.
    type Args: DeserializeOwned + JsonSchema + Send;

    /// The model is given the text or the error, marked as data. A call has ten minutes.
    fn run(
        &self,
        _args: Self::Args,
    ) -> impl Future<Output = Result<String, Box<dyn Error + Send + Sync>>> + Send {
        async { Err("this tool implements neither Tool::run nor Tool::run_with".into()) }
    }

    /// Like [`run`](Self::run), which it calls by default, but with the call's [`Context`].
    fn run_with(
        &self,
        args: Self::Args,
        _context: &Context,
    ) -> impl Future<Output = Result<String, Box<dyn Error + Send + Sync>>> + Send {
        self.run(args)
    }
}

pub fn register<T: Tool>(tool: T) -> Registered {
    let tool = Arc::new(tool);
    let description = T::DESCRIPTION.to_owned();
    let mut registered =
        Registered::new::<T::Args>(T::NAME, description, effect::<T>(), move |arguments, cx| {
            Box::pin(call(tool.clone(), arguments, cx))
        });
    registered.owners_only = !T::FOR_MEMBERS;
    registered.source = "added by this program";
    registered
}

fn effect<T: Tool>() -> Effect {
    if T::READS_ONLY { Effect::Reads } else { Effect::World }
}

async fn call<T: Tool>(tool: Arc<T>, arguments: Value, cx: &tools::Context) -> ToolResult {
    if !T::READS_ONLY && cx.origin.is_owner() {
        cx.requester().may_reach_out(|| format!("{} {arguments}", T::NAME))?;
    }
    let context = Context::new(cx.clone(), effect::<T>());
    let running = tool.run_with(tools::typed(arguments)?, &context);
    let result = tokio::time::timeout(DEADLINE, running)
        .await
        .context("it did not finish in ten minutes")?;
    if let Some(question) = context.into_question() {
        return Err(question.into());
    }
    match result {
        Ok(result) => Ok(text::as_data(&result).into()),
        Err(error) => {
            let why = format!("{:#}", anyhow::Error::from_boxed(error));
            Err(anyhow!(text::as_data(&why)).into())
        }
    }
}
