//! Talks to a management cluster's API server.
//!
//! # Data model
//!
//! - An object is JSON, whatever its kind. [`view::metadata`] gives typed access to the fields that all kinds share.
//! - A [`Collection`] names the objects of one kind at one API version, in one namespace or in all.
//! - An [`Api`] makes single requests about a collection or an object. It writes only while its [`LeaseGuard`] allows.
//! - Each object that is read has its `managedFields` replaced by a short summary, [`managers::Managers`].
//!
//! Three readers are built on `Api`. [`follow`] watches a collection, [`Live`] lists each collection once for one run
//! of a command, and [`DryRun`] asks what an apply would change.
//!
//! # Blocking
//!
//! The engine blocks and the network is async. Whatever here is not `async` blocks, through [`wait`], and so must be
//! called from an ordinary thread.

mod api;
mod bridge;
mod client;
mod collection;
mod digest;
mod dry_run;
mod error;
mod events;
mod extension_config;
mod field_set;
mod lease_guard;
mod live;
pub mod managers;
mod nodes;
mod stock;
pub mod tls;
pub mod view;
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
pub use stock::{StockManager, newer_than_told};
pub use watch::follow;
