//! Views that borrow an object's JSON and look up one field at a time.
//!
//! They never fail. A field that is absent or has the wrong type reads as `None`, or as Go's zero value.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Key,
    json::{fields, items, text, timestamp},
    keys, split_api_version,
};

/// The fields that every Kubernetes object has.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a>(pub(crate) &'a Value);

impl<'a> Object<'a> {
    pub(crate) fn api_version(self) -> &'a str {
        text(&self.0["apiVersion"])
    }

    /// The API group, which is the first half of `apiVersion`.
    pub(crate) fn api_group(self) -> &'a str {
        let (group, _) = split_api_version(self.api_version());
        group
    }

    /// The second half of `apiVersion`, such as `v1beta2`.
    pub(crate) fn version(self) -> &'a str {
        let (_, version) = split_api_version(self.api_version());
        version
    }

    pub(crate) fn kind(self) -> &'a str {
        text(&self.0["kind"])
    }

    pub(crate) fn name(self) -> &'a str {
        text(&self.0["metadata"]["name"])
    }

    pub(crate) fn namespace(self) -> &'a str {
        text(&self.0["metadata"]["namespace"])
    }

    pub(crate) fn uid(self) -> Option<&'a str> {
        self.0["metadata"]["uid"].as_str()
    }

    pub(crate) fn label(self, key: &str) -> Option<&'a str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    /// Also true for a label without a value, which YAML reads as null.
    pub(crate) fn has_label(self, key: &str) -> bool {
        self.0["metadata"]["labels"].get(key).is_some()
    }

    pub(crate) fn annotation(self, key: &str) -> Option<&'a str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// Also true for an annotation without a value, which YAML reads as null.
    pub(crate) fn has_annotation(self, key: &str) -> bool {
        self.0["metadata"]["annotations"].get(key).is_some()
    }

    pub(crate) fn annotation_keys(self) -> impl Iterator<Item = &'a String> {
        fields(&self.0["metadata"]["annotations"]).map(|(key, _)| key)
    }

    pub(crate) fn creation_timestamp(self) -> Option<Timestamp> {
        timestamp(&self.0["metadata"]["creationTimestamp"])
    }

    pub(crate) fn has_deletion_timestamp(self) -> bool {
        !self.0["metadata"]["deletionTimestamp"].is_null()
    }

    pub(crate) fn owner_references(self) -> impl Iterator<Item = Reference<'a>> {
        items(&self.0["metadata"]["ownerReferences"])
            .iter()
            .map(Reference)
    }

    pub(crate) fn has_status(self) -> bool {
        self.0.get("status").is_some()
    }

    pub(crate) fn is_condition_true(self, type_: &str) -> bool {
        items(&self.0["status"]["conditions"])
            .iter()
            .any(|condition| condition["type"] == type_ && condition["status"] == "True")
    }
}

/// An owner reference, or a reference to another object under either contract.
#[derive(Clone, Copy)]
pub(crate) struct Reference<'a>(pub(crate) &'a Value);

impl<'a> Reference<'a> {
    /// A v1beta2 reference has `apiGroup`, and a v1beta1 reference has `apiVersion`.
    fn api_group(self) -> &'a str {
        match self.0["apiGroup"].as_str() {
            Some(group) => group,
            None => Object(self.0).api_group(),
        }
    }

    pub(crate) fn kind(self) -> &'a str {
        text(&self.0["kind"])
    }

    pub(crate) fn name(self) -> &'a str {
        text(&self.0["name"])
    }

    pub(crate) fn uid(self) -> Option<&'a str> {
        self.0["uid"].as_str()
    }

    /// The key of the object that is referred to. `namespace` is that of the object that holds the reference.
    pub(crate) fn key(self, namespace: &str) -> Key {
        Key::new(self.api_group(), self.kind(), namespace, self.name())
    }
}

/// A v1beta2 Cluster, whether or not its class has admitted it.
#[derive(Clone, Copy)]
pub(crate) struct ClusterObject<'a>(pub(crate) &'a Value);

