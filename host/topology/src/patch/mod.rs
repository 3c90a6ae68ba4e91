//! The patch pipeline.
//!
//! A class's patches are compiled once, each into a [`Patch`]. For one Cluster, the [`Pipeline`] takes a copy of the
//! template of each slot, which is an `Item`, and lets the patches edit those in order. Every edit is recorded in a
//! [`Trace`] with its [`Author`]. At the end the patched templates are copied onto the objects of the base topology.
//!
//! | File | Job |
//! |---|---|
//! | `compile` | Checks and parses a class's patches |
//! | `pipeline`, `item` | Run them for one Cluster |
//! | `inline`, `external` | Turn each kind of patch into operations |
//! | `operation` | Applies one JSON patch operation |
//! | `trace` | Works out who wrote a field |
//! | `copy_back` | Copies the result onto the base objects, and checks those |
//! | `warnings`, `overrides` | Warn of likely mistakes |
//! | `copies` | Tries a module's answer before stock applies it |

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
pub(crate) use copy_back::{Route, drop_blank_endpoint};
pub use operation::{Operation, apply_patch};
pub(crate) use pipeline::Pipeline;
pub(crate) use trace::Trace;
pub use trace::{Author, Origin, Skip};
