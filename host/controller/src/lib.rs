//! Reads Clusters' current state from an API server, and applies what `capi_topology` plans for them.
//!
//! ```text
//! API server ─ watches ─ Cache ─ notices ─ queue ─┬─ Cluster job: decide, confirm, execute, sweep, report
//!      ▲                   ▲                      └─ class job: status, owners of templates
//!      └───── writes ──────┴───── Term ◀──────────────┘
//! ```
//!
//! - [`run`] is the topology controller. A *term* is one spell as the leader: it owns the cache and the compiled
//!   classes, and every write goes through it. Nothing is remembered that cannot be read again.

mod api;
mod cache;
mod class;
mod cluster;
mod condition;
mod controller;
mod dry_run;
mod lease;
mod lifecycle;
mod metrics;
mod object;
mod once;
mod queue;
mod term;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use controller::{Options, StartError, run};
pub use lease::LeaseOptions;

/// One job's panic must not stop the others, and nothing is left half changed under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
