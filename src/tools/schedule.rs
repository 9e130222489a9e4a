use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult, job_action,
    job_action::{JobAction, Step},
};
use crate::{jobs, jobs::ScheduleSpec};

pub struct ScheduleTool;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// add makes a new one; list shows all; the rest need id
    action: JobAction,
    /// Number of an existing job
    id: Option<String>,
    #[serde(flatten)]
    spec: ScheduleSpec,
}

impl BuiltInTool for ScheduleTool {
    const NAME: &str = "schedule";
    const EFFECT: Effect = Effect::Stores;
    const SCOPES: &[Scope] = &[Scope::Chat];
    const IS_STRICT: bool = true;
    type Args = Args;

    fn description(&self) -> String {
        r#"Set, list or remove reminders and later tasks. To add one, give at (once) or every (repeating), and say or task. Example: {"action":"add","at":"in 45m","say":"Call the dentist"}"#
            .to_owned()
    }

    fn further_arguments() -> Option<(&'static str, Vec<&'static str>)> {
        Some(("monitoring", vec!["mention"]))
    }

    fn unused(action: &str, key: &str) -> bool {
        job_action::unused(action, key)
    }

    fn implied_action(given: &[&str]) -> Option<&'static str> {
        job_action::implied(given, &[&["at", "every", "cron"], &["say", "task"]])
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let id = match args.action.begin(args.id.as_deref(), args.spec.until.as_deref(), cx).await?
        {
            Step::Done(output) => return Ok(output),
            Step::Save(id) => id,
        };
        let change = jobs::prepare_schedule(&cx.app, cx.requester(), id, &args.spec).await?;
        Ok(Output::from(StoreChange::Job(change)))
    }
}
