//! Locks and limits for work that runs at the same time.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use tokio::sync::Semaphore;

/// A panic elsewhere must not spread through a lock: every guarded value is valid at each step.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A semaphore for each key. One exists only while it is held or waited for.
pub struct KeyedSemaphore<K> {
    permits: usize,
    semaphores: Mutex<BTreeMap<K, Weak<Semaphore>>>,
}

impl<K: Ord> KeyedSemaphore<K> {
    pub const fn new(permits: usize) -> Self {
        Self { permits, semaphores: Mutex::new(BTreeMap::new()) }
    }

    pub fn of(&self, key: K) -> Arc<Semaphore> {
        let mut semaphores = lock(&self.semaphores);
        semaphores.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
            let semaphore = Arc::new(Semaphore::new(self.permits));
            semaphores.insert(key, Arc::downgrade(&semaphore));
            semaphore
        })
    }
}
