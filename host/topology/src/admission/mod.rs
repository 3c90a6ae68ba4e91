//! What Cluster API's webhooks refuse. What its CRD schemas refuse is `capi_kinds`' business.

pub(crate) mod class;
pub(crate) mod cluster;
pub(crate) mod review;
mod settings;
pub(crate) mod update;
pub(crate) mod worker;
