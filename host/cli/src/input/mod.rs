//! Reads manifests into objects that remember the file and line where they were written.

mod admission;
mod files;
mod flags;
mod identity;
mod lines;
mod loaded;
mod loader;
mod rules;
mod sources;
mod unpacking;

pub(crate) use self::{
    files::{File, Found, Place, expand, is_manifest, is_part_of_chart},
    flags::InputFlags,
    loaded::{DroppedFields, Input},
    loader::Loader,
    rules::RuleFlags,
    sources::{Source, Sources},
};
