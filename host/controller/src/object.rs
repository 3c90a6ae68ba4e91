//! The metadata of objects that come from an API server.

use capi_topology::{
    json::{items, text},
    keys::PAUSED,
};
use serde_json::{Value, json};

pub(crate) fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    items(&object["metadata"]["finalizers"])
        .iter()
        .any(|held| held == finalizer)
}

/// The merge patch that removes a finalizer, if the object has it.
pub(crate) fn without_finalizer(object: &Value, finalizer: &str) -> Option<Value> {
    let others: Vec<_> = items(&object["metadata"]["finalizers"])
        .iter()
        .filter(|held| *held != finalizer)
        .collect();
    has_finalizer(object, finalizer).then(|| json!({"metadata": {"finalizers": others}}))
}

/// Why the object is paused, in Cluster API's words.
pub(crate) fn pause(object: &Value) -> Option<String> {
    let kind = text(&object["kind"]);
    let by_spec = (kind == "Cluster" && object["spec"]["paused"] == true)
        .then(|| "Cluster spec.paused is set to true".into());
    let by_annotation = object["metadata"]["annotations"]
        .get(PAUSED)
        .map(|_| format!("{kind} has the {PAUSED} annotation"));
    let causes: Vec<String> = by_spec.into_iter().chain(by_annotation).collect();
    (!causes.is_empty()).then(|| causes.join(", "))
}
