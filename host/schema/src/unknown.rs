//! Finds the fields that the API server would prune.

use serde_json::Value;

use crate::node::{Additional, Node, Resource};
use crate::violation::{Path, Report, ViolationKind};
use crate::wording::{STEPS_TO_SUGGEST, list, quote, suggestion};

pub(crate) fn check(node: &Node, value: &Value, at: &Path<'_>, report: &mut Report) {
    walk(Some(node), value, false, at, report);
}

/// `preserved` comes from an enclosing list: its items keep unknown fields if it does.
fn walk(node: Option<&Node>, value: &Value, preserved: bool, at: &Path<'_>, report: &mut Report) {
    let preserved = preserved || node.is_some_and(|node| node.preserve_unknown);
    // A value of the wrong type has been reported already, so its fields are not reported as well.
    if let Some(node) = node
        && node.format.is_none()
        && (node.int_or_string
            || node
                .json_type
                .is_some_and(|expected| !expected.admits(value)))
    {
        return;
    }
    match (value, node) {
        (Value::Array(items), _) => {
            let schema = node.and_then(|node| node.items.as_deref());
            for (index, item) in items.iter().enumerate() {
                walk(schema, item, preserved, &at.index(index), report);
            }
        }
        (Value::Object(fields), None) if !preserved => {
            for name in fields.keys() {
                report_name(name, &[], at, report);
            }
        }
        (Value::Object(fields), Some(node)) => {
            for (name, field) in fields {
                if node.resource != Resource::No
                    && matches!(name.as_str(), "apiVersion" | "kind" | "metadata")
                {
                    continue;
                }
                let schema = node.field(name);
                if schema.is_some() || matches!(node.additional, Additional::Allowed) {
                    walk(schema, field, false, &at.key(name), report);
                } else if !preserved {
                    report_field(node, name, at, report);
                }
            }
        }
        _ => {}
    }
}

pub(crate) fn report_field(parent: &Node, name: &str, at: &Path<'_>, report: &mut Report) {
    if !report.try_spend(parent.properties.len() * STEPS_TO_SUGGEST) {
        return;
    }
    let known: Vec<_> = parent.properties.keys().map(String::as_str).collect();
    report_name(name, &known, at, report);
}

/// Reports the field `name` of the object at `at`.
pub(crate) fn report_name(name: &str, known: &[&str], at: &Path<'_>, report: &mut Report) {
    let mut hint = suggestion(name, known.iter().copied());
    if hint.is_empty() && !known.is_empty() {
        hint = format!(
            "; the fields here are {}",
            list(known.iter().map(ToString::to_string))
        );
    }
    let message = format!("unknown field {}{hint}", quote(name));
    report.add(&at.key(name), ViolationKind::UnknownField, message);
}
