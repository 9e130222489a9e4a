use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult,
    error::Permission,
    job_action::{self, JobAction, Step, may_deliver},
};
use crate::{
    access,
    jobs::{self, Common, WatchRequest},
    text,
};

pub struct Watch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// add makes a new one; list shows all; the rest need id
    action: JobAction,
    /// Number of an existing job
    id: Option<String>,
    /// Short label
    name: Option<String>,
    /// Only to notify another chat
    to: Option<String>,
    /// When to stop watching
    until: Option<String>,
    /// Any site, page, feed or JSON API; tcp://host:port; or "push" for a webhook or heartbeat
    url: Option<String>,
    /// Shell command whose output is watched, only if there is no url
    command: Option<String>,
    /// How often to check, default "5m"
    every: Option<String>,
    /// The part to read: CSS selector, or JSONPath from $
    select: Option<String>,
    /// One word: changes (default: anything new), down (unreachable), slower, contains (value appears), lacks (value stops appearing), above, below
    when: Option<String>,
    /// The text, number or time that when compares with
    value: Option<String>,
    /// Regex of lines to drop
    ignore: Option<String>,
    /// Checks in a row needed
    confirm: Option<u32>,
    /// Ignore quiet hours
    urgent: Option<bool>,
    /// Instruction for you on news; only if it needs judgement
    then: Option<String>,
    /// Command to run when the condition starts
    fix: Option<String>,
    /// Run commands outside the sandbox
    host: Option<bool>,
}

impl Args {
    fn request(&self) -> WatchRequest<'_> {
        WatchRequest {
            common: Common {
                name: self.name.as_deref(),
                to: self.to.as_deref(),
                until: self.until.as_deref(),
                timezone: None,
            },
            url: self.url.as_deref(),
            command: self.command.as_deref(),
            every: self.every.as_deref(),
            select: self.select.as_deref(),
            when: self.when.as_deref(),
            value: self.value.as_deref(),
            ignore: self.ignore.as_deref(),
            confirm: self.confirm,
            urgent: self.urgent,
            then: self.then.as_deref(),
            fix: self.fix.as_deref(),
            host: self.host,
        }
    }
}

impl BuiltInTool for Watch {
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
        let watch = args.request().watch(old.as_ref())?;
        let source = watch.source.to_string();
        let commands = watch.commands().collect::<Vec<_>>();
        if !commands.is_empty() {
            // One answer covers the whole call, so the question says all that it does.
            let to =
                args.to.as_ref().map(|to| format!(", and reports to {to}")).unwrap_or_default();
            let shell = access::shell(&cx.app, &cx.origin, watch.host, <_>::default()).await?;
            cx.may_run(
                &shell,
                &commands,
                Permission::Standing,
                &format!("\n\nThe watch is on {source}{to}."),
            )
            .await?;
        }
        may_deliver(cx, old.as_ref(), args.to.as_deref(), format!("news of {source}")).await?;
        if let Ok(url) = source.replacen("tcp:", "http:", 1).parse()
            && !watch.vouched
            && cx.is_privileged(&url).await
        {
            cx.require_approval_in_group(|| format!("Watch {source} with the owner's access"))?;
        }
        let vouched = cx.approved || !cx.origin.chat.place.is_shared();
        let mut change =
            jobs::draft_watch(&cx.app, &cx.origin, old, args.request(), vouched).await?;
        if let jobs::Change::Save { first: Some(first), .. } = &mut change {
            first.report = text::as_data(&first.report);
        }
        Ok(Output::Change(StoreChange::Job(change)))
    }
}
