//! Makes an object from an API server comparable with the manifest that is applied over it.

use std::collections::BTreeSet;

use capi_topology::{
    Key,
    json::{self, is_hollow, items, text},
    keys,
};
use serde_json::{Map, Value};

use super::fields::{entries_by, identity_field};
use crate::cautions::{self, VARIABLES};

/// An apply ignores these, and they differ between any two exports.
const VOLATILE: [&[&str]; 4] = [
    &["status"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "resourceVersion"],
];

/// Whether an API server or a controller has had the object, so that not all its fields are its author's.
pub(crate) fn is_stored(object: &Value) -> bool {
    let metadata = &object["metadata"];
    metadata.get("uid").is_some()
        || metadata.get("managedFields").is_some()
        || metadata["labels"].get(keys::OWNED).is_some()
        || metadata["annotations"].get(keys::LAST_APPLIED).is_some()
}

/// The stored object and the manifest, without what would differ although nobody changed anything.
pub(super) fn comparable(stored: &Value, manifest: &Value) -> (Value, Value) {
    let mut old = stored.clone();
    let mut new = manifest.clone();
    for path in VOLATILE {
        json::remove(&mut old, path);
        json::remove(&mut new, path);
    }
    if is_stored(manifest) {
        return (old, new);
    }

    let key = Key::of(stored);
    let last_applied = text(&stored["metadata"]["annotations"][keys::LAST_APPLIED]);
    let mut authored: Value = last_applied.parse().unwrap_or_default();
    if key.is("ClusterClass") {
        // The manifest has been given the defaults of its CRD, so any other field of the spec has an author.
        json::set(&mut authored, &["spec"], stored["spec"].clone());
    }
    if key.is("Cluster") {
        drop_unset_variables(&mut old, manifest);
        add_version_prefix(&mut new);
    }
    (as_authored(&old, &new, &authored), new)
}

/// The webhook does this before it stores a Cluster.
fn add_version_prefix(cluster: &mut Value) {
    if let Some(Value::String(version)) = cluster.pointer_mut("/spec/topology/version")
        && !version.starts_with('v')
    {
        version.insert(0, 'v');
    }
}

/// The webhook stores defaults as variables. The Cluster's own diff tells those from one that the change removes.
fn drop_unset_variables(stored: &mut Value, manifest: &Value) {
    let set: BTreeSet<&str> = entries_by("name", cautions::variables(manifest))
        .into_keys()
        .collect();
    let mut variables = cautions::variables(stored).to_vec();
    variables.retain(|variable| set.contains(text(&variable["name"])));
    if stored["spec"]["topology"].is_object() {
        json::set(stored, VARIABLES, variables);
    }
}

/// `stored` without the fields that neither `manifest` nor `authored` has. Those are defaults, or another owner's.
fn as_authored(stored: &Value, manifest: &Value, authored: &Value) -> Value {
    match (stored, manifest) {
        (Value::Object(stored), Value::Object(manifest)) => {
            fields_as_authored(stored, manifest, authored).into()
        }
        (Value::Array(stored), Value::Array(manifest)) => {
            entries_as_authored(stored, manifest, items(authored)).into()
        }
        _ => stored.clone(),
    }
}

fn fields_as_authored(
    stored: &Map<String, Value>,
    manifest: &Map<String, Value>,
    authored: &Value,
) -> Map<String, Value> {
    let mut kept = Map::new();
    for (key, value) in stored {
        if let Some(written) = manifest.get(key) {
            kept.insert(key.clone(), as_authored(value, written, &authored[key]));
        } else if !is_hollow(&authored[key]) && !is_hollow(value) {
            kept.insert(key.clone(), value.clone());
        }
    }
    // The API server and its webhooks drop nulls and empty values.
    for (key, written) in manifest {
        if is_hollow(written) && !stored.contains_key(key) {
            kept.insert(key.clone(), written.clone());
        }
    }
    kept
}

fn entries_as_authored(stored: &[Value], manifest: &[Value], authored: &[Value]) -> Vec<Value> {
    let mut kept = Vec::new();
    let Some(identity) = identity_field(stored, manifest) else {
        for (index, entry) in stored.iter().enumerate() {
            let written = manifest.get(index).unwrap_or_default();
            let authored = authored.get(index).unwrap_or_default();
            kept.push(as_authored(entry, written, authored));
        }
        return kept;
    };
    let manifest = entries_by(identity, manifest);
    let authored = entries_by(identity, authored);
    for entry in stored {
        let name = text(&entry[identity]);
        let written = manifest.get(name).copied().unwrap_or_default();
        let authored = authored.get(name).copied().unwrap_or_default();
        kept.push(as_authored(entry, written, authored));
    }
    kept
}
