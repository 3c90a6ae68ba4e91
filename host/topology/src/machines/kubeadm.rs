//! When two kubeadm configs are the same to the kubeadm providers.

use serde_json::{Value, json};

use crate::{json, version};

/// Written out, these equal their absence. Upstream: `ApplyPreviousKubeadmConfigDefaults`.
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

/// The control plane turns this gate on for these minor versions of Kubernetes. Upstream: `DefaultFeatureGates`.
const LOCAL_MODE: (&str, std::ops::Range<u64>) = (
    "clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode",
    31..36,
);

/// The control plane leaves these out of its comparison. Upstream: `PrepareKubeadmConfigsForDiff`.
const IGNORED: [&str; 18] = [
    "clusterConfiguration.controlPlaneEndpoint",
    "clusterConfiguration.dns",
    "initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    // v1beta1's `discovery.timeout` becomes one of the `timeouts`, and counts.
    "joinConfiguration.discovery.bootstrapToken",
    "joinConfiguration.discovery.file",
    "joinConfiguration.discovery.tlsBootstrapToken",
    // Fields of v1beta1 that conversion drops, or turns into one of those above.
    "clusterConfiguration.apiServer.timeoutForControlPlane",
    "clusterConfiguration.clusterName",
    "clusterConfiguration.kubernetesVersion",
    "clusterConfiguration.networking",
    "clusterConfiguration.apiVersion",
    "clusterConfiguration.kind",
    "initConfiguration.apiVersion",
    "initConfiguration.kind",
    "joinConfiguration.apiVersion",
    "joinConfiguration.kind",
    "useExperimentalRetryJoin",
];

/// Empty equals absent, but for these. No taints differs from kubeadm's default ones. Upstream: `dropOmittableFields`.
const KEPT_EMPTY: &[&str] = &["taints"];
/// A template is compared as it is stored, where pointers tell empty from absent.
const KEPT_EMPTY_IN_TEMPLATES: &[&str] = &["taints", "extraEnvs", "controlPlane"];

/// How a control plane machine came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It ran `kubeadm init`.
    First,
    Joined,
}

impl Role {
    /// Of a machine's own KubeadmConfig.
    pub(super) fn of(config: &Value) -> Self {
        if config["joinConfiguration"]["controlPlane"].is_null() {
            Self::First
        } else {
            Self::Joined
        }
    }
}

/// Whether a machine made from the config `made` is up to date. Upstream: `matchesKubeadmConfig`.
pub(super) fn matches(made: &Value, role: Role, wanted: &Value, wanted_version: &str) -> bool {
    let [made, wanted] = [made, wanted].map(|config| comparable(config, wanted_version));
    let without = |config: &Value, part: &str| {
        let mut config = config.clone();
        json::remove(&mut config, &[part]);
        config
    };
    let joining = without(&wanted, "initConfiguration");
    match role {
        Role::Joined => without(&made, "initConfiguration") == joining,
        Role::First => {
            as_if_joined(&made, &wanted) == joining
                || without(&made, "joinConfiguration") == without(&wanted, "joinConfiguration")
        }
    }
}

/// Whether two configs in a template differ in nothing that the template's webhook minds.
pub(crate) fn is_same_in_template(a: &Value, b: &Value) -> bool {
    let [a, b] = [a, b].map(|config| pruned(without_defaults(config), KEPT_EMPTY_IN_TEMPLATES));
    a == b
}

fn as_if_joined(first: &Value, wanted: &Value) -> Value {
    let mut config = first.clone();
    let init = json::remove(&mut config, &["initConfiguration"]).unwrap_or_default();
    config["joinConfiguration"] = json!({
        "timeouts": init["timeouts"],
        "patches": init["patches"],
        "skipPhases": init["skipPhases"],
        "nodeRegistration": init["nodeRegistration"],
        "controlPlane": {"localAPIEndpoint": init["localAPIEndpoint"]},
        "caCertPath": wanted["joinConfiguration"]["caCertPath"],
    });
    pruned(config, KEPT_EMPTY)
}

fn comparable(config: &Value, version: &str) -> Value {
    let mut config = without_defaults(config);
    if version::parse(version).is_ok_and(|version| LOCAL_MODE.1.contains(&version.minor)) {
        remove_if(&mut config, LOCAL_MODE.0, |value| *value == true);
    }
    IGNORED
        .iter()
        .for_each(|path| remove_if(&mut config, path, |_| true));
    pruned(config, KEPT_EMPTY)
}

fn without_defaults(config: &Value) -> Value {
    let mut config = if config.is_object() {
        config.clone()
    } else {
        json!({})
    };
    DEFAULTS
        .iter()
        .for_each(|(path, default)| remove_if(&mut config, path, |value| value == default));
    config
}

fn remove_if(config: &mut Value, path: &str, condition: impl Fn(&Value) -> bool) {
    let path: Vec<&str> = path.split('.').collect();
    if json::get(config, &path).is_some_and(condition) {
        json::remove(config, &path);
    }
}

fn pruned(mut value: Value, kept_empty: &[&str]) -> Value {
    match &mut value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| *item = pruned(item.take(), kept_empty)),
        Value::Object(fields) => fields.retain(|key, field| {
            *field = pruned(field.take(), kept_empty);
            !json::is_hollow(field) || !field.is_null() && kept_empty.contains(&key.as_str())
        }),
        _ => {}
    }
    value
}
