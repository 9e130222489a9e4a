use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Effect, Output, Tool};
use crate::sandbox::{Exit, Ran, Shell};

const USUAL_SECONDS: u64 = 120;
const MOST_SECONDS: u64 = 3600;

pub struct Exec;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    /// Seconds, default 120
    timeout: Option<u64>,
}

impl Tool for Exec {
    const NAME: &str = "exec";
    const EFFECT: Effect = Effect::World;
    const OWNERS_ONLY: bool = true;
    type Args = Args;

    fn description(&self) -> String {
        format!(
            "Run a command with {} on {}, in the workspace. It gets no input, and whatever it \
             leaves running is killed.",
            Shell::program(),
            std::env::consts::OS
        )
    }

    async fn run(&self, args: Args, cx: &Context) -> Result<Output> {
        let seconds = args.timeout.filter(|seconds| *seconds > 0).unwrap_or(USUAL_SECONDS);
        ensure!(seconds <= MOST_SECONDS, "timeout is in seconds, and at most {MOST_SECONDS}");
        let shell = Shell { workspace: &cx.workspace()?, timeout: Duration::from_secs(seconds) };
        let Ran { stdout, stderr, exit } = shell.run(&args.command).await?;
        let stderr = if stderr.trim().is_empty() { stderr } else { format!("[stderr]\n{stderr}") };
        let end = match exit {
            Exit::Code(code) => format!("[exit code {code}]"),
            Exit::TimedOut => format!("[timed out after {seconds} s and was killed]"),
        };
        let parts = [stdout.trim_end(), stderr.trim_end(), &end];
        Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n").into())
    }
}
