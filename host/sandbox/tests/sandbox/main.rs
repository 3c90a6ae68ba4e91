//! The sandbox, with real modules: `tests/guests`, and preview 1 reactors in WAT where Rust will not go.

mod answer_cache;
mod answers;
mod code_cache;
mod compiling;
mod determinism;
mod input;
mod limits;
mod loading;
mod misbehaviour;
mod support;
