//! Objects that were meant to be Cluster API's, but would pass for unrelated ones and be left out without a word.

use capi_topology::{Code, Diagnostic, Key, json::text, keys, split_api_version, suggestion};
use serde_json::Value;

/// The groups and kinds of Cluster API itself. Providers add kinds of their own to all but the first.
const KINDS: [(&str, &[&str]); 7] = [
    (keys::GROUP, CORE_KINDS),
    (
        "bootstrap.cluster.x-k8s.io",
        &["KubeadmConfig", "KubeadmConfigTemplate"],
    ),
    (
        "controlplane.cluster.x-k8s.io",
        &["KubeadmControlPlane", "KubeadmControlPlaneTemplate"],
    ),
    ("infrastructure.cluster.x-k8s.io", &[]),
    (
        "addons.cluster.x-k8s.io",
        &["ClusterResourceSet", "ClusterResourceSetBinding"],
    ),
    ("runtime.cluster.x-k8s.io", &["ExtensionConfig"]),
    ("ipam.cluster.x-k8s.io", &[]),
];

const CORE_KINDS: &[&str] = &[
    "Cluster",
    "ClusterClass",
    "Machine",
    "MachineDeployment",
    "MachineDrainRule",
    "MachineHealthCheck",
    "MachinePool",
    "MachineSet",
];

/// Three edits already lead to other projects' names, as from KubeadmConfig to NodeadmConfig.
const MOST_EDITS: usize = 2;

/// With the pointer to the field at fault.
pub(crate) fn mistaken_identity(object: &Value) -> Option<(Diagnostic, &'static str)> {
    let key = Key::of(object);
    let api_version = text(&object["apiVersion"]);
    if api_version.is_empty() || key.kind.is_empty() {
        return None;
    }
    if let Some(group) = intended_group(object, &key) {
        let version = match split_api_version(api_version) {
            (_, version) if version.starts_with('v') && !version.contains('/') => version,
            _ => "v1beta2",
        };
        let message = format!(
            "{api_version:?} is not the API version of Cluster API's {}",
            key.kind
        );
        let help = format!("did you mean \"{group}/{version}\"?");
        return Some((Code::Unreadable.error(message).help(help), "/apiVersion"));
    }
    if let Some(error) = unknown_kind(&key) {
        return Some((error, "/kind"));
    }

    let is_template = key.group.ends_with(keys::GROUP) && key.kind.ends_with("Template");
    if (key.group == keys::GROUP || is_template) && key.name.is_empty() {
        let message = format!("this {} needs a metadata.name, as text", key.kind);
        return Some((Code::Unreadable.error(message), "/metadata/name"));
    }
    None
}

/// Whether it has the fields of a Cluster with a topology or of a class, whatever it says that it is.
pub(crate) fn has_our_fields(object: &Value) -> bool {
    let spec = &object["spec"];
    let topology = &spec["topology"];
    let names_class = topology["classRef"].is_object() || topology["class"].is_string();
    let has_reference = |part: &Value| part["templateRef"].is_object() || part["ref"].is_object();
    let is_cluster = names_class && !topology["version"].is_null();
    let is_class = has_reference(&spec["infrastructure"]) && has_reference(&spec["controlPlane"]);
    is_cluster || is_class
}

/// `None` if the group is right, or is another project's, as that of a database's Cluster is.
fn intended_group(object: &Value, key: &Key) -> Option<&'static str> {
    let kind = key.kind.as_str();
    let api_version = text(&object["apiVersion"]);
    // Without a slash, a lone group reads as a version of the core group.
    let written_group = api_version.split('/').next().unwrap_or_default();
    let home = KINDS.iter().find(|(_, kinds)| kinds.contains(&kind));
    if let Some((home, _)) = home {
        if key.group == *home {
            return None;
        }
        let is_among_ours =
            written_group == keys::GROUP || written_group.ends_with(".cluster.x-k8s.io");
        if key.group.is_empty() || is_among_ours || kind.starts_with("Kubeadm") {
            return Some(home);
        }
    }
    if KINDS.iter().any(|(group, _)| key.group == *group) {
        return None;
    }
    if has_our_fields(object) && capi_schema::nearest(kind, ["Cluster", "ClusterClass"]).is_some() {
        return Some(keys::GROUP);
    }
    let mut groups = KINDS.iter().map(|(group, _)| *group);
    groups.find(|group| is_near(written_group, group))
}

fn unknown_kind(key: &Key) -> Option<Diagnostic> {
    let (group, kinds) = KINDS.iter().find(|(group, _)| key.group == *group)?;
    let kind = key.kind.as_str();
    if kinds.contains(&kind) {
        return None;
    }
    if *group != keys::GROUP && !kinds.iter().any(|known| is_near(kind, known)) {
        return None;
    }
    let error = Code::Unreadable.error(format!("Cluster API has no kind {kind:?} in {group}"));
    Some(error.help(suggestion(kind, kinds.iter().copied())))
}

fn is_near(written: &str, known: &str) -> bool {
    written.len().abs_diff(known.len()) <= MOST_EDITS
        && strsim::osa_distance(&written.to_lowercase(), &known.to_lowercase()) <= MOST_EDITS
}
