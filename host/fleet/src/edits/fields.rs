//! The fields in which two documents differ, named so that a reviewer can find them.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::json;
use serde_json::Value;

/// The fields that tell a list's entries apart. Worker classes have no `name`, but a `class`.
const IDENTITY_FIELDS: [&str; 2] = ["name", "class"];

/// Paths such as `spec.patches[name=proxy].enabledIf`. The result is empty only if the two are equal.
pub(crate) fn changed_fields(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare(Some(old), Some(new), "", &mut found);
    found
}

fn compare(old: Option<&Value>, new: Option<&Value>, path: &str, found: &mut Vec<String>) {
    if old == new {
        return;
    }
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
            for key in keys {
                compare(old.get(key), new.get(key), &path_of_field(path, key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => compare_lists(old, new, path, found),
        (Some(whole), None) | (None, Some(whole)) => name_parts(whole, path, found),
        _ => found.push(path.to_owned()),
    }
}

/// Names the keys or entries of a value that only one side has, as "the first variable" says less than its name.
fn name_parts(whole: &Value, path: &str, found: &mut Vec<String>) {
    match whole {
        Value::Object(fields) if !fields.is_empty() && !path.ends_with(']') => {
            for key in fields.keys() {
                found.push(path_of_field(path, key));
            }
        }
        Value::Array(entries) if !entries.is_empty() => compare_lists(entries, &[], path, found),
        _ => found.push(path.to_owned()),
    }
}

fn compare_lists(old: &[Value], new: &[Value], path: &str, found: &mut Vec<String>) {
    let Some(identity) = identity_field(old, new) else {
        for index in 0..old.len().max(new.len()) {
            let entry_path = format!("{path}[{index}]");
            compare(old.get(index), new.get(index), &entry_path, found);
        }
        return;
    };

    let old_entries = entries_by(identity, old);
    let new_entries = entries_by(identity, new);
    let names: BTreeSet<&str> = old_entries
        .keys()
        .chain(new_entries.keys())
        .copied()
        .collect();
    for name in names {
        let entry_path = format!("{path}[{identity}={name}]");
        let old_entry = old_entries.get(name).copied();
        let new_entry = new_entries.get(name).copied();
        compare(old_entry, new_entry, &entry_path, found);
    }

    // Patches run, and workers upgrade, in the order of their lists.
    let old_order = names_in(identity, old).filter(|name| new_entries.contains_key(name));
    let new_order = names_in(identity, new).filter(|name| old_entries.contains_key(name));
    if !old_order.eq(new_order) {
        found.push(path.to_owned());
    }
}

/// The field in which each entry has a text of its own, in both lists.
pub(super) fn identity_field(old: &[Value], new: &[Value]) -> Option<&'static str> {
    IDENTITY_FIELDS.into_iter().find(|field| {
        entries_by(field, old).len() == old.len() && entries_by(field, new).len() == new.len()
    })
}

pub(super) fn entries_by<'a>(field: &str, entries: &'a [Value]) -> BTreeMap<&'a str, &'a Value> {
    let mut by_name = BTreeMap::new();
    for entry in entries {
        if let Some(name) = entry[field].as_str() {
            by_name.insert(name, entry);
        }
    }
    by_name
}

fn names_in<'a>(field: &'a str, entries: &'a [Value]) -> impl Iterator<Item = &'a str> {
    entries.iter().map(move |entry| json::text(&entry[field]))
}

fn path_of_field(parent: &str, key: &str) -> String {
    let step = json::field_path(&json::child("", key));
    if parent.is_empty() || step.starts_with('[') {
        format!("{parent}{step}")
    } else {
        format!("{parent}.{step}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::changed_fields;

    #[test]
    fn an_entry_that_is_put_first_does_not_make_the_others_differ() {
        let old = json!({"patches": [{"name": "a", "x": 1}, {"name": "b", "x": 2}]});
        let new = json!({"patches": [{"name": "c"}, {"name": "a", "x": 1}, {"name": "b", "x": 3}]});
        assert_eq!(
            changed_fields(&old, &new),
            ["patches[name=b].x", "patches[name=c]"]
        );
    }

    #[test]
    fn a_new_order_an_empty_value_and_a_repeated_name_are_differences() {
        let pairs = [
            (
                json!([{"name": "a"}, {"name": "b"}]),
                json!([{"name": "b"}, {"name": "a"}]),
                "f",
            ),
            (json!({}), json!({"a/b": {}}), "f[\"a/b\"]"),
            (json!({}), json!({"a": null}), "f.a"),
            (
                json!([{"name": "a"}]),
                json!([{"name": "a"}, {"name": "a"}]),
                "f[1]",
            ),
        ];
        for (old, new, path) in pairs {
            assert_eq!(
                changed_fields(&json!({"f": old}), &json!({"f": new})),
                [path]
            );
        }
    }
}
