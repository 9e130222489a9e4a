//! Whose page is rendered next.

use std::{
    collections::VecDeque,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::PAGES_AT_ONCE;
use crate::sync::lock;

/// For all members together.
const MEMBERS_PAGES: usize = 30;
const HOUR: Duration = Duration::from_secs(3600);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Queue {
    places: Semaphore,
    /// Members never have every place.
    members_place: Semaphore,
    members_visits: Mutex<VecDeque<Instant>>,
}

/// It is given up when dropped.
pub struct Place<'a> {
    _of_all: SemaphorePermit<'a>,
    _of_members: Option<SemaphorePermit<'a>>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            places: Semaphore::new(PAGES_AT_ONCE),
            members_place: Semaphore::new(1),
            members_visits: Mutex::default(),
        }
    }
}

impl Queue {
    pub async fn enter(&self, is_members: bool) -> Result<Place<'_>> {
        let wait = async {
            let mut _of_members = None;
            if is_members {
                self.count_members_visit(Instant::now())?;
                _of_members = Some(self.members_place.acquire().await?);
            }
            Ok(Place { _of_all: self.places.acquire().await?, _of_members })
        };
        let busy =
            || format!("the browser was busy with other pages for {} s", LONGEST_WAIT.as_secs());
        timeout(LONGEST_WAIT, wait).await.ok().with_context(busy)?
    }

    fn count_members_visit(&self, now: Instant) -> Result<()> {
        let mut visits = lock(&self.members_visits);
        visits.retain(|at| now - *at < HOUR);
        ensure!(
            visits.len() < MEMBERS_PAGES,
            "members share {MEMBERS_PAGES} pages an hour in the browser, and those are used up; try later, or check less often"
        );
        visits.push_back(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn members_have_one_place_and_a_quota_that_comes_back() {
        let queue = Queue::default();
        let places = [true, true, false, false].map(|it| queue.enter(it).now_or_never());
        assert_eq!(places.each_ref().map(Option::is_some), [true, false, true, false]);
        let now = Instant::now();
        let granted = (0..100).filter(|_| queue.count_members_visit(now).is_ok()).count();
        assert_eq!(granted, MEMBERS_PAGES - 2);
        assert!(queue.count_members_visit(now + HOUR).is_ok());
    }
}
