use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{
    access,
    access::Permission,
    errors::ensure,
    sandbox::{Exit, Jail, Ran, Shell},
};

const USUAL_SECONDS: u64 = 120;
const MOST_SECONDS: u64 = 3600;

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
}

impl BuiltInTool for Exec {
    const NAME: &str = "exec";
    const EFFECT: Effect = Effect::World;
    const OWNERS_ONLY: bool = true;
    type Args = Args;

    fn description(&self) -> String {
        format!(
            "Run a command with {} on {}, sandboxed to the workspace, with network. Directory and \
             exported variables persist. It gets no input; what it leaves running is killed. \
             The sandbox's disks and processes are not the host's.",
            Shell::program(),
            system()
        )
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let seconds = args.timeout.filter(|seconds| *seconds > 0).unwrap_or(USUAL_SECONDS);
        ensure!(seconds <= MOST_SECONDS, "timeout is in seconds, and at most {MOST_SECONDS}");
        let shell = access::shell(
            &cx.app,
            &cx.origin,
            args.host == Some(true),
            Duration::from_secs(seconds),
        )
        .await?;
        let commands = [args.command.as_str()];
        if let Some(question) = cx
            .requester()
            .question_about(&cx.app.store, &shell, &commands, Permission::Once, "")
            .await?
        {
            return Err(question.into());
        }
        // An approved command means exactly what it says, whatever earlier ones exported.
        let is_fresh = matches!(shell.jail, Jail::Host | Jail::Missing);
        let before = cx.app.store.read().await?.shell_state(cx.conversation).await?;
        let start = if is_fresh || args.restart == Some(true) { "" } else { &before };
        let Ran { stdout, stderr, exit, state, .. } = shell.run(&args.command, start).await?;
        let after = state.as_deref().unwrap_or(start);
        if !is_fresh && after != before {
            let keep = || async {
                let mut tx = cx.app.store.write().await?;
                tx.set_shell_state(cx.conversation, after).await?;
                tx.commit().await
            };
            cx.app.until_stored(keep).await?;
        }
        let stderr = if stderr.trim().is_empty() { stderr } else { format!("[stderr]\n{stderr}") };
        let end = match exit {
            Exit::Code(code) => format!("[exit code {code}]"),
            Exit::TimedOut => format!("[timed out after {seconds} s and was killed]"),
        };
        let parts = [stdout.trim_end(), stderr.trim_end(), &end];
        Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n").into())
    }
}

fn system() -> String {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    name.map_or(std::env::consts::OS, |name| name.trim_matches('"')).to_owned()
}
