//! A queue for each key, which exists only while someone is in it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::Semaphore;

use crate::sync::lock;

pub struct Lines<K> {
    at_once: usize,
    lines: Mutex<BTreeMap<K, Weak<Semaphore>>>,
}

impl<K: Ord> Lines<K> {
    pub const fn new(at_once: usize) -> Self {
        Self { at_once, lines: Mutex::new(BTreeMap::new()) }
    }

    pub fn of(&self, key: K) -> Arc<Semaphore> {
        let mut lines = lock(&self.lines);
        lines.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            lines.retain(|_, line| line.strong_count() > 0);
            let line = Arc::new(Semaphore::new(self.at_once));
            lines.insert(key, Arc::downgrade(&line));
            line
        })
    }
}
