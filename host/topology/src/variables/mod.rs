//! Variables: their definitions, a Cluster's values, the builtins, and paths into them.

pub(crate) mod builtins;
mod definitions;
pub(crate) mod path;
pub(crate) mod unset;
mod values;

pub(crate) use definitions::INLINE;
pub use definitions::{Definitions, Variable};
pub(crate) use values::default_and_validate;
