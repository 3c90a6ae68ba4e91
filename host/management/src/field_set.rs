//! Field sets, by which server-side apply records the fields that each manager owns.
//!
//! A field set (`fieldsV1`) is a tree with the shape of its object. Its keys take four forms:
//!
//! | Key | What it stands for |
//! |---|---|
//! | `f:NAME` | The field of that name |
//! | `k:{"name":"a"}` | The item of a list that has those keys |
//! | `v:VALUE` | The item of a set that has that value |
//! | `.` | The enclosing map or item itself |

use capi_topology::keys;
use serde_json::{Map, Value, json};

use crate::digest::digest;

/// This annotation tells providers' webhooks not to check immutability.
pub(crate) const DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";
/// These say nothing about what an object is meant to be, so no comparison looks at them.
pub(crate) const IGNORED_ANNOTATIONS: [&str; 2] = [DRY_RUN, keys::CONVERSION_DATA];

/// The part of `value` that a field set covers. That is the body that its manager last applied, unless another
/// writer has since taken a field over.
pub(crate) fn owned_part(value: &Value, field_set: &Value) -> Value {
    let children = match field_set.as_object() {
        Some(children) if !children.is_empty() => children,
        // A leaf of the field set covers the whole value.
        _ => return value.clone(),
    };
    match value {
        Value::Object(fields) => {
            let mut owned = Map::new();
            for (name, field) in fields {
                if let Some(child) = children.get(&format!("f:{name}")) {
                    owned.insert(name.clone(), owned_part(field, child));
                }
            }
            Value::Object(owned)
        }
        Value::Array(items) => {
            let mut owned = Vec::new();
            for item in items {
                let found = children.iter().find(|(key, _)| stands_for(key, item));
                if let Some((_, child)) = found {
                    owned.push(owned_part(item, child));
                }
            }
            Value::Array(owned)
        }
        scalar => scalar.clone(),
    }
}

/// Whether this key of a field set stands for this item of a list.
fn stands_for(key: &str, item: &Value) -> bool {
    let Some((form, json)) = key.split_once(':') else {
        return false;
    };
    match (form, json.parse::<Value>()) {
        ("k", Ok(Value::Object(keys))) => keys.iter().all(|(name, value)| item[name] == *value),
        ("v", Ok(value)) => value == *item,
        _ => false,
    }
}

/// A body to apply has the same digest as the [`owned_part`] of an object to which it was applied.
pub(crate) fn digest_of_body(body: &Value) -> u64 {
    // A field set never lists the four fields that identify the object, so they are left out.
    let mut body = body.as_object().cloned().unwrap_or_default();
    body.remove("apiVersion");
    body.remove("kind");
    let mut metadata = match body.remove("metadata") {
        Some(Value::Object(metadata)) => metadata,
        _ => Map::new(),
    };
    metadata.remove("name");
    metadata.remove("namespace");

    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| !IGNORED_ANNOTATIONS.contains(&key.as_str()));
    }
    metadata.retain(|_, value| *value != json!({}));
    digest((metadata, body))
}
