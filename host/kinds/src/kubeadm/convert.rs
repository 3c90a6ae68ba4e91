//! What the kubeadm providers' conversion webhooks do to a `spec`, in both directions.
//!
//! The API server stores all four kinds as v1beta2. Whoever writes and reads v1beta1 therefore gets back what is left
//! after two conversions. A field of the wrong type, or one that no version has, is passed through.

use std::{borrow::Cow, collections::HashMap};

use serde_json::{Value, json};

use super::{
    KINDS, Kind, empty, identify,
    moves::{self, HEALTH_CHECK_SECONDS},
};
use crate::convert::{apply, for_each_at, moves::Scope, put, take, take_conversion_data, undo};

const V1BETA1: &str = "v1beta1";
const V1BETA2: &str = "v1beta2";
const COMPONENTS: [&str; 3] = ["apiServer", "controllerManager", "scheduler"];
/// The parts of a config that have `timeouts` in v1beta2.
const COMMANDS: [&str; 2] = ["initConfiguration", "joinConfiguration"];

/// The timeouts that v1beta1 has, and where they are in v1beta2.
const TIMEOUTS: [&str; 5] = [
    "clusterConfiguration/apiServer/timeoutForControlPlane",
    "joinConfiguration/discovery/timeout",
    "initConfiguration/timeouts/controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration/timeouts/controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration/timeouts/tlsBootstrapSeconds",
];

/// The structs that v1beta1 always writes, by their parent within a config.
pub(super) const STRUCTS: [(&str, &[&str]); 5] = [
    (
        "clusterConfiguration",
        &[
            "apiServer",
            "controllerManager",
            "dns",
            "etcd",
            "networking",
            "scheduler",
        ],
    ),
    (
        "initConfiguration",
        &["localAPIEndpoint", "nodeRegistration"],
    ),
    ("joinConfiguration", &["discovery", "nodeRegistration"]),
    ("joinConfiguration/controlPlane", &["localAPIEndpoint"]),
    ("joinConfiguration/discovery/file/kubeConfig", &["user"]),
];

/// What the API server gives to a reader of `version` once `object` has been written. `None` if the kind or either
/// version is not kubeadm's. The `status` is not converted.
///
/// A control plane that goes to v1beta1 keeps the `apiGroup` in the reference to its machine template, because only
/// that template's CRD tells the version.
pub fn read_as(object: &Value, version: &str) -> Option<Value> {
    let (position, written_version) = identify(object)?;
    let is_known = |version| [V1BETA1, V1BETA2].contains(&version);
    if !is_known(written_version) || !is_known(version) {
        return None;
    }
    let kind = &KINDS[position];
    let mut object = object.clone();
    if written_version == V1BETA1 {
        to_v1beta2(kind, &mut object);
    }
    if version == V1BETA1 {
        to_v1beta1(kind, &mut object);
    }
    object["apiVersion"] = format!("{}/{version}", kind.group).into();
    Some(object)
}

/// The object as v1beta2, without any empty field that has no meaning. Two objects that mean the same to their
/// provider have the same canonical spec, whatever their versions. `None` if the object is not kubeadm's.
pub fn canonical(object: &Value) -> Option<Value> {
    let mut object = read_as(object, V1BETA2)?;
    if let Some(spec) = object.get_mut("spec") {
        empty::drop_empty_collections(spec, empty::KEPT_LISTS_IN_V1BETA2);
        empty::drop_unset(spec);
    }
    let kind = &KINDS[identify(&object)?.0];
    add_defaults_of_variables(kind, &mut object);
    Some(object)
}

/// The rollout strategy that v1beta1's schema gives to a control plane and to its template. In v1beta2 the control
/// plane gets it from its webhook, and the template does not get it.
pub fn default_strategy() -> Value {
    json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}})
}

