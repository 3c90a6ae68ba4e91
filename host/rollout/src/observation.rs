//! What one reconciliation has found of a Cluster's topology and machines.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Group, GroupStatus};
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Observation {
    /// The [`class_revision`](crate::class_revision) that the reconciliation worked from.
    pub class_revision: String,
    /// `None` if it failed before it had a plan.
    pub planned: Option<Planned>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Planned {
    /// The digest of the module of each patch that ran.
    pub modules: BTreeMap<String, String>,
    /// The groups whose machines the plan would or may replace. These writes need a place.
    pub replaces: BTreeSet<Group>,
    /// The groups to which the plan gives a new version. These writes need none.
    pub upgrades: BTreeSet<Group>,
    pub has_writes: bool,
    /// A group is upgrading, or gets none of its changes until an upgrade or the control plane's creation lets it.
    pub is_upgrading: bool,
    /// The groups that exist. There are none while the Cluster is being created.
    pub groups: BTreeMap<Group, GroupStatus>,
}

impl Planned {
    pub(crate) fn is_replacing_machines(&self) -> bool {
        self.groups.values().any(GroupStatus::is_replacing)
    }
}
