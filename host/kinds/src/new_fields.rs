//! Fields of Cluster API 1.15 that are written for an older release, or in v1beta1.

use capi_schema::{Violation, ViolationKind};

use crate::Release;

/// Has each violation that is about such a field say what the field needs.
pub(crate) fn explain(kind: &str, release: Release, violations: &mut [Violation]) {
    for violation in violations {
        if violation.kind != ViolationKind::UnknownField || !is_new(kind, &violation.pointer) {
            continue;
        }
        violation.message = if release < Release::V1_15 {
            needs_1_15(release)
        } else {
            // How 1.15 converts these fields from v1beta1, if it has them there, is not known.
            "this field of Cluster API 1.15 is supported only in v1beta2".to_owned()
        };
    }
}

/// The message for a field of 1.15 under an older release.
pub fn needs_1_15(release: Release) -> String {
    format!("unknown field in Cluster API {release}; it needs --cluster-api 1.15")
}

fn is_new(kind: &str, pointer: &str) -> bool {
    match Vec::from_iter(pointer.split('/'))[..] {
        [.., "checks" | "machineHealthCheck", "unhealthyExpressions"] => true,
        [.., "workers", _, _, "version"] => kind == "Cluster",
        [.., holder, "template"] => {
            let holders = [
                "infrastructure",
                "controlPlane",
                "machineInfrastructure",
                "bootstrap",
            ];
            kind == "ClusterClass" && holders.contains(&holder)
        }
        _ => false,
    }
}