/// Gives `new` the timeouts that only `old` has, and returns their pointers. Both must be at one version.
///
/// This happens to an object whose timeouts were applied at v1beta1. The next apply removes them in that version, and
/// the conversion then restores them from its annotation.
pub fn keep_timeouts(old: &Value, new: &mut Value) -> Vec<String> {
    let Some((position, _)) = identify(old) else {
        return Vec::new();
    };
    let mut kept = Vec::new();
    for path in TIMEOUTS {
        let pointer = format!("{}/{path}", KINDS[position].config_pointer);
        if let Some(timeout) = old.pointer(&pointer)
            && new.pointer(&pointer).is_none()
        {
            set(new, &pointer[1..], timeout.clone());
            kept.push(pointer);
        }
    }
    kept
}

/// Whether the spec of a KubeadmControlPlane is v1beta1, which alone has the reference at this place.
pub(super) fn is_v1beta1_control_plane(spec: &Value) -> bool {
    spec["machineTemplate"].get("infrastructureRef").is_some()
}

/// The config of a v1beta1 KubeadmControlPlane with this spec, as it is read back.
pub(super) fn config_as_read_back(spec: &Value) -> Value {
    let mut object = json!({"spec": spec});
    to_v1beta2(&super::CONTROL_PLANE_KIND, &mut object);
    to_v1beta1(&super::CONTROL_PLANE_KIND, &mut object);
    object["spec"]["kubeadmConfigSpec"].clone()
}

/// The spec of a KubeadmControlPlane of either version, as it is stored.
pub fn stored_control_plane_spec(spec: &Value) -> Cow<'_, Value> {
    if !is_v1beta1_control_plane(spec) {
        return Cow::Borrowed(spec);
    }
    let mut object = json!({"spec": spec});
    to_v1beta2(&super::CONTROL_PLANE_KIND, &mut object);
    Cow::Owned(object["spec"].take())
}

fn to_v1beta2(kind: &Kind, object: &mut Value) {
    let earlier = take_conversion_data(object);
    let earlier_at = |pointer| earlier.as_ref()?.pointer(pointer);
    if let Some(spec) = object.get_mut("spec") {
        empty::drop_nulls(spec);
    }
    if let Some(config) = object.pointer_mut(kind.config_pointer) {
        config_to_v1beta2(config, earlier_at(kind.config_pointer));
    }
    if let Some(pointer) = kind.control_plane_pointer()
        && let Some(spec) = object.pointer_mut(pointer)
    {
        add_if_absent(spec, "", "rolloutStrategy", default_strategy());
        apply_all(spec, earlier_at(pointer), moves::CONTROL_PLANE);
        // v1beta2 requires the type, of which there is only one.
        add_if_absent(spec, "rollout/strategy", "type", json!("RollingUpdate"));
    }
    if let Some(spec) = object.get_mut("spec") {
        empty::rewrite_v1beta2(spec);
    }
    if object["spec"] == json!({}) {
        remove(object, "spec");
    }
    add_defaults_of_variables(kind, object);
}

/// `earlier` is the v1beta2 config from which the API server made this one. It has what v1beta1 cannot hold.
fn config_to_v1beta2(config: &mut Value, earlier: Option<&Value>) {
    for command in COMMANDS {
        if let Some(timeouts) = earlier.and_then(|earlier| earlier[command].get("timeouts")) {
            set(config, &format!("{command}/timeouts"), timeouts.clone());
        }
    }
    for component in COMPONENTS {
        if let Some(component) = config.pointer_mut(&format!("/clusterConfiguration/{component}")) {
            prepare_volumes(component);
        }
    }
    apply_all(config, earlier, moves::CONFIG);

    // The one timeout of v1beta1 counts for both commands.
    let of_init = format!("/initConfiguration/timeouts/{HEALTH_CHECK_SECONDS}");
    if let Some(seconds) = config.pointer(&of_init).cloned() {
        let of_join = format!("joinConfiguration/timeouts/{HEALTH_CHECK_SECONDS}");
        set(config, &of_join, seconds);
    }
}

/// The webhook looks a volume's `readOnly` up by its host path, so all volumes of one path get that of the first.
fn prepare_volumes(component: &mut Value) {
    if component["extraVolumes"] == json!([]) {
        remove(component, "extraVolumes");
    }
    let mut by_host_path = HashMap::new();
    for_each_at(component, &["extraVolumes", "*"], &mut |volume| {
        let host_path = volume.get("hostPath").cloned();
        let own = volume.get("readOnly").cloned().unwrap_or(false.into());
        let first = by_host_path.entry(host_path).or_insert(own);
        volume.insert("readOnly".into(), first.clone());
    });
}

