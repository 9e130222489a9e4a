//! A limit on how much runs at once, shared fairly.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sync::KeyedSemaphore;

/// A tenant queues for the room only as often as it may have places, so a tenant with a long
/// backlog is never far ahead of a newcomer.
pub struct Room {
    all: Arc<Semaphore>,
    each: KeyedSemaphore<u64>,
}

/// It is given up when dropped.
pub struct Place {
    _of_all: Option<OwnedSemaphorePermit>,
    _of_tenant: Option<OwnedSemaphorePermit>,
}

impl Room {
    pub fn new(places: usize, for_each_tenant: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(places)), each: KeyedSemaphore::new(for_each_tenant) }
    }

    pub async fn enter(&self, tenant: u64) -> Place {
        // Acquiring fails only on a closed semaphore, and these are never closed.
        let _of_tenant = self.each.of(tenant).acquire_owned().await.ok();
        let _of_all = self.all.clone().acquire_owned().await.ok();
        Place { _of_all, _of_tenant }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn one_tenants_backlog_leaves_room_for_another() {
        let room = Room::new(3, 2);
        let mut backlog: Vec<_> = (0..100).map(|_| Box::pin(room.enter(1))).collect();
        let places: Vec<Place> = backlog.iter_mut().filter_map(FutureExt::now_or_never).collect();
        assert_eq!(places.len(), 2);
        let last = room.enter(2).now_or_never();
        assert!(last.is_some() && room.enter(3).now_or_never().is_none());
    }
}
