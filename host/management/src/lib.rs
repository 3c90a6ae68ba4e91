//! Talks to a management cluster's API server.
//!
//! Objects are JSON, and a [`Collection`] names those of one kind. [`Api`] makes single requests, [`follow`] watches,
//! [`Live`] reads for one run of a command, and [`DryRun`] asks what an apply would change.
//!
//! The engine blocks and the network is async. Whatever here is not `async` blocks, through [`wait`], and so must be
//! called from an ordinary thread.

mod api;
mod applied;
mod bridge;
mod client;
mod collection;
mod dry_run;
mod error;
mod events;
mod extension_config;
mod lease_guard;
mod live;
pub mod managers;
mod nodes;
pub mod tls;
mod watch;

pub use api::{Api, REQUEST_TIMEOUT, revision, within};
pub use bridge::{on_thread, spawn, wait};
pub use client::kube_client;
pub use collection::Collection;
pub use dry_run::{DryRun, update_of};
pub use error::{ApiError, with_causes};
pub use events::Event;
pub use extension_config::{ConfigError, ExtensionConfig, ExtensionConfigs, Handler};
pub use lease_guard::LeaseGuard;
pub use live::Live;
pub use watch::follow;
