//! Parses untrusted documents in a short-lived child, where a stack overflow, an endless loop or
//! a huge allocation ends only that child.

use std::{
    io::{self, BufRead, Read, Write},
    process::Stdio,
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    capacity,
    capacity::{Class, Room, Workload},
};

const MEMORY: u64 = 2 << 30;
const MOST_OUTPUT: u64 = 64 << 20;

static PARSERS: LazyLock<[Room; Class::COUNT]> = LazyLock::new(|| {
    Class::ALL.map(|class| match class {
        Class::Person => Room::new(8, 2),
        Class::Check => Room::new(4, 2),
        Class::Background | Class::SlowCheck => Room::new(2, 1),
    })
});

#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// The fault is this machine's.
    #[error("cannot start the parser: {0:#}")]
    NotStarted(anyhow::Error),
    #[error("{0}")]
    Failed(String),
}

/// A parsing job. The command line routes `NAME` to [`serve`].
pub trait Isolated: Serialize + DeserializeOwned {
    const NAME: &str;
    type Output: Serialize + DeserializeOwned;

    fn seconds(&self) -> u64 {
        9
    }

    fn run(self, document: Vec<u8>) -> Result<Self::Output>;
}

pub async fn isolated<J: Isolated>(
    job: &J,
    document: &[u8],
    workload: Workload,
) -> Result<J::Output, ParseError> {
    let _place = PARSERS[workload.class as usize].enter(workload.tenant).await;
    let start = async {
        let mut command = super::helper("parse")?;
        command.arg(J::NAME).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        anyhow::Ok((child, pipes, format!("{}\n", serde_json::to_string(job)?)))
    };
    let (_child, (mut input, output), request) = start.await.map_err(ParseError::NotStarted)?;
    let exchange = async move {
        input.write_all(request.as_bytes()).await?;
        input.write_all(document).await?;
        drop(input);
        let mut answer = Vec::new();
        output.take(MOST_OUTPUT).read_to_end(&mut answer).await?;
        let read = || serde_json::from_slice::<Result<J::Output, String>>(&answer);
        anyhow::Ok(capacity::off_thread_if_large(answer.len(), read)?)
    };
    match tokio::time::timeout(Duration::from_secs(job.seconds()), exchange).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) => Err("it is damaged, too large or too deeply nested to read".to_owned()),
        Err(_) => Err(format!("reading it took more than {} s", job.seconds())),
    }
    .map_err(ParseError::Failed)
}

/// The child's side of [`isolated`].
pub fn serve<J: Isolated>() -> Result<()> {
    let mut input = io::stdin().lock();
    let mut request = String::new();
    let mut document = Vec::new();
    input.read_line(&mut request)?;
    let job: J = serde_json::from_str(&request)?;
    // The processor limit also ends a child whose gateway was killed.
    for (resource, most) in
        [(Resource::Cpu, job.seconds() + 1), (Resource::As, MEMORY), (Resource::Core, 0)]
    {
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    input.read_to_end(&mut document)?;
    let answer = job.run(document);
    let answer = serde_json::to_vec(&answer.map_err(|error| format!("{error:#}")))?;
    let mut output = io::stdout().lock();
    output.write_all(&answer)?;
    Ok(output.flush()?)
}
