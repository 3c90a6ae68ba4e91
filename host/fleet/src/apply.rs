//! What an apply keeps of a stored Cluster.

use capi_topology::{
    json::{self, items, text},
    keys,
};
use serde_json::{Map, Value, json};

use crate::owners::{FLUX_NAME_LABEL, FLUX_NAMESPACE_LABEL};

/// Controllers and the API server write these fields, so they stay unless the manifest sets them.
const ALWAYS_KEPT: &[&[&str]] = &[
    &["metadata", "uid"],
    &["metadata", "deletionTimestamp"],
    &["metadata", "labels", keys::CLUSTER_NAME],
    &["metadata", "labels", keys::OWNED],
    &["metadata", "labels", FLUX_NAME_LABEL],
    &["metadata", "labels", FLUX_NAMESPACE_LABEL],
    &["metadata", "annotations", keys::PENDING_HOOKS],
    &["metadata", "annotations", keys::UPGRADE_STEP],
    &["metadata", "annotations", keys::ALLOWED_STEP],
    &["spec", "infrastructureRef"],
    &["spec", "controlPlaneRef"],
    &["spec", "controlPlaneEndpoint"],
];

/// Both the manifest's author and others may write these fields. They have the same path in every API version.
const SHARED: &[&[&str]] = &[
    &["metadata", "labels"],
    &["metadata", "annotations"],
    &["spec", "paused"],
    &["spec", "availabilityGates"],
    &["spec", "clusterNetwork"],
    &["spec", "topology", "variables"],
];

/// Copies into `applied` what others wrote to the `stored` Cluster, as far as that records who wrote what.
pub fn carry_over(stored: &Value, applied: &mut Value) {
    for path in ALWAYS_KEPT {
        if json::get(applied, path).is_none()
            && let Some(value) = json::get(stored, path)
        {
            json::set(applied, path, value.clone());
        }
    }
    let Some(own) = applied_before(stored) else {
        return;
    };
    for path in SHARED {
        let Some(stored_value) = json::get(stored, path) else {
            continue;
        };
        let mut own_here = &own;
        for key in *path {
            own_here = &own_here[format!("f:{key}")];
        }
        if let Some(kept) = merged(stored_value, own_here, json::get(applied, path)) {
            json::set(applied, path, kept);
        }
    }
}

/// The fields that whoever maintains the topology wrote, in the notation of `managedFields`.
pub(crate) fn applied_before(stored: &Value) -> Option<Value> {
    let metadata = &stored["metadata"];
    if let Ok(body) = text(&metadata["annotations"][keys::LAST_APPLIED]).parse() {
        return Some(fields_of(&body));
    }
    let names_class = |entry: &&Value| {
        let topology = &entry["fieldsV1"]["f:spec"]["f:topology"];
        topology
            .get("f:classRef")
            .or(topology.get("f:class"))
            .is_some()
    };
    let authors = items(&metadata["managedFields"]).iter().filter(names_class);
    // If several managers set the class, prefer the one that used server-side apply.
    let author = authors.max_by_key(|entry| entry["operation"] == "Apply")?;
    Some(author["fieldsV1"].clone())
}

/// Turns the body of a client-side apply into the notation of `managedFields`. Such an apply owns each list whole.
fn fields_of(body: &Value) -> Value {
    let mut fields = Map::new();
    if let Value::Object(written) = body {
        for (key, value) in written {
            fields.insert(format!("f:{key}"), fields_of(value));
        }
    }
    Value::Object(fields)
}

/// The value of a field after the apply, or `None` if the apply removes it.
///
/// `own` says what the applier wrote there before. It is null if nothing, and an empty map if the whole field.
fn merged(stored: &Value, own: &Value, applied: Option<&Value>) -> Option<Value> {
    if own.is_null() && applied.is_none() {
        return Some(stored.clone());
    }
    if *own == json!({}) {
        return applied.cloned();
    }
    let result = match (stored, applied) {
        (Value::Object(fields), None | Some(Value::Object(_))) => merged_map(fields, own, applied),
        (Value::Array(entries), None | Some(Value::Array(_)))
            if entries.iter().all(|entry| entry["name"].is_string()) =>
        {
            merged_list(entries, own, applied)?
        }
        _ => return applied.cloned(),
    };
    if applied.is_none() && json::is_hollow(&result) {
        return None;
    }
    Some(result)
}

fn merged_map(stored: &Map<String, Value>, own: &Value, applied: Option<&Value>) -> Value {
    let mut result = applied
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    for (key, field) in stored {
        if let Some(value) = merged(field, &own[format!("f:{key}")], result.get(key)) {
            result.insert(key.clone(), value);
        }
    }
    Value::Object(result)
}

/// Merges a list whose entries are identified by their names.
fn merged_list(stored: &[Value], own: &Value, applied: Option<&Value>) -> Option<Value> {
    let mut result = applied.map(items).unwrap_or_default().to_vec();
    for entry in stored {
        let own = &own[format!("k:{}", json!({"name": entry["name"]}))];
        let same_name = result
            .iter_mut()
            .find(|applied| applied["name"] == entry["name"]);
        match same_name {
            Some(applied) if !own.is_null() => *applied = merged(entry, own, Some(applied))?,
            None if own.is_null() => result.push(entry.clone()),
            _ => {}
        }
    }
    Some(Value::Array(result))
}
