//! Runs patch modules in wasmtime, within limits.
//!
//! A [`Sandbox`] holds the engine and the [`Limits`]. It has a child process compile a `.wasm` file into a [`Module`], through which every
//! mode describes, generates and validates. A call takes a Runtime SDK request and gives an [`Outcome`] or an
//! [`Error`], never part of an answer:
//!
//! 1. `request` removes all that depends on the sender: ids, order, server-set metadata and the spelling of JSON.
//! 2. `answer_cache` has the answer if the same code was given the same input before.
//! 3. Otherwise `call` runs a fresh instance, which `wasi` gives a clock of its own, fixed randomness, a log and nothing else.
//! 4. `answer` checks the result and puts the sender's ids back.

mod answer;
mod answer_cache;
mod call;
mod clock;
mod code_cache;
mod compiler;
mod deadline;
mod engine;
mod error;
mod gate;
mod json;
mod limits;
mod log;
mod module;
mod request;
mod role;
mod runaways;
mod sandbox;
mod wasi;
mod world;

pub use answer::Description;
pub use answer_cache::AnswerCache;
pub use call::{Outcome, Usage};
pub use clock::Clock;
pub use compiler::{Effort, compile_if_asked};
pub use error::{Cause, Error};
pub use limits::Limits;
pub use module::Module;
pub use role::{Role, role};
pub use runaways::Runaways;
pub use sandbox::{Options, Sandbox, digest};
pub use world::INTERFACE_VERSION;
