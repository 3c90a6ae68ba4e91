//! What an apply keeps of a stored Cluster.

use capi_topology::{
    json::{self, items, text},
    keys,
};
use serde_json::{Value, json};

/// Controllers and the API server write these.
const ALWAYS_KEPT: &[&[&str]] = &[
    &["metadata", "uid"],
    &["metadata", "deletionTimestamp"],
    &["metadata", "labels", keys::CLUSTER_NAME],
    &["metadata", "labels", keys::OWNED],
    &["metadata", "annotations", keys::PENDING_HOOKS],
    &["metadata", "annotations", keys::UPGRADE_STEP],
    &["spec", "infrastructureRef"],
    &["spec", "controlPlaneRef"],
    &["spec", "controlPlaneEndpoint"],
];

/// Others write these too. They are in the same place in every API version.
const SHARED: &[&[&str]] = &[
    &["metadata", "labels"],
    &["metadata", "annotations"],
    &["spec", "paused"],
    &["spec", "availabilityGates"],
    &["spec", "clusterNetwork"],
    &["spec", "topology", "variables"],
];

/// Gives `applied` what others wrote to the `stored` Cluster, as far as that tells who wrote what.
pub fn carry_over(stored: &Value, applied: &mut Value) {
    for path in ALWAYS_KEPT {
        if let (Some(value), None) = (json::get(stored, path), json::get(applied, path)) {
            json::set(applied, path, value.clone());
        }
    }
    let Some(own) = applied_before(stored) else {
        return;
    };
    for path in SHARED {
        let own = path
            .iter()
            .fold(&own, |fields, key| &fields[format!("f:{key}")]);
        if let Some(kept) =
            json::get(stored, path).and_then(|stored| merged(stored, own, json::get(applied, path)))
        {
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
    Some(authors.max_by_key(|entry| entry["operation"] == "Apply")?["fieldsV1"].clone())
}

/// A client-side apply owns each list whole.
fn fields_of(body: &Value) -> Value {
    body.as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (format!("f:{key}"), fields_of(value)))
        .collect()
}

/// A field after the apply, if it is still there. `own` is null if the applier never wrote it, and empty if whole.
fn merged(stored: &Value, own: &Value, applied: Option<&Value>) -> Option<Value> {
    if own.is_null() && applied.is_none() {
        return Some(stored.clone());
    }
    let result = match (stored, applied) {
        _ if *own == json!({}) => return applied.cloned(),
        (Value::Object(fields), None | Some(Value::Object(_))) => {
            let mut result = applied
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            for (key, field) in fields {
                result.extend(
                    merged(field, &own[format!("f:{key}")], result.get(key))
                        .map(|it| (key.clone(), it)),
                );
            }
            Value::Object(result)
        }
        (Value::Array(entries), None | Some(Value::Array(_)))
            if entries.iter().all(|it| it["name"].is_string()) =>
        {
            let mut result = applied.map(items).unwrap_or_default().to_vec();
            for entry in entries {
                let own = &own[format!("k:{}", json!({"name": entry["name"]}))];
                match result
                    .iter_mut()
                    .find(|applied| applied["name"] == entry["name"])
                {
                    Some(applied) if !own.is_null() => {
                        *applied = merged(entry, own, Some(applied))?
                    }
                    None if own.is_null() => result.push(entry.clone()),
                    _ => {}
                }
            }
            Value::Array(result)
        }
        _ => return applied.cloned(),
    };
    (applied.is_some() || !json::is_hollow(&result)).then_some(result)
}
