//! What the API server and the kubeadm providers' webhooks make of their kinds, and what they would refuse.
//!
//! | File | Job |
//! |---|---|
//! | `convert`, `moves`, `empty`, `order` | Convert between v1beta1 and v1beta2 |
//! | `rules` | Check a new object |
//! | `update`, `coredns`, `nulls` | Check an update of a control plane |
//!
//! `kubeadm/` has the names, types and bounds of each kind's `spec`. tests/e2e/kubeadm.rs writes those files from the
//! providers' CRDs. It and tests/e2e/conversion compare the rules and the conversions with the real webhooks.

mod convert;
mod coredns;
mod empty;
mod moves;
mod nulls;
mod order;
mod rules;
mod update;

use std::sync::OnceLock;

use capi_schema::{Schema, Violation, ViolationKind};
use serde_json::{Value, json};

pub use self::{
    convert::{canonical, default_strategy, keep_timeouts, read_as, stored_control_plane_spec},
    order::is_sorted_by_any_apply,
    rules::webhook_violations,
    update::update_violations,
};
use crate::{Release, placeholder};

const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";

struct Kind {
    name: &'static str,
    group: &'static str,
    /// Where an object of this kind has its KubeadmConfigSpec.
    config_pointer: &'static str,
}

impl Kind {
    /// Where an object of this kind has the spec of a control plane.
    fn control_plane_pointer(&self) -> Option<&'static str> {
        self.config_pointer.strip_suffix("/kubeadmConfigSpec")
    }
}

const CONTROL_PLANE_KIND: Kind = Kind {
    name: "KubeadmControlPlane",
    group: CONTROL_PLANE,
    config_pointer: "/spec/kubeadmConfigSpec",
};

const KINDS: [Kind; 4] = [
    Kind {
        name: "KubeadmConfig",
        group: BOOTSTRAP,
        config_pointer: "/spec",
    },
    Kind {
        name: "KubeadmConfigTemplate",
        group: BOOTSTRAP,
        config_pointer: "/spec/template/spec",
    },
    CONTROL_PLANE_KIND,
    Kind {
        name: "KubeadmControlPlaneTemplate",
        group: CONTROL_PLANE,
        config_pointer: "/spec/template/spec/kubeadmConfigSpec",
    },
];

/// One API version of the four kinds, as one release has it.
struct Structure {
    release: Release,
    version: &'static str,
    /// A JSON object with the schema of each kind's `spec`.
    specs: &'static str,
}

const STRUCTURES: [Structure; 4] = [
    Structure {
        release: Release::V1_13,
        version: "v1beta1",
        specs: include_str!("../../kubeadm/1.13-v1beta1.json"),
    },
    Structure {
        release: Release::V1_13,
        version: "v1beta2",
        specs: include_str!("../../kubeadm/1.13-v1beta2.json"),
    },
    Structure {
        release: Release::V1_14,
        version: "v1beta1",
        specs: include_str!("../../kubeadm/1.14-v1beta1.json"),
    },
    Structure {
        release: Release::V1_14,
        version: "v1beta2",
        specs: include_str!("../../kubeadm/1.14-v1beta2.json"),
    },
];

impl Structure {
    fn compile(&self, kind: &Kind) -> Schema {
        let specs: Value = self.specs.parse().expect("the shipped structure is JSON");
        let mut schema = json!({"type": "object", "properties": {"spec": specs[kind.name]}});
        // The config is the same in all four kinds, so the file has it only under KubeadmConfig.
        let config = schema
            .pointer_mut(&kind.config_pointer.replace('/', "/properties/"))
            .expect("the shipped structure has a place for the config");
        *config = specs["KubeadmConfig"].clone();
        Schema::for_resource(&schema).expect("the shipped structure is a schema")
    }
}

/// The position of the object's kind in [`KINDS`], and its API version.
fn identify(object: &Value) -> Option<(usize, &str)> {
    let (group, version) = object["apiVersion"].as_str()?.split_once('/')?;
    let position = KINDS
        .iter()
        .position(|kind| object["kind"] == kind.name && group == kind.group)?;
    Some((position, version))
}

/// Whether the object is of one of the four kinds, at any version.
pub fn is_own_kind(object: &Value) -> bool {
    identify(object).is_some()
}

/// Whether the violation is about a missing field that the control plane's webhook defaults before validation.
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
    // A release without files of its own has the structure of the last one before it.
    let structure = STRUCTURES
        .iter()
        .rposition(|it| it.release <= release && it.version == version)?;
    let schema =
        SCHEMAS[structure][kind].get_or_init(|| STRUCTURES[structure].compile(&KINDS[kind]));

    let mut only_spec = json!({});
    if let Some(spec) = object.get("spec") {
        only_spec["spec"] = spec.clone();
    }
    let mut violations = schema.validate(&only_spec, None);
    let is_placeholder = |pointer: &str| {
        let text = object.pointer(pointer).and_then(Value::as_str);
        text.and_then(placeholder).is_some()
    };
    violations.retain(|violation| {
        !is_placeholder(&violation.pointer) && !is_defaulted(object, violation)
    });
    Some(violations)
}
