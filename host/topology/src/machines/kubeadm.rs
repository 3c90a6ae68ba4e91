//! When two kubeadm configs of v1beta2 are the same to the kubeadm providers.

use std::ops::Range;

use serde_json::{Value, json};

use crate::{Backport, Release, json, version};

/// Fields and their defaults. A default that is written out equals an absent field.
/// Upstream: `ApplyPreviousKubeadmConfigDefaults`.
const DEFAULTS: [(&str, &str); 4] = [
    ("format", "cloud-config"),
    (
        "initConfiguration.nodeRegistration.imagePullPolicy",
        "IfNotPresent",
    ),
    (
        "joinConfiguration.nodeRegistration.imagePullPolicy",
        "IfNotPresent",
    ),
    (
        "joinConfiguration.discovery.file.kubeConfig.user.exec.apiVersion",
        "client.authentication.k8s.io/v1",
    ),
];

/// The control plane turns this gate on by itself, for the Kubernetes minor versions below.
/// Upstream: `DefaultFeatureGates`.
const LOCAL_MODE_GATE: &str = "clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode";
const LOCAL_MODE_MINORS: Range<u64> = 31..36;

/// The control plane leaves these out of its comparison. Upstream: `PrepareKubeadmConfigsForDiff`.
const IGNORED: [&str; 5] = [
    "clusterConfiguration.controlPlaneEndpoint",
    "clusterConfiguration.dns",
    "initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration.discovery",
];

/// `kubeadm join` has no such phases to skip. Upstream: `removeKubeadmInitOnlyPhases`.
const INIT_ONLY_PHASES: [&str; 2] = ["addon/coredns", "addon/kube-proxy"];

/// An empty field equals an absent one, except for these: an empty list of taints turns off kubeadm's default taints.
/// Upstream: `dropOmittableFields`.
const KEPT_EMPTY: &[&str] = &["taints"];
/// A template's webhook compares Go structs. These fields are pointers there, so empty differs from absent.
const KEPT_EMPTY_IN_TEMPLATES: &[&str] = &["taints", "extraEnvs", "controlPlane"];

/// The kubeadm command that a control plane machine ran. Only a cluster's first machine runs `kubeadm init`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Init,
    Join,
}

impl Role {
    /// `config` is the spec of the machine's own KubeadmConfig.
    pub(super) fn of(config: &Value, release: Release) -> Self {
        let join = &config["joinConfiguration"];
        // Cluster API 1.11 sometimes failed to give a joining machine its `controlPlane`.
        let kubelet_args = &join["nodeRegistration"]["kubeletExtraArgs"];
        let looks_joined =
            release.has(Backport::JoinedByKubeletArgs) && !json::is_hollow(kubelet_args);
        if looks_joined || !join["controlPlane"].is_null() {
            Self::Join
        } else {
            Self::Init
        }
    }
}

/// Whether a machine that was made from one config is up to date with another. Upstream: `matchesKubeadmConfig`.
pub(super) fn is_up_to_date(
    made_from: &Value,
    role: Role,
    wanted: &Value,
    wanted_version: &str,
    release: Release,
) -> bool {
    let made_from = comparable(made_from, wanted_version);
    let wanted = comparable(wanted, wanted_version);
    let wanted_for_join = without(&wanted, "initConfiguration");
    match role {
        Role::Join => without(&made_from, "initConfiguration") == wanted_for_join,
        Role::Init => {
            as_if_joined(&made_from, &wanted, release) == wanted_for_join
                || without(&made_from, "joinConfiguration") == without(&wanted, "joinConfiguration")
        }
    }
}

/// Whether two configs in a template differ in nothing that the template's webhook minds.
pub(crate) fn is_same_in_template(a: &Value, b: &Value) -> bool {
    let a = without_empty_fields(without_defaults(a), KEPT_EMPTY_IN_TEMPLATES);
    let b = without_empty_fields(without_defaults(b), KEPT_EMPTY_IN_TEMPLATES);
    a == b
}

/// The config of the first machine, with its `initConfiguration` turned into the `joinConfiguration` that does the same.
fn as_if_joined(made_from: &Value, wanted: &Value, release: Release) -> Value {
    let mut config = made_from.clone();
    let mut init = json::remove(&mut config, &["initConfiguration"]).unwrap_or_default();
    if release.has(Backport::InitOnlyPhasesIgnored)
        && let Some(Value::Array(phases)) = init.get_mut("skipPhases")
    {
        phases.retain(|phase| !INIT_ONLY_PHASES.contains(&json::text(phase)));
    }
    config["joinConfiguration"] = json!({
        "timeouts": init["timeouts"],
        "patches": init["patches"],
        "skipPhases": init["skipPhases"],
        "nodeRegistration": init["nodeRegistration"],
        "controlPlane": {"localAPIEndpoint": init["localAPIEndpoint"]},
        "caCertPath": wanted["joinConfiguration"]["caCertPath"],
    });
    without_empty_fields(config, KEPT_EMPTY)
}

/// A config with only the fields that the control plane compares.
fn comparable(config: &Value, version: &str) -> Value {
    let mut config = without_defaults(config);
    if let Ok(version) = version::parse(version)
        && LOCAL_MODE_MINORS.contains(&version.minor)
    {
        remove_if(&mut config, LOCAL_MODE_GATE, |value| *value == true);
    }
    for path in IGNORED {
        json::remove(&mut config, &split(path));
    }
    without_empty_fields(config, KEPT_EMPTY)
}

fn without(config: &Value, field: &str) -> Value {
    let mut config = config.clone();
    json::remove(&mut config, &[field]);
    config
}

fn without_defaults(config: &Value) -> Value {
    if !config.is_object() {
        return json!({});
    }
    let mut config = config.clone();
    for (path, default) in DEFAULTS {
        remove_if(&mut config, path, |value| value == default);
    }
    config
}

fn remove_if(config: &mut Value, path: &str, condition: impl Fn(&Value) -> bool) {
    let path = split(path);
    if json::get(config, &path).is_some_and(condition) {
        json::remove(config, &path);
    }
}

fn split(path: &str) -> Vec<&str> {
    path.split('.').collect()
}

/// Drops nulls, and empty maps and lists unless their key is in `kept_empty`.
fn without_empty_fields(mut value: Value, kept_empty: &[&str]) -> Value {
    match &mut value {
        Value::Array(items) => {
            for item in items {
                *item = without_empty_fields(item.take(), kept_empty);
            }
        }
        Value::Object(fields) => fields.retain(|key, field| {
            *field = without_empty_fields(field.take(), kept_empty);
            if field.is_null() {
                return false;
            }
            !json::is_hollow(field) || kept_empty.contains(&key.as_str())
        }),
        _ => {}
    }
    value
}
