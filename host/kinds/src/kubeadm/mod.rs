//! What the API server and the kubeadm providers' webhooks would refuse in their kinds.
//!
//! `kubeadm/` has the names, types and bounds of each kind's `spec`. tests/e2e/kubeadm.rs writes those files from the
//! providers' CRDs, and holds the rules against the real webhooks.

mod rules;

use std::sync::OnceLock;

use capi_schema::{Schema, Violation, ViolationKind};
use serde_json::{Value, json};

pub use self::rules::webhook_violations;
use crate::{Release, placeholder};

/// Each with its API group, and where its kubeadm config is.
const KINDS: [(&str, &str, &str); 4] = [
    ("KubeadmConfig", BOOTSTRAP, "/spec"),
    ("KubeadmConfigTemplate", BOOTSTRAP, "/spec/template/spec"),
    (
        "KubeadmControlPlane",
        CONTROL_PLANE,
        "/spec/kubeadmConfigSpec",
    ),
    (
        "KubeadmControlPlaneTemplate",
        CONTROL_PLANE,
        "/spec/template/spec/kubeadmConfigSpec",
    ),
];
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";
const STRUCTURES: [(Release, &str, &str); 4] = [
    (
        Release::V1_13,
        "v1beta1",
        include_str!("../../kubeadm/1.13-v1beta1.json"),
    ),
    (
        Release::V1_13,
        "v1beta2",
        include_str!("../../kubeadm/1.13-v1beta2.json"),
    ),
    (
        Release::V1_14,
        "v1beta1",
        include_str!("../../kubeadm/1.14-v1beta1.json"),
    ),
    (
        Release::V1_14,
        "v1beta2",
        include_str!("../../kubeadm/1.14-v1beta2.json"),
    ),
];

/// The position in [`KINDS`], and the API version.
fn identify(object: &Value) -> Option<(usize, &str)> {
    let (group, version) = object["apiVersion"].as_str()?.split_once('/')?;
    Some((
        KINDS
            .iter()
            .position(|known| object["kind"] == known.0 && group == known.1)?,
        version,
    ))
}

/// Whether a schema only misses what the control plane's webhook fills in before the API server looks.
pub fn is_defaulted(object: &Value, violation: &Violation) -> bool {
    object["kind"] == "KubeadmControlPlane"
        && violation.kind == ViolationKind::Required
        && violation.pointer == "/spec/rollout/strategy/type"
}

/// `None` if the object's kind and version are not kubeadm's.
pub fn structure_violations(object: &Value, release: Release) -> Option<Vec<Violation>> {
    static SCHEMAS: [[OnceLock<Schema>; KINDS.len()]; STRUCTURES.len()] =
        [const { [const { OnceLock::new() }; KINDS.len()] }; STRUCTURES.len()];
    let (kind, version) = identify(object)?;
    let file = STRUCTURES
        .iter()
        .position(|structure| (structure.0, structure.1) == (release, version))?;
    let schema = SCHEMAS[file][kind].get_or_init(|| {
        let specs: Value = STRUCTURES[file]
            .2
            .parse()
            .expect("the shipped structure is JSON");
        let mut schema = json!({"type": "object", "properties": {"spec": specs[KINDS[kind].0]}});
        // The config is the same in all four kinds, and is written once.
        let config = schema.pointer_mut(&KINDS[kind].2.replace('/', "/properties/"));
        *config.expect("the shipped structure has a place for the config") =
            specs[KINDS[0].0].clone();
        Schema::for_resource(&schema).expect("the shipped structure is a schema")
    });
    let mut violations = schema.validate(
        &Value::from_iter(object.get("spec").map(|spec| ("spec", spec.clone()))),
        None,
    );
    let is_placeholder = |at: &str| {
        object
            .pointer(at)
            .and_then(Value::as_str)
            .and_then(placeholder)
            .is_some()
    };
    violations.retain(|violation| {
        !is_placeholder(&violation.pointer) && !is_defaulted(object, violation)
    });
    Some(violations)
}
