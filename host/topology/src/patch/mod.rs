//! The patch pipeline. Patches edit the class's templates, in order; the result is then copied onto the base objects.

mod compile;
mod copies;
mod copy_back;
mod external;
mod inline;
mod item;
mod operation;
mod overrides;
mod pipeline;
mod trace;
mod warnings;

pub(crate) use compile::{Body, Patch, compile};
pub use copies::try_copies;
pub(crate) use copy_back::Route;
pub use operation::{Operation, apply_patch};
pub(crate) use pipeline::Pipeline;
pub(crate) use trace::Trace;
pub use trace::{Author, Origin, Skip};
