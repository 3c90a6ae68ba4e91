//! Typed views of the fields that the controller reads from Cluster API's own kinds.
//!
//! Each field's path is spelled here once, so that a typo elsewhere does not compile. A view borrows the object's
//! JSON, and reading cannot fail, because the API server has checked the object against its schema.

use capi_management::view::metadata;
use capi_topology::{Key, json::text, keys};
use serde_json::Value;

#[derive(Clone, Copy)]
pub(crate) struct ClusterView<'a>(pub(crate) &'a Value);

impl<'a> ClusterView<'a> {
    /// All of `spec.topology`. It stays JSON, because the controller only compares it.
    pub(crate) fn topology(self) -> &'a Value {
        &self.0["spec"]["topology"]
    }

    pub(crate) fn topology_version(self) -> &'a str {
        text(&self.topology()["version"])
    }

    pub(crate) fn has_control_plane_endpoint(self) -> bool {
        let endpoint = &self.0["spec"]["controlPlaneEndpoint"];
        let port = endpoint["port"].as_u64().unwrap_or(0);
        !text(&endpoint["host"]).is_empty() || port != 0
    }

    pub(crate) fn control_plane_ref(self) -> Option<Key> {
        let reference = self.0["spec"].get("controlPlaneRef")?;
        Some(key_of_reference(reference, self.0))
    }

    /// The reference as it is written, or null.
    pub(crate) fn infrastructure_ref(self) -> &'a Value {
        &self.0["spec"]["infrastructureRef"]
    }

    /// The list of versions, or null.
    pub(crate) fn control_plane_upgrade_plan(self) -> &'a Value {
        &self.0["status"]["controlPlane"]["upgradePlan"]
    }

    /// The list of versions, or null.
    pub(crate) fn workers_upgrade_plan(self) -> &'a Value {
        &self.0["status"]["workers"]["upgradePlan"]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ClassView<'a>(pub(crate) &'a Value);

pub(crate) struct TemplateRef<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
}

impl<'a> ClassView<'a> {
    /// Whether the status describes the present spec.
    pub(crate) fn is_reconciled(self) -> bool {
        let observed_generation = self.0["status"]["observedGeneration"].as_u64();
        observed_generation == metadata(self.0).generation()
    }

    pub(crate) fn infrastructure_template(self) -> TemplateRef<'a> {
        self.template_ref("infrastructure")
    }

    pub(crate) fn control_plane_template(self) -> TemplateRef<'a> {
        self.template_ref("controlPlane")
    }

    fn template_ref(self, part: &str) -> TemplateRef<'a> {
        let part = &self.0["spec"][part];
        let reference = part.get("template").unwrap_or(&part["templateRef"]);
        TemplateRef {
            api_version: text(&reference["apiVersion"]),
            kind: text(&reference["kind"]),
        }
    }
}

/// Says why an object is paused, in Cluster API's words. It is `None` if the object is not paused.
pub(crate) fn pause_message(object: &Value) -> Option<String> {
    let kind = text(&object["kind"]);
    let mut causes = Vec::new();
    if kind == "Cluster" && object["spec"]["paused"] == true {
        causes.push("Cluster spec.paused is set to true".to_owned());
    }
    if metadata(object).annotation(keys::PAUSED).is_some() {
        causes.push(format!("{kind} has the {} annotation", keys::PAUSED));
    }
    if causes.is_empty() {
        return None;
    }
    Some(causes.join(", "))
}

/// The name of the Cluster that owns an object or, if none does, of the one that its `spec.clusterName` names.
pub(crate) fn cluster_name(object: &Value) -> Option<&str> {
    for owner in metadata(object).owner_references() {
        if owner.kind() == "Cluster" {
            return Some(owner.name());
        }
    }
    object["spec"]["clusterName"].as_str()
}

/// Where Clusters, control planes of either contract and workers refer to providers' objects.
const PROVIDER_REFERENCES: [&str; 6] = [
    "/spec/infrastructureRef",
    "/spec/controlPlaneRef",
    "/spec/machineTemplate/infrastructureRef",
    "/spec/machineTemplate/spec/infrastructureRef",
    "/spec/template/spec/bootstrap/configRef",
    "/spec/template/spec/infrastructureRef",
];

/// The providers' objects to which a Cluster, a control plane or a worker refers.
pub(crate) fn provider_references(holder: &Value) -> Vec<Key> {
    let mut keys = Vec::new();
    for pointer in PROVIDER_REFERENCES {
        if let Some(reference) = holder.pointer(pointer) {
            keys.push(key_of_reference(reference, holder));
        }
    }
    keys
}

fn key_of_reference(reference: &Value, holder: &Value) -> Key {
    Key::referred_to(reference, metadata(holder).namespace().unwrap_or_default())
}
