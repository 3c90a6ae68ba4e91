//! Workers that a Cluster may ask for, but that the MachineDeployment and MachinePool webhooks and schemas then refuse.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Class, Cluster, Group, WorkerKind,
    api::{Settings, WorkerTopology},
    keys,
};

const CONTROL_PLANE_TAINT: &str = "node-role.kubernetes.io/control-plane";
const SKIP_PREFLIGHT_CHECKS: &str = "machineset.cluster.x-k8s.io/skip-preflight-checks";
const PREFLIGHT_CHECKS: [&str; 5] = [
    "All",
    "KubeadmVersionSkew",
    "KubernetesVersionSkew",
    "ControlPlaneIsStable",
    "ControlPlaneVersionSkew",
];

/// Each such worker with the reason. Stock Cluster API applies the rest of the topology and never creates these.
pub(crate) fn refused(class: &Class, cluster: &Cluster) -> BTreeMap<Group, &'static str> {
    let mut refused = BTreeMap::new();
    for (kind, _, worker) in cluster.spec.topology.workers.iter() {
        let Some(worker_class) = class.spec.worker_class(kind, &worker.class) else {
            continue;
        };
        let settings = worker.settings.over(&worker_class.settings, class.release);
        if let Some(reason) = reason(kind, worker, &settings) {
            refused.insert(Group::Worker(kind, worker.name.clone()), reason);
        }
    }
    refused
}

fn reason(kind: WorkerKind, worker: &WorkerTopology, settings: &Settings) -> Option<&'static str> {
    let taints = settings.taints.as_deref().unwrap_or_default();
    if kind == WorkerKind::Pool && !taints.is_empty() {
        return Some("Cluster API refuses a MachinePool with taints");
    }
    if kind == WorkerKind::Deployment {
        if taints
            .iter()
            .any(|taint| taint["key"] == CONTROL_PLANE_TAINT)
        {
            return Some("Cluster API refuses the control plane's taint on a MachineDeployment");
        }
        if skips_unknown_preflight_check(settings) {
            return Some(
                "its skip-preflight-checks annotation names a check that Cluster API does not have",
            );
        }
    }
    // The webhook reads these annotations only when it has to default the replicas.
    if worker.replicas.is_none() && has_unreadable_autoscaler_size(settings) {
        return Some("its autoscaler annotations must hold whole numbers");
    }
    if has_negative_number(worker, settings) {
        return Some("its replicas, timeouts and minReadySeconds cannot be negative");
    }
    None
}

fn skips_unknown_preflight_check(settings: &Settings) -> bool {
    let Some(list) = settings.metadata.annotations.get(SKIP_PREFLIGHT_CHECKS) else {
        return false;
    };
    let is_known = |check: &str| PREFLIGHT_CHECKS.contains(&check.trim());
    !list.is_empty() && !list.split(',').all(is_known)
}

/// The annotations count only if both are there.
fn has_unreadable_autoscaler_size(settings: &Settings) -> bool {
    let annotations = &settings.metadata.annotations;
    let Some(min) = annotations.get(keys::AUTOSCALER_MIN) else {
        return false;
    };
    let Some(max) = annotations.get(keys::AUTOSCALER_MAX) else {
        return false;
    };
    min.parse::<i32>().is_err() || max.parse::<i32>().is_err()
}

fn has_negative_number(worker: &WorkerTopology, settings: &Settings) -> bool {
    let mut timeouts = settings.deletion.values().filter_map(Value::as_i64);
    timeouts.any(i64::is_negative)
        || settings.min_ready_seconds.is_some_and(i64::is_negative)
        || worker.replicas.is_some_and(i64::is_negative)
}
