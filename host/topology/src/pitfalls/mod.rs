//! Mistakes that Cluster API admits, and after which machines do not come up as they were meant to.
//!
//! Each row of [`PITFALLS`] is a mistake that several public projects have made. docs/diagnostics.md shows the table,
//! and tests/topology/pitfalls.rs tries each row.

mod flags;
mod old_version;

use serde_json::Value;

use self::{Pitfall::*, flags::Component::*};
use crate::{
    Cluster, Code, Current, Desired, Diagnostic, Group, Origin, Part, Slot, WorkerKind,
    json::{Strings, strings},
    keys,
    version::{self, Version},
    view::{MachineOwner, Object},
};

enum Pitfall {
    /// The component exits on this flag from this minor version of Kubernetes on.
    RemovedFlag(flags::Component, &'static str, u64),
    RefusedNodeLabel,
    KubeletFlagForInitAlone,
    OldVersionLeft,
    ReplicasManagedTwice,
}

/// A bare number is that of the pull request in kubernetes/kubernetes.
#[rustfmt::skip]
const PITFALLS: [Pitfall; 11] = [
    RemovedFlag(Kubelet,   "container-runtime",               27), // 114017
    RemovedFlag(Kubelet,   "azure-container-registry-config", 30), // 122595
    RemovedFlag(Kubelet,   "keep-terminated-pod-volumes",     31), // 122082
    RemovedFlag(ApiServer, "cloud-provider",                  33), // 130162
    RemovedFlag(ApiServer, "cloud-config",                    33), // 130162
    RemovedFlag(Kubelet,   "cloud-config",                    34), // 130161
    RemovedFlag(Kubelet,   "pod-infra-container-image",       35), // 133779
    RefusedNodeLabel,        // IsKubeletLabel in k8s.io/kubelet, and "Troubleshooting" in Cluster API's book
    KubeletFlagForInitAlone, // Issue 6120 of Cluster API
    OldVersionLeft,          // Issues 635 and 1366 of cluster-api-provider-vsphere
    ReplicasManagedTwice,    // "Externally Managed Autoscaler" in Cluster API's book
];

/// One mistake that is repeated all over an object needs no more warnings than this.
const MOST_PER_OBJECT: usize = 4;
const REPLICAS_MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";

/// An object that machines are made from.
struct Subject<'a> {
    slot: &'a Slot,
    object: &'a Value,
    /// The Kubernetes version of its group.
    version: Version,
    /// The version that its group has now, if the group exists.
    present_version: Option<Version>,
}

/// A warning about a field of an object.
struct Finding {
    pointer: String,
    warning: Diagnostic,
}

/// `current` is the state that `desired` is to follow.
pub(crate) fn warnings(cluster: &Cluster, current: &Current, desired: &Desired) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (slot, object) in &desired.objects {
        let Some(subject) = Subject::of(slot, object, current, desired) else {
            continue;
        };
        let flags = flags::of(&subject);
        for pitfall in &PITFALLS {
            let findings = match *pitfall {
                RemovedFlag(component, name, minor) if subject.version.minor >= minor => {
                    flags::removed(&flags, component, name, minor)
                }
                RemovedFlag(..) => Vec::new(),
                RefusedNodeLabel => flags::refused_labels(&subject, &flags),
                KubeletFlagForInitAlone => flags::for_init_alone(&subject, &flags),
                OldVersionLeft => old_version::find(&subject),
                ReplicasManagedTwice => replicas_managed_twice(&subject),
            };
            for finding in findings.into_iter().take(MOST_PER_OBJECT) {
                warnings.push(finding.located(slot, cluster, desired));
            }
        }
    }
    warnings
}

impl<'a> Subject<'a> {
    /// `None` for an object of a group that has no Kubernetes version.
    fn of(slot: &'a Slot, object: &'a Value, current: &Current, desired: &Desired) -> Option<Self> {
        let main = MachineOwner(desired.objects.get(&slot.group.main())?);
        let version = match slot.group {
            Group::ControlPlane => main.control_plane_version()?,
            Group::Worker(..) => main.worker_version()?,
            Group::Cluster | Group::Infrastructure => return None,
        };
        let present_version = current.version(&slot.group);
        Some(Self {
            slot,
            object,
            version: version::parse(version).ok()?,
            present_version: present_version.and_then(|it| version::parse(it).ok()),
        })
    }

    /// The pointer to the object's spec or, in a template, to the spec that it describes.
    fn spec_pointer(&self) -> &'static str {
        if self.slot.rotates() {
            "/spec/template/spec"
        } else {
            "/spec"
        }
    }

    /// The kind of the object or, for a template, of the objects that it describes.
    fn kind(&self) -> &str {
        let kind = Object(self.object).kind();
        kind.strip_suffix("Template").unwrap_or(kind)
    }
}

impl Finding {
    /// The warning, pointed at the patch or template that wrote the field, or else at the Cluster.
    fn located(self, slot: &Slot, cluster: &Cluster, desired: &Desired) -> Diagnostic {
        let warning = self.warning.in_group(&slot.group);
        match desired.origin(slot, &self.pointer) {
            Origin::Patch(author, _) => {
                let location = &author.location;
                let warning = warning.led_by(": ").of_patch(&author.patch);
                warning.at(&location.object, &location.pointer)
            }
            Origin::Template(location) => warning.at(&location.object, location.pointer),
            Origin::Default | Origin::Topology => {
                warning.at(cluster.key(), cluster.pointer_to(&slot.group))
            }
        }
    }
}

fn replicas_managed_twice(subject: &Subject<'_>) -> Vec<Finding> {
    let slot = subject.slot;
    let is_pool = slot.part == Part::Main && slot.group.is_worker_of(WorkerKind::Pool);
    if !is_pool || MachineOwner(subject.object).spec_replicas().is_none() {
        return Vec::new();
    }
    let annotations = strings(&subject.object["metadata"]["annotations"]);
    if !is_autoscaled(&annotations) {
        return Vec::new();
    }
    let message = "the pool has replicas and an autoscaler, so the topology undoes each of the autoscaler's changes";
    let help = "remove replicas from the pool in the Cluster".to_owned();
    vec![Finding {
        pointer: "/spec/replicas".to_owned(),
        warning: Code::ReplicasManagedTwice.warning(message).help(help),
    }]
}

/// Whether a worker's annotations leave its size to an autoscaler: its provider's, or the cluster autoscaler.
pub(crate) fn is_autoscaled(annotations: &Strings) -> bool {
    let manager = annotations.get(REPLICAS_MANAGED_BY);
    let has_bounds = annotations.contains_key(keys::AUTOSCALER_MIN)
        && annotations.contains_key(keys::AUTOSCALER_MAX);
    has_bounds || manager.is_some_and(|manager| manager != "false")
}
