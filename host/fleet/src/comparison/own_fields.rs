//! What a change does to the Cluster object itself: its labels, annotations and spec.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_topology::{
    Change, Cluster, Difference, Group, ObjectChange, WorkerKind, class_of,
    json::{self, items},
    keys,
};
use serde_json::{Map, Value, json};

use super::{Comparison, defaults::values_by_name};
use crate::{Subject, edits::is_stored, rebase::CLASS_REF};

/// Each holds a copy of the object, and so would repeat its diff on one line that no mask can read.
const COPIES: [&str; 2] = [keys::LAST_APPLIED, keys::CONVERSION_DATA];
/// Masking goes by these fields to tell whether the one beside them is a secret.
const LABELLING_FIELDS: [&str; 2] = ["name", "path"];

impl Comparison<'_> {
    /// `applied` is the Cluster once its manifest has been applied over the old one.
    pub(super) fn own_change(&self, subject: &Subject, applied: &Value) -> Option<ObjectChange> {
        let old = subject.old.as_deref()?;
        let manifest = subject.before_rebase.as_ref().unwrap_or(&subject.new);
        if !subject.is_in_change || *old == **manifest {
            return None;
        }

        let mut before;
        let mut after;
        if is_stored(old) {
            // With the same defaults on both sides, one that is only stored does not look removed.
            before = content(&self.with_defaults(old, subject));
            after = content(&self.with_defaults(applied, subject));
            // A rebase that the plan only supposes is no edit.
            if let Some(class_ref) = json::get(manifest, CLASS_REF) {
                json::set(&mut after, CLASS_REF, class_ref.clone());
            }
            drop_hollow_fields(&mut before);
            drop_hollow_fields(&mut after);
        } else {
            before = content(old);
            after = content(manifest);
        }
        keep_changed_variables(&mut before, &mut after);

        let fields = json::differences(&before, &after, "");
        if fields.is_empty() {
            return None;
        }
        Some(ObjectChange {
            slot: Group::Cluster.main(),
            change: Change::Update,
            key: subject.key.clone(),
            new_name: None,
            difference: Arc::new(Difference { before, after }),
            fields,
            patches: Vec::new(),
        })
    }

    /// The old class's defaults if it admits the Cluster, as a new default is the class's edit and not the Cluster's.
    fn with_defaults(&self, cluster: &Value, subject: &Subject) -> Value {
        let old_class = subject.old.as_deref().map(class_of);
        let classes = [
            old_class.and_then(|key| self.old.class(&key)),
            self.new.class(&class_of(&subject.new)),
        ];
        for class in classes.into_iter().flatten() {
            if let Ok(admitted) = Cluster::admit(cluster.clone(), None, class) {
                return admitted.object().clone();
            }
        }
        cluster.clone()
    }
}

fn content(cluster: &Value) -> Value {
    let mut content = json!({"spec": cluster["spec"]});
    for field in ["labels", "annotations"] {
        for (name, value) in cluster["metadata"][field].as_object().into_iter().flatten() {
            if !COPIES.contains(&name.as_str()) {
                json::set(&mut content, &["metadata", field, name], value.clone());
            }
        }
    }
    content
}

/// Cluster API's webhook drops these from a Cluster that it stores, though not from the values of its variables.
fn drop_hollow_fields(value: &mut Value) {
    match value {
        Value::Array(entries) => {
            for entry in entries {
                drop_hollow_fields(entry);
            }
        }
        Value::Object(fields) => fields.retain(|key, field| {
            if key == "value" {
                return true;
            }
            drop_hollow_fields(field);
            !json::is_hollow(field)
        }),
        _ => {}
    }
}

/// Turns each list of variables into a map of those that differ. Their order means nothing, and one that stays the
/// same may be a secret that a diff would print as context.
fn keep_changed_variables(before: &mut Value, after: &mut Value) {
    let old_lists = variable_lists(before);
    let new_lists = variable_lists(after);
    let owners: BTreeSet<&String> = old_lists.keys().chain(new_lists.keys()).collect();
    for owner in owners {
        let old_list = old_lists.get(owner);
        let new_list = new_lists.get(owner);
        let mut old_values = old_list.map_or_else(|| json!({}), |list| list.values.clone());
        let mut new_values = new_list.map_or_else(|| json!({}), |list| list.values.clone());
        drop_equal_fields(&mut old_values, &mut new_values, &[]);
        if let Some(list) = old_list {
            list.write(before, old_values);
        }
        if let Some(list) = new_list {
            list.write(after, new_values);
        }
    }
}

/// The variables of the topology, or the overrides of the control plane or of one worker.
struct VariableList {
    /// To the object that has the field `variables`.
    pointer: String,
    values: Value,
}

impl VariableList {
    fn write(&self, cluster: &mut Value, values: Value) {
        let Some(holder) = cluster.pointer_mut(&self.pointer) else {
            return;
        };
        if json::is_hollow(&values) {
            json::remove(holder, &["variables"]);
        } else if holder["variables"].is_array() {
            holder["variables"] = values;
        } else {
            holder["variables"] = json!({"overrides": values});
        }
    }
}

/// By a name for their owner that is the same on both sides, even if workers change places.
fn variable_lists(cluster: &Value) -> BTreeMap<String, VariableList> {
    let mut holders = vec![
        ("topology".to_owned(), "/spec/topology".to_owned()),
        (
            "control plane".to_owned(),
            "/spec/topology/controlPlane".to_owned(),
        ),
    ];
    for kind in WorkerKind::ALL.map(WorkerKind::plural) {
        let workers = items(&cluster["spec"]["topology"]["workers"][kind]);
        for (index, worker) in workers.iter().enumerate() {
            let owner = format!("{kind} {}", worker["name"]);
            holders.push((owner, format!("/spec/topology/workers/{kind}/{index}")));
        }
    }

    let mut lists = BTreeMap::new();
    for (owner, pointer) in holders {
        let Some(variables) = cluster
            .pointer(&pointer)
            .and_then(|holder| holder.get("variables"))
        else {
            continue;
        };
        let entries = variables.get("overrides").unwrap_or(variables);
        let values = values_by_name(items(entries));
        lists.insert(owner, VariableList { pointer, values });
    }
    lists
}

fn drop_equal_fields(old: &mut Value, new: &mut Value, always_kept: &[&str]) {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return;
    };
    for key in shared_keys(old, new) {
        if old[&key] != new[&key] {
            drop_equal_fields(&mut old[&key], &mut new[&key], &LABELLING_FIELDS);
        } else if !always_kept.contains(&key.as_str()) {
            old.remove(&key);
            new.remove(&key);
        }
    }
}

fn shared_keys(old: &Map<String, Value>, new: &Map<String, Value>) -> Vec<String> {
    old.keys()
        .filter(|key| new.contains_key(*key))
        .cloned()
        .collect()
}
