//! Both ends of Cluster API's Runtime SDK.
//!
//! # Data model
//!
//! - A *hook* is a kind of request, such as GeneratePatches.
//! - A *handler* answers one hook, and a ClusterClass names it as `HANDLER.EXTENSION`. Our extension has one handler
//!   for each hook, and the patch's settings say which module answers.
//! - The [`Server`] is our extension, for stock Cluster API to call. It also serves the controller's admission webhook.
//!   [`CallLimits`] say how many of its calls run at once, and [`Callers`] who may make them.
//! - The [`Router`] is the caller, for our own patch pipeline. It runs our handlers in this process, and reaches other
//!   extensions through [`Remotes`].
//! - [`Operations`] holds the health, readiness and metrics of a process that keeps running.
//!
//! ```text
//! stock Cluster API ─ HTTPS ─▶ Server ───▶ module
//! our patch pipeline ────────▶ Router ─┬─▶ module
//!                                      └─▶ Remotes ─ HTTPS ─▶ another extension
//! ```

mod events;
mod hook;
mod metrics;
mod module_owners;
mod operations;
mod remote;
mod router;
mod server;
mod socket;
mod warm_up;

pub use operations::Operations;
pub use remote::{RemoteOptions, Remotes};
pub use reqwest::Url;
pub use router::Router;
pub use server::{
    CallLimits, Callers, HttpsOptions, Server, ServerOptions, TokenOptions, point_config_at_service,
};
pub use socket::listen;
pub use warm_up::warm_up;
