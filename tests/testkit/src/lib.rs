//! Real parts for tests: built modules, an API server, a registry, TLS.
//!
//! Servers listen on loopback, and end when they are dropped or the test process ends.

mod api_server;
mod crds;
mod guests;
mod host;
pub mod http;
mod lifecycle;
mod objects;
mod process;
mod registry;
mod requests;
mod tls;
mod token_service;
mod tools;

pub use api_server::{ApiServer, Audit};
pub use crds::{crds_in, provider_crds};
pub use guests::{costly_to_compile, module};
pub use host::{Serve, host, logged_address, pod_arguments, portable_arguments};
pub use lifecycle::LifecycleExtension;
pub use objects::named;
pub use process::{Process, Scratch, eventually, free_port, succeed};
pub use registry::Registry;
pub use requests::{bench_request, fleet_request};
pub use reqwest;
pub use tls::{Authority, Identity, client_trusting};
pub use token_service::TokenService;
pub use tools::{path_with, tool};

/// The documents of a YAML text.
#[track_caller]
pub fn yaml_objects(text: &str) -> Vec<serde_json::Value> {
    capi_yaml::documents(text)
        .expect("valid YAML")
        .into_iter()
        .map(|document| document.value)
        .collect()
}
