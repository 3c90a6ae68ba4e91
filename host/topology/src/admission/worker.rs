//! Workers that a Cluster may ask for, but that the MachineDeployment and MachinePool webhooks and schemas then refuse.

use serde_json::Value;

use crate::{
    Class, Cluster, Group, WorkerKind,
    api::{Settings, WorkerTopology},
    keys,
};

const SKIP_PREFLIGHT_CHECKS: &str = "machineset.cluster.x-k8s.io/skip-preflight-checks";
const PREFLIGHT_CHECKS: [&str; 5] = [
    "All",
    "KubeadmVersionSkew",
    "KubernetesVersionSkew",
    "ControlPlaneIsStable",
    "ControlPlaneVersionSkew",
];

/// Each such worker with the reason. Stock Cluster API applies the rest of the topology and never creates these.
pub(crate) fn refused<'a>(
    class: &'a Class,
    cluster: &'a Cluster,
) -> impl Iterator<Item = (Group, &'static str)> {
    cluster
        .spec
        .topology
        .workers
        .iter()
        .filter_map(|(kind, _, worker)| {
            let settings = worker
                .settings
                .over(&class.spec.worker_class(kind, &worker.class)?.settings);
            Some((
                Group::Worker(kind, worker.name.clone()),
                reason(kind, worker, &settings)?,
            ))
        })
}

fn reason(kind: WorkerKind, worker: &WorkerTopology, settings: &Settings) -> Option<&'static str> {
    let annotation = |key: &str| settings.metadata.annotations.get(key);
    let taints = settings.taints.as_deref().unwrap_or_default();
    let sizes = annotation(keys::AUTOSCALER_MIN).zip(annotation(keys::AUTOSCALER_MAX));
    let mut skipped = annotation(SKIP_PREFLIGHT_CHECKS)
        .filter(|list| !list.is_empty())
        .into_iter()
        .flat_map(|list| list.split(','));
    let seconds = settings
        .deletion
        .values()
        .filter_map(Value::as_i64)
        .chain(settings.min_ready_seconds);
    Some(match kind {
        WorkerKind::Pool if !taints.is_empty() => "Cluster API refuses a MachinePool with taints",
        WorkerKind::Deployment
            if taints
                .iter()
                .any(|taint| taint["key"] == "node-role.kubernetes.io/control-plane") =>
        {
            "Cluster API refuses the control plane's taint on a MachineDeployment"
        }
        WorkerKind::Deployment
            if skipped.any(|check| !PREFLIGHT_CHECKS.contains(&check.trim())) =>
        {
            "its skip-preflight-checks annotation names a check that Cluster API does not have"
        }
        _ if worker.replicas.is_none()
            && sizes
                .is_some_and(|(min, max)| min.parse::<i32>().and(max.parse::<i32>()).is_err()) =>
        {
            "its autoscaler annotations must hold whole numbers"
        }
        _ if seconds.chain(worker.replicas).any(i64::is_negative) => {
            "its replicas, timeouts and minReadySeconds cannot be negative"
        }
        _ => return None,
    })
}
