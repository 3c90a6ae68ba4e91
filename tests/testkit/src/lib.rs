//! Real parts for tests: built modules, an API server, a registry, TLS.

mod guests;
pub use guests::module;
