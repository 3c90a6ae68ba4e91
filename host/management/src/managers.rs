//! Who owns an object's fields. `managedFields` is often most of an object, so only a summary of it is kept.

use capi_topology::{
    Key,
    json::{items, text},
    keys,
};
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use crate::digest::digest;
use crate::{
    field_set::{IGNORED_ANNOTATIONS, digest_of_body, owned_part},
    view::metadata,
};

/// The manager to which the API server gives every field when an object without managers is applied.
const PLACEHOLDER: &str = "before-first-apply";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Managers {
    /// The topology applied the object. Its labels cannot show this, because Cluster API copies them to each
    /// Machine's objects, and people copy whole templates.
    Topology {
        /// A digest of the set of fields that it owns.
        fields: u64,
        /// A digest of those fields with their values, if they were applied at the object's API version.
        body: Option<u64>,
    },
    /// The object does not record who applied it, as happens after a restore from backup.
    Lost,
}

impl Managers {
    /// Reads the summary that [`slim`] wrote. It is `None` if the topology never applied the object, and
    /// for a Cluster, which is not compared.
    pub fn of(slim: &Value) -> Option<Self> {
        Self::deserialize(&slim["metadata"]["managedFields"]).ok()
    }

    /// Whether the topology owns exactly the fields of `desired`, with its values, so that applying it changes nothing.
    /// A field that the API server has defaulted inside an atomic list is enough to make this false.
    pub fn show_applied(slim: &Value, desired: &Value) -> bool {
        let Some(Self::Topology { body, .. }) = Self::of(slim) else {
            return false;
        };
        slim["apiVersion"] == desired["apiVersion"] && body == Some(digest_of_body(desired))
    }

    /// Whether the topology last applied the object at another API version than the one at which it was read. The next
    /// apply then goes through that version, where a list may be a map, and so leaves such a list sorted. Only the apply
    /// after that puts it in the desired order.
    pub fn show_other_version(slim: &Value) -> bool {
        matches!(Self::of(slim), Some(Self::Topology { body: None, .. }))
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
        slim["apiVersion"] = types.api_version.into();
        slim["kind"] = types.kind.into();
    }
    let is_topology_owned = metadata(&slim).label(keys::OWNED).is_some();
    if is_topology_owned
        && !Key::of(&slim).is("Cluster")
        && let Some(summary) = summary(&slim, items(&entries))
    {
        slim["metadata"]["managedFields"] = json!(summary);
    }
    slim
}

fn summary(object: &Value, entries: &[Value]) -> Option<Managers> {
    if entries.is_empty() || entries.iter().any(is_placeholder) {
        return Some(Managers::Lost);
    }
    let ours = entries.iter().find(|entry| is_ours(entry))?;
    let field_set = &ours["fieldsV1"];
    let fields = digest((&ours["apiVersion"], without_ignored_annotations(field_set)));

    // A field set describes the object only at the API version at which it was applied.
    let mut body = None;
    if ours["apiVersion"] == object["apiVersion"] {
        body = Some(digest_of_body(&owned_part(object, field_set)));
    }
    Some(Managers::Topology { fields, body })
}

fn without_ignored_annotations(field_set: &Value) -> Value {
    let annotations = field_set["f:metadata"]["f:annotations"].as_object();
    let mut annotations = annotations.cloned().unwrap_or_default();
    for key in IGNORED_ANNOTATIONS {
        annotations.remove(&format!("f:{key}"));
    }
    let mut field_set = field_set.clone();
    field_set["f:metadata"]["f:annotations"] = annotations.into();
    field_set
}

/// The topology's own fields of an object. `None` if its managers do not show them at this API version.
pub(crate) fn applied_part(whole: &Value) -> Option<Value> {
    let is_usable = |entry: &&Value| {
        is_ours(entry)
            && entry["apiVersion"] == whole["apiVersion"]
            && entry["fieldsV1"].get("f:spec").is_some()
    };
    let entries = items(&whole["metadata"]["managedFields"]);
    let ours = entries.iter().find(is_usable)?;
    Some(owned_part(whole, &ours["fieldsV1"]))
}

/// Gives a body whose apply changes nothing. If the managers do not show what was applied, the body has the whole spec.
pub(crate) fn last_applied(whole: &Value) -> Value {
    let metadata = &whole["metadata"];
    let mut body = match applied_part(whole) {
        Some(part) => part,
        None => json!({"metadata": {"labels": metadata["labels"]}, "spec": whole["spec"]}),
    };
    body["apiVersion"] = whole["apiVersion"].clone();
    body["kind"] = whole["kind"].clone();
    body["metadata"]["name"] = metadata["name"].clone();
    body["metadata"]["namespace"] = metadata["namespace"].clone();
    body
}

fn is_placeholder(entry: &Value) -> bool {
    entry["manager"] == PLACEHOLDER
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == keys::FIELD_MANAGER
        && entry["operation"] == "Apply"
        && text(&entry["subresource"]).is_empty()
}

/// Gives `managedFields` under which the next apply makes the topology the only owner of its fields. Otherwise the
/// placeholder would share them for ever, and no later apply could remove one.
pub(crate) fn mended(whole: &Value) -> Vec<Value> {
    let mut entries = items(&whole["metadata"]["managedFields"]).to_vec();
    entries.retain(|entry| !is_placeholder(entry));
    if !entries.iter().any(is_ours) {
        entries.push(json!({
            "manager": keys::FIELD_MANAGER,
            "operation": "Apply",
            "apiVersion": whole["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:labels": {format!("f:{}", keys::OWNED): {}}}},
        }));
    }
    entries
}
