//! What one reconciliation has found of a Cluster's topology and machines.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Current, Group, GroupStatus, short_digest};
use jiff::Timestamp;

use crate::change::Change;

#[derive(Clone, Debug)]
pub struct Observation {
    /// The [`class_revision`](crate::class_revision) that the reconciliation worked from.
    pub class_revision: String,
    /// The [`cluster_revision`](crate::cluster_revision) that it worked from.
    pub cluster_revision: String,
    /// `None` if it failed before it had a plan.
    pub planned: Option<Planned>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Planned {
    /// The digest of the module of each patch that ran.
    pub modules: BTreeMap<String, String>,
    /// The writes that can be held back.
    pub change: Change,
    /// The groups whose machines are replaced by a write that stock has been allowed, and has yet to make.
    pub writing: BTreeSet<Group>,
    /// A digest of the groups' Kubernetes versions, which changes with each step of an upgrade.
    pub versions: String,
    /// Beside stock, the time of the [`Wake`](crate::Wake) that stock had seen when it made this plan.
    pub woken_at: Option<Timestamp>,
    pub has_writes: bool,
    /// A group is upgrading, or gets none of its changes until an upgrade or the control plane's creation lets it.
    pub is_upgrading: bool,
    /// The groups that exist. There are none while the Cluster is being created.
    pub groups: BTreeMap<Group, GroupStatus>,
}

impl Planned {
    /// The value for [`Self::versions`].
    pub fn versions_of(current: &Current) -> String {
        short_digest(&serde_json::json!(current.versions()).to_string())
    }

    pub(crate) fn is_replacing_machines(&self) -> bool {
        self.groups.values().any(GroupStatus::is_replacing)
    }
}
