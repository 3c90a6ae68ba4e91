//! Reads Clusters' current state from an API server, and applies what `capi_topology` plans for them.
//!
//! # Data model
//!
//! - A `Job` is a Cluster, a ClusterClass, or the rollout of a class. One reconciliation of a job is a `Pass`.
//! - The `Context` is what all passes share while this replica leads, above all the `Cache`.
//! - The cache sends a `Notice` for each object that changes, and `dispatch` turns that into the jobs that must run.
//! - There are two sets of `Reconcilers`. Those of the [`Controller`] compute topologies with an `Engine`. Those of
//!   [`Rollouts`] leave that to stock Cluster API, and only stage its rollouts.
//! - A pass reads, decides on a list of `Effect`s, executes them, and ends with an `Outcome` or a [`Failure`].
//! - Objects are JSON. The fields of Cluster API's own kinds are read through the typed views in `view`.
//!
//! ```text
//! API server ─ watches ─ Cache ─ notices ─ queue ─ pass: read ─ decide ─ [Effect, …] ─ execute
//!      ▲                   ▲                                                              │
//!      └───── writes ──────┴──────────────────────────────────────────────────────────────┘
//! ```
//!
//! The controller remembers nothing that it cannot read or ask again, so it may be killed at any moment. Only the
//! leader reconciles, but every replica serves the [`Webhook`].

mod cache;
mod classes;
mod comparison;
mod condition;
mod context;
mod controller;
mod dispatch;
mod effect;
mod engine;
mod execute;
mod failure;
mod gates;
mod hold;
mod installation;
mod job;
mod lease;
mod lifecycle;
mod metrics;
mod options;
mod queue;
mod reconcilers;
mod routes;
mod staging;
mod view;
mod webhook;

pub use controller::{Controller, StartError};
pub use failure::Failure;
pub use hold::Rollouts;
pub use lease::LeaseOptions;
pub use metrics::Metrics;
pub use options::Options;
pub use webhook::Webhook;
