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
    // Each of these checks builds on the one before it, and after an error there it would only report the same cause.
    if report.violations.is_empty() {
        rules::check_definitions(root, &mut report);
        let checks = SampleChecks {
            defaults: true,
            rules: report.violations.is_empty(),
        };
        check_samples(root, checks, &Path::Root, &mut report);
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
    for (index, name) in items_of(&source["required"]).iter().enumerate() {
        limit(name, 256, &root.key("required").index(index));
    }
    for (index, rule) in items_of(&source[RULES]).iter().enumerate() {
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

fn items_of(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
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
    check_branches(node, Position::Structural, at, report);

    for (name, property) in &node.properties {
        let source = &source["properties"][name];
        check_structure(property, source, &at.key("properties").key(name), report);
    }
    if let Some(items) = &node.items {
        check_structure(items, &source["items"], &at.key("items"), report);
    }
    if let Some(values) = node.values() {
        let key = "additionalProperties";
        check_structure(values, &source[key], &at.key(key), report);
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

/// Where a node stands, which decides whether its `anyOf` may be `[{type: integer}, {type: string}]`. That is the only
/// way in which a branch may name types.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// Outside any branch. It may have that `anyOf`.
    Structural,
    /// The first entry in the `allOf` of a structural node. It may have that `anyOf` too.
    FirstOfAllOf,
    Elsewhere,
}

/// Checks the node's pattern, and the schemas in its allOf, anyOf, oneOf and not.
fn check_branches(node: &Node, position: Position, at: &Path<'_>, report: &mut Report) {
    if let Some(pattern) = &node.pattern
        && pattern.pay_to_compile(&report.budget).is_ok()
        && let Err(error) = pattern.regex()
    {
        report.constraint(
            &at.key("pattern"),
            format!("is not a valid regular expression: {error}"),
        );
    }
    let is_any_of_exempt = position != Position::Elsewhere && spells_int_or_string(&node.any_of);
    for_each_branch(node, at, |key, index, branch, at| {
        if key == "anyOf" && is_any_of_exempt {
            return;
        }
        let branch_position = if position == Position::Structural && key == "allOf" && index == 0 {
            Position::FirstOfAllOf
        } else {
            Position::Elsewhere
        };
        check_branch(branch, branch_position, at, report);
    });
}

fn spells_int_or_string(any_of: &[Node]) -> bool {
    let is_only =
        |branch: &Node, json_type| branch.only_type && branch.json_type == Some(json_type);
    match any_of {
        [first, second] => is_only(first, JsonType::Integer) && is_only(second, JsonType::String),
        _ => false,
    }
}

/// A branch may only constrain values; it may not describe structure.
fn check_branch(node: &Node, position: Position, at: &Path<'_>, report: &mut Report) {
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
    check_branches(node, position, at, report);
    for (name, property) in &node.properties {
        check_branch(
            property,
            Position::Elsewhere,
            &at.key("properties").key(name),
            report,
        );
    }
    if let Some(items) = &node.items {
        check_branch(items, Position::Elsewhere, &at.key("items"), report);
    }
}

/// What [`check_samples`] does besides checking examples and enum members against the keywords.
#[derive(Clone, Copy)]
struct SampleChecks {
    defaults: bool,
    rules: bool,
}

/// Defaults, examples and enum members must be valid values.
fn check_samples(node: &Node, checks: SampleChecks, at: &Path<'_>, report: &mut Report) {
    if checks.defaults
        && let Some(default) = &node.default
    {
        let at = at.key("default");
        report.is_checking_default = true;
        keywords::check(node, default, None, &at, report);
        report.is_checking_default = false;
        unknown::check(node, default, &at, report);
        if checks.rules {
            rules::check(node, default, Some(default), false, &at, report);
        }
    }
    let mut check_sample = |value: &Value, at: &Path<'_>| {
        keywords::check(node, value, None, at, report);
        if checks.rules && !node.rules.is_empty() {
            rules::check(node, value, None, false, at, report);
        }
    };
    if let Some(example) = &node.example {
        check_sample(example, &at.key("example"));
    }
    for (index, member) in node.enum_values.iter().enumerate() {
        check_sample(member, &at.key("enum").index(index));
    }

    for (name, property) in &node.properties {
        check_samples(property, checks, &at.key("properties").key(name), report);
    }
    if let Some(items) = &node.items {
        check_samples(items, checks, &at.key("items"), report);
    }
    if let Some(values) = node.values() {
        // Kubernetes does not look at the defaults below additionalProperties.
        let checks = SampleChecks {
            defaults: false,
            ..checks
        };
        check_samples(values, checks, &at.key("additionalProperties"), report);
    }
    let keywords_only = SampleChecks {
        defaults: false,
        rules: false,
    };
    for_each_branch(node, at, |_, _, branch, at| {
        check_samples(branch, keywords_only, at, report)
    });
}
