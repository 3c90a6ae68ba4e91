//! Carries a rotated machine template's new name into the rest of a control plane's spec.
//!
//! Stock Cluster API patches first and renames afterwards, so its first write has the new reference beside fields
//! that patches derived from the old name. A Machine made from that write may never boot.

use serde_json::{Map, Value};

use crate::{
    Contract, Group, Part, base,
    json::{self, items, text},
    keys, names,
    view::Object,
};

/// A change of the machine template's name, in an update of a control plane.
struct Rename<'a> {
    from: &'a str,
    to: &'a str,
    /// Where the control plane's reference has the name.
    reference_pointer: String,
}

/// The fields of the update `new` that must change, each as a pointer and its new value. If `new` has `managedFields`,
/// only the fields that the topology alone manages are changed.
pub fn carry_template_name(old: &Value, new: &Value) -> Vec<(String, Value)> {
    let Some(rename) = Rename::between(old, new) else {
        return Vec::new();
    };
    // Only a generated name that is no part of the control plane's own name cannot turn up in a field by chance.
    if !names::looks_generated(rename.from) || Object(old).name().contains(rename.from) {
        return Vec::new();
    }
    let mut leaves = json::leaves(&new["spec"], "/spec");
    leaves.retain(|(pointer, _)| *pointer != rename.reference_pointer);
    // A writer that has put the new name elsewhere too has patched after renaming, and needs no help.
    if leaves
        .iter()
        .any(|(_, value)| text(value).contains(rename.to))
    {
        return Vec::new();
    }

    let managers = items(&new["metadata"]["managedFields"]);
    let mut edits = Vec::new();
    for (pointer, value) in leaves {
        let renamed = rename.apply_to_text(text(value));
        if renamed != text(value) && is_managed_by_topology_alone(managers, new, &pointer) {
            edits.push((pointer, Value::from(renamed)));
        }
    }
    if edits.is_empty() {
        return edits;
    }

    // In `managedFields`, some lists identify an entry by its value. The topology must go on managing such an entry.
    if let Some(index) = managers.iter().position(is_topology) {
        let fields = &managers[index]["fieldsV1"];
        let renamed = rename.apply_to_field_set(fields);
        if renamed != *fields {
            edits.push((format!("/metadata/managedFields/{index}/fieldsV1"), renamed));
        }
    }
    edits
}

impl<'a> Rename<'a> {
    /// `None` if the name stays, or the control plane has no machine template.
    fn between(old: &'a Value, new: &'a Value) -> Option<Self> {
        let slot = Group::ControlPlane.slot(Part::Machine);
        for contract in [Contract::V1Beta2, Contract::V1Beta1] {
            let pointer = json::pointer(&base::reference_path(&slot, contract)) + "/name";
            let Some(from) = old.pointer(&pointer).and_then(Value::as_str) else {
                continue;
            };
            let Some(to) = new.pointer(&pointer).and_then(Value::as_str) else {
                continue;
            };
            if from == to {
                return None;
            }
            return Some(Self {
                from,
                to,
                reference_pointer: pointer,
            });
        }
        None
    }

    /// Replaces the old name wherever it is not part of a longer word.
    fn apply_to_text(&self, text: &str) -> String {
        let is_word = |c: char| c.is_ascii_alphanumeric();
        let mut result = text.to_owned();
        // Going backwards keeps the earlier positions valid.
        for (start, _) in text.rmatch_indices(self.from) {
            let end = start + self.from.len();
            if !text[..start].ends_with(is_word) && !text[end..].starts_with(is_word) {
                result.replace_range(start..end, self.to);
            }
        }
        result
    }

    /// Renames the list entries in a `fieldsV1`. A member that starts with `f:` is the name of a field, and stays.
    fn apply_to_field_set(&self, fields: &Value) -> Value {
        let mut result = Map::new();
        for (member, inner) in json::fields(fields) {
            let member = if member.starts_with("f:") {
                member.clone()
            } else {
                self.apply_to_text(member)
            };
            result.insert(member, self.apply_to_field_set(inner));
        }
        Value::Object(result)
    }
}

fn is_topology(manager: &Value) -> bool {
    manager["manager"] == keys::FIELD_MANAGER
}

/// An object without `managedFields` is taken to be the topology's own.
fn is_managed_by_topology_alone(managers: &[Value], object: &Value, pointer: &str) -> bool {
    if managers.is_empty() {
        return true;
    }
    let mut is_managed = false;
    for manager in managers {
        if field_set_contains(&manager["fieldsV1"], object, pointer) {
            if !is_topology(manager) {
                return false;
            }
            is_managed = true;
        }
    }
    is_managed
}

/// Whether a `fieldsV1` holds the field that `object` has at `pointer`.
fn field_set_contains(field_set: &Value, object: &Value, pointer: &str) -> bool {
    let mut fields = field_set;
    let mut value = object;
    for token in json::tokens(pointer) {
        let Some(members) = fields.as_object() else {
            return false;
        };
        // A member without members of its own stands for everything in it.
        if members.is_empty() {
            return true;
        }
        if let Value::Array(entries) = value
            && let Ok(index) = token.parse::<usize>()
        {
            value = &entries[index];
            fields = fields_of_entry(members, value).unwrap_or_default();
        } else {
            value = &value[&*token];
            fields = &fields[format!("f:{token}")];
        }
    }
    fields.is_object()
}

/// Finds the member that stands for a list entry: `k:` is followed by the entry's keys, and `v:` by its whole value.
fn fields_of_entry<'a>(members: &'a Map<String, Value>, entry: &Value) -> Option<&'a Value> {
    for (member, fields) in members {
        let Some((notation, identity)) = member.split_once(':') else {
            continue;
        };
        let is_match = match (notation, identity.parse::<Value>()) {
            ("k", Ok(Value::Object(keys))) => keys.iter().all(|(key, value)| entry[key] == *value),
            ("v", Ok(value)) => *entry == value,
            _ => false,
        };
        if is_match {
            return Some(fields);
        }
    }
    None
}
