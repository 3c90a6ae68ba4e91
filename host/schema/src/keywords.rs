//! Checks a value against the OpenAPI keywords, with the verdicts of kube-openapi.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::Hash;

use serde_json::{Map, Number, Value};

use crate::metadata;
use crate::node::{Additional, Bound, JsonType, ListType, Node, Resource, SizeRange, as_integer};
use crate::violation::{Path, Report, ViolationKind};
use crate::wording::{STEPS_TO_SUGGEST, count, list, quote, shorten, show, suggestion, wrong_type};

/// A value that equals `old` is not checked. The API server does the same on an update, and calls it ratcheting.
pub(crate) fn check(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    at: &Path<'_>,
    report: &mut Report,
) {
    if old == Some(value) {
        return;
    }
    let steps = 1 + node.enum_values.len() + node.required.len() + own_size(value);
    if !report.try_spend(steps) {
        return;
    }
    if let Some(expected) = missed_type(node, value, report.is_checking_default) {
        report.add(at, ViolationKind::Type, wrong_type(expected, value));
        return;
    }
    check_enum(node, value, at, report);
    match value {
        Value::Null => return,
        Value::Bool(_) => {}
        Value::Number(number) => check_number(node, number, at, report),
        Value::String(text) => check_string(node, text, at, report),
        Value::Array(items) => check_list(node, items, old, at, report),
        Value::Object(fields) => check_object(node, fields, old, at, report),
    }
    for branch in &node.all_of {
        check(branch, value, None, at, report);
    }
    check_alternatives(node, value, at, report);
}

/// The steps that it takes to go over a value's text or keys.
fn own_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() / 8,
        Value::Object(fields) => fields.len(),
        _ => 0,
    }
}

/// The type that `value` should have had, or `None` if its type is right.
fn missed_type(node: &Node, value: &Value, is_default: bool) -> Option<&'static str> {
    if value.is_null() && node.nullable {
        return None;
    }
    if node.int_or_string && !is_default {
        let fits = value.is_string() || JsonType::Integer.admits(value);
        return if fits {
            None
        } else {
            Some("an integer or a string")
        };
    }
    // Given a format, kube-openapi lets any string or list pass, unless it expects a number.
    let excused = node.format.is_some() && (value.is_string() || value.is_array());
    match node.json_type {
        Some(expected) if expected.admits(value) => None,
        Some(expected @ (JsonType::Integer | JsonType::Number)) => Some(expected.noun()),
        _ if excused => None,
        Some(expected) => Some(expected.noun()),
        None if node.format.is_some() && !value.is_null() => Some("a string"),
        None => None,
    }
}

fn check_enum(node: &Node, value: &Value, at: &Path<'_>, report: &mut Report) {
    if node.enum_values.is_empty()
        || node
            .enum_values
            .iter()
            .any(|allowed| is_member(value, allowed))
    {
        return;
    }
    if !report.try_spend(node.enum_values.len().saturating_mul(STEPS_TO_SUGGEST)) {
        return;
    }
    let names = node.enum_values.iter().filter_map(Value::as_str);
    let hint = value
        .as_str()
        .map(|text| suggestion(text, names))
        .unwrap_or_default();
    let message = if value.is_array() || value.is_object() {
        "must equal one of the values in the schema's enum".to_owned()
    } else {
        let allowed = list(node.enum_values.iter().map(show));
        format!("must be one of {allowed}, not {}{hint}", show(value))
    };
    report.constraint(at, message);
}

/// kube-openapi casts a value to the member's Go type first, so 1.5 is in the enum `[1]`.
fn is_member(value: &Value, member: &Value) -> bool {
    match (value, member) {
        (Value::Null, _) => false,
        (Value::Number(value), Value::Number(member)) => match as_integer(member) {
            Some(member) => {
                as_integer(value).or(value.as_f64().map(|float| float as i64)) == Some(member)
            }
            None => value.as_f64() == member.as_f64(),
        },
        _ => value == member,
    }
}

fn check_number(node: &Node, number: &Number, at: &Path<'_>, report: &mut Report) {
    let integer = as_integer(number);
    let float = number.as_f64().unwrap_or_default();
    let breaks = |bound: &Bound, wrong_side: Ordering| {
        // An integer is compared with the bound's whole part.
        let side = match integer {
            Some(integer) => integer.cmp(&(bound.limit as i64)),
            None => float.total_cmp(&bound.limit),
        };
        side == wrong_side || (side.is_eq() && bound.exclusive)
    };
    if let Some(bound) = &node.minimum
        && breaks(bound, Ordering::Less)
    {
        let relation = if bound.exclusive {
            "greater than"
        } else {
            "at least"
        };
        report.constraint(
            at,
            format!("must be {relation} {}, not {number}", bound.limit),
        );
    }
    if let Some(bound) = &node.maximum
        && breaks(bound, Ordering::Greater)
    {
        let relation = if bound.exclusive {
            "less than"
        } else {
            "at most"
        };
        report.constraint(
            at,
            format!("must be {relation} {}, not {number}", bound.limit),
        );
    }
    if let Some(factor) = node.multiple_of {
        let divides = match integer {
            Some(integer) => factor >= 1.0 && integer % (factor as i64) == 0,
            None => {
                let quotient = float / factor;
                factor > 0.0 && (quotient - quotient.round()).abs() <= 2e-9 * quotient.abs()
            }
        };
        if !divides {
            report.constraint(at, format!("must be a multiple of {factor}, not {number}"));
        }
    }
}

