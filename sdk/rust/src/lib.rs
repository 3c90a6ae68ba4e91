//! Write a capi-wasm patch module in Rust.
