//! The order of an upgrade: which Kubernetes version each group gets now, and which groups wait.
//!
//! [`Steps`] lists the versions that the control plane and the workers still have to go through. [`UpgradeProgress`]
//! decides who takes the next step in this reconciliation. The control plane goes first, one minor version at a time,
//! and stops wherever the workers have to catch up. Workers go in the Cluster's order, a few at a time.

mod steps;
mod version_status;
mod workers;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use capi_hooks::LifecycleHook::{
    self, AfterClusterUpgrade, AfterControlPlaneUpgrade, BeforeWorkersUpgrade,
};
use serde_json::Value;

pub use self::steps::Steps;
pub(crate) use self::version_status::VersionStatus;
use self::workers::WorkerScheduler;
use crate::{
    Cluster, Code, Current, Diagnostic, Group, Topology, WorkerKind, admission, keys,
    lifecycle::is_hook_pending,
    view::{ClusterObject, Object},
};

/// What one reconciliation does about a Cluster's Kubernetes version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UpgradeProgress {
    /// The version to put in the spec of the control plane and of each worker.
    versions: BTreeMap<Group, String>,
    /// These groups get no change at all for now, so that each rolls once. One that does not exist yet is not created.
    pub waiting: BTreeMap<Group, Wait>,
    /// The groups that are upgrading already, or start to in this reconciliation.
    pub upgrading: BTreeSet<Group>,
    /// The version that the control plane is at or going to, while an upgrade is under way.
    pub step: Option<String>,
    pub steps: Steps,
    /// The groups that get a new version, each with the number of turns for which it waits first.
    pub(crate) turns: BTreeMap<Group, usize>,
    /// The groups that are upgrading, and will never finish unless someone acts.
    pub(crate) stuck: BTreeSet<Group>,
}

/// How many turns of workers one reconciliation starts. A turn is as many workers as the upgrade concurrency allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// As a controller does it.
    OneTurn,
    /// For a forecast. It need not wait for machines, and computing a topology for each turn would take quadratic time.
    AllTurns,
}

/// Why a group is not written yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The control plane has not yet reported a version.
    Provisioning,
    /// The control plane has to finish its upgrade or, if it is the one that waits, its previous step.
    ControlPlane,
    /// The workers have to catch up before the control plane's next step.
    Workers,
    /// The Cluster has these before-upgrade annotations.
    Hooks(Vec<String>),
    /// This lifecycle hook has not passed.
    Lifecycle(LifecycleHook),
    /// The worker has the defer-upgrade annotation, or it or an earlier worker has hold-upgrade-sequence.
    Deferred,
    /// As many workers are upgrading as the Cluster allows.
    Concurrency,
    /// The worker's own webhook would refuse it, for this reason.
    Refused(&'static str),
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Provisioning => f.write_str("the control plane is still provisioning"),
            Self::ControlPlane => f.write_str("the control plane has not finished upgrading"),
            Self::Workers => f.write_str("workers must finish upgrading first"),
            Self::Hooks(annotations) => {
                let annotations = annotations.join(", ");
                write!(f, "the upgrade is blocked by the annotation {annotations}")
            }
            Self::Lifecycle(hook) => write!(f, "the hook {hook} has not passed"),
            Self::Deferred => f.write_str("its upgrade is deferred or held by an annotation"),
            Self::Concurrency => f.write_str("the upgrade concurrency is used up"),
            Self::Refused(reason) => f.write_str(reason),
        }
    }
}

impl UpgradeProgress {
    /// What the next reconciliation would do if no lifecycle hook blocked it.
    pub fn compute(topology: &Topology<'_>, current: &Current) -> Result<Self, Diagnostic> {
        Self::at_pace(topology, current, Pace::OneTurn, None)
    }

    /// `blocked_by` is the lifecycle hook that is due and has not passed.
    pub(crate) fn at_pace(
        topology: &Topology<'_>,
        current: &Current,
        pace: Pace,
        blocked_by: Option<LifecycleHook>,
    ) -> Result<Self, Diagnostic> {
        let cluster = topology.cluster;
        let mut progress = Self::without_new_versions(topology, current);
        let Some(control_plane_version) = current.version(&Group::ControlPlane) else {
            return Ok(progress);
        };
        let steps = Steps::compute(topology, control_plane_version, current).map_err(|cause| {
            let error = Code::ImpossibleUpgrade.error(cause);
            error.at(cluster.key(), "/spec/topology/version")
        })?;
        let workers_go_next = steps.workers_go_to(control_plane_version);
        let unfinished = unfinished_control_plane(current, blocked_by);

        if let Some(next) = steps.control_plane.first() {
            let wait = if unfinished.is_some() {
                unfinished.clone()
            } else if workers_go_next || !current.upgrading.is_empty() {
                Some(Wait::Workers)
            } else if let Some(hook) = blocked_by {
                Some(Wait::Lifecycle(hook))
            } else {
                wait_for_annotations(cluster)
            };
            if let Some(wait) = wait {
                progress.waiting.insert(Group::ControlPlane, wait);
            } else {
                progress.start_upgrade(Group::ControlPlane, next, 0);
            }
        }

        // While the control plane has steps left, no worker is created, and workers upgrade only where it stops for them.
        let mut wait_to_create = unfinished.clone();
        let mut wait_to_upgrade = unfinished.clone();
        if unfinished.is_none() && !steps.control_plane.is_empty() {
            wait_to_create = Some(Wait::ControlPlane);
            if !workers_go_next {
                wait_to_upgrade = Some(Wait::ControlPlane);
            }
        }
        let scheduler = WorkerScheduler {
            class: topology.blueprint.class(),
            cluster,
            current,
            next_version: steps
                .workers
                .first()
                .map_or(cluster.version(), String::as_str),
            wait_to_create,
            wait_to_upgrade,
            pace,
        };
        for kind in WorkerKind::ALL {
            scheduler.schedule(kind, &mut progress);
        }

        let is_under_way = !progress.upgrading.is_empty()
            || workers_go_next
            || cluster.is_hook_pending(AfterClusterUpgrade);
        if is_under_way {
            progress.step = Some(progress.version(&Group::ControlPlane).to_owned());
        }
        progress.steps = steps;
        Ok(progress)
    }

