//! The shape of Cluster API's own kinds, and conversion from v1beta1.
//!
//! # Data model
//!
//! - An object is JSON throughout.
//! - [`admit`] takes a Cluster or ClusterClass as a person wrote it. It gives an [`Admitted`]: the v1beta2 object that
//!   the API server would store, and the violations for which the API server would refuse it.
//! - A *shape* is a CRD's schema in a short notation. The files in `shapes/` have those of both kinds.
//! - A *move* says where a field of v1beta1 went in v1beta2. [`to_v1beta2`] applies the moves to an object, and
//!   [`v1beta1_pointer`] undoes them for a JSON pointer.
//! - A [`Release`] is the release of Cluster API to agree with.
//!
//! What Cluster API's core webhooks check is not here. [`kubeadm`] has the schemas, conversions and rules of
//! kubeadm's kinds.

mod catalog;
mod check;
mod convert;
pub mod kubeadm;
mod metadata;
mod new_fields;
mod old_fields;
mod release;
mod shape;

use capi_schema::{Violation, ViolationKind};
pub use capi_yaml::placeholder;
use serde_json::{Value, json};

pub use crate::convert::{to_v1beta2, v1beta1_pointer};
pub use crate::new_fields::needs_1_15;
pub use crate::release::{Backport, Release};

const V1BETA1: &str = "cluster.x-k8s.io/v1beta1";
const V1BETA2: &str = "cluster.x-k8s.io/v1beta2";

/// What the API server makes of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Admitted {
    /// As v1beta2, with defaults and without unknown fields or nulls. A best effort if there are violations.
    pub object: Value,
    /// Every violation, with pointers into the original object.
    pub violations: Vec<Violation>,
}

/// Checks, prunes, defaults and converts a Cluster or ClusterClass. Its `status` is kept and not checked.
pub fn admit(mut object: Value, release: Release) -> Admitted {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let kind = object["kind"].as_str().unwrap_or_default();
    let Some(definition) = catalog::definition(api_version, kind, release) else {
        let violations = vec![unknown_type(api_version, kind, release)];
        return Admitted { object, violations };
    };
    let written = object.clone();
    let mut violations = check::check(definition, &mut object);
    let kind = written["kind"].as_str().unwrap_or_default();
    new_fields::explain(kind, release, &mut violations);
    old_fields::explain(written, &mut violations);
    violations.retain(|violation| {
        !is_settled_by_defaulting(violation, &object) && !is_lost_in_conversion(violation, &object)
    });
    Admitted {
        object: to_v1beta2(object),
        violations,
    }
}

fn unknown_type(api_version: &str, kind: &str, release: Release) -> Violation {
    if matches!(kind, "Cluster" | "ClusterClass") {
        return Violation {
            pointer: "/apiVersion".into(),
            kind: ViolationKind::Constraint,
            message: format!(
                "Cluster API {release} has no {kind} in {api_version:?}; use {V1BETA2} or {V1BETA1}"
            ),
        };
    }
    Violation {
        pointer: "/kind".into(),
        kind: ViolationKind::Constraint,
        message: format!("must be Cluster or ClusterClass, not {kind:?}"),
    }
}

/// Cluster API defaults a Cluster's variables before the API server validates it. Each variable then has a `value`,
/// if only null, and an empty list of them may have gained entries. Whether they are valid depends on the class.
fn is_settled_by_defaulting(violation: &Violation, object: &Value) -> bool {
    let Some(pointer) = violation.pointer.strip_prefix("/spec/topology/") else {
        return false;
    };
    match pointer.split('/').collect::<Vec<_>>()[..] {
        ["variables"] => object["spec"]["topology"]["variables"] == json!([]),
        [.., "variables" | "overrides", _, "value"] => violation.kind == ViolationKind::Required,
        _ => false,
    }
}

/// A v1beta1 Cluster that gains any default is validated after a trip through v1beta2, which drops these fields if
/// they are empty. Nearly every class has a default, so we accept these empty fields without looking at the class.
fn is_lost_in_conversion(violation: &Violation, object: &Value) -> bool {
    let Some((parent, field)) = violation.pointer.rsplit_once('/') else {
        return false;
    };
    let is_v1beta1_cluster = object["apiVersion"] == V1BETA1 && object["kind"] == "Cluster";
    if !is_v1beta1_cluster || violation.kind == ViolationKind::UnknownField {
        return false;
    }
    let value = object.pointer(&violation.pointer);
    match field {
        "classNamespace" | "serviceDomain" | "failureDomain" | "unhealthyRange" => {
            value == Some(&json!(""))
        }
        "taints" | "unhealthyMachineConditions" => value == Some(&json!([])),
        "rollout" => value == Some(&json!({})),
        "cidrBlocks" => object.pointer(parent) == Some(&json!({})),
        _ => false,
    }
}

/// What is wrong with the `metadata` of an object of any kind.
pub fn metadata_violations(object: &Value) -> Vec<Violation> {
    check::check(
        &catalog::ANY_OBJECT,
        &mut Value::from_iter([("metadata", object["metadata"].clone())]),
    )
}

/// What is wrong with these maps, either of which may be null. The pointers start with `/metadata`.
pub fn labels_and_annotations_violations(labels: Value, annotations: Value) -> Vec<Violation> {
    let metadata = Value::from_iter([
        ("name", "any".into()),
        ("labels", labels),
        ("annotations", annotations),
    ]);
    check::check(
        &catalog::ANY_OBJECT,
        &mut Value::from_iter([("metadata", metadata)]),
    )
}

pub fn label_violations(key: &str, value: &str) -> Vec<Violation> {
    labels_and_annotations_violations(json!({key: value}), json!({}))
}
