//! All that a decision about one Cluster rests on.

use std::sync::Arc;

use capi_topology::{Cluster, Current, Key, Plan};
use serde_json::Value;

use crate::{
    failure::Failure,
    lifecycle::{Block, HookCall},
    staging::Staging,
};

/// A finalizer that a Cluster has while its infrastructure cluster or control plane may exist without a reference,
/// because then nothing else would delete them with it. `capi-topology` owns it, so the apply that completes the
/// references drops it.
pub(super) const CREATING: &str = "capi-wasm/creating";

/// Deleted workers that a finalizer of the stock topology controllers holds back, each with that finalizer.
pub(super) type HeldByStock = Vec<(Arc<Value>, &'static str)>;

pub(super) struct Snapshot {
    /// The Cluster as the API server has it, without the defaults of its variables.
    pub(super) stored: Arc<Value>,
    pub(super) situation: Situation,
    pub(super) held_by_stock: HeldByStock,
    /// What the topology made and nothing uses.
    pub(super) unused: Vec<Value>,
}

pub(super) enum Situation {
    /// It holds the message that says why.
    Paused(String),
    /// Its class has changed while paused.
    ClassPaused(Key),
    /// Nothing else is planned until the hook has answered.
    HookDue(Box<HookCall>),
    /// `BeforeClusterCreate` blocks.
    Creating(Block),
    /// It holds the block of `BeforeClusterDelete`, or `None` once that hook has passed.
    Deleting(Option<Block>),
    /// With its part in a staged rollout, if its class could be read and asks for one.
    Failed(Failure, Option<Box<Staging>>),
    Planned(Box<Work>),
}

pub(super) struct Work {
    pub(super) cluster: Cluster,
    pub(super) current: Current,
    pub(super) plan: Plan,
    /// The upgrade hook that blocks, if one does.
    pub(super) block: Option<Block>,
    /// `None` if its class has no stages.
    pub(super) staging: Option<Staging>,
}
