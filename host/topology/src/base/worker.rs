//! MachineDeployments and MachinePools.

use serde_json::json;

use super::{Base, reference};
use crate::{
    Group, Part, State, WorkerKind, api::WorkerTopology, json::without_hollow_fields, keys,
};

impl Base<'_> {
    pub(super) fn add_worker(&self, group: &Group, topology: &WorkerTopology, state: &mut State) {
        let Group::Worker(kind, name) = group else {
            return;
        };
        let class_spec = &self.blueprint.class.spec;
        let Some(class) = class_spec.worker_class(*kind, &topology.class) else {
            return;
        };
        let settings = topology
            .settings
            .over(&class.settings, self.blueprint.class.release);

        let mut labels = settings.metadata.labels.clone();
        labels.extend(self.ownership_labels(group));
        let mut annotations = settings.metadata.annotations.clone();
        // These two are for the topology controller alone.
        annotations.remove(keys::DEFER_UPGRADE);
        annotations.remove(keys::HOLD_UPGRADE_SEQUENCE);
        let mut deletion = settings.deletion.clone();
        let deletion_order = deletion.remove("order");
        let cluster_name = &self.cluster.key().name;

        let mut object = json!({
            "apiVersion": keys::API_VERSION,
            "kind": kind.kind(),
            "metadata": {
                "name": self.names[&group.main()],
                "namespace": self.namespace(),
                "labels": labels,
                "annotations": annotations,
            },
            "spec": {
                "clusterName": cluster_name,
                "replicas": topology.replicas,
                "template": {
                    "metadata": {"labels": labels, "annotations": annotations},
                    "spec": {
                        "clusterName": cluster_name,
                        "version": self.progress.version(group),
                        "bootstrap": {"configRef": reference(&state[&group.slot(Part::Bootstrap)])},
                        "infrastructureRef": reference(&state[&group.slot(Part::Machine)]),
                        "failureDomain": settings.failure_domain,
                        "deletion": deletion,
                        "minReadySeconds": settings.min_ready_seconds,
                        "readinessGates": settings.readiness_gates,
                        "taints": settings.taints,
                    },
                },
            },
        });
        let spec = &mut object["spec"];
        match kind {
            WorkerKind::Pool => spec["failureDomains"] = json!(settings.failure_domains),
            WorkerKind::Deployment => {
                spec["selector"] = json!({"matchLabels": self.ownership_labels(group)});
                spec["rollout"] = json!({"after": settings.rollout.after(), "strategy": settings.rollout.strategy});
                spec["deletion"] = json!({"order": deletion_order});
                spec["remediation"] =
                    json!({"maxInFlight": settings.health_check.remediation.get("maxInFlight")});
                let selector = json!({keys::OWNED: "", keys::DEPLOYMENT_NAME: name});
                self.add_health_check(group, selector, &settings, state);
            }
        }
        self.add(group.main(), without_hollow_fields(object), state);
    }
}
