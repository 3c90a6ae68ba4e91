//! Real parts for tests: built modules, an API server, a registry, TLS.
