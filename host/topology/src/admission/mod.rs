//! The checks that Cluster API's webhooks make. The checks of its CRD schemas are in `capi_kinds`.
//!
//! Throughout, `at` is the pointer to the part of the Cluster or class that is being checked.

pub(crate) mod class;
pub(crate) mod cluster;
pub(crate) mod features;
pub(crate) mod review;
mod settings;
pub(crate) mod strategy;
pub(crate) mod update;
pub(crate) mod worker;
pub(crate) mod worker_version;
