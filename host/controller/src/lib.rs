//! Reads Clusters' current state from an API server, and applies what `capi_topology` plans for them.
//!
//! # Data model
//!
//! - A `Job` is a Cluster, a ClusterClass, or the rollout of a class. One run of a job is a `Pass`.
//! - The `Context` is what all passes share while this replica leads: the `Cache` and the compiled `Classes`.
//! - A pass reads, decides on a list of `Effect`s, executes them, and ends with an `Outcome` or a [`Failure`].
//!
//! ```text
//! API server ─ watches ─ Cache ─ notices ─ queue ─ pass: read ─ decide ─ [Effect, …] ─ execute
//!      ▲                   ▲                                                              │
//!      └───── writes ──────┴──────────────────────────────────────────────────────────────┘
//! ```
//!
//! Nothing is remembered that cannot be read or asked again. The [`Webhook`] needs no lease.

mod arrangement;
mod cache;
mod classes;
mod condition;
mod context;
mod controller;
mod dispatch;
mod effect;
mod execute;
mod failure;
mod job;
mod lease;
mod lifecycle;
mod metrics;
mod object;
mod once;
mod options;
mod queue;
mod reconcilers;
mod routes;
mod settled;
mod sync;
mod webhook;

pub use controller::{Controller, StartError};
pub use failure::Failure;
pub use lease::LeaseOptions;
pub use metrics::Metrics;
pub use options::Options;
pub use webhook::Webhook;
