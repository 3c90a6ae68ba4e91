//! The parts of an object that no schema describes: apiVersion, kind, labels and annotations.

use serde_json::{Map, Value};

use crate::formats::{is_dns_label, is_dns_subdomain};
use crate::node::{JsonType, Resource};
use crate::unknown;
use crate::violation::{Path, Report, ViolationKind};
use crate::wording::{quote, wrong_type};

const OBJECT_META: [(&str, JsonType); 15] = [
    ("annotations", JsonType::Object),
    ("creationTimestamp", JsonType::String),
    ("deletionGracePeriodSeconds", JsonType::Integer),
    ("deletionTimestamp", JsonType::String),
    ("finalizers", JsonType::Array),
    ("generateName", JsonType::String),
    ("generation", JsonType::Integer),
    ("labels", JsonType::Object),
    ("managedFields", JsonType::Array),
    ("name", JsonType::String),
    ("namespace", JsonType::String),
    ("ownerReferences", JsonType::Array),
    ("resourceVersion", JsonType::String),
    ("selfLink", JsonType::String),
    ("uid", JsonType::String),
];

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
const NAME_RULE: &str =
    "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit";

pub(crate) fn check_resource(
    fields: &Map<String, Value>,
    resource: Resource,
    at: &Path<'_>,
    report: &mut Report,
) {
    for name in ["apiVersion", "kind"] {
        let at = at.key(name);
        match fields.get(name) {
            None if resource == Resource::Root => {}
            Some(Value::String(text)) if !text.is_empty() => {
                let is_valid = match name {
                    "kind" => {
                        text.starts_with(char::is_alphabetic) && is_dns_label(&text.to_lowercase())
                    }
                    _ => text.matches('/').count() <= 1,
                };
                if !is_valid {
                    report.constraint(&at, format!("{} is not a valid {name}", quote(text)));
                }
            }
            None | Some(Value::String(_)) => {
                let message = format!("required field {} is missing", quote(name));
                report.add(&at, ViolationKind::Required, message);
            }
            Some(other) => report.add(&at, ViolationKind::Type, wrong_type("a string", other)),
        }
    }
    let at = at.key("metadata");
    let Some(metadata) = object(fields.get("metadata"), &at, report) else {
        return;
    };
    for (name, value) in metadata {
        match OBJECT_META.iter().find(|(known, _)| known == name) {
            None => unknown::report_name(name, &OBJECT_META.map(|(name, _)| name), &at, report),
            Some((_, expected)) if value.is_null() || expected.admits(value) => {}
            Some((_, expected)) => {
                report.add(
                    &at.key(name),
                    ViolationKind::Type,
                    wrong_type(expected.noun(), value),
                );
            }
        }
    }
    check_labels_and_annotations(fields.get("metadata"), &at, report);
}

pub(crate) fn check_labels_and_annotations(
    metadata: Option<&Value>,
    at: &Path<'_>,
    report: &mut Report,
) {
    let Some(metadata) = object(metadata, at, report) else {
        return;
    };
    for section in ["labels", "annotations"] {
        let at = at.key(section);
        let is_label = section == "labels";
        let Some(entries) = object(metadata.get(section), &at, report) else {
            continue;
        };
        let mut bytes = 0;
        for (key, value) in entries {
            let at = at.key(key);
            // Only an annotation's key may have capitals in its prefix.
            let is_valid_key =
                is_qualified_name(key) || (!is_label && is_qualified_name(&key.to_lowercase()));
            if !is_valid_key {
                let key = quote(key);
                let rule = format!("an optional DNS name and '/', then {NAME_RULE}");
                report.constraint(&at, format!("{key} is not a valid key: use {rule}"));
            }
            let text = value.as_str().unwrap_or_default();
            bytes += key.len() + text.len();
            if !value.is_string() && !value.is_null() {
                report.add(&at, ViolationKind::Type, wrong_type("a string", value));
            } else if is_label && !text.is_empty() && !is_name(text) {
                let message = format!(
                    "{} is not a valid label value: use {NAME_RULE}",
                    quote(text)
                );
                report.constraint(&at, message);
            }
        }
        if !is_label && bytes > MAX_ANNOTATION_BYTES {
            let message = format!("must have at most {MAX_ANNOTATION_BYTES} bytes, not {bytes}");
            report.constraint(&at, message);
        }
    }
}

/// The fields of `value`, if it is an object. Any other type but null is reported.
fn object<'v>(
    value: Option<&'v Value>,
    at: &Path<'_>,
    report: &mut Report,
) -> Option<&'v Map<String, Value>> {
    let value = value.filter(|value| !value.is_null())?;
    if !value.is_object() {
        report.add(at, ViolationKind::Type, wrong_type("an object", value));
    }
    value.as_object()
}

fn is_qualified_name(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_name(name),
        None => is_name(key),
    }
}

fn is_name(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}
