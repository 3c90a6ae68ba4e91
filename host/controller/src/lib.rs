//! Reads a Cluster's current state from an API server.

mod api;
mod dry_run;
mod live;
mod object;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use live::Live;

/// One job's panic must not stop the others, and nothing is left half changed under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
