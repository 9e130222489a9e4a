//! The memory that bodies in flight share.
//!
//! A body takes from its class's budget as it grows. If all were to wait for more, none would end,
//! so a few at a time may overdraw, each up to its own limit.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Class, Place, Room, Workload};

/// A body of this size never waits.
const FREE: usize = 64 << 10;
const BUDGET: usize = 8 << 20;
const OVERDRAFTS: usize = 3;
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
        let take = async {
            let needed = u32::try_from(needed).ok().filter(|_| needed <= BUDGET)?;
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
        let mut held: Vec<Lease> =
            (0..10).filter_map(|tenant| lease(Class::SlowCheck, tenant, BUDGET)).collect();
        assert_eq!(held.len(), 1 + OVERDRAFTS);
        assert!(lease(Class::SlowCheck, 11, FREE).is_some());
        assert!(lease(Class::Check, 11, BUDGET).is_some());
        held.pop();
        assert!(lease(Class::SlowCheck, 11, BUDGET).is_some());
    }
}
