use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult,
    error::Permission,
    job_action::{self, JobAction, Step, may_deliver},
};
use crate::{
    access, jobs,
    watches::{Watch, WatchSpec},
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
    type Args = Args;

    fn description(&self) -> String {
        r#"Keep checking a url or a command, and notify the user when something happens. Adding shows what it sees; refine with update. Example: {"action":"add","url":"https://club.test","when":"slower","value":"3s"}"#
            .to_owned()
    }

    fn implied_action(given: &[&str]) -> Option<&'static str> {
        job_action::implied(given, &[&["url", "command"]])
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let old = match args.action.begin(args.id.as_deref(), cx).await? {
            Step::Done(output) => return Ok(output),
            Step::Save(old) => old,
        };
        let before = old.as_ref().map(Watch::of).transpose()?.flatten();
        let watch = args.spec.resolve(before.as_ref())?;
        let source = watch.source.to_string();
        let commands = watch.commands();
        if !commands.is_empty() {
            // One answer covers the whole call, so the question says all that it does.
            let to = args
                .spec
                .to
                .as_ref()
                .map(|to| format!(", and reports to {to}"))
                .unwrap_or_default();
            let shell = access::shell(
                &cx.app,
                &cx.origin,
                watch.options.host == Some(true),
                <_>::default(),
            )
            .await?;
            cx.may_run(
                &shell,
                &commands,
                Permission::Standing,
                &format!("\n\nThe watch is on {source}{to}."),
            )
            .await?;
        }
        may_deliver(cx, old.as_ref(), args.spec.to.as_deref(), format!("news of {source}")).await?;
        if let Some(target) = watch.source.traits().target
            && !watch.has_owner_reach
            && cx.origin.is_owner()
            && target.is_privileged(&cx.app.config()).await
        {
            cx.require_approval_in_group(|| format!("Watch {source} with the owner's access"))?;
        }
        let vouched = cx.approved || !cx.origin.chat.place.is_shared();
        let mut change = jobs::draft_watch(&cx.app, &cx.origin, old, &args.spec, vouched).await?;
        if let jobs::Change::Save { is_for_model, .. } = &mut change {
            *is_for_model = true;
        }
        Ok(Output::Change(StoreChange::Job(change)))
    }
}
