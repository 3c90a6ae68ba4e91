//! Runs patch modules in wasmtime, within limits.
