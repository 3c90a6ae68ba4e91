//! Whether a group's machines have reached the Kubernetes version in its spec.

use std::sync::Arc;

use capi_kinds::Release;
use serde_json::Value;

use crate::{
    WorkerKind, version,
    view::{Machine, MachineOwner},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VersionStatus {
    /// A control plane that has not yet reported a version.
    Provisioning,
    Upgrading,
    /// Nothing shows a machine at another version.
    Reached,
    /// A pool that has Nodes but reports no versions, so that only the workload cluster can tell.
    Unreported,
}

impl VersionStatus {
    pub(crate) fn of_control_plane(object: &Value, release: Release) -> Result<Self, String> {
        let control_plane = MachineOwner(object);
        let mut reported = Vec::new();
        if release >= Release::V1_14 {
            reported = control_plane.status_versions();
        }
        if reported.is_empty() {
            reported.push(control_plane.status_version());
        }
        if reported[0].is_empty() {
            return Ok(Self::Provisioning);
        }

        let wanted = version::parse(control_plane.control_plane_version().unwrap_or_default())?;
        let mut status = Self::Reached;
        for reported in reported {
            if version::is_after(&wanted, &version::parse(reported)?) {
                status = Self::Upgrading;
            }
        }
        Ok(status)
    }

    pub(crate) fn of_worker(
        kind: WorkerKind,
        object: &Value,
        machines: &[Arc<Value>],
        release: Release,
    ) -> Self {
        let worker = MachineOwner(object);
        let Some(wanted) = worker.worker_version() else {
            return Self::Reached;
        };
        let reported = match kind {
            WorkerKind::Deployment => deployment_versions(machines, release),
            WorkerKind::Pool => pool_versions(worker, machines),
        };
        if reported.iter().any(|version| *version != wanted) {
            Self::Upgrading
        } else if reported.is_empty() && !worker.node_names().is_empty() {
            Self::Unreported
        } else {
            Self::Reached
        }
    }
}

/// Stock looks at the spec of each Machine and, since 1.14, also at its kubelet.
fn deployment_versions(machines: &[Arc<Value>], release: Release) -> Vec<&str> {
    let mut versions = Vec::new();
    for machine in machines {
        let machine = Machine(machine);
        if let Some(version) = machine.kubernetes_version() {
            versions.push(version);
        }
        if release >= Release::V1_14
            && let Some(version) = machine.kubelet_version()
        {
            versions.push(version);
        }
    }
    versions
}

/// Stock asks a pool's Nodes. The pool's Machines, and since 1.14 its status, carry the same kubelet versions.
fn pool_versions<'a>(pool: MachineOwner<'a>, machines: &'a [Arc<Value>]) -> Vec<&'a str> {
    if machines.is_empty() {
        return pool.status_versions();
    }
    machines
        .iter()
        .filter_map(|machine| Machine(machine).kubelet_version())
        .collect()
}
