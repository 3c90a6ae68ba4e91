//! What is refused in an update of a KubeadmControlPlane, although both sides would be admitted as new objects.
//!
//! The webhook's rule against skipping a Kubernetes version is not here, because a topology never asks for that.

use capi_schema::{Violation, ViolationKind};
use serde_json::{Value, json};

use super::{convert::stored_control_plane_spec, coredns, empty, nulls};
use crate::Release;

const CONFIG: &str = "/spec/kubeadmConfigSpec";
const SKIP_COREDNS: &str = "controlplane.cluster.x-k8s.io/skip-coredns";

/// The webhook lists the fields that may change. These are the only ones that it leaves out.
const FIXED_FIELDS: [&str; 3] = [
    "caCertificateValidityPeriodDays",
    "certificatesDir",
    "controlPlaneEndpoint",
];
/// It lists the fields of these sections but not the sections, so removing the last field of one is refused.
const SECTIONS: [&str; 3] = [
    "clusterConfiguration",
    "initConfiguration",
    "joinConfiguration",
];

/// `old` and `new` are a KubeadmControlPlane, each of either version. Only their annotations and specs are read.
pub fn update_violations(old: &Value, new: &Value, release: Release) -> Vec<Violation> {
    let mut update = Update {
        old: config_as_decoded(old),
        new: config_as_decoded(new),
        violations: Vec::new(),
    };
    update.fixed_fields();
    update.etcd();
    if new["metadata"]["annotations"].get(SKIP_COREDNS).is_none() {
        update.coredns(release);
    }
    // Any of those is also the better explanation for a section that goes.
    if update.violations.is_empty() {
        update.removed_sections();
    }
    if update.violations.is_empty() && nulls::loses_join_control_plane(&old["spec"], &new["spec"]) {
        update.join_without_control_plane();
    }
    if update.violations.is_empty() {
        for (path, cause) in nulls::left_by_apply(&old["spec"], &new["spec"]) {
            let message = format!("{cause}, so server-side apply would leave a null here");
            update.refuse(&path, message);
        }
    }
    update.violations
}

/// The control plane's config as its webhook compares it, or null if nothing is set in it.
fn config_as_decoded(control_plane: &Value) -> Value {
    let mut spec = stored_control_plane_spec(&control_plane["spec"]).into_owned();
    empty::rewrite_v1beta2(&mut spec);
    spec["kubeadmConfigSpec"].clone()
}

/// The configs before and after.
struct Update {
    old: Value,
    new: Value,
    violations: Vec<Violation>,
}

impl Update {
    /// `path` is a pointer within the config.
    fn refuse(&mut self, path: &str, message: String) {
        self.violations.push(Violation {
            pointer: format!("{CONFIG}{path}"),
            kind: ViolationKind::Rule,
            message,
        });
    }

    fn fixed_fields(&mut self) {
        for field in FIXED_FIELDS {
            let old = &self.old["clusterConfiguration"][field];
            let new = &self.new["clusterConfiguration"][field];
            let message = if old == new {
                continue;
            } else if old.is_null() {
                "cannot be set once the control plane exists"
            } else if new.is_null() {
                "cannot be removed"
            } else {
                "cannot change"
            };
            self.refuse(&format!("/clusterConfiguration/{field}"), message.into());
        }
    }

    fn etcd(&mut self) {
        const EXTERNAL: &str = "/clusterConfiguration/etcd/external";
        let was_external = self.old.pointer(EXTERNAL).is_some();
        let is_external = self.new.pointer(EXTERNAL).is_some();
        if was_external != is_external {
            let message = "etcd cannot change between local and external";
            self.refuse(EXTERNAL, message.into());
        }
    }

    fn coredns(&mut self, release: Release) {
        const TAG: &str = "/clusterConfiguration/dns/imageTag";
        if let Some(Value::String(old)) = self.old.pointer(TAG)
            && let Some(Value::String(new)) = self.new.pointer(TAG)
            && let Some(objection) = coredns::objection(old, new, release)
        {
            self.refuse(TAG, objection);
        }
    }

    fn join_without_control_plane(&mut self) {
        if self.new["joinConfiguration"] == json!({"controlPlane": {}}) {
            let message = "has only an empty controlPlane, which server-side apply drops, and cannot be left empty";
            self.refuse("/joinConfiguration", message.into());
        }
    }

    fn removed_sections(&mut self) {
        const MESSAGE: &str = "cannot be removed or left empty once it is set";
        if !self.old.is_null() && self.new.is_null() {
            return self.refuse("", MESSAGE.into());
        }
        for section in SECTIONS {
            if !self.old[section].is_null() && self.new[section].is_null() {
                self.refuse(&format!("/{section}"), MESSAGE.into());
            }
        }
    }
}
