//! Runs patch modules in wasmtime, within limits.
//!
//! # Data model
//!
//! - A [`Sandbox`] holds the engine and the [`Limits`]. It has a child process compile a `.wasm` file into a
//!   [`Module`], with more or less [`Effort`].
//! - A [`Module`] is compiled code under a name. Every command describes, generates and validates through it.
//! - A *call* takes a Runtime SDK request and gives an [`Outcome`] or an [`Error`], never part of an answer.
//! - An *instance* is a module's memory during one call. No two calls share one.
//! - *Fuel* counts the instructions of a call, so it is the same on every machine.
//!
//! A call passes through these files in order:
//!
//! 1. `request` removes all that depends on the sender: ids, order, server-set metadata and the spelling of JSON.
//! 2. `answer_cache` has the answer if the same code was given the same input before.
//! 3. Otherwise `call` runs a fresh instance. `wasi` gives it a clock of its own, fixed randomness, a log and nothing
//!    else.
//! 4. `answer` checks the result and puts the sender's ids back.

mod answer;
mod answer_cache;
mod call;
mod clock;
mod code_cache;
mod compiler;
mod context;
mod deadline;
mod diagnosis;
mod digest;
mod disk_cache;
mod effort;
mod engine;
mod error;
mod json;
mod limits;
mod log;
mod module;
mod outcome;
mod request;
mod role;
mod runaways;
mod sandbox;
mod semaphore;
mod start_state;
mod wasi;
mod world;

pub use answer::Description;
pub use answer_cache::AnswerCache;
pub use clock::Clock;
pub use compiler::{SMALL_MODULE_BYTES, compile_if_asked};
pub use digest::digest;
pub use disk_cache::DiskCache;
pub use effort::Effort;
pub use error::{Cause, Error};
pub use limits::Limits;
pub use module::Module;
pub use outcome::{Outcome, Usage};
pub use role::{Role, role};
pub use runaways::Runaways;
pub use sandbox::{Options, Sandbox};
pub use world::INTERFACE_VERSION;
