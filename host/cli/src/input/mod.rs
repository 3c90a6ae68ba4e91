//! Reads the manifests that the flags name, and reports what is wrong with them.

mod flags;
mod loading;
mod rules;

pub(crate) use capi_manifests::{File, Input, Place, Sources};

pub(crate) use self::{
    flags::InputFlags,
    loading::{load, read_all},
    rules::RuleFlags,
};
