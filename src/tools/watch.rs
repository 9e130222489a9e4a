use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult, job_action,
    job_action::{JobAction, Step},
};
use crate::{
    jobs,
    watches::{Options, WatchSpec},
};

pub struct WatchTool;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// add makes a new one; list shows all; the rest need id
    action: JobAction,
    /// Number of an existing job
    id: Option<String>,
    #[serde(flatten)]
    spec: WatchSpec,
}

impl BuiltInTool for WatchTool {
    const NAME: &str = "watch";
    const EFFECT: Effect = Effect::Stores;
    const SCOPES: &[Scope] = &[Scope::Chat];
    const IS_STRICT: bool = true;
    type Args = Args;

    fn description(&self) -> String {
        r#"Keep checking a url or a command, and notify the user when something happens. Adding shows what it sees; refine with update. Example: {"action":"add","url":"https://club.test","when":"slower","value":"3s"}"#
            .to_owned()
    }

    fn further_arguments() -> Option<(&'static str, Vec<&'static str>)> {
        Some(("monitoring", Options::on_request()))
    }

    fn unused(action: &str, key: &str) -> bool {
        job_action::unused(action, key)
    }

    fn implied_action(given: &[&str]) -> Option<&'static str> {
        job_action::implied(given, &[&["url", "command", "search"]])
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let id = match args.action.begin(args.id.as_deref(), args.spec.until.as_deref(), cx).await?
        {
            Step::Done(output) => return Ok(output),
            Step::Save(id) => id,
        };
        let change = jobs::prepare_watch(&cx.app, cx.requester(), id, &args.spec).await?;
        Ok(Output::Change(StoreChange::Job(change)))
    }
}
