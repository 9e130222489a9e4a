//! Locking that a panic does not spoil.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic elsewhere must not spread through a lock: every guarded value is valid at each step.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
