//! What a program that uses this crate can add to it.

use std::{error::Error, sync::Arc};

use anyhow::Context as _;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::tools::{Effect, Registered};

/// A tool of your own, for [`Lapwing::tool`](crate::Lapwing::tool). `examples/weather.rs` has one.
pub trait Tool: Send + Sync + 'static {
    /// Up to 64 letters, digits, `_` and `-`.
    const NAME: &str;
    const DESCRIPTION: &str;
    /// A call that changes nothing runs beside other such calls, and again after a crash. Any other
    /// is never repeated, and in a group it waits for an owner's button.
    const READS_ONLY: bool = false;
    /// Whether members can use it too.
    const FOR_MEMBERS: bool = false;
    /// Doc comments on its fields are what the model reads about them.
    type Args: DeserializeOwned + JsonSchema + Send;

    /// The model is given the text or the error. A call has ten minutes.
    fn run(
        &self,
        args: Self::Args,
    ) -> impl Future<Output = Result<String, Box<dyn Error + Send + Sync>>> + Send;
}

pub fn register<T: Tool>(tool: T) -> Registered {
    const DEADLINE: std::time::Duration = std::time::Duration::from_secs(600);
    let tool = Arc::new(tool);
    let effect = if T::READS_ONLY { Effect::Reads } else { Effect::World };
    let mut registered = Registered::new::<T::Args>(
        T::NAME,
        T::DESCRIPTION.to_owned(),
        effect,
        move |arguments, cx| {
            let tool = tool.clone();
            Box::pin(async move {
                if !T::READS_ONLY && cx.origin.is_owner() {
                    cx.requester().may_reach_out(|| format!("{} {arguments}", T::NAME))?;
                }
                let done =
                    tokio::time::timeout(DEADLINE, tool.run(crate::tools::typed(arguments)?))
                        .await
                        .context("it did not finish in ten minutes")?;
                Ok(done.map_err(anyhow::Error::from_boxed)?.into())
            })
        },
    );
    registered.owners_only = !T::FOR_MEMBERS;
    registered.source = "added by this program";
    registered
}
