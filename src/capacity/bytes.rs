//! The memory that bodies in flight share.
//!
//! A body takes from its class's budget as it grows. If all were to wait for more, none would end,
//! so a few at a time may overdraw, each up to its own limit. A large body always does, which
//! leaves the budget to ordinary pages.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Class, Place, Room, Workload};

/// A body of this size never waits.
const FREE: usize = 64 << 10;
const BUDGET: usize = 8 << 20;
const LARGE: usize = 1 << 20;
const OVERDRAFTS: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

struct Budget {
    bytes: Semaphore,
    overdrafts: Room,
}

static BUDGETS: LazyLock<[Budget; Class::COUNT]> = LazyLock::new(|| {
    std::array::from_fn(|_| Budget {
        bytes: Semaphore::new(BUDGET),
        overdrafts: Room::new(OVERDRAFTS, 1),
    })
});

#[derive(Debug, thiserror::Error)]
#[error("other large downloads left no memory for it within {} s", LONGEST_WAIT.as_secs())]
pub struct NoRoom;

/// The right to hold one body in memory, until it is dropped.
pub struct Lease {
    workload: Workload,
    size: usize,
    taken: Vec<SemaphorePermit<'static>>,
    overdraft: Option<Place>,
    waited: Duration,
}

impl Lease {
    pub fn new(workload: Workload) -> Self {
        Self { workload, size: 0, taken: Vec::new(), overdraft: None, waited: Duration::ZERO }
    }

    /// Waits until there is room for `bytes` more.
    pub async fn grow(&mut self, bytes: usize) -> Result<(), NoRoom> {
        self.size += bytes;
        let needed = bytes.min(self.size.saturating_sub(FREE));
        if needed == 0 || self.overdraft.is_some() {
            return Ok(());
        }
        let budget = &BUDGETS[self.workload.class as usize];
        let needed = u32::try_from(needed).ok().filter(|_| self.size <= LARGE);
        let take = async {
            let needed = needed?;
            budget.bytes.acquire_many(needed).await.ok()
        };
        let began = Instant::now();
        tokio::select! {
            biased;
            Some(permit) = take => self.taken.push(permit),
            place = budget.overdrafts.enter(self.workload.tenant) => {
                self.overdraft = Some(place);
                self.taken.clear();
            }
            () = tokio::time::sleep(LONGEST_WAIT) => return Err(NoRoom),
        }
        self.waited += began.elapsed();
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Time that is not to be held against the site.
    pub fn waited(&self) -> Duration {
        self.waited
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_budget_stops_only_large_bodies_of_its_own_class() {
        let lease = |class, tenant: u64, bytes| {
            let mut lease = Lease::new(Workload::new(class, tenant));
            lease.grow(bytes).now_or_never().map(|_| lease)
        };
        let fill =
            |bytes| Vec::from_iter((0..20).filter_map(|it| lease(Class::SlowCheck, it, bytes)));
        let mut large = fill(10 * LARGE);
        let ordinary = fill(LARGE);
        assert_eq!([large.len(), ordinary.len()], [OVERDRAFTS, BUDGET / LARGE]);
        assert!(lease(Class::SlowCheck, 21, FREE).is_some());
        assert!(lease(Class::Check, 21, 10 * LARGE).is_some());
        large.pop();
        assert!(lease(Class::SlowCheck, 21, 10 * LARGE).is_some());
    }
}
