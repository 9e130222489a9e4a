//! When a check that is due may begin.
//!
//! Requests, commands and rendered pages queue apart. Of the first two, watches that were slow last
//! time queue apart from the rest. Only a few checks of a queue are getting under way at once, since
//! that is what costs CPU. One that then waits for its answer makes way for the next.

use std::{
    collections::BTreeSet,
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::sources::{Cost, Source};
use crate::{
    browser,
    capacity::{Class, Place, Room, Workload, descriptors},
    domain::{Job, JobId},
    failpoints,
    sync::lock,
    time,
    time::MINUTE,
};

const FOR_EACH_HOST: usize = 4;
const REQUEST_STARTS_IN: Duration = Duration::from_millis(250);
const COMMAND_STARTS_IN: Duration = Duration::from_secs(1);

static REQUESTS: LazyLock<Queue> =
    LazyLock::new(|| Queue::new(descriptors::for_checks(), 64, REQUEST_STARTS_IN));
static SLOW_REQUESTS: LazyLock<Queue> =
    LazyLock::new(|| Queue::new(descriptors::for_slow_checks(), 16, REQUEST_STARTS_IN));
static COMMANDS: LazyLock<Queue> = LazyLock::new(|| Queue::new(64, 8, COMMAND_STARTS_IN));
static SLOW_COMMANDS: LazyLock<Queue> = LazyLock::new(|| Queue::new(16, 4, COMMAND_STARTS_IN));
/// No more wait at the browser than it has places, so a person's page is never far back.
static PAGES: LazyLock<Queue> =
    LazyLock::new(|| Queue::new(browser::PAGES_AT_ONCE, browser::PAGES_AT_ONCE, COMMAND_STARTS_IN));

struct Queue {
    room: Room,
    starting: Semaphore,
    starts_in: Duration,
}

impl Queue {
    fn new(at_once: usize, starting: usize, starts_in: Duration) -> Self {
        let room = Room::new(at_once, FOR_EACH_HOST);
        Self { room, starting: Semaphore::new(starting), starts_in }
    }
}

/// What a watch's check is counted against: its host, or else the watch itself.
pub fn workload(job: JobId, source: &Source, was_slow: bool) -> Workload {
    let class = if was_slow { Class::SlowCheck } else { Class::Check };
    match source.traits().target {
        Some(target) => Workload::new(class, target),
        None => Workload::new(class, job),
    }
}

/// Leave to make one check.
#[derive(Default)]
pub struct Turn {
    _place: Option<Place>,
    starting: Option<SemaphorePermit<'static>>,
    starts_in: Duration,
}

/// An alarm for a missed heartbeat costs nothing, and so never waits.
pub async fn wait_for_turn(job: &Job, cost: Cost, workload: Workload) -> Turn {
    let queue: &'static Queue = match (cost, workload.class) {
        (Cost::Nothing, _) => return Turn::default(),
        (Cost::Request, Class::SlowCheck) | (Cost::Quota, _) => &SLOW_REQUESTS,
        (Cost::Request, _) => &REQUESTS,
        (Cost::Browser, _) => &PAGES,
        (Cost::Process, Class::SlowCheck) => &SLOW_COMMANDS,
        (Cost::Process, _) => &COMMANDS,
    };
    let _waiting = Waiting::begin(job);
    let place = queue.room.enter(workload.tenant).await;
    let starting = queue.starting.acquire().await.ok();
    Turn { _place: Some(place), starting, starts_in: queue.starts_in }
}

/// The checks that are waiting, by the time at which each is late.
static WAITING: Mutex<BTreeSet<(Instant, JobId)>> = Mutex::new(BTreeSet::new());

struct Waiting((Instant, JobId));

impl Waiting {
    fn begin(job: &Job) -> Self {
        let patience = time::to_std(job.interval(time::now()).clamp(MINUTE, 10 * MINUTE));
        let entry = (Instant::now() + failpoints::timeout("LATE", patience), job.id);
        lock(&WAITING).insert(entry);
        Self(entry)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        lock(&WAITING).remove(&self.0);
    }
}

/// The watches whose checks have waited too long for their turn, the longest first.
pub fn late_checks() -> Vec<JobId> {
    let now = Instant::now();
    lock(&WAITING).iter().take_while(|(late_at, _)| *late_at <= now).map(|(_, job)| *job).collect()
}

impl Turn {
    pub async fn run<T>(mut self, check: impl Future<Output = T>) -> T {
        let mut check = std::pin::pin!(check);
        if let Ok(done) = tokio::time::timeout(self.starts_in, &mut check).await {
            return done;
        }
        self.starting = None;
        check.await
    }
}
