//! The checks that Cluster API makes of the rules in a variable's schema.

use super::{Expression, Rule, field_path};
use crate::cel::{self, Fault, MAX_REQUEST_BYTES, Type, min_json_size};
use crate::node::Node;
use crate::violation::{Path, Report, ViolationKind};
use crate::wording::{quote, suggestion};

const REASONS: [&str; 4] = [
    "FieldValueDuplicate",
    "FieldValueForbidden",
    "FieldValueInvalid",
    "FieldValueRequired",
];
const MAX_MESSAGE_BYTES: usize = 2048;
const MAX_EXPRESSION_COST: u64 = 10_000_000;
const MAX_SCHEMA_COST: u64 = 100_000_000;
const COST_ADVICE: &str =
    "set maxItems, maxProperties and maxLength on what it reads, or simplify it";

pub(crate) fn check_definitions(root: &Node, report: &mut Report) {
    let mut admission = Admission {
        report,
        total_cost: 0,
    };
    admission.walk(
        root,
        Place {
            repeats: Some(1),
            in_list: false,
        },
        &Path::Root,
    );
    if admission.total_cost > MAX_SCHEMA_COST && report.found.is_empty() {
        let message = format!(
            "the schema's rules together could cost more than Kubernetes' limit of {MAX_SCHEMA_COST}; {COST_ADVICE}"
        );
        report.add(&Path::Root, ViolationKind::Rule, message);
    }
}

#[derive(Clone, Copy)]
struct Place {
    /// How many values a node can describe at once, if the lists and maps around it have limits.
    repeats: Option<u64>,
    in_list: bool,
}

struct Admission<'r> {
    report: &'r mut Report,
    total_cost: u64,
}

impl Admission<'_> {
    fn walk(&mut self, node: &Node, place: Place, at: &Path<'_>) {
        for (index, rule) in node.rules.iter().enumerate() {
            let rules = at.key("x-kubernetes-validations");
            check_wording(rule, node, &rules.index(index), self.report);
            self.check_expressions(rule, node, place, &rules.index(index));
        }
        let times =
            |max: Option<i64>| Some(place.repeats?.saturating_mul(max?.max(0).unsigned_abs()));
        for (name, property) in &node.properties {
            self.walk(property, place, &at.key("properties").key(name));
        }
        if let Some(values) = node.values() {
            self.walk(
                values,
                Place {
                    repeats: times(node.property_count.max),
                    ..place
                },
                &at.key("additionalProperties"),
            );
        }
        if let Some(items) = &node.items {
            self.walk(
                items,
                Place {
                    repeats: times(node.item_count.max),
                    in_list: true,
                },
                &at.key("items"),
            );
        }
    }

    fn check_expressions(&mut self, rule: &Rule, node: &Node, place: Place, at: &Path<'_>) {
        if rule.condition.source.trim().is_empty() {
            return self.report.add(
                &at.key("rule"),
                ViolationKind::Required,
                "a rule is required",
            );
        }
        let repeats = place
            .repeats
            .unwrap_or_else(|| MAX_REQUEST_BYTES / (min_json_size(node) + 1));
        self.compile(&rule.condition, node, "bool", repeats, &at.key("rule"));
        if place.in_list && rule.condition.uses_old_self() {
            let message =
                "oldSelf cannot be used inside a list, whose items have no earlier version";
            self.report
                .add(&at.key("rule"), ViolationKind::Rule, message);
        }
        if let Some(expression) = &rule.message_expression {
            self.compile(expression, node, "string", 1, &at.key("messageExpression"));
        }
    }

    fn compile(
        &mut self,
        expression: &Expression,
        node: &Node,
        result: &str,
        repeats: u64,
        at: &Path<'_>,
    ) {
        // Its syntax tree, which takes a node for every few bytes, and the work of typing it.
        let budget = &self.report.budget;
        if budget
            .keep(64 * expression.source.len())
            .and(budget.work(50 * expression.source.len()))
            .is_err()
        {
            return;
        }
        let typed = expression.parsed().and_then(|expr| {
            if expr.overspends(budget) {
                return Err(Fault::OverBudget);
            }
            let self_type = Type::of(node)
                .ok_or_else(|| "rules cannot see a value that has no type".to_owned());
            self_type
                .and_then(|self_type| cel::check(expr, node, self_type))
                .map_err(Fault::Error)
        });
        let (kind, problem) = match typed {
            Err(Fault::Error(error)) => (ViolationKind::Rule, format!("does not compile: {error}")),
            Err(Fault::Unsupported(why)) => (
                ViolationKind::Unsupported,
                format!("cannot be compiled: {why}"),
            ),
            Err(Fault::OverBudget) => (
                ViolationKind::Unsupported,
                "passes the limit on CEL work".to_owned(),
            ),
            Ok(typed) if !typed.of_type.is(result) => (
                ViolationKind::Rule,
                format!("must give a {result}, not {}", typed.of_type),
            ),
            Ok(typed) => {
                let cost = typed.cost.saturating_mul(repeats);
                self.total_cost = self.total_cost.saturating_add(cost);
                if cost <= MAX_EXPRESSION_COST {
                    return;
                }
                let advice = match expression.source.contains("string(") {
                    true => format!(
                        "{COST_ADVICE} (the result of string() counts as endless; format() does not)"
                    ),
                    false => COST_ADVICE.to_owned(),
                };
                (
                    ViolationKind::Rule,
                    format!(
                        "has an estimated cost over Kubernetes' budget of {MAX_EXPRESSION_COST}; {advice}"
                    ),
                )
            }
        };
        self.report.add(
            at,
            kind,
            format!("`{}` {problem}", expression.on_one_line()),
        );
    }
}

fn check_wording(rule: &Rule, node: &Node, at: &Path<'_>, report: &mut Report) {
    let has_line_break = |text: &str| text.trim().contains(['\n', '\r']);
    let message = at.key("message");
    match rule.message.as_deref() {
        Some(text) if text.trim().is_empty() => report.constraint(&message, "must not be blank"),
        Some(text) if text.len() > MAX_MESSAGE_BYTES => {
            report.constraint(
                &message,
                format!(
                    "must have at most {MAX_MESSAGE_BYTES} bytes, not {}",
                    text.len()
                ),
            );
        }
        Some(text) if has_line_break(text) => {
            report.constraint(&message, "must not contain line breaks")
        }
        None if has_line_break(&rule.condition.source) => {
            report.add(
                &message,
                ViolationKind::Required,
                "a rule with line breaks needs a message",
            );
        }
        _ => {}
    }
    if let Some(reason) = rule
        .reason
        .as_deref()
        .filter(|reason| !REASONS.contains(reason))
    {
        let message = format!(
            "must be one of {}, not {}{}",
            REASONS.join(", "),
            quote(reason),
            suggestion(reason, REASONS)
        );
        report.constraint(&at.key("reason"), message);
    }
    if let Some(Err(problem)) = rule
        .field_path
        .as_deref()
        .map(|path| field_path::pointer(path, node))
    {
        report.constraint(&at.key("fieldPath"), problem);
    }
}
