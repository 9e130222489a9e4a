//! Parses untrusted documents in a child, where a stack overflow, an endless loop or a huge
//! allocation ends only that child.

use std::{
    pin::pin,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use rustix::{
    process::{Resource, Rlimit, getrlimit, setrlimit},
    time::{ClockId, clock_gettime},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::Semaphore, time::timeout};

use super::parser::{Parser, read_frame, write_frame};
use crate::{
    capacity,
    capacity::{Class, Room, Workload},
};

const MEMORY: u64 = 2 << 30;
/// A child that has read more than this, or for longer, may have grown, and is not used again.
const SMALL: usize = 2 << 20;
const QUICK: Duration = Duration::from_secs(1);

/// A frequent job waits this long for each one ahead of it to free its child, rather than start
/// another.
const BRIEFLY: Duration = Duration::from_millis(50);

const DAMAGED: &str = "it is damaged, too large or too deeply nested to read";

static TURN: Semaphore = Semaphore::const_new(1);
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
    #[error("{0:#}")]
    Fault(anyhow::Error),
    #[error("{0}")]
    Failed(String),
}

/// A parsing job. The command line routes `NAME` to [`serve`].
pub trait Isolated: Serialize + DeserializeOwned {
    const NAME: &str;
    /// Whether such jobs come in numbers, so that a child should wait for the next.
    const IS_FREQUENT: bool = false;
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
    let turn = match workload.class {
        _ if !J::IS_FREQUENT => None,
        Class::Check => Some(TURN.acquire().await),
        // A person waits this long in all, however many checks are ahead.
        Class::Person => timeout(BRIEFLY, TURN.acquire()).await.ok(),
        Class::Background | Class::SlowCheck => None,
    };
    let start = || anyhow::Ok((Parser::get(J::NAME)?, serde_json::to_vec(job)?));
    let (mut parser, request) =
        start().context("cannot start the parser").map_err(ParseError::Fault)?;
    let began = Instant::now();
    let asking = timeout(Duration::from_secs(job.seconds()), parser.ask(&request, document));
    let (answer, _turn) = holding_briefly(turn, asking).await;
    let failed = |why: &str| ParseError::Failed(why.to_owned());
    let answer = match answer {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) => match parser.fault().await {
            Some(cause) => return Err(ParseError::Fault(anyhow!(cause))),
            None => return Err(failed(DAMAGED)),
        },
        Err(_) => return Err(failed(&format!("reading it took more than {} s", job.seconds()))),
    };
    if J::IS_FREQUENT && document.len() <= SMALL && began.elapsed() <= QUICK {
        parser.keep();
    }
    let read = || serde_json::from_slice::<Result<J::Output, String>>(&answer);
    let read = capacity::off_thread_if_large(answer.len(), read).map_err(|_| failed(DAMAGED))?;
    read.map_err(ParseError::Failed)
}

/// Drops `turn` if the work takes long, and otherwise gives it back with the outcome.
async fn holding_briefly<T, O>(turn: T, work: impl Future<Output = O>) -> (O, Option<T>) {
    let mut work = pin!(work);
    if let Ok(outcome) = timeout(BRIEFLY, &mut work).await {
        return (outcome, Some(turn));
    }
    drop(turn);
    (work.await, None)
}

/// The child's side of [`isolated`].
pub fn serve<J: Isolated>() -> Result<()> {
    for (resource, most) in [(Resource::As, MEMORY), (Resource::Core, 0)] {
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    // glibc would give a tree's memory back after each document, and fault it in for the next.
    #[cfg(target_env = "gnu")]
    if J::IS_FREQUENT {
        // SAFETY: it only sets limits, and no other thread exists.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
        }
    }
    while let Some(request) = read_frame()? {
        let job: J = serde_json::from_slice(&request)?;
        // The processor limit also ends a child whose gateway was killed.
        let used = clock_gettime(ClockId::ProcessCPUTime).tv_sec.unsigned_abs();
        let limit = Rlimit { current: Some(used + job.seconds() + 2), ..getrlimit(Resource::Cpu) };
        let _ = setrlimit(Resource::Cpu, limit);
        let answer = job.run(read_frame()?.context("the document is missing")?);
        write_frame(&serde_json::to_vec(&answer.map_err(|error| format!("{error:#}")))?)?;
    }
    Ok(())
}
