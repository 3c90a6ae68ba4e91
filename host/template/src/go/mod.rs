//! How Go prints a template's values, and the versions that Sprig compares.

pub(crate) mod float;
pub(crate) mod json;
pub(crate) mod print;
pub(crate) mod printf;
mod scalar;
pub(crate) mod semver;
