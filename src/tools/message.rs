use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult};
use crate::{access, domain::MessageBody, errors::ensure};

const MOST_FILES: usize = 10;

pub struct Message;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Markdown
    #[serde(default)]
    content: String,
    /// A chat's name or address; default this one
    to: Option<String>,
    /// Workspace paths to attach
    files: Option<Vec<String>>,
}

impl BuiltInTool for Message {
    const NAME: &str = "message";
    const EFFECT: Effect = Effect::Stores;
    type Args = Args;

    fn description(&self) -> String {
        "Send files, or write to another chat. Not for replying: your answer is sent without it."
            .to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let paths = args.files.unwrap_or_default();
        ensure!(!args.content.trim().is_empty() || !paths.is_empty(), "content is empty");
        ensure!(paths.len() <= MOST_FILES, "a message can have {MOST_FILES} files");
        let to = match args.to.as_deref() {
            Some(name) => {
                let mut db = cx.app.store.read().await?;
                access::destination(&cx.app.config(), &mut db, &cx.origin, name).await?
            }
            None => cx.audience.clone(),
        };
        ensure!(
            cx.scope != Scope::Subagent || to.address == cx.audience.address,
            "a subagent can write only to the chat that started it; leave out `to`"
        );
        if to.address != cx.audience.address && to.address != cx.origin.chat.place.address {
            cx.requester().may_reach_out(|| {
                format!(
                    "Send to {} ({}):\n{}\n{}",
                    to.name,
                    to.address,
                    args.content,
                    paths.join("\n")
                )
            })?;
        }
        let names =
            paths.iter().map(|path| path.rsplit('/').next().unwrap_or(path).to_owned()).collect();
        let mut files = Vec::new();
        for path in &paths {
            files.push(cx.store_file(path, to.address.platform()).await?);
        }
        let body = MessageBody { files: names, ..MessageBody::markdown(args.content) };
        Ok(Output::from(StoreChange::Send { to, body, files }))
    }
}
