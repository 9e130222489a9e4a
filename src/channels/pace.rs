//! Keeps sends within a platform's published limits. A short burst passes at once.

use std::{
    collections::{HashMap, VecDeque},
    sync::Mutex,
    time::Duration,
};

use tokio::time::Instant;

use crate::sync::lock;

/// At most this many sends in any stretch of this many seconds.
#[derive(Clone, Copy)]
pub struct Limit(pub usize, pub u64);

/// No limit looks further back.
const MEMORY: Duration = Duration::from_secs(60);

pub struct Pacer {
    overall: Limit,
    sent: Mutex<Sent>,
}

#[derive(Default)]
struct Sent {
    all: VecDeque<Instant>,
    by_chat: HashMap<i64, VecDeque<Instant>>,
}

impl Pacer {
    pub fn new(per_second: usize) -> Self {
        Self { overall: Limit(per_second, 1), sent: Mutex::default() }
    }

    pub async fn wait(&self, chat: i64, limits: &[Limit]) {
        while let Err(free_at) = self.take(chat, limits, Instant::now()) {
            tokio::time::sleep_until(free_at).await;
        }
    }

    pub fn try_take(&self, chat: i64, limits: &[Limit]) -> bool {
        self.take(chat, limits, Instant::now()).is_ok()
    }

    /// Counts a send at `now`, or says when there will be room for one.
    fn take(&self, chat: i64, limits: &[Limit], now: Instant) -> Result<(), Instant> {
        let Sent { all, by_chat } = &mut *lock(&self.sent);
        let is_recent = |at: &Instant| now.duration_since(*at) < MEMORY;
        by_chat.retain(|_, sends| sends.back().is_some_and(is_recent));
        let own = by_chat.entry(chat).or_default();
        let free_at = |sends: &VecDeque<Instant>, Limit(count, seconds): Limit| {
            Some(*sends.get(sends.len().checked_sub(count)?)? + Duration::from_secs(seconds))
        };
        let waits =
            limits.iter().map(|limit| free_at(own, *limit)).chain([free_at(all, self.overall)]);
        if let Some(later) = waits.flatten().max().filter(|at| *at > now) {
            return Err(later);
        }
        for sends in [all, own] {
            sends.push_back(now);
            sends.drain(..sends.partition_point(|at| !is_recent(at)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_then_each_limit_holds() {
        let pacer = Pacer::new(4);
        let start = Instant::now();
        let after = |seconds| start + Duration::from_secs(seconds);
        let limits = [Limit(3, 3), Limit(4, 60)];
        for _ in 0..3 {
            assert_eq!(pacer.take(1, &limits, start), Ok(()));
        }
        assert_eq!(pacer.take(1, &limits, start), Err(after(3)));
        assert_eq!(pacer.take(2, &limits, start), Ok(()));
        assert_eq!(pacer.take(3, &limits, start), Err(after(1)));
        assert_eq!(pacer.take(1, &limits, after(3)), Ok(()));
        assert_eq!(pacer.take(1, &limits, after(10)), Err(after(60)));
    }
}
