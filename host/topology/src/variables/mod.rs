//! Variables: their definitions, a Cluster's values, the builtins, and paths into them.

pub(crate) mod builtins;
mod definitions;
pub(crate) mod path;
mod values;

pub use definitions::Definitions;
pub(crate) use definitions::INLINE;
pub(crate) use values::default_and_validate;
