use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Change, Context, Effect, Output, Scope, Tool};
use crate::chat::Speech;

pub struct Message;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    content: String,
    /// A chat's name, telegram:ID or discord:ID; default this chat
    to: Option<String>,
}

impl Tool for Message {
    const NAME: &str = "message";
    const EFFECT: Effect = Effect::Stores;
    type Args = Args;

    fn description(&self) -> String {
        "Send a message now, to another chat or as progress here. Your final answer is sent \
         without it."
            .to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> Result<Output> {
        ensure!(!args.content.trim().is_empty(), "content is empty");
        let to = match args.to.as_deref() {
            Some(name) => cx.bus.destination(&cx.origin, name).await?,
            None => cx.audience.clone(),
        };
        ensure!(
            cx.scope != Scope::Subagent || to.address == cx.audience.address,
            "a subagent can write only to the chat that started it; leave out `to`"
        );
        Ok(Output::Change(Change::Send { to, speech: Speech::markdown(args.content) }))
    }
}
