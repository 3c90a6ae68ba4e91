//! Carries a rotated machine template's new name into the rest of a control plane's spec.
//!
//! Stock Cluster API patches first and renames afterwards, so its first write has the new reference beside fields
//! that patches derived from the old name. A Machine made from that write may never boot.

use serde_json::{Map, Value};

use crate::{
    Contract, Group, Part, base,
    json::{self, items, text},
    keys, names,
};

/// The fields of the update `new` that must change, by pointer. If it has `managedFields`, only the topology's do.
pub fn carry_template_name(old: &Value, new: &Value) -> Vec<(String, Value)> {
    let reference = |contract| {
        let path = base::reference_path(&Group::ControlPlane.slot(Part::Machine), contract);
        let pointer = json::pointer(&path) + "/name";
        Some((
            old.pointer(&pointer)?.as_str()?,
            new.pointer(&pointer)?.as_str()?,
            pointer,
        ))
    };
    let Some((from, to, reference)) = [Contract::V1Beta2, Contract::V1Beta1]
        .into_iter()
        .find_map(reference)
    else {
        return Vec::new();
    };
    let mut leaves = json::leaves(&new["spec"], "/spec");
    leaves.retain(|(pointer, _)| *pointer != reference);
    // Only a generated name cannot turn up by chance, and a writer who has the new one needs no help.
    if from == to
        || !names::looks_generated(from)
        || text(&old["metadata"]["name"]).contains(from)
        || leaves.iter().any(|(_, value)| text(value).contains(to))
    {
        return Vec::new();
    }

    let managers = items(&new["metadata"]["managedFields"]);
    let is_topologys = |pointer: &str| {
        let mut owners = managers
            .iter()
            .filter(|entry| owns(&entry["fieldsV1"], new, pointer))
            .peekable();
        managers.is_empty()
            || owners.peek().is_some()
                && owners.all(|entry| entry["manager"] == keys::FIELD_MANAGER)
    };
    let carry = |(pointer, value): (String, &Value)| {
        let renamed = renamed(text(value), from, to);
        (renamed != text(value) && is_topologys(&pointer)).then(|| (pointer, renamed.into()))
    };
    let mut edits: Vec<(String, Value)> = leaves.into_iter().filter_map(carry).collect();

    // Some lists identify an entry by its value, and the topology must go on owning it.
    if let Some(at) = managers
        .iter()
        .position(|entry| entry["manager"] == keys::FIELD_MANAGER && !edits.is_empty())
    {
        let fields = &managers[at]["fieldsV1"];
        let followed =
            Some(with_renamed_entries(fields, from, to)).filter(|followed| followed != fields);
        edits.extend(
            followed.map(|followed| (format!("/metadata/managedFields/{at}/fieldsV1"), followed)),
        );
    }
    edits
}

/// Replaces `from` wherever it is not part of a longer word.
fn renamed(text: &str, from: &str, to: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let mut result = text.to_owned();
    for (at, _) in text.rmatch_indices(from) {
        if !text[..at].ends_with(is_word) && !text[at + from.len()..].starts_with(is_word) {
            result.replace_range(at..at + from.len(), to);
        }
    }
    result
}

/// Whether a set of fields, in the API server's notation, holds the field at `pointer`.
fn owns(mut fields: &Value, mut value: &Value, pointer: &str) -> bool {
    for token in json::tokens(pointer) {
        let Some(members) = fields.as_object() else {
            return false;
        };
        if members.is_empty() {
            return true;
        }
        (fields, value) = match (value, token.parse::<usize>()) {
            (Value::Array(entries), Ok(index)) => {
                (entry_fields(members, &entries[index]), &entries[index])
            }
            _ => (&fields[format!("f:{token}")], &value[&*token]),
        };
    }
    fields.is_object()
}

fn entry_fields<'a>(members: &'a Map<String, Value>, entry: &Value) -> &'a Value {
    let identifies = |member: &str| match member
        .split_once(':')
        .map(|(kind, id)| (kind, id.parse::<Value>()))
    {
        Some(("k", Ok(Value::Object(keys)))) => {
            keys.iter().all(|(key, value)| entry[key] == *value)
        }
        Some(("v", Ok(value))) => *entry == value,
        _ => false,
    };
    members
        .iter()
        .find_map(|(member, fields)| identifies(member).then_some(fields))
        .unwrap_or_default()
}

fn with_renamed_entries(fields: &Value, from: &str, to: &str) -> Value {
    let follow = |(member, fields): (&String, &Value)| {
        let member = if member.starts_with("f:") {
            member.clone()
        } else {
            renamed(member, from, to)
        };
        (member, with_renamed_entries(fields, from, to))
    };
    fields
        .as_object()
        .into_iter()
        .flatten()
        .map(follow)
        .collect()
}
