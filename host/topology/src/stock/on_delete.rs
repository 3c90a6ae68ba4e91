//! Finds the deployments that are about to leave the strategy `OnDelete`.
//!
//! That replaces all their outdated machines, and no template shows it. Those machines are outdated because we let
//! their templates through as replacing nothing, so it falls to us to make this wait.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    Current, Group, Release, WorkerKind,
    api::{self, ClassSpec, ClusterSpec},
    view::MachineOwner,
};

impl Current {
    pub fn has_on_delete_strategy(&self, group: &Group) -> bool {
        let main = self.objects.get(&group.main());
        main.is_some_and(|main| MachineOwner(main).has_on_delete_strategy())
    }

    /// Those that have the strategy now, and get it from neither the Cluster nor its class any more.
    pub fn leaving_on_delete(&self, cluster: &Value, class: &Value) -> BTreeSet<Group> {
        let cluster: ClusterSpec = api::spec_of(cluster).unwrap_or_default();
        let class: ClassSpec = api::spec_of(class).unwrap_or_default();
        let mut leaving = BTreeSet::new();
        for worker in cluster.topology.workers.of(WorkerKind::Deployment) {
            let group = Group::Worker(WorkerKind::Deployment, worker.name.clone());
            let Some(worker_class) = class.worker_class(WorkerKind::Deployment, &worker.class)
            else {
                continue;
            };
            if !self.has_on_delete_strategy(&group) {
                continue;
            }
            // Before 1.15 a `rollout.after` also ends the strategy, at once. No call names the release, but a deployment
            // that has both shows that it is a later one.
            let live_time = MachineOwner(&self.objects[&group.main()]).rollout_after();
            let release = if worker.settings.rollout.after().as_deref() == live_time {
                Release::V1_15
            } else {
                Release::V1_14
            };
            let settings = worker.settings.over(&worker_class.settings, release);
            let keeps_it = json!(settings.rollout.strategy)["type"] == "OnDelete";
            if !keeps_it {
                leaving.insert(group);
            }
        }
        leaving
    }
}
