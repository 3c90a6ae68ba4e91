//! `host serve`, `pack`, `push` and `inspect` as users run them, and the client for other extensions.

mod bad_requests;
mod config_maps;
mod deploy;
mod fairness;
mod files;
mod hosted_registries;
mod lifecycle;
mod memory;
mod observing;
mod other_extensions;
mod protocol;
mod registries;
mod shipping;
mod signatures;
mod support;
mod token;
