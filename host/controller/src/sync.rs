//! Locks that outlive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// One job's panic must not stop the others, and nothing is left half changed under these locks.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
