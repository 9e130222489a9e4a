use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    BuiltInTool, Context, Effect, Output, Scope, StoreChange, ToolResult, job_action,
    job_action::{JobAction, Step},
};
use crate::{
    jobs,
    jobs::{Actor, prose},
    sandbox::{self, Picture},
    time,
    time::Period,
    watches::{Options, WatchSpec},
};

pub struct WatchTool;

/// The same tool as a task has it, which can only read.
pub struct WatchReports;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Add,
    Update,
    List,
    Remove,
    Pause,
    Resume,
    Run,
    History,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// add makes a new one; list shows all; history gives uptime; the rest need id
    action: Action,
    /// Number of an existing job, or a tag
    id: Option<String>,
    /// For history: "7d", "last month"; default "30d"
    period: Option<String>,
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
        r#"Keep checking a url or a command, and tell the user of news. Adding shows what it sees; refine with update. Example: {"action":"add","url":"https://club.test","when":"slower","value":"3s"}"#
            .to_owned()
    }

    fn further_arguments() -> Option<(&'static str, Vec<&'static str>)> {
        Some((
            "monitoring",
            [Options::on_request(), vec!["mention", "timezone", "period"]].concat(),
        ))
    }

    fn unused(action: &str, key: &str) -> bool {
        if key == "period" { action != "history" } else { job_action::unused(action, key) }
    }

    fn implied_action(given: &[&str]) -> Option<&'static str> {
        job_action::implied(given, &[&["url", "command", "search"]])
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let action = match args.action {
            Action::History => return history(args.id, args.period, cx).await,
            Action::Add => JobAction::Add,
            Action::Update => JobAction::Update,
            Action::List => JobAction::List,
            Action::Remove => JobAction::Remove,
            Action::Pause => JobAction::Pause,
            Action::Resume => JobAction::Resume,
            Action::Run => JobAction::Run,
        };
        let id = match action.begin(args.id.as_deref(), args.spec.until.as_deref(), cx).await? {
            Step::Done(output) => return Ok(output),
            Step::Save(id) => id,
        };
        let change = jobs::prepare_watch(&cx.app, cx.requester(), id, &args.spec).await;
        if let Err(error) = &change
            && let Some(picture) = error.screenshot()
        {
            let picture = sandbox::isolated(&Picture, picture, cx.workload()).await?;
            return Ok(Output::Pictures(
                format!("Error: {error}\nThe page then looked like this:"),
                vec![picture],
            ));
        }
        Ok(Output::from(StoreChange::Job(change?)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Report {
    List,
    History,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReportArgs {
    /// list shows how each stands now; history gives uptime, incidents and values
    action: Report,
    /// Number of one watch, or a tag; default all
    id: Option<String>,
    /// For history: "7d", "last month"; default "30d"
    period: Option<String>,
}

impl BuiltInTool for WatchReports {
    const NAME: &str = WatchTool::NAME;
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[Scope] = &[Scope::Task];
    const IS_STRICT: bool = true;
    type Args = ReportArgs;

    fn description(&self) -> String {
        "Report on the user's watches. A task cannot add or change one.".to_owned()
    }

    fn unused(action: &str, key: &str) -> bool {
        key == "period" && action == "list"
    }

    async fn run(&self, args: ReportArgs, cx: &Context) -> ToolResult {
        if let Report::History = args.action {
            return history(args.id, args.period, cx).await;
        }
        // A job in full would show its secret address to a turn that reads pages unattended.
        let actor = Actor::InChat(&cx.origin);
        let views =
            jobs::watches(&mut cx.app.store.read().await?, actor, args.id.as_deref()).await?;
        Ok(prose::list(&views, actor).into())
    }
}

async fn history(what: Option<String>, period: Option<String>, cx: &Context) -> ToolResult {
    let now = time::now();
    let zone = cx.app.config().zone_of(&cx.origin.chat);
    let period = period.map_or(Ok(Period::usual(now)), |text| Period::read(&text, now, zone))?;
    let mut db = cx.app.store.read_at_length().await?;
    let watches = jobs::watches(&mut db, Actor::InChat(&cx.origin), what.as_deref()).await?;
    let all = jobs::histories(&mut db, watches, &period, jobs::Values::Wanted).await?;
    Ok(prose::report(&all, &period, prose::Reader::Model).into())
}
