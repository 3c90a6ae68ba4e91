//! Reads Clusters' current state from an API server, and applies what `capi_topology` plans for them.
//!
//! ```text
//! API server ─ watches ─ Cache ─ notices ─ queue ─ job: read ─ decide ─ [Effect, …] ─ execute
//!      ▲                   ▲                                                             │
//!      └───── writes ──────┴─────────────────────────────────────────────────────────────┘
//! ```
//!
//! A job is one Cluster or one ClusterClass. A *term* is one spell as the leader: it owns the cache and the compiled
//! classes. Nothing is remembered that cannot be read or asked again. The [`Webhook`] needs no lease.

mod arrangement;
mod cache;
mod class;
mod classes;
mod cluster;
mod condition;
mod controller;
mod effect;
mod execute;
mod failure;
mod lease;
mod lifecycle;
mod metrics;
mod object;
mod once;
mod queue;
mod rollout;
mod routes;
mod settled;
mod webhook;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use controller::{Controller, Options, StartError};
pub use failure::Failure;
pub use lease::LeaseOptions;
pub use metrics::Metrics;
pub use webhook::Webhook;

/// One job's panic must not stop the others, and nothing is left half changed under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
