//! The checks that Cluster API makes of a variable's schema.

use capi_budget::Budget;
use serde_json::Value;

use crate::node::{JsonType, Node};
use crate::violation::{Path, Report, ViolationKind};
use crate::{keywords, metadata, rules, unknown};

const RULES: &str = "x-kubernetes-validations";

pub(crate) fn check(root: &Node, source: &Value, budget: &Budget) -> Report {
    let mut report = Report::within(budget);
    check_top_level_sizes(source, &mut report);
    check_structure(root, source, &Path::Root, &mut report);
    // Rules are typed by the structure and samples are tested by the rules, so errors would echo.
    if report.found.is_empty() {
        rules::check_definitions(root, &mut report);
        let with_rules = report.found.is_empty();
        check_samples(root, true, with_rules, &Path::Root, &mut report);
    }
    report
}

/// The ClusterClass CRD limits the top level only; below it the CRD is schemaless.
fn check_top_level_sizes(source: &Value, report: &mut Report) {
    let mut limit = |value: &Value, max: usize, at: &Path<'_>| {
        let (size, noun) = match value {
            Value::String(text) => (text.chars().count(), "characters"),
            Value::Array(items) => (items.len(), "items"),
            _ => return,
        };
        if size > max {
            report.constraint(at, format!("must have at most {max} {noun}, not {size}"));
        }
    };
    let root = Path::Root;
    for (key, max) in [
        ("description", 4096),
        ("enum", 100),
        ("format", 32),
        ("pattern", 512),
        ("required", 1000),
        (RULES, 100),
    ] {
        limit(&source[key], max, &root.key(key));
    }
    for (index, name) in source["required"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        limit(name, 256, &root.key("required").index(index));
    }
    for (index, rule) in source[RULES].as_array().into_iter().flatten().enumerate() {
        for (key, max) in [
            ("fieldPath", 512),
            ("message", 512),
            ("messageExpression", 1024),
            ("rule", 4096),
        ] {
            limit(&rule[key], max, &root.key(RULES).index(index).key(key));
        }
    }
}

fn check_structure(node: &Node, source: &Value, at: &Path<'_>, report: &mut Report) {
    if node.json_type.is_none() && !node.int_or_string && !node.preserve_unknown {
        let message = "a type is required, unless x-kubernetes-int-or-string or \
                       x-kubernetes-preserve-unknown-fields is true";
        report.add(&at.key("type"), ViolationKind::Required, message);
    }
    if node.json_type == Some(JsonType::Array) && node.items.is_none() {
        report.add(
            &at.key("items"),
            ViolationKind::Required,
            "an array needs a schema for its items",
        );
    }
    if node.int_or_string && node.preserve_unknown {
        let at = at.key("x-kubernetes-preserve-unknown-fields");
        report.constraint(&at, "must be false if x-kubernetes-int-or-string is true");
    }
    if node.values().is_some() && !node.properties.is_empty() {
        let message = "additionalProperties and properties are mutually exclusive";
        report.constraint(&at.key("additionalProperties"), message);
    }
    metadata::check_labels_and_annotations(source.get("x-metadata"), &at.key("x-metadata"), report);
    check_branches(node, true, true, at, report);

    for (name, property) in &node.properties {
        let source = &source["properties"][name];
        check_structure(property, source, &at.key("properties").key(name), report);
    }
    for (key, child) in [
        ("items", node.items.as_deref()),
        ("additionalProperties", node.values()),
    ] {
        if let Some(child) = child {
            check_structure(child, &source[key], &at.key(key), report);
        }
    }
}

