//! The sandbox, with real modules: `tests/guests`, and preview 1 reactors in WAT where Rust will not go.

mod answers;
mod cache;
mod determinism;
mod input;
mod limits;
mod loading;
mod misbehaviour;
mod recalling;
mod support;
