//! A Cluster that its class has admitted.

use std::collections::BTreeMap;

use capi_hooks::LifecycleHook;
use serde_json::Value;

use crate::{
    Class, Code, Diagnostics, Group, Key, WorkerKind, admission,
    api::{self, ClusterSpec, WorkerTopology},
    json::text,
    keys, lifecycle, variables,
};

#[derive(Clone, Debug)]
pub struct Cluster {
    key: Key,
    object: Value,
    pub(crate) spec: ClusterSpec,
    /// Of each worker in the list of its kind.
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
        admission::cluster::check(
            &cluster,
            Some(class),
            &mut diagnostics.about(&key, Code::InvalidCluster),
        );
        diagnostics.of_cluster(&key).check().map(|_| cluster)
    }

    /// As it is, for a check that has yet to admit it.
    pub(crate) fn read(object: Value) -> Result<Self, Diagnostics> {
        let spec: ClusterSpec = api::spec_of(&object)?;
        let positions = WorkerKind::ALL.into_iter().flat_map(|kind| {
            let workers = spec.topology.workers.of(kind).iter().enumerate();
            workers
                .map(move |(position, worker)| (Group::Worker(kind, worker.name.clone()), position))
        });
        Ok(Self {
            positions: positions.collect(),
            spec,
            key: Key::of(&object),
            object,
        })
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// With its variables defaulted.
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
        self.object["metadata"]["annotations"][key].as_str()
    }

    pub fn is_hook_pending(&self, hook: LifecycleHook) -> bool {
        lifecycle::pending_hooks(&self.object).any(|pending| pending == <&str>::from(hook))
    }

    /// `None` if the annotation is unusable.
    pub(crate) fn upgrade_concurrency(&self) -> Option<usize> {
        self.annotation(keys::UPGRADE_CONCURRENCY)
            .unwrap_or("1")
            .parse()
            .ok()
            .filter(|&limit| limit > 0)
    }

    pub(crate) fn topology_of(&self, group: &Group) -> Option<&WorkerTopology> {
        match group {
            Group::ControlPlane => Some(&self.spec.topology.control_plane),
            Group::Worker(kind, _) => self
                .spec
                .topology
                .workers
                .of(*kind)
                .get(*self.positions.get(group)?),
            Group::Cluster | Group::Infrastructure => None,
        }
    }

    /// Of a worker, in the list of its kind.
    pub(crate) fn position_of(&self, group: &Group) -> Option<usize> {
        self.positions.get(group).copied()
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
    let class = &cluster["spec"]["topology"]["classRef"];
    let namespace = class["namespace"]
        .as_str()
        .unwrap_or(text(&cluster["metadata"]["namespace"]));
    Key::new(keys::GROUP, "ClusterClass", namespace, text(&class["name"]))
}
