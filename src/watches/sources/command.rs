//! A shell command's output, or its exit code.

use std::{
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Answer, Content, Cost, Kind, NoAnswer, Request, Traits};
use crate::{
    access,
    config::redact,
    errors::{bail, ensure},
    sandbox::{Exit, Ran},
    text,
    watches::Input,
};

const DEADLINE: Duration = Duration::from_secs(120);
/// From here up, an exit code means that the shell could not run the command, or that it was killed.
const NOT_RUNNABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command(pub String);

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[async_trait]
impl Kind for Command {
    fn traits(&self) -> Traits<'_> {
        Traits { cost: Cost::Process, command: Some(&self.0), ..Traits::of_document("a command") }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let began = Instant::now();
        let ran = run_within(request, &self.0, request.timeout(DEADLINE))
            .await
            .map_err(NoAnswer::NotAllowed)?;
        if let Exit::Code(code @ (NOT_RUNNABLE | NOT_FOUND)) = ran.exit {
            let why = text::head_and_tail(ran.stderr.trim(), 400);
            return Err(NoAnswer::Fault(anyhow!(
                "the command cannot be run (exit code {code})\n{why}"
            )));
        }
        Ok(Answer::new(began.elapsed(), content(ran, request)))
    }
}

/// Runs a watch's check or its fix, as `exec` would.
pub async fn run_command(request: &Request<'_>, command: &str) -> Result<Ran> {
    run_within(request, command, DEADLINE).await
}

async fn run_within(request: &Request<'_>, command: &str, deadline: Duration) -> Result<Ran> {
    let on_host = request.options.host == Some(true);
    let shell = access::shell(request.app, request.origin, on_host, deadline).await?;
    ensure!(
        !access::needs_approval(&request.app.store, &shell, command).await?,
        "its command runs outside the sandbox, and no owner has always allowed it; update the \
         watch to be asked again"
    );
    shell.run(command, "").await
}

fn content(ran: Ran, request: &Request<'_>) -> Result<Content> {
    let both = [ran.stdout.trim_end(), ran.stderr.trim_end()].join("\n");
    // Like grep and diff, many programs report their findings with an exit code other than 0.
    let reads_any_words = request.input == Input::Words && request.options.select.is_none();
    let output = match ran.exit {
        Exit::TimedOut => bail!("the command timed out"),
        Exit::Code(0) if !request.input.is_content() && request.options.expect.is_none() => {
            return Ok(request.nothing_new());
        }
        Exit::Code(0) if !ran.stdout.trim().is_empty() => ran.stdout,
        Exit::Code(0) => both,
        Exit::Code(code) if code < NOT_RUNNABLE && reads_any_words => {
            format!("{both}\n[exit code {code}]")
        }
        Exit::Code(code) => bail!("exit code {code}\n{}", text::head_and_tail(both.trim(), 400)),
    };
    ensure!(!ran.is_cut, "its output is over 1 MB, and cannot be compared whole; narrow it");
    Ok(request.text(redact(&output)))
}
