//! Prints a plan.

pub(crate) mod details;
mod diffs;
mod documents;
mod headline;
pub(crate) mod json;
pub(crate) mod markdown;
mod report;
pub(crate) mod stages;
pub(crate) mod text;

pub(crate) use report::{Report, TrippedGate};
