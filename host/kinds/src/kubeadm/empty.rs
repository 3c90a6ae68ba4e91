//! Which empty fields survive a trip through the Go types of kubeadm's kinds.
//!
//! Go leaves out a struct in which nothing is set, and it leaves out an empty list or map. But a struct that holds an
//! empty list is not itself empty to Go. So `apiServer: {certSANs: []}` is first written as `apiServer: {}`, and
//! disappears only on a second trip.

use serde_json::Value;

/// The fields that are maps in Go. All other JSON objects are structs.
const MAPS: [&str; 4] = ["annotations", "config", "featureGates", "labels"];
/// An argument keeps its value even if that is empty.
const ARGUMENTS: [&str; 2] = ["extraArgs", "kubeletExtraArgs"];
/// The structs that v1beta2 holds by a pointer, so that empty differs from absent.
const POINTERS_TO_STRUCTS: [&str; 2] = ["controlPlane", "valueFrom"];

/// The lists that stay when they are empty.
pub(super) const KEPT_LISTS_IN_V1BETA1: &[&str] = &["taints"];
pub(super) const KEPT_LISTS_IN_V1BETA2: &[&str] = &["taints", "extraEnvs"];

/// What a v1beta2 spec becomes when Go reads it and writes it again.
pub(super) fn rewrite_v1beta2(spec: &mut Value) {
    drop_unset(spec);
    drop_empty_collections(spec, KEPT_LISTS_IN_V1BETA2);
}

/// The API server drops a null field before any conversion.
pub(super) fn drop_nulls(value: &mut Value) {
    retain_fields(value, &|_, field| {
        drop_nulls(field);
        !field.is_null()
    });
}

/// Drops the strings and structs that the types of v1beta2 cannot tell from absent ones.
pub(super) fn drop_unset(value: &mut Value) {
    retain_fields(value, &|name, field| {
        if holds_users_keys(name) {
            return !field.is_null();
        }
        drop_unset(field);
        match field {
            Value::Null => false,
            Value::String(text) => !text.is_empty(),
            Value::Object(fields) => !fields.is_empty() || POINTERS_TO_STRUCTS.contains(&name),
            _ => true,
        }
    });
}

pub(super) fn drop_empty_collections(value: &mut Value, kept_lists: &[&str]) {
    retain_fields(value, &|name, field| {
        if !holds_users_keys(name) {
            drop_empty_collections(field, kept_lists);
        }
        match field {
            Value::Array(items) => !items.is_empty() || kept_lists.contains(&name),
            Value::Object(fields) => !fields.is_empty() || !holds_users_keys(name),
            _ => true,
        }
    });
}

fn holds_users_keys(name: &str) -> bool {
    MAPS.contains(&name) || ARGUMENTS.contains(&name)
}

/// Filters the fields of a map, or of each map in a list.
fn retain_fields(value: &mut Value, keep: &dyn Fn(&str, &mut Value) -> bool) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| keep(name, field)),
        Value::Array(items) => {
            for item in items {
                retain_fields(item, keep);
            }
        }
        _ => {}
    }
}
