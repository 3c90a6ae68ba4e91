//! An object's name and namespace. Its labels, annotations and field types are checked with its schema.

use capi_schema::{Violation, ViolationKind};
use serde_json::Value;

const MAX_NAME: usize = 253;
const MAX_NAMESPACE: usize = 63;

pub(crate) fn check(object: &mut Value) -> Vec<Violation> {
    blank_null_entries(object);
    let given = |field: &str| {
        object["metadata"][field]
            .as_str()
            .filter(|text| !text.is_empty())
    };
    let mut violations = Vec::new();
    let mut report = |field: &str, kind, message: String| {
        violations.push(Violation {
            pointer: format!("/metadata/{field}"),
            kind,
            message,
        });
    };
    let name = &object["metadata"]["name"];
    if (name.is_null() || name == "") && given("generateName").is_none() {
        report(
            "name",
            ViolationKind::Required,
            "required field \"name\" is missing".into(),
        );
    }
    // A generated name continues after its prefix, which may therefore end with a dash.
    for (field, continues_after) in [("name", &[][..]), ("generateName", &['-'])] {
        if let Some(name) =
            given(field).filter(|name| !is_subdomain(name.trim_end_matches(continues_after)))
        {
            report(
                field,
                ViolationKind::Constraint,
                invalid(name, "name", MAX_NAME, "digits, '-' or '.'"),
            );
        }
    }
    if let Some(name) =
        given("namespace").filter(|name| name.len() > MAX_NAMESPACE || !is_label(name))
    {
        report(
            "namespace",
            ViolationKind::Constraint,
            invalid(name, "namespace", MAX_NAMESPACE, "digits or '-'"),
        );
    }
    violations
}

/// ObjectMeta is decoded as a Go struct, where a null label is an empty one; a schema would drop it.
fn blank_null_entries(object: &mut Value) {
    for field in ["labels", "annotations"] {
        let entries = object
            .get_mut("metadata")
            .and_then(|metadata| metadata.get_mut(field)?.as_object_mut());
        let entries = entries.into_iter().flatten();
        entries
            .filter(|(_, value)| value.is_null())
            .for_each(|(_, value)| *value = "".into());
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

fn invalid(text: &str, noun: &str, most: usize, others: &str) -> String {
    format!(
        "{text:?} is not a valid {noun}: use at most {most} lower-case letters, {others}, \
         starting and ending with a letter or digit"
    )
}
