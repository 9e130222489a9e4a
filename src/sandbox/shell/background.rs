//! A command whose output goes to a file as it comes.

use std::{io, process::Stdio};

use anyhow::{Context, Result};
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
};

use super::{Exit, LEFTOVERS, Shell, WIND_DOWN};
use crate::config::redact;

/// Restores the state in `$1` and runs `$2`. It waits for what that starts with `&`, so that such a
/// server is not killed at once.
const WRAPPER: &str = r#"eval "$1" 2>/dev/null; cd "$PWD" 2>/dev/null; exec 2>&1; trap wait EXIT
eval "set --;$2""#;
const LARGEST_LOG: usize = 10 << 20;
const STARTED_AFRESH: &str = "[The log reached 10 MB, so what came before this is dropped]\n";
/// Output is written in whole lines, so that no secret is cut in two before it is blanked.
const LONGEST_LINE: usize = 64 << 10;

impl Shell {
    /// Like [`Shell::run`], with both streams written to `log`.
    pub async fn run_into(&self, script: &str, state: &str, log: std::fs::File) -> Result<Exit> {
        let mut command = self.command(&["-c", WRAPPER, "sh", state, script]).await?;
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start the command")?;
        let lifeline = child.stdin.take();
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
        // Only the sandbox writes to the standard error, and only when it fails or ends.
        let mut copying = std::pin::pin!(self.copy(stdout.chain(stderr), File::from_std(log)));
        let mut exited = std::pin::pin!(tokio::time::timeout(self.timeout, child.wait()));
        let ended = tokio::select! {
            ended = &mut exited => {
                drop(lifeline);
                tokio::time::timeout(WIND_DOWN, copying).await.unwrap_or(Ok(())).map(|()| ended)
            }
            copied = &mut copying => match copied {
                Ok(()) => Ok(exited.await),
                Err(error) => Err(error),
            },
        };
        Ok(match ended.context("its log cannot be written, so it was killed")? {
            Ok(status) => Exit::Code(status?.code().unwrap_or(-1)),
            Err(_) => Exit::TimedOut,
        })
    }

    async fn copy(&self, mut output: impl AsyncRead + Unpin, mut log: File) -> io::Result<()> {
        let mut waiting = Vec::with_capacity(LONGEST_LINE);
        let mut size = 0;
        loop {
            let has_ended = output.read_buf(&mut waiting).await? == 0;
            let whole = match waiting.iter().rposition(|byte| b"\r\n".contains(byte)) {
                _ if has_ended => waiting.len(),
                Some(end) => end + 1,
                None if waiting.len() >= LONGEST_LINE => waiting.len(),
                None => continue,
            };
            let lines = String::from_utf8_lossy(&waiting[..whole]).replace(LEFTOVERS, "");
            let mut lines = redact(&self.config.exec.env.blank(lines));
            waiting.drain(..whole);
            size += lines.len();
            if size > LARGEST_LOG {
                log.set_len(0).await?;
                lines.insert_str(0, STARTED_AFRESH);
                size = lines.len();
            }
            log.write_all(lines.as_bytes()).await?;
            log.flush().await?;
            if has_ended {
                return Ok(());
            }
        }
    }
}
