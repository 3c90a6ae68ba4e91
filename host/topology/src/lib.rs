//! Computes one Cluster's desired topology, and plans the way to it.
//!
//! # Data model
//!
//! ```text
//! ClusterClass ─ Class ─ + templates ─ Blueprint ─┐
//! Cluster ────── Cluster (admitted) ──────────────┴─ Topology ─ + Current ─ Desired ─ Plan ─ Forecast
//! ```
//!
//! | Type | What it holds |
//! |---|---|
//! | [`Class`] | A ClusterClass that has been checked and compiled, once for all its Clusters |
//! | [`Blueprint`] | A class without errors, together with the templates that it refers to |
//! | [`Cluster`] | A Cluster that has been defaulted and validated against its class |
//! | [`Topology`] | A blueprint and one of its Clusters: all that decides the desired state |
//! | [`Current`] | The Cluster's objects as they are |
//! | [`Desired`] | The Cluster's objects as they should be, and where each field came from |
//! | [`Plan`] | The writes of one reconciliation |
//! | [`Forecast`] | All reconciliations until nothing changes, and the machines that they replace |
//! | [`StockCall`] | The templates that stock Cluster API has patched. It gives a plan with no topology being computed |
//!
//! Current and desired state are both a [`State`], which has one JSON object for each [`Slot`]. A slot is a [`Group`],
//! such as the control plane or the deployment `md-0`, and a [`Part`] of it, such as its bootstrap template. An object
//! keeps its slot when its name changes, so the two states are compared slot by slot. A group's *main object* is the
//! one that it is named for: the infrastructure cluster, control plane, MachineDeployment or MachinePool itself.
//!
//! Objects stay JSON, so that they keep every field. Cluster API's own kinds are always v1beta2, and are read through
//! the typed views in [`view`].
//!
//! Every failure is a [`Diagnostic`], which has a [`Code`] and points at a field of an input object.
//!
//! # Input
//!
//! This crate opens no file or socket and reads no clock. Objects come in through [`Objects`], external patches are
//! called through [`capi_hooks::Extensions`], and an API server's dry runs are reached through [`Comparer`].

#![expect(
    clippy::result_large_err,
    reason = "a diagnostic ends the work, and is returned far too seldom to box"
)]

mod admission;
mod allowance;
mod api;
mod base;
mod blueprint;
mod budget;
mod class;
mod cluster;
mod code;
mod crd;
mod current;
mod desired;
mod diagnostic;
mod endpoint;
pub mod json;
pub mod keys;
mod lifecycle;
mod machines;
mod names;
mod objects;
mod own_keys;
mod patch;
mod pitfalls;
mod plan;
mod slot;
mod stock;
mod template_name;
mod upgrade;
mod variables;
mod version;
pub mod view;

pub use admission::{
    features::{FeatureGate, gates_needed},
    review::Review,
    strategy::check_strategies,
    update::{check_class_update, check_cluster_links, check_cluster_update},
};
pub use allowance::Allowance;
pub use blueprint::Blueprint;
pub use capi_kinds::{Backport, Release};
pub use class::{
    Class, Options, class_as_owner, module_config_maps, template_versions_of, templates_of,
};
pub use cluster::{Cluster, class_of};
pub use code::Code;
pub use crd::{Contract, Crd};
pub use current::{Current, Missing, is_deleting, is_paused};
pub use desired::{Desired, Topology};
pub use diagnostic::{
    Cause, Diagnostic, Diagnostics, Location, MAX_DIAGNOSTICS, Severity, some_of, suggestion,
};
pub use endpoint::Endpoint;
pub use lifecycle::Due;
pub use machines::{
    Count, Doubt, Evidence, GroupStatus, MachineState, MachineStatus, Outdated, Resize, Rollout,
    Trigger, Turnover, fixed_fields_of_editable,
};
pub use objects::{Key, ObjectSet, Objects, Overlay, ReadError, split_api_version};
pub use own_keys::{misused_keys, roll_now_in_file};
pub use patch::{Author, Operation, Origin, Skip, apply_patch, try_copies};
pub use plan::{
    Action, Change, Circumstances, Comparer, Controller, Difference, FieldComparer, Forecast,
    GroupChange, ObjectChange, Plan, Planner, is_same_spec, short_digest,
};
pub use slot::{Group, Part, Slot, WorkerKind};
pub use stock::{CannotHold, SentGroup, StockCall, UnseenWrite};
pub use template_name::carry_template_name;
pub use upgrade::{Steps, UpgradeProgress, Wait, is_past_upgrade_hook};
pub use variables::{Definitions, Variable};

/// The objects of one topology.
pub type State = std::collections::BTreeMap<Slot, std::sync::Arc<serde_json::Value>>;
