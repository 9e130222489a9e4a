//! A child that parses documents, the frames that it exchanges, and the children that wait for more.

use std::{
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    process::Stdio,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStdin, ChildStdout},
    time::{sleep, timeout},
};

use crate::{failpoints, sync::lock};

const MOST_OUTPUT: u64 = 64 << 20;
/// The parser that worked last waits this long for another document, so that a watch which is
/// checked each minute finds it there.
const PATIENCE: Duration = Duration::from_secs(70);
/// The others wait this long, or up to twice as long.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
const MOST_WAITING: usize = 4;

const NEVER_RAN: &str = "cannot start the parser: Lapwing cannot run its own program again; start \
    it directly, and not through a loader or an emulator that the kernel does not know of";
const KILLED: &str = "the parser was killed from outside; see whether this machine lacks memory";

/// Each with the time since which it has waited, the longest wait first.
static WAITING: Mutex<Vec<(Parser, Instant)>> = Mutex::new(Vec::new());
static IS_SWEEPING: AtomicBool = AtomicBool::new(false);

/// Dropping it kills the child.
pub struct Parser {
    kind: &'static str,
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
}

impl Parser {
    /// One that is waiting, or else a new one.
    pub fn get(kind: &'static str) -> Result<Self> {
        let mut waiting = lock(&WAITING);
        waiting.retain_mut(|(parser, _)| matches!(parser.child.try_wait(), Ok(None)));
        if let Some(at) = waiting.iter().rposition(|(parser, _)| parser.kind == kind) {
            return Ok(waiting.remove(at).0);
        }
        drop(waiting);
        let mut command = super::helper("parse")?;
        command.arg(kind).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        // With room for a whole page, the two processes need not take turns. It works without, too.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&input, 512 << 10);
        Ok(Self { kind, child, input, output })
    }

    pub async fn ask(&mut self, job: &[u8], document: &[u8]) -> Result<Vec<u8>> {
        let head = [&length_of(job), job, &length_of(document)].concat();
        self.input.write_all(&head).await?;
        self.input.write_all(document).await?;
        let length = self.output.read_u64_le().await?;
        ensure!(length <= MOST_OUTPUT, "its answer is too large");
        let mut answer = vec![0; length as usize];
        self.output.read_exact(&mut answer).await?;
        Ok(answer)
    }

    /// After a failure: its cause, if that lies with this machine and not with the document.
    pub async fn fault(mut self) -> Option<&'static str> {
        let status = timeout(Duration::from_secs(1), self.child.wait()).await.ok()?.ok()?;
        match (status.code(), status.signal()) {
            (Some(127), _) => Some(NEVER_RAN),
            // The child's own limits end it with other signals.
            (_, Some(libc::SIGKILL | libc::SIGTERM)) => Some(KILLED),
            _ => None,
        }
    }

    /// Keeps it for the next document, if that comes soon.
    pub fn keep(self) {
        let mut waiting = lock(&WAITING);
        if waiting.len() < MOST_WAITING {
            waiting.push((self, Instant::now()));
            if !IS_SWEEPING.swap(true, Ordering::Relaxed) {
                tokio::spawn(sweep());
            }
        }
    }
}

/// Ends the parsers that have waited for long enough, until none waits.
async fn sweep() {
    let patience = failpoints::timeout("PARSER_IDLE", PATIENCE);
    loop {
        sleep(SHORT_PATIENCE).await;
        let mut waiting = lock(&WAITING);
        let last = waiting.pop().filter(|(_, since)| since.elapsed() < patience);
        waiting.retain(|(_, since)| since.elapsed() < SHORT_PATIENCE);
        waiting.extend(last);
        if waiting.is_empty() {
            return IS_SWEEPING.store(false, Ordering::Relaxed);
        }
    }
}

fn length_of(frame: &[u8]) -> [u8; 8] {
    (frame.len() as u64).to_le_bytes()
}

/// In the child. `None` once the gateway has hung up.
pub fn read_frame() -> Result<Option<Vec<u8>>> {
    let mut input = io::stdin().lock();
    let mut length = [0; 8];
    match input.read_exact(&mut length) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        read => read?,
    }
    let mut frame = vec![0; u64::from_le_bytes(length).try_into()?];
    input.read_exact(&mut frame)?;
    Ok(Some(frame))
}

/// In the child.
pub fn write_frame(frame: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&[&length_of(frame), frame].concat())?;
    Ok(output.flush()?)
}
