//! Workers that a Cluster may ask for, but that the MachineDeployment and MachinePool webhooks then refuse.

use crate::{Class, Cluster, Group, WorkerKind, json::items};

/// Each such worker with the reason. Stock Cluster API applies the rest of the topology and never creates these.
pub(crate) fn refused<'a>(class: &'a Class, cluster: &'a Cluster) -> impl Iterator<Item = (Group, &'static str)> {
    cluster.spec.topology.workers.iter().filter_map(|(kind, _, worker)| {
        let of_class = || class.spec.worker_class(kind, &worker.class)?.settings.taints.as_ref();
        let taints = items(worker.settings.taints.as_ref().or_else(of_class)?);
        let reason = match kind {
            WorkerKind::Pool if !taints.is_empty() => "Cluster API refuses a MachinePool with taints",
            WorkerKind::Deployment
                if taints.iter().any(|taint| taint["key"] == "node-role.kubernetes.io/control-plane") =>
            {
                "Cluster API refuses the control plane's taint on a MachineDeployment"
            }
            _ => return None,
        };
        Some((Group::Worker(kind, worker.name.clone()), reason))
    })
}
