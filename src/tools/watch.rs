use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Change, Context, Effect, Output, Scope, Tool,
    job_action::{JobAction, Step},
};
use crate::{
    jobs::{self, Common, WatchRequest},
    text,
};

pub struct Watch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: JobAction,
    id: Option<String>,
    name: Option<String>,
    to: Option<String>,
    until: Option<String>,
    /// Page, feed, JSON API or tcp://host:port
    url: Option<String>,
    command: Option<String>,
    /// Default "5m"
    every: Option<String>,
    /// CSS selector, or JSONPath from $
    select: Option<String>,
    /// changes (default), down, slower, contains, lacks, above, below
    when: Option<String>,
    /// For when: "2s", a text or a number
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
    /// As for exec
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

impl Tool for Watch {
    const NAME: &str = "watch";
    const EFFECT: Effect = Effect::Stores;
    const SCOPES: &[Scope] = &[Scope::Chat];
    type Args = Args;

    fn description(&self) -> String {
        "Monitor a url or command at no cost, and tell the user of news. Prefer it to schedule for \
         \"tell me when…\". Adding shows what it sees and suggests selectors; refine with update."
            .to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> Result<Output> {
        let old = match args.action.begin(args.id.as_deref(), cx).await? {
            Step::Done(output) => return Ok(output),
            Step::Save(old) => old,
        };
        let mut change = jobs::draft_watch(&cx.bus, &cx.origin, old, args.request(), true).await?;
        if let jobs::Change::Save { first: Some(first), .. } = &mut change {
            first.report = text::as_data(&first.report);
        }
        Ok(Output::Change(Change::Job(change)))
    }
}
