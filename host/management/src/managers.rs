//! Who owns an object's fields. `managedFields` is often most of an object, so only a summary of it is kept.

use std::hash::{DefaultHasher, Hash, Hasher};

use capi_topology::{
    Key,
    json::{items, text},
    keys,
};
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::applied::{digest_of_body, digest_of_owned, owned};

/// The manager to which the API server gives every field when an object without managers is applied.
const PLACEHOLDER: &str = "before-first-apply";
/// Tells providers' webhooks not to check immutability.
pub(crate) const DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";
/// Annotations that say nothing about what an object is meant to be.
pub(crate) const INCIDENTAL: [&str; 2] = [DRY_RUN, keys::CONVERSION_DATA];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Managers {
    /// The topology applied the object. Labels would not tell: Cluster API copies them to each Machine's objects, and
    /// people copy whole templates.
    Topology {
        /// A digest of the set of fields that it owns.
        fields: u64,
        /// A digest of those fields with their values, if they were applied at the object's API version.
        body: Option<u64>,
    },
    /// As after a restore from backup.
    Lost,
}

impl Managers {
    /// `None` if the topology never applied the object, and for a Cluster, which is not compared.
    pub fn of(slim: &Value) -> Option<Self> {
        Self::deserialize(&slim["metadata"]["managedFields"]).ok()
    }

    /// Whether the topology owns exactly the fields of `desired`, with its values, so that applying it changes nothing.
    /// A field that the API server has defaulted inside an atomic list is enough to make this false.
    pub fn show_applied(slim: &Value, desired: &Value) -> bool {
        slim["apiVersion"] == desired["apiVersion"]
            && matches!(Self::of(slim), Some(Self::Topology { body, .. }) if body == Some(digest_of_body(desired)))
    }

    pub(crate) fn without_body(self) -> Self {
        if let Self::Topology { fields, .. } = self {
            Self::Topology { fields, body: None }
        } else {
            self
        }
    }
}

/// The object as JSON, with its [`Managers`] in place of `managedFields`.
pub fn slim(mut object: DynamicObject) -> Value {
    let entries = json!(object.metadata.managed_fields.take());
    let mut slim = object.data.take();
    slim["metadata"] = json!(object.metadata);
    if let Some(types) = object.types {
        (slim["apiVersion"], slim["kind"]) = (types.api_version.into(), types.kind.into());
    }
    let is_compared =
        slim["metadata"]["labels"].get(keys::OWNED).is_some() && !Key::of(&slim).is("Cluster");
    if let Some(summary) = is_compared
        .then(|| summary(&slim, items(&entries)))
        .flatten()
    {
        slim["metadata"]["managedFields"] = json!(summary);
    }
    slim
}

fn summary(object: &Value, entries: &[Value]) -> Option<Managers> {
    if entries.is_empty() || entries.iter().any(|entry| entry["manager"] == PLACEHOLDER) {
        return Some(Managers::Lost);
    }
    let ours = entries.iter().find(|entry| is_ours(entry))?;
    let mut fields = ours["fieldsV1"].clone();
    let mut annotations = fields["f:metadata"]["f:annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    annotations.retain(|field, _| {
        !INCIDENTAL
            .iter()
            .any(|key| field.strip_prefix("f:") == Some(key))
    });
    fields["f:metadata"]["f:annotations"] = annotations.into();
    let body = (ours["apiVersion"] == object["apiVersion"])
        .then(|| digest_of_owned(object, &ours["fieldsV1"]));
    Some(Managers::Topology {
        fields: digest((&ours["apiVersion"], fields)),
        body,
    })
}

/// A body whose apply changes nothing. Where the managers do not tell what was applied, it has the whole spec.
pub(crate) fn last_applied(whole: &Value) -> Value {
    let metadata = &whole["metadata"];
    let is_usable = |entry: &&Value| {
        is_ours(entry)
            && entry["apiVersion"] == whole["apiVersion"]
            && entry["fieldsV1"].get("f:spec").is_some()
    };
    let mut body = match items(&metadata["managedFields"]).iter().find(is_usable) {
        Some(ours) => owned(whole, &ours["fieldsV1"]),
        None => json!({"metadata": {"labels": metadata["labels"]}, "spec": whole["spec"]}),
    };
    (body["apiVersion"], body["kind"]) = (whole["apiVersion"].clone(), whole["kind"].clone());
    ["name", "namespace"]
        .into_iter()
        .for_each(|field| body["metadata"][field] = metadata[field].clone());
    body
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == keys::FIELD_MANAGER
        && entry["operation"] == "Apply"
        && text(&entry["subresource"]).is_empty()
}

/// Managers under which the next apply makes the topology the only owner of its fields. The placeholder would share
/// them for ever, and no later apply could remove one.
pub(crate) fn mended(whole: &Value) -> Vec<Value> {
    let mut entries = items(&whole["metadata"]["managedFields"]).to_vec();
    entries.retain(|entry| entry["manager"] != PLACEHOLDER);
    if !entries.iter().any(is_ours) {
        entries.push(json!({
            "manager": keys::FIELD_MANAGER, "operation": "Apply", "apiVersion": whole["apiVersion"], "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:labels": {format!("f:{}", keys::OWNED): {}}}},
        }));
    }
    entries
}

/// Holds within one process only.
pub fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}
