//! Both ends of Cluster API's Runtime SDK.
//!
//! A ClusterClass calls a *handler*, written `HANDLER.EXTENSION`. Our extension has one handler for each hook, and the
//! patch's settings say which module answers.
//!
//! - The [`Server`] is that extension, for stock Cluster API, or the controller's admission webhook.
//! - The [`Router`] is the caller, for our own patch pipeline: it runs our handlers in process, and reaches other
//!   extensions through [`Remotes`].
//! - [`Operations`] holds the health, readiness and metrics of a process that keeps running.

mod events;
mod hook;
mod metrics;
mod operations;
mod remote;
mod router;
mod server;
mod warm_up;

pub use operations::Operations;
pub use remote::{RemoteOptions, Remotes};
pub use reqwest::Url;
pub use router::Router;
pub use server::{Server, ServerOptions, Shares};
pub use warm_up::warm_up;
