//! What the cache keeps of an object. A change to anything else wakes no job.

use capi_topology::{
    Key,
    json::{self, items},
    keys,
};
use serde_json::{Value, json};

/// These fields show which group a Machine belongs to, what it was made from, and how it is doing.
const MACHINE_FIELDS: [&[&str]; 16] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "namespace"],
    &["metadata", "name"],
    &["metadata", "uid"],
    &["metadata", "creationTimestamp"],
    &["metadata", "deletionTimestamp"],
    &["metadata", "labels", keys::CLUSTER_NAME],
    &["metadata", "labels", keys::CONTROL_PLANE],
    &["metadata", "labels", keys::DEPLOYMENT_NAME],
    &["metadata", "labels", keys::POOL_NAME],
    &["spec", "version"],
    &["spec", "infrastructureRef"],
    &["spec", "bootstrap", "configRef"],
    &["status", "certificatesExpiryDate"],
    &["status", "nodeInfo", "kubeletVersion"],
];
const MACHINE_CONDITIONS: [&str; 3] = ["Available", "HealthCheckSucceeded", "UpToDate"];

pub(super) fn essentials(key: &Key, mut object: Value) -> Value {
    if key.is("Machine") {
        return machine(&object);
    }
    json::remove(&mut object, &["metadata", "resourceVersion"]);
    // A MachineSet matters only for its size and its templates.
    if key.is("MachineSet") {
        object["status"] = Value::Null;
    }
    object
}

/// Little is kept of a Machine, because there are many and their conditions' messages change often.
fn machine(whole: &Value) -> Value {
    let mut kept = Value::Null;
    for path in MACHINE_FIELDS {
        if let Some(value) = json::get(whole, path) {
            json::set(&mut kept, path, value.clone());
        }
    }
    let mut conditions = Vec::new();
    for condition in items(&whole["status"]["conditions"]) {
        if MACHINE_CONDITIONS.contains(&json::text(&condition["type"])) {
            conditions.push(json!({
                "type": condition["type"],
                "status": condition["status"],
                "lastTransitionTime": condition["lastTransitionTime"],
            }));
        }
    }
    json::set(&mut kept, &["status", "conditions"], conditions);
    kept
}
