//! An object's name and namespace. Its labels, annotations and field types are checked with its schema.

use capi_schema::{Violation, ViolationKind};
use serde_json::Value;

const MAX_NAME: usize = 253;
const MAX_NAMESPACE: usize = 63;

pub(crate) fn check(object: &mut Value) -> Vec<Violation> {
    blank_null_entries(object);
    let metadata = &object["metadata"];
    let non_empty = |field: &str| metadata[field].as_str().filter(|text| !text.is_empty());
    let mut violations = Vec::new();

    let lacks_name = metadata["name"].is_null() || metadata["name"] == "";
    if lacks_name && non_empty("generateName").is_none() {
        violations.push(Violation {
            pointer: "/metadata/name".into(),
            kind: ViolationKind::Required,
            message: "required field \"name\" is missing".into(),
        });
    }
    if let Some(name) = non_empty("name")
        && !is_subdomain(name)
    {
        violations.push(invalid_name("/metadata/name", name));
    }
    // A generated name continues after its prefix, which may therefore end with a dash.
    if let Some(prefix) = non_empty("generateName")
        && !is_subdomain(prefix.trim_end_matches('-'))
    {
        violations.push(invalid_name("/metadata/generateName", prefix));
    }
    if let Some(namespace) = non_empty("namespace")
        && (namespace.len() > MAX_NAMESPACE || !is_label(namespace))
    {
        violations.push(Violation {
            pointer: "/metadata/namespace".into(),
            kind: ViolationKind::Constraint,
            message: invalid(namespace, "namespace", MAX_NAMESPACE, "digits or '-'"),
        });
    }
    violations
}

fn invalid_name(pointer: &str, name: &str) -> Violation {
    Violation {
        pointer: pointer.into(),
        kind: ViolationKind::Constraint,
        message: invalid(name, "name", MAX_NAME, "digits, '-' or '.'"),
    }
}

/// ObjectMeta is decoded as a Go struct, where a null label is an empty one; a schema would drop it.
fn blank_null_entries(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata") else {
        return;
    };
    for field in ["labels", "annotations"] {
        let Some(Value::Object(entries)) = metadata.get_mut(field) else {
            continue;
        };
        for value in entries.values_mut() {
            if value.is_null() {
                *value = "".into();
            }
        }
    }
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= MAX_NAME && text.split('.').all(is_label)
}

fn is_label(text: &str) -> bool {
    let is_alphanumeric =
        |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text
            .chars()
            .all(|character| is_alphanumeric(character) || character == '-')
}

fn invalid(text: &str, noun: &str, max_length: usize, others: &str) -> String {
    format!(
        "{text:?} is not a valid {noun}: use at most {max_length} lower-case letters, {others}, \
         starting and ending with a letter or digit"
    )
}
