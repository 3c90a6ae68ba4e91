//! The details of each Cluster that only JSON prints, in a form that is small enough to keep for a whole fleet.

use std::{collections::HashSet, sync::Arc};

use capi_topology::{Change, Group, ObjectChange, class_of, json::field_path};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::print::name;

/// Keeps each value of a changed field once, however many Clusters have it.
#[derive(Default)]
pub(crate) struct SharedValues(Mutex<HashSet<Arc<Value>>>);

impl SharedValues {
    fn share(&self, value: &Value) -> Arc<Value> {
        let mut values = self.0.lock();
        if let Some(known) = values.get(value) {
            return known.clone();
        }
        let shared = Arc::new(value.clone());
        values.insert(shared.clone());
        shared
    }
}

/// The details of one Cluster that only JSON prints.
pub(crate) struct Details {
    class: Option<String>,
    version: Option<String>,
    labels: Value,
    /// `None` if the Cluster could not be planned.
    changes: Option<Vec<ChangeDetails>>,
}

struct ChangeDetails {
    /// All but the fields.
    heading: Value,
    fields: Vec<FieldDetails>,
}

/// A side is `None` where the field is absent, which differs from false and from null.
struct FieldDetails {
    path: String,
    before: Option<Arc<Value>>,
    after: Option<Arc<Value>>,
}

impl Details {
    pub(crate) fn of(
        cluster: &Value,
        changes: Option<Vec<ObjectChange>>,
        shared: &SharedValues,
    ) -> Self {
        let topology = &cluster["spec"]["topology"];
        let labels = cluster["metadata"]["labels"].as_object();
        let changes = changes.map(|changes| {
            changes
                .iter()
                .map(|change| ChangeDetails::of(change, shared))
                .collect()
        });
        let mut class = None;
        if topology.is_object() {
            class = Some(name(&class_of(cluster)));
        }
        Self {
            class,
            version: topology["version"].as_str().map(str::to_owned),
            labels: labels.cloned().unwrap_or_default().into(),
            changes,
        }
    }

    pub(super) fn write_into(&self, cluster: &mut Value) {
        cluster["class"] = self.class.as_deref().into();
        cluster["version"] = self.version.as_deref().into();
        cluster["labels"] = self.labels.clone();
        if let Some(changes) = &self.changes {
            cluster["changes"] = changes.iter().map(ChangeDetails::json).collect();
        }
    }
}

impl ChangeDetails {
    fn of(change: &ObjectChange, shared: &SharedValues) -> Self {
        let mut fields = Vec::new();
        for pointer in &change.fields {
            let before = change.difference.before.pointer(pointer);
            let after = change.difference.after.pointer(pointer);
            fields.push(FieldDetails {
                path: field_path(pointer),
                before: before.map(|value| shared.share(value)),
                after: after.map(|value| shared.share(value)),
            });
        }
        let action = match change.change {
            Change::Create => "create",
            Change::Update => "update",
            Change::Rotate => "rotate",
            Change::Delete => "delete",
        };
        let heading = json!({
            "role": change.slot.to_string(),
            "action": action,
            "kind": change.key.kind,
            "name": change.key.name,
            "patches": change.patches,
            "mayBeImmutable": may_be_immutable(change),
        });
        Self { heading, fields }
    }

    fn json(&self) -> Value {
        let mut fields = Vec::new();
        for field in &self.fields {
            let mut described = json!({"path": field.path});
            for (side, value) in [("before", &field.before), ("after", &field.after)] {
                if let Some(value) = value {
                    described[side] = Value::clone(value);
                }
            }
            fields.push(described);
        }
        let mut change = self.heading.clone();
        change["fields"] = fields.into();
        change
    }
}

/// Providers often make the fields of an infrastructure cluster immutable, and then refuse such a change.
pub(super) fn may_be_immutable(change: &ObjectChange) -> bool {
    change.slot.group == Group::Infrastructure
        && change.change == Change::Update
        && change.difference.changes_spec()
}