fn check_size(range: SizeRange, size: usize, noun: &str, at: &Path<'_>, report: &mut Report) {
    let size = i64::try_from(size).unwrap_or(i64::MAX);
    if let Some(min) = range.min
        && size < min
    {
        let message = match size {
            0 => format!("must not be empty: it needs at least {}", count(min, noun)),
            _ => format!("must have at least {}, not {size}", count(min, noun)),
        };
        report.constraint(at, message);
    }
    if let Some(max) = range.max
        && size > max
    {
        report.add(
            at,
            ViolationKind::TooLarge,
            format!("must have at most {}, not {size}", count(max, noun)),
        );
    }
}

fn check_string(node: &Node, text: &str, at: &Path<'_>, report: &mut Report) {
    check_size(node.length, text.chars().count(), "character", at, report);
    if let Some(pattern) = &node.pattern
        && pattern.pay_to_search(text, &report.budget).is_ok()
    {
        let source = || shorten(pattern.source(), 200);
        match pattern.regex() {
            Ok(regex) if regex.is_match(text) => {}
            Ok(_) => {
                let message = format!("{} does not match the pattern {}", quote(text), source());
                report.constraint(at, message);
            }
            Err(error) => {
                let message = format!(
                    "cannot be checked against the pattern {}: {error}",
                    source()
                );
                report.add(at, ViolationKind::Unsupported, message);
            }
        }
    }
    if let Some(format) = node.format
        && !format.admits(text)
    {
        report.constraint(at, format!("must be {format}, not {}", quote(text)));
    }
}

fn check_list(
    node: &Node,
    items: &[Value],
    old: Option<&Value>,
    at: &Path<'_>,
    report: &mut Report,
) {
    check_size(node.item_count, items.len(), "item", at, report);
    check_unique(node, items, at, report);
    if let Some(schema) = &node.items {
        let old_item = node.old_items(old);
        for (index, item) in items.iter().enumerate() {
            check(schema, item, old_item(item), &at.index(index), report);
        }
    }
}

fn check_unique(node: &Node, items: &[Value], at: &Path<'_>, report: &mut Report) {
    if node.unique_items || matches!(node.list_type, ListType::Set) {
        // If this passes the work limit, the report says so in the end.
        _ = report
            .budget
            .read(items.iter().map(capi_budget::weight).sum());
        for (first, index) in repeats(items.iter()) {
            let item = show(&items[index]);
            let message = format!("repeats item {first} ({item}); the items must be unique");
            report.constraint(&at.index(index), message);
        }
    }
    if let ListType::Map(keys) = &node.list_type {
        for (first, index) in repeats(items.iter().map(|item| node.item_key(item))) {
            let key = list(
                keys.iter()
                    .map(|key| format!("{key} {}", show(&items[index][key]))),
            );
            let message = format!("has the same key as item {first} ({key}); keys must be unique");
            report.constraint(&at.index(index), message);
        }
    }
}

/// For each key that was seen before, the index where it first was and its own index.
fn repeats<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<(usize, usize)> {
    let mut first_index = HashMap::new();
    let mut repeats = Vec::new();
    for (index, key) in keys.enumerate() {
        let first = *first_index.entry(key).or_insert(index);
        if first != index {
            repeats.push((first, index));
        }
    }
    repeats
}

fn check_object(
    node: &Node,
    fields: &Map<String, Value>,
    old: Option<&Value>,
    at: &Path<'_>,
    report: &mut Report,
) {
    check_size(node.property_count, fields.len(), "field", at, report);
    for name in &node.required {
        if !fields.contains_key(name) {
            let message = format!("required field {} is missing", quote(name));
            report.add(&at.key(name), ViolationKind::Required, message);
        }
    }
    if node.resource != Resource::No {
        metadata::check_resource(fields, node.resource, at, report);
    }
    for (name, field) in fields {
        if let Some(schema) = node.field(name) {
            check(
                schema,
                field,
                old.and_then(|old| old.get(name)),
                &at.key(name),
                report,
            );
        } else if matches!(node.additional, Additional::Forbidden) {
            crate::unknown::report_field(node, name, at, report);
        }
    }
}

fn check_alternatives(node: &Node, value: &Value, at: &Path<'_>, report: &mut Report) {
    if node.any_of.is_empty() && node.one_of.is_empty() && node.not.is_none() {
        return;
    }
    let budget = report.budget.clone();
    let first_violation = |branch: &Node| {
        let mut found = Report::within(&budget);
        check(branch, value, None, &Path::Root, &mut found);
        found.into_sorted().into_iter().next()
    };
    for (keyword, branches) in [("anyOf", &node.any_of), ("oneOf", &node.one_of)] {
        let failures: Vec<_> = branches.iter().filter_map(first_violation).collect();
        let matched = branches.len() - failures.len();
        if matched == 0 && !branches.is_empty() {
            let reasons = failures.iter().enumerate().map(|(index, failure)| {
                format!("({}) {}", index + 1, shorten(&failure.to_string(), 160))
            });
            let message = format!(
                "matches none of the schemas in {keyword}: {}",
                list(reasons)
            );
            report.constraint(at, message);
        } else if matched > 1 && keyword == "oneOf" {
            let message = format!("must match exactly one of the schemas in oneOf, not {matched}");
            report.constraint(at, message);
        }
    }
    if node
        .not
        .as_deref()
        .is_some_and(|forbidden| first_violation(forbidden).is_none())
    {
        let message = format!(
            "is {}, which matches the schema that \"not\" forbids",
            show(value)
        );
        report.constraint(at, message);
    }
}