fn to_v1beta1(kind: &Kind, object: &mut Value) {
    if let Some(spec) = object.get_mut("spec") {
        empty::drop_nulls(spec);
        empty::drop_unset(spec);
    }
    if let Some(config) = object.pointer_mut(kind.config_pointer) {
        config_to_v1beta1(config);
    }
    if let Some(pointer) = kind.control_plane_pointer()
        && let Some(spec) = object.pointer_mut(pointer)
    {
        undo_all(spec, moves::CONTROL_PLANE);
        remove(spec, "rollout");
        remove(spec, "machineTemplate/spec");
    }
    if let Some(spec) = object.get_mut("spec") {
        empty::drop_empty_collections(spec, empty::KEPT_LISTS_IN_V1BETA1);
    }
    add_what_v1beta1_always_writes(kind, object);
    add_defaults_of_variables(kind, object);
}

fn config_to_v1beta1(config: &mut Value) {
    undo_all(config, moves::CONFIG);
    for command in COMMANDS {
        remove(config, &format!("{command}/timeouts"));
        if config[command] == json!({}) {
            remove(config, command);
        }
    }
}

fn add_what_v1beta1_always_writes(kind: &Kind, object: &mut Value) {
    let mut parent = String::new();
    for name in kind.config_pointer.split('/').skip(1) {
        add_if_absent(object, &parent, name, json!({}));
        parent = format!("{parent}/{name}");
    }
    add_if_absent(object, "spec/template", "metadata", json!({}));
    if let Some(spec) = kind.control_plane_pointer() {
        add_if_absent(object, spec, "machineTemplate", json!({}));
        let machine_template = format!("{spec}/machineTemplate");
        add_if_absent(object, &machine_template, "metadata", json!({}));
        let remediation = format!("{spec}/remediationStrategy");
        add_if_absent(object, &remediation, "retryPeriod", json!("0s"));
    }

    let Some(config) = object.pointer_mut(kind.config_pointer) else {
        return;
    };
    for (parent, names) in STRUCTS {
        for name in names {
            add_if_absent(config, parent, name, json!({}));
        }
    }
    add_if_absent(config, "diskSetup/partitions/*", "layout", json!(false));
}

/// In both versions, the source of an environment variable gains these fields when it is stored.
fn add_defaults_of_variables(kind: &Kind, object: &mut Value) {
    let pointer = format!("{}/clusterConfiguration", kind.config_pointer);
    let Some(section) = object.pointer_mut(&pointer) else {
        return;
    };
    for owner in COMPONENTS.into_iter().chain(["etcd/local"]) {
        let source = |name| format!("{owner}/extraEnvs/*/valueFrom/{name}");
        add_if_absent(section, &source("resourceFieldRef"), "divisor", json!("0"));
        add_if_absent(section, &source("fileKeyRef"), "optional", json!(false));
    }
}

fn apply_all(value: &mut Value, earlier: Option<&Value>, scopes: &[Scope]) {
    for (path, moves) in scopes {
        apply(value, earlier, &tokens(path), moves);
    }
}

fn undo_all(value: &mut Value, scopes: &[Scope]) {
    for (path, moves) in scopes.iter().rev() {
        undo(value, &tokens(path), moves);
    }
}

/// Gives the field to each map at the path `parent`, and does nothing where there is none.
fn add_if_absent(value: &mut Value, parent: &str, name: &str, default: Value) {
    for_each_at(value, &tokens(parent), &mut |fields| {
        fields.entry(name).or_insert_with(|| default.clone());
    });
}

fn set(value: &mut Value, path: &str, field: Value) {
    if let Value::Object(fields) = value {
        put(fields, path, field);
    }
}

fn remove(value: &mut Value, path: &str) {
    if let Value::Object(fields) = value {
        take(fields, path);
    }
}

fn tokens(path: &str) -> Vec<&str> {
    path.split('/').filter(|token| !token.is_empty()).collect()
}
