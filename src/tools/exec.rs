use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Output, StoreChange, ToolResult};
use crate::{
    access,
    access::Permission,
    domain::Process,
    errors::ensure,
    sandbox::{Exit, Ran, Shell},
};

const USUAL_SECONDS: u64 = 120;
const MOST_SECONDS: u64 = 3600;
const USUAL_BACKGROUND_SECONDS: u64 = 24 * 3600;
const MOST_BACKGROUND_SECONDS: u64 = 30 * 24 * 3600;
const LEFTOVERS: &str = "[What it left running was killed. To keep something running, start it \
    with background: true]";

pub struct Exec;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The command line
    command: String,
    /// Seconds, default 120
    timeout: Option<u64>,
    /// Reset directory and variables first
    restart: Option<bool>,
    /// Outside the sandbox; the owner is asked
    host: Option<bool>,
    /// Keep it running; its end wakes you
    background: Option<bool>,
}

impl BuiltInTool for Exec {
    const NAME: &str = "exec";
    const EFFECT: Effect = Effect::World;
    const OWNERS_ONLY: bool = true;
    type Args = Args;

    fn description(&self) -> String {
        format!(
            "Run a command with {} on {}, sandboxed to the workspace, with network and no \
             input. Directory and exported variables persist. Its disks and processes are not the \
             host's.",
            Shell::program(),
            system()
        )
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let is_background = args.background == Some(true);
        let (usual, most) = if is_background {
            (USUAL_BACKGROUND_SECONDS, MOST_BACKGROUND_SECONDS)
        } else {
            (USUAL_SECONDS, MOST_SECONDS)
        };
        let seconds = args.timeout.filter(|seconds| *seconds > 0).unwrap_or(usual);
        ensure!(seconds <= most, "timeout is in seconds, and at most {most}");
        let on_host = args.host == Some(true);
        let shell =
            access::shell(&cx.app, &cx.origin, on_host, Duration::from_secs(seconds)).await?;
        let commands = [args.command.as_str()];
        if let Some(question) = cx
            .requester()
            .question_about(&cx.app.store, &shell, &commands, Permission::Once, "")
            .await?
        {
            return Err(question.into());
        }
        // An approved command means exactly what it says, whatever earlier ones exported.
        let is_fresh = shell.needs_an_owners_word();
        let before = cx.app.store.read().await?.shell_state(cx.conversation).await?;
        let start = if is_fresh || args.restart == Some(true) { "" } else { &before };
        if is_background {
            ensure!(!args.command.trim().is_empty(), "give the command that is to run");
            Shell::check_script(&args.command)?;
            let state = start.to_owned();
            let process =
                Process { command: args.command, state, seconds, on_host, is_approved: is_fresh };
            return Ok(Output::from(StoreChange::Start(process)));
        }
        let ran = shell.run(&args.command, start).await?;
        let after = ran.state.as_ref().map_or(start, |state| &state.script);
        if !is_fresh && after != before {
            let keep = || async {
                let mut tx = cx.app.store.write().await?;
                tx.set_shell_state(cx.conversation, after).await?;
                tx.commit().await
            };
            cx.app.until_stored(keep).await?;
        }
        Ok(report(&ran, seconds, !is_fresh).into())
    }
}

fn report(ran: &Ran, seconds: u64, keeps_its_state: bool) -> String {
    let Ran { stdout, stderr, exit, state, has_leftovers, .. } = ran;
    let mut lines = vec![stdout.trim_end().to_owned()];
    if !stderr.trim().is_empty() {
        lines.push(format!("[stderr]\n{}", stderr.trim_end()));
    }
    lines.push(match exit {
        Exit::Code(code) => format!("[exit code {code}]"),
        Exit::TimedOut => format!("[timed out after {seconds} s and was killed]"),
    });
    if *has_leftovers {
        lines.push(LEFTOVERS.to_owned());
    }
    if let Some(state) = state.as_ref().filter(|_| keeps_its_state) {
        match &state.folder {
            Some(folder) => lines.push(format!("[The shell is now in {folder}]")),
            None if state.has_moved || *has_leftovers => {
                lines.push("[The shell is now in the workspace's top folder]".to_owned());
            }
            None => {}
        }
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

fn system() -> String {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    name.map_or(std::env::consts::OS, |name| name.trim_matches('"')).to_owned()
}