    /// The starting point: a group that exists keeps its version, and a new one gets the Cluster's.
    fn without_new_versions(topology: &Topology<'_>, current: &Current) -> Self {
        let cluster = topology.cluster;
        let mut progress = Self {
            upgrading: current.upgrading.clone(),
            ..Self::default()
        };
        let workers = cluster.workers().map(|(group, _)| group);
        for group in workers.chain([Group::ControlPlane]) {
            let version = current.version(&group).unwrap_or(cluster.version());
            progress.versions.insert(group, version.to_owned());
        }
        for (group, reason) in admission::worker::refused(topology.blueprint.class(), cluster) {
            progress.waiting.insert(group, Wait::Refused(reason));
        }
        progress
    }

    fn start_upgrade(&mut self, group: Group, version: &str, turn: usize) {
        self.versions.insert(group.clone(), version.to_owned());
        self.turns.insert(group.clone(), turn);
        self.upgrading.insert(group);
    }

    /// The version to put in the spec of the control plane, or of one of the Cluster's workers.
    pub(crate) fn version(&self, group: &Group) -> &str {
        &self.versions[group]
    }
}

impl Current {
    /// The version of an upgrade of which nothing has been written yet.
    ///
    /// One that its owner blocks with an annotation does not count, because it would take up a place in a staged
    /// rollout and then not use it.
    pub fn upgrade_to_start<'a>(&self, cluster: &'a Value) -> Option<&'a str> {
        let wanted = ClusterObject(cluster).topology_version();
        if self.version(&Group::ControlPlane)? == wanted {
            return None;
        }
        let is_to_start = if is_past_upgrade_hook(cluster) {
            // Stock marks that before it runs the patches, and writes the step only after they have passed.
            let step = Object(cluster).annotation(keys::UPGRADE_STEP);
            step.is_none_or(str::is_empty)
        } else {
            before_upgrade_annotations(cluster).is_empty()
        };
        is_to_start.then_some(wanted)
    }

    /// Whether an upgrade has started and not ended, or some group has yet to get the Cluster's version.
    pub fn is_in_upgrade(&self, cluster: &Value) -> bool {
        let wanted = ClusterObject(cluster).topology_version();
        is_past_upgrade_hook(cluster) || self.versions().values().any(|version| *version != wanted)
    }

    /// The Kubernetes version in the spec of each group that has one.
    pub fn versions(&self) -> BTreeMap<&Group, &str> {
        let mut versions = BTreeMap::new();
        for (group, _) in self.main_objects() {
            if let Some(version) = self.version(group) {
                versions.insert(group, version);
            }
        }
        versions
    }
}

/// Whether BeforeClusterUpgrade has passed, and so will not be called again until this upgrade has ended.
pub fn is_past_upgrade_hook(cluster: &Value) -> bool {
    is_hook_pending(cluster, AfterClusterUpgrade)
}

/// Why nothing may be upgraded yet, if the control plane or a hook that follows it has not finished the last step.
fn unfinished_control_plane(current: &Current, blocked_by: Option<LifecycleHook>) -> Option<Wait> {
    if current.provisioning {
        return Some(Wait::Provisioning);
    }
    if current.upgrading.contains(&Group::ControlPlane) {
        return Some(Wait::ControlPlane);
    }
    match blocked_by {
        Some(hook @ (AfterControlPlaneUpgrade | BeforeWorkersUpgrade)) => {
            Some(Wait::Lifecycle(hook))
        }
        _ => None,
    }
}

/// Before-upgrade annotations block only the start of an upgrade. AfterClusterUpgrade is pending once it has started.
fn wait_for_annotations(cluster: &Cluster) -> Option<Wait> {
    let annotations = before_upgrade_annotations(cluster.object());
    if annotations.is_empty() || cluster.is_hook_pending(AfterClusterUpgrade) {
        return None;
    }
    Some(Wait::Hooks(annotations))
}

pub(crate) fn before_upgrade_annotations(cluster: &Value) -> Vec<String> {
    Object(cluster)
        .annotation_keys()
        .filter(|key| key.starts_with(keys::BEFORE_UPGRADE_PREFIX))
        .cloned()
        .collect()
}
