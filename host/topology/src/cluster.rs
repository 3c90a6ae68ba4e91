//! A Cluster that its class has admitted.

use std::collections::BTreeMap;

use capi_hooks::LifecycleHook;
use serde_json::Value;

use crate::{
    Class, Code, Diagnostics, Group, Key, WorkerKind, admission,
    api::{self, ClusterSpec, WorkerTopology},
    keys, lifecycle, variables,
    view::{ClusterObject, Object},
};

#[derive(Clone, Debug)]
pub struct Cluster {
    key: Key,
    object: Value,
    pub(crate) spec: ClusterSpec,
    /// The index of each worker in the Cluster's list of deployments or of pools.
    positions: BTreeMap<Group, usize>,
}

impl Cluster {
    /// Defaults and validates a v1beta2 Cluster as the webhook does. `previous` is the stored one that it updates.
    pub fn admit(
        mut object: Value,
        previous: Option<&Value>,
        class: &Class,
    ) -> Result<Self, Diagnostics> {
        let key = Key::of(&object);
        let mut diagnostics = Diagnostics::default();
        if let Some(Value::String(version)) = object.pointer_mut("/spec/topology/version")
            && !version.starts_with('v')
        {
            version.insert(0, 'v');
        }
        let mut report = diagnostics.about(&key, Code::InvalidVariable);
        variables::default_and_validate(
            &mut object,
            previous,
            class.variables(),
            &class.budget(),
            &mut report,
        );
        let cluster = Self::read(object)?;
        let mut report = diagnostics.about(&key, Code::InvalidCluster);
        admission::cluster::check(&cluster, Some(class), &mut report);
        diagnostics.of_cluster(&key).check()?;
        Ok(cluster)
    }

    /// Reads a Cluster as it is, without defaulting or validating it.
    pub(crate) fn read(object: Value) -> Result<Self, Diagnostics> {
        let spec: ClusterSpec = api::spec_of(&object)?;
        let mut positions = BTreeMap::new();
        for kind in WorkerKind::ALL {
            for (position, worker) in spec.topology.workers.of(kind).iter().enumerate() {
                positions.insert(Group::Worker(kind, worker.name.clone()), position);
            }
        }
        Ok(Self {
            key: Key::of(&object),
            object,
            spec,
            positions,
        })
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The whole Cluster, with its variables defaulted.
    pub fn object(&self) -> &Value {
        &self.object
    }

    pub fn class_key(&self) -> Key {
        class_of(&self.object)
    }

    pub fn version(&self) -> &str {
        &self.spec.topology.version
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        Object(&self.object).annotation(key)
    }

    pub fn is_hook_pending(&self, hook: LifecycleHook) -> bool {
        lifecycle::is_hook_pending(&self.object, hook)
    }

    /// How many workers of one kind may upgrade at once. `None` if the annotation is not a positive number.
    pub(crate) fn upgrade_concurrency(&self) -> Option<usize> {
        let annotation = self.annotation(keys::UPGRADE_CONCURRENCY).unwrap_or("1");
        annotation.parse().ok().filter(|&limit| limit > 0)
    }

    /// The entry of `spec.topology` for the control plane or a worker.
    pub(crate) fn topology_of(&self, group: &Group) -> Option<&WorkerTopology> {
        match group {
            Group::ControlPlane => Some(&self.spec.topology.control_plane),
            Group::Worker(kind, _) => {
                let position = self.position_of(group)?;
                self.spec.topology.workers.of(*kind).get(position)
            }
            Group::Cluster | Group::Infrastructure => None,
        }
    }

    /// The index of a worker in the Cluster's list of deployments or of pools.
    pub(crate) fn position_of(&self, group: &Group) -> Option<usize> {
        self.positions.get(group).copied()
    }

    /// The pointer to the entry of `spec.topology` for the control plane or a worker.
    pub(crate) fn pointer_to(&self, group: &Group) -> String {
        match (group, self.position_of(group)) {
            (Group::Worker(kind, _), Some(position)) => {
                format!("/spec/topology/workers/{}/{position}", kind.plural())
            }
            (Group::ControlPlane, _) => "/spec/topology/controlPlane".to_owned(),
            _ => "/spec/topology".to_owned(),
        }
    }

    /// Deployments and then pools, each in the Cluster's order, which is the order of an upgrade.
    pub(crate) fn workers(&self) -> impl Iterator<Item = (Group, &WorkerTopology)> {
        self.spec
            .topology
            .workers
            .iter()
            .map(|(kind, _, worker)| (Group::Worker(kind, worker.name.clone()), worker))
    }
}

/// The ClusterClass that a v1beta2 Cluster names.
pub fn class_of(cluster: &Value) -> Key {
    ClusterObject(cluster).class_key()
}
