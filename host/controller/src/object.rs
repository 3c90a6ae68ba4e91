//! The metadata of objects that come from an API server.

use std::hash::{DefaultHasher, Hash, Hasher};

use capi_topology::{Key, json::text, keys};
use serde_json::Value;

/// The stock topology controller's, so that either can take over the other's fields.
pub(crate) const FIELD_MANAGER: &str = "capi-topology";
/// Tells providers' webhooks not to check immutability.
pub(crate) const DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";
/// Annotations that say nothing about what an object is meant to be.
pub(crate) const INCIDENTAL: [&str; 2] = [DRY_RUN, keys::CONVERSION_DATA];

/// Replaces `managedFields`, often most of an object, with a digest of what the topology owns: nothing if it never
/// applied the object, and nothing for a Cluster, which is not compared.
pub(crate) fn slim(mut object: Value) -> Value {
    let is_cluster = Key::of(&object).is("Cluster");
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return object };
    let Some(Value::Array(entries)) = metadata.remove("managedFields") else { return object };
    let is_ours = |entry: &Value| {
        entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && text(&entry["subresource"]).is_empty()
    };
    if let Some(mut ours) = entries.into_iter().find(is_ours).filter(|_| !is_cluster) {
        let own_metadata = &mut ours["fieldsV1"]["f:metadata"];
        let mut annotations = own_metadata["f:annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|field, _| !INCIDENTAL.iter().any(|key| field.strip_prefix("f:") == Some(key)));
        own_metadata["f:annotations"] = annotations.into();
        let owned = digest((&ours["apiVersion"], &ours["fieldsV1"]));
        metadata.insert("managedFields".into(), format!("{owned:x}").into());
    }
    object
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