impl<'a> ClusterObject<'a> {
    pub(crate) fn infrastructure_ref(self) -> Option<Reference<'a>> {
        self.0["spec"].get("infrastructureRef").map(Reference)
    }

    pub(crate) fn control_plane_ref(self) -> Option<Reference<'a>> {
        self.0["spec"].get("controlPlaneRef").map(Reference)
    }

    pub(crate) fn has_topology(self) -> bool {
        self.0["spec"]["topology"].is_object()
    }

    pub(crate) fn topology_version(self) -> &'a str {
        text(&self.0["spec"]["topology"]["version"])
    }

    /// The class is in the Cluster's own namespace unless the reference names another.
    pub(crate) fn class_key(self) -> Key {
        let reference = &self.0["spec"]["topology"]["classRef"];
        let namespace = match reference["namespace"].as_str() {
            Some(namespace) => namespace,
            None => Object(self.0).namespace(),
        };
        let name = text(&reference["name"]);
        Key::new(keys::GROUP, "ClusterClass", namespace, name)
    }
}

/// A v1beta2 Machine.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a>(pub(crate) &'a Value);

impl<'a> Machine<'a> {
    /// The Kubernetes version that it was created with.
    pub(crate) fn kubernetes_version(self) -> Option<&'a str> {
        self.0["spec"]["version"].as_str()
    }

    /// `None` until its Node has reported one.
    pub(crate) fn kubelet_version(self) -> Option<&'a str> {
        let version = self.0["status"]["nodeInfo"]["kubeletVersion"].as_str();
        version.filter(|version| !version.is_empty())
    }

    pub(crate) fn certificates_expiry_date(self) -> Option<Timestamp> {
        timestamp(&self.0["status"]["certificatesExpiryDate"])
    }

    pub(crate) fn infrastructure_ref(self) -> Reference<'a> {
        Reference(&self.0["spec"]["infrastructureRef"])
    }

    pub(crate) fn bootstrap_config_ref(self) -> Reference<'a> {
        Reference(&self.0["spec"]["bootstrap"]["configRef"])
    }
}

/// A MachineDeployment, MachineSet or MachinePool, or the fields of a control plane that its contract fixes.
#[derive(Clone, Copy)]
pub(crate) struct MachineOwner<'a>(pub(crate) &'a Value);

impl<'a> MachineOwner<'a> {
    pub(crate) fn spec_replicas(self) -> Option<u64> {
        self.0["spec"]["replicas"].as_u64()
    }

    pub(crate) fn status_replicas(self) -> Option<u64> {
        self.0["status"]["replicas"].as_u64()
    }

    /// The Kubernetes version in a control plane's spec.
    pub(crate) fn control_plane_version(self) -> Option<&'a str> {
        self.0["spec"]["version"].as_str()
    }

    /// The Kubernetes version in the spec of a deployment or pool.
    pub(crate) fn worker_version(self) -> Option<&'a str> {
        self.0["spec"]["template"]["spec"]["version"].as_str()
    }

    /// The lowest Kubernetes version among a control plane's machines.
    pub(crate) fn status_version(self) -> &'a str {
        text(&self.0["status"]["version"])
    }

    /// Each Kubernetes version among its machines. Cluster API lists them since 1.14.
    pub(crate) fn status_versions(self) -> Vec<&'a str> {
        let entries = items(&self.0["status"]["versions"]);
        entries.iter().map(|it| text(&it["version"])).collect()
    }

    /// The names of a pool's Nodes.
    pub(crate) fn node_names(self) -> Vec<&'a str> {
        let references = items(&self.0["status"]["nodeRefs"]);
        references.iter().map(|it| Reference(it).name()).collect()
    }

    pub(crate) fn rollout_after(self) -> Option<&'a str> {
        self.0["spec"]["rollout"]["after"].as_str()
    }

    pub(crate) fn has_on_delete_strategy(self) -> bool {
        self.0["spec"]["rollout"]["strategy"]["type"] == "OnDelete"
    }

    /// A number, or a percentage as a string.
    pub(crate) fn max_surge(self) -> &'a Value {
        &self.rolling_update()["maxSurge"]
    }

    /// A number, or a percentage as a string.
    pub(crate) fn max_unavailable(self) -> &'a Value {
        &self.rolling_update()["maxUnavailable"]
    }

    fn rolling_update(self) -> &'a Value {
        &self.0["spec"]["rollout"]["strategy"]["rollingUpdate"]
    }
}
