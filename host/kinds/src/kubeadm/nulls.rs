//! The maps in a control plane's config that server-side apply turns into nulls, which the CRD's schema then refuses.
//!
//! That happens to a map which stays while all its fields are removed (issue 135841 of Kubernetes). In v1beta1 the
//! apply asks the conversion what stays, because a running control plane also has field managers at v1beta2. So a struct
//! that v1beta1 always writes stays even if it is left out, and a field that v1beta2 does not store is removed.

use serde_json::{Value, json};

use super::convert::{STRUCTS, config_as_read_back, is_v1beta1_control_plane};

const EMPTIED: &str = "cannot lose its last field";
const NOT_STORED: &str = "has only fields that v1beta2 does not store";

const JOIN_CONTROL_PLANE: &str = "/joinConfiguration/controlPlane";

/// The maps of a config that v1beta2 admits when they are empty.
const MAY_BE_EMPTY_IN_V1BETA2: [&str; 2] =
    ["/clusterConfiguration/featureGates", JOIN_CONTROL_PLANE];

/// The pointer within the config and the cause of each null, when one spec is applied after another.
pub(super) fn left_by_apply(old: &Value, new: &Value) -> Vec<(String, &'static str)> {
    match [old, new].map(is_v1beta1_control_plane) {
        [true, true] => in_v1beta1(old, new),
        [false, false] => in_v1beta2(&old["kubeadmConfigSpec"], &new["kubeadmConfigSpec"]),
        // The result of a move is converted once more, which drops any null.
        _ => Vec::new(),
    }
}

/// Whether an apply loses `joinConfiguration.controlPlane`, although the new spec has it.
///
/// In v1beta1 that map is optional, so its null does not reach the schema: the conversion takes it for an absent field.
pub(super) fn loses_join_control_plane(old: &Value, new: &Value) -> bool {
    if !is_v1beta1_control_plane(old) || !is_v1beta1_control_plane(new) {
        return false;
    }
    let before = old["kubeadmConfigSpec"].pointer(JOIN_CONTROL_PLANE);
    let now = new["kubeadmConfigSpec"].pointer(JOIN_CONTROL_PLANE);
    let (Some(before), Some(now)) = (before, now) else {
        return false;
    };
    let has_endpoint = |map: &Value| !fields_at(map, "/localAPIEndpoint").is_empty();
    let is_empty = *now == json!({});
    let is_endpoint_emptied = has_endpoint(before) && !has_endpoint(now);
    is_empty || is_endpoint_emptied
}

fn in_v1beta2(old: &Value, new: &Value) -> Vec<(String, &'static str)> {
    let mut nulls = Vec::new();
    for path in MAY_BE_EMPTY_IN_V1BETA2 {
        if !fields_at(old, path).is_empty() && new.pointer(path) == Some(&json!({})) {
            nulls.push((path.to_owned(), EMPTIED));
        }
    }
    nulls
}

fn in_v1beta1(old: &Value, new: &Value) -> Vec<(String, &'static str)> {
    let stored_before = config_as_read_back(old);
    let stored_after = config_as_read_back(new);
    // The config itself is always written too.
    let mut paths = vec![String::new()];
    for (parent, names) in STRUCTS {
        paths.extend(names.iter().map(|name| format!("/{parent}/{name}")));
    }

    if loses_join_control_plane(old, new) {
        paths.retain(|path| !path.starts_with(JOIN_CONTROL_PLANE));
    }

    let mut nulls = Vec::new();
    for path in paths {
        if stored_after.pointer(&path) != Some(&json!({})) {
            continue;
        }
        let applied_before = fields_at(&old["kubeadmConfigSpec"], &path);
        let applied_now = fields_at(&new["kubeadmConfigSpec"], &path);
        // An apply removes only fields that the one before it had.
        if !applied_now.iter().all(|it| applied_before.contains(it)) {
            continue;
        }
        if !fields_at(&stored_before, &path).is_empty() {
            nulls.push((path, EMPTIED));
        } else if !applied_now.is_empty() {
            nulls.push((path, NOT_STORED));
        }
    }
    nulls
}

fn fields_at<'a>(config: &'a Value, pointer: &str) -> Vec<&'a String> {
    match config.pointer(pointer) {
        Some(Value::Object(fields)) => fields.keys().collect(),
        _ => Vec::new(),
    }
}
