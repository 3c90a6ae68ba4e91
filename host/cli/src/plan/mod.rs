//! Prints a plan.

pub(crate) mod details;
mod diffs;
mod distinct;
mod documents;
mod effects;
mod headline;
pub(crate) mod json;
pub(crate) mod markdown;
pub(crate) mod modules;
mod names;
mod problems;
mod report;
pub(crate) mod stages;
mod table;
pub(crate) mod text;
mod variables;

pub(crate) use report::{Report, TrippedGate};
