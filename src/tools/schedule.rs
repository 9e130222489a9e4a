use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult,
    job_action::{self, JobAction, Step, may_deliver},
};
use crate::{
    domain::Action,
    errors::{bail, ensure},
    jobs::{self, Common, Timing},
};

pub struct Schedule;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// add makes a new one; list shows all; the rest need id
    action: JobAction,
    /// Number of an existing job
    id: Option<String>,
    /// Short label
    name: Option<String>,
    /// Only to deliver to another chat
    to: Option<String>,
    /// When to stop repeating, written like at
    until: Option<String>,
    /// Only if it happens once: "in 45m", "18:30", "tomorrow 9am" or ISO
    at: Option<String>,
    /// Only if it repeats: "2h", "day 8:00", "mon, thu 18:00"
    every: Option<String>,
    /// Five fields, if every cannot say it
    cron: Option<String>,
    /// IANA name; default the chat's
    timezone: Option<String>,
    /// For a plain reminder: what to remind them of
    say: Option<String>,
    /// In place of say: work for you to do then, with any condition for reporting
    task: Option<String>,
}

impl BuiltInTool for Schedule {
    const NAME: &str = "schedule";
    const EFFECT: Effect = Effect::Stores;
    const SCOPES: &[Scope] = &[Scope::Chat];
    type Args = Args;

    fn description(&self) -> String {
        r#"Set, list or remove reminders and tasks for a later time. To add one, give at (once) or every (repeating), and say or task. Example: {"action":"add","at":"in 45m","say":"Call the dentist"}"#
            .to_owned()
    }

    fn implied_action(given: &[&str]) -> Option<&'static str> {
        job_action::implied(given, &[&["at", "every", "cron"], &["say", "task"]])
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let old = match args.action.begin(args.id.as_deref(), cx).await? {
            Step::Done(output) => return Ok(output),
            Step::Save(old) => old,
        };
        let timings = [
            args.at.as_deref().map(Timing::At),
            args.every.as_deref().map(Timing::Every),
            args.cron.as_deref().map(Timing::Cron),
        ];
        let mut timings = timings.into_iter().flatten();
        let timing = timings.next();
        ensure!(timings.next().is_none(), "give only one of at, every and cron");
        let written = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let action = match (written(args.say), written(args.task), &old) {
            (Some(text), None, _) => Action::Say(text),
            (None, Some(text), _) => Action::Task(text),
            (None, None, Some(old)) => old.action.clone(),
            _ => bail!("give one of say (a fixed text) and task (instructions for you)"),
        };
        if let Action::Say(text) | Action::Task(text) = &action {
            may_deliver(cx, old.as_ref(), args.to.as_deref(), text.clone()).await?;
        }
        let common = Common {
            name: args.name.as_deref(),
            to: args.to.as_deref(),
            until: args.until.as_deref(),
            timezone: args.timezone.as_deref(),
        };
        let change = jobs::draft(&cx.app, &cx.origin, old, common, timing, action).await?;
        Ok(Output::Change(StoreChange::Job(change)))
    }
}