fn for_each_branch(
    node: &Node,
    at: &Path<'_>,
    mut visit: impl FnMut(&str, usize, &Node, &Path<'_>),
) {
    for (key, branches) in [
        ("allOf", &node.all_of),
        ("anyOf", &node.any_of),
        ("oneOf", &node.one_of),
    ] {
        for (index, branch) in branches.iter().enumerate() {
            visit(key, index, branch, &at.key(key).index(index));
        }
    }
    if let Some(branch) = &node.not {
        visit("not", 0, branch, &at.key("not"));
    }
}

/// `anyOf: [{type: integer}, {type: string}]` is the one branch that may name types, either on a
/// structural node or in the first entry of its allOf.
fn check_branches(
    node: &Node,
    structural: bool,
    may_spell_int_or_string: bool,
    at: &Path<'_>,
    report: &mut Report,
) {
    let pattern = node
        .pattern
        .as_ref()
        .filter(|pattern| pattern.pay_to_compile(&report.budget).is_ok());
    if let Some(Err(error)) = pattern.map(|pattern| pattern.regex()) {
        report.constraint(
            &at.key("pattern"),
            format!("is not a valid regular expression: {error}"),
        );
    }
    let types = node
        .any_of
        .iter()
        .map(|branch| branch.json_type.filter(|_| branch.only_type));
    let exempt =
        may_spell_int_or_string && types.eq([Some(JsonType::Integer), Some(JsonType::String)]);
    for_each_branch(node, at, |key, index, branch, at| {
        if !(exempt && key == "anyOf") {
            check_branch(
                branch,
                structural && key == "allOf" && index == 0,
                at,
                report,
            );
        }
    });
}

/// A branch may only constrain values; it may not describe structure.
fn check_branch(node: &Node, may_spell_int_or_string: bool, at: &Path<'_>, report: &mut Report) {
    const MESSAGE: &str = "is not allowed inside allOf, anyOf, oneOf or not; declare it outside";
    for (key, present) in [
        ("type", node.json_type.is_some()),
        ("default", node.default.is_some()),
        ("additionalProperties", node.values().is_some()),
        ("x-kubernetes-int-or-string", node.int_or_string),
        (
            "x-kubernetes-preserve-unknown-fields",
            node.preserve_unknown,
        ),
        (RULES, !node.rules.is_empty()),
    ] {
        if present {
            report.constraint(&at.key(key), format!("{key} {MESSAGE}"));
        }
    }
    if node.properties.contains_key("metadata") {
        report.constraint(
            &at.key("properties").key("metadata"),
            format!("metadata {MESSAGE}"),
        );
    }
    check_branches(node, false, may_spell_int_or_string, at, report);
    for (name, property) in &node.properties {
        check_branch(property, false, &at.key("properties").key(name), report);
    }
    if let Some(items) = &node.items {
        check_branch(items, false, &at.key("items"), report);
    }
}

/// Defaults, examples and enum members must be valid values.
fn check_samples(
    node: &Node,
    with_default: bool,
    with_rules: bool,
    at: &Path<'_>,
    report: &mut Report,
) {
    if let Some(default) = node.default.as_ref().filter(|_| with_default) {
        let at = at.key("default");
        keywords::check(node, default, None, &at, report);
        unknown::check(node, default, &at, report);
        if with_rules {
            rules::check(node, default, Some(default), false, &at, report);
        }
    }
    let mut check_sample = |value: &Value, at: &Path<'_>| {
        keywords::check(node, value, None, at, report);
        if with_rules && !node.rules.is_empty() {
            rules::check(node, value, None, false, at, report);
        }
    };
    if let Some(example) = &node.example {
        check_sample(example, &at.key("example"));
    }
    for (index, member) in node.allowed.iter().enumerate() {
        check_sample(member, &at.key("enum").index(index));
    }

    for (name, property) in &node.properties {
        check_samples(
            property,
            with_default,
            with_rules,
            &at.key("properties").key(name),
            report,
        );
    }
    if let Some(items) = &node.items {
        check_samples(items, with_default, with_rules, &at.key("items"), report);
    }
    if let Some(values) = node.values() {
        // Kubernetes does not look at the defaults below additionalProperties.
        check_samples(
            values,
            false,
            with_rules,
            &at.key("additionalProperties"),
            report,
        );
    }
    for_each_branch(node, at, |_, _, branch, at| {
        check_samples(branch, false, false, at, report)
    });
}
