//! Running one shell command, with a deadline and a cap on what it prints.

use std::{collections::VecDeque, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Workspace;
use crate::text;

/// Bytes kept from each end of each stream.
const KEPT: usize = 512 << 10;
/// How long the supervisor gets to end the command's processes and close its output.
const WIND_DOWN: Duration = Duration::from_secs(2);
/// Nothing else of the gateway's environment reaches a command.
const INHERITED: [&str; 4] = ["PATH", "LANG", "LC_ALL", "TZ"];

pub struct Shell<'a> {
    pub workspace: &'a Workspace,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    TimedOut,
}

pub struct Ran {
    pub stdout: String,
    pub stderr: String,
    pub exit: Exit,
}

impl Shell<'_> {
    pub fn program() -> &'static str {
        ["/bin/bash", "/usr/bin/bash"]
            .into_iter()
            .find(|at| Path::new(at).exists())
            .unwrap_or("/bin/sh")
    }

    /// Dropping the future kills the command and everything that it started.
    pub async fn run(&self, script: &str) -> Result<Ran> {
        let mut command = super::helper("supervise")?;
        command
            .args(["--", Self::program(), "-c", script])
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("HOME", self.workspace.path())
            .current_dir(self.workspace.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start the command")?;
        let lifeline = child.stdin.take();
        let pipes = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
        let (mut stdout, mut stderr) = (Capture::default(), Capture::default());
        let exit = {
            let reading = async { tokio::join!(stdout.read(pipes.0), stderr.read(pipes.1)) };
            let mut reading = std::pin::pin!(futures_util::future::maybe_done(reading));
            let mut ending = std::pin::pin!(tokio::time::timeout(self.timeout, child.wait()));
            let ended = tokio::select! {
                ended = &mut ending => ended,
                () = &mut reading => ending.await,
            };
            drop(lifeline);
            let _ = tokio::time::timeout(WIND_DOWN, reading).await;
            match ended {
                Ok(status) => Exit::Code(status?.code().unwrap_or(-1)),
                Err(_) => Exit::TimedOut,
            }
        };
        Ok(Ran { stdout: stdout.into_text(), stderr: stderr.into_text(), exit })
    }
}

/// The two ends of a stream of any length.
#[derive(Default)]
struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Capture {
    async fn read(&mut self, mut stream: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 32 << 10];
        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            let (first, rest) = buffer[..length].split_at(length.min(KEPT - self.head.len()));
            self.head.extend(first);
            self.tail.extend(rest);
            let excess = self.tail.len().saturating_sub(KEPT);
            self.tail.drain(..excess);
            self.dropped += excess;
        }
    }

    fn into_text(mut self) -> String {
        if self.dropped == 0 {
            self.head.extend(self.tail);
            return text::decode(&self.head);
        }
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        format!("{}\n[… {} bytes cut …]\n{tail}", text::decode(&self.head), self.dropped)
    }
}
