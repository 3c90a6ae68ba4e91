//! The metadata of objects that come from an API server.

use std::hash::{DefaultHasher, Hash, Hasher};

use capi_topology::{
    Key,
    json::text,
    keys::{self, PAUSED},
    split_api_version,
};
pub(crate) use capi_topology::{is_deleting, json::items};
use serde_json::{Value, json};

/// The stock topology controller's, so that either can take over the other's fields.
pub(crate) const FIELD_MANAGER: &str = "capi-topology";
/// Tells providers' webhooks not to check immutability.
pub(crate) const DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";
/// Annotations that say nothing about what an object is meant to be.
pub(crate) const INCIDENTAL: [&str; 2] = [DRY_RUN, keys::CONVERSION_DATA];
/// The manager to which the API server gives every field when an object without managers is applied.
const PLACEHOLDER_MANAGER: &str = "before-first-apply";
/// What [`slim`] leaves for an object whose managers were lost, as in a restore from backup.
const LOST: &str = "lost";

/// Replaces `managedFields`, often most of an object, with a digest of what the topology owns: nothing if it never
/// applied the object, and nothing for a Cluster, which is not compared.
pub(crate) fn slim(mut object: Value) -> Value {
    let is_compared = has_label(&object, keys::OWNED) && !Key::of(&object).is("Cluster");
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return object };
    let entries = metadata.remove("managedFields").unwrap_or_default();
    let entries = items(&entries);
    let summary = if !is_compared {
        None
    } else if entries.is_empty() || entries.iter().any(|entry| entry["manager"] == PLACEHOLDER_MANAGER) {
        Some(LOST.to_owned())
    } else {
        entries.iter().find(|entry| is_ours(entry)).map(owned_digest)
    };
    metadata.extend(summary.map(|summary| ("managedFields".to_owned(), summary.into())));
    object
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && text(&entry["subresource"]).is_empty()
}

fn owned_digest(entry: &Value) -> String {
    let mut fields = entry["fieldsV1"].clone();
    let mut annotations = fields["f:metadata"]["f:annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|field, _| !INCIDENTAL.iter().any(|key| field.strip_prefix("f:") == Some(key)));
    fields["f:metadata"]["f:annotations"] = annotations.into();
    format!("{:x}", digest((&entry["apiVersion"], fields)))
}

/// Labels do not tell: Cluster API copies them to each Machine's objects, and people copy whole templates.
pub(crate) fn was_applied_by_topology(slim: &Value) -> bool {
    slim["metadata"]["managedFields"].as_str().is_some_and(|summary| summary != LOST)
}

pub(crate) fn has_lost_managers(slim: &Value) -> bool {
    slim["metadata"]["managedFields"] == LOST
}

/// Managers under which the next apply makes the topology the only owner of its fields. The placeholder would share
/// them for ever, and no later apply could remove one.
pub(crate) fn mended_managers(whole: &Value) -> Vec<Value> {
    let mut entries = items(&whole["metadata"]["managedFields"]).to_vec();
    entries.retain(|entry| entry["manager"] != PLACEHOLDER_MANAGER);
    if !entries.iter().any(is_ours) {
        entries.push(json!({
            "manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": whole["apiVersion"], "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:labels": {format!("f:{}", keys::OWNED): {}}}},
        }));
    }
    entries
}

/// Holds within one process only.
pub(crate) fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}

/// The resource version. Those of one kind are ordered.
pub(crate) fn revision(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap_or(0)
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn has_label(object: &Value, key: &str) -> bool {
    object["metadata"]["labels"].get(key).is_some()
}

pub(crate) fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    items(&object["metadata"]["finalizers"]).iter().any(|held| held == finalizer)
}

/// The merge patch that removes a finalizer, if the object has it.
pub(crate) fn without_finalizer(object: &Value, finalizer: &str) -> Option<Value> {
    let others: Vec<_> = items(&object["metadata"]["finalizers"]).iter().filter(|held| *held != finalizer).collect();
    has_finalizer(object, finalizer).then(|| json!({"metadata": {"finalizers": others}}))
}

/// Why the object is paused, in Cluster API's words.
pub(crate) fn pause(object: &Value) -> Option<String> {
    let kind = text(&object["kind"]);
    let by_spec =
        (kind == "Cluster" && object["spec"]["paused"] == true).then(|| "Cluster spec.paused is set to true".into());
    let by_annotation =
        object["metadata"]["annotations"].get(PAUSED).map(|_| format!("{kind} has the {PAUSED} annotation"));
    let causes: Vec<String> = by_spec.into_iter().chain(by_annotation).collect();
    (!causes.is_empty()).then(|| causes.join(", "))
}

/// What a reference of either contract points at.
pub(crate) fn target(reference: &Value, namespace: &str) -> Option<Key> {
    let group = reference["apiGroup"].as_str().unwrap_or(split_api_version(text(&reference["apiVersion"])).0);
    Some(Key::new(group, text(&reference["kind"]), namespace, reference["name"].as_str()?))
}
