//! The checks that Cluster API makes of the rules in a variable's schema.

use capi_budget::Budget;

use super::{Expression, Rule, field_path};
use crate::cel::{self, Fault, MAX_REQUEST_BYTES, Type, Typed, min_json_size};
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
    let context = Context {
        repeats: Some(1),
        in_list: false,
    };
    admission.walk(root, context, &Path::Root);
    if admission.total_cost > MAX_SCHEMA_COST && report.violations.is_empty() {
        let message = format!(
            "the schema's rules together could cost more than Kubernetes' limit of {MAX_SCHEMA_COST}; {COST_ADVICE}"
        );
        report.add(&Path::Root, ViolationKind::Rule, message);
    }
}

/// What the lists and maps around a node mean for its rules.
#[derive(Clone, Copy)]
struct Context {
    /// How many values a node can describe at once, if the lists and maps around it have limits.
    repeats: Option<u64>,
    in_list: bool,
}

struct Admission<'r> {
    report: &'r mut Report,
    total_cost: u64,
}

impl Admission<'_> {
    fn walk(&mut self, node: &Node, context: Context, at: &Path<'_>) {
        for (index, rule) in node.rules.iter().enumerate() {
            let rules = at.key("x-kubernetes-validations");
            check_wording(rule, node, &rules.index(index), self.report);
            self.check_expressions(rule, node, context, &rules.index(index));
        }
        let times = |max: Option<i64>| {
            let count = max?.max(0).unsigned_abs();
            Some(context.repeats?.saturating_mul(count))
        };
        for (name, property) in &node.properties {
            self.walk(property, context, &at.key("properties").key(name));
        }
        if let Some(values) = node.values() {
            let inner = Context {
                repeats: times(node.property_count.max),
                in_list: context.in_list,
            };
            self.walk(values, inner, &at.key("additionalProperties"));
        }
        if let Some(items) = &node.items {
            let inner = Context {
                repeats: times(node.item_count.max),
                in_list: true,
            };
            self.walk(items, inner, &at.key("items"));
        }
    }

    fn check_expressions(&mut self, rule: &Rule, node: &Node, context: Context, at: &Path<'_>) {
        if rule.condition.source.trim().is_empty() {
            self.report.add(
                &at.key("rule"),
                ViolationKind::Required,
                "a rule is required",
            );
            return;
        }
        let repeats = context
            .repeats
            .unwrap_or_else(|| MAX_REQUEST_BYTES / (min_json_size(node) + 1));
        self.compile(&rule.condition, node, "bool", repeats, &at.key("rule"));
        if context.in_list && rule.condition.uses_old_self() {
            let message =
                "oldSelf cannot be used inside a list, whose items have no earlier version";
            self.report
                .add(&at.key("rule"), ViolationKind::Rule, message);
        }
        if let Some(expression) = &rule.message_expression {
            self.compile(expression, node, "string", 1, &at.key("messageExpression"));
        }
    }

    /// Checks that an expression gives the type `result`, and that running it `repeats` times cannot cost too much.
    fn compile(
        &mut self,
        expression: &Expression,
        node: &Node,
        result: &str,
        repeats: u64,
        at: &Path<'_>,
    ) {
        // The syntax tree takes a node for every few bytes of source, and each node has to be typed.
        let budget = &self.report.budget;
        let length = expression.source.len();
        if budget.keep(64 * length).is_err() || budget.work(50 * length).is_err() {
            return;
        }
        let typed = type_check(expression, node, budget);
        let mut refuse = |kind, problem: String| {
            self.report.add(
                at,
                kind,
                format!("`{}` {problem}", expression.on_one_line()),
            );
        };
        match typed {
            Err(Fault::Error(error)) => {
                refuse(ViolationKind::Rule, format!("does not compile: {error}"))
            }
            Err(Fault::Unsupported(why)) => refuse(
                ViolationKind::Unsupported,
                format!("cannot be compiled: {why}"),
            ),
            Err(Fault::OverLimit) => refuse(
                ViolationKind::Unsupported,
                "passes the limit on CEL work".to_owned(),
            ),
            Ok(typed) if !typed.of_type.is(result) => {
                refuse(
                    ViolationKind::Rule,
                    format!("must give a {result}, not {}", typed.of_type),
                );
            }
            Ok(typed) => {
                let cost = typed.cost.saturating_mul(repeats);
                self.total_cost = self.total_cost.saturating_add(cost);
                if cost > MAX_EXPRESSION_COST {
                    refuse(ViolationKind::Rule, too_costly(expression));
                }
            }
        }
    }
}

fn type_check<'a>(
    expression: &'a Expression,
    node: &'a Node,
    budget: &Budget,
) -> Result<Typed<'a>, Fault> {
    let expr = expression.parsed()?;
    expr.pay_for_patterns(budget)?;
    let Some(self_type) = Type::of(node) else {
        return Err(Fault::Error(
            "rules cannot see a value that has no type".to_owned(),
        ));
    };
    cel::check(expr, node, self_type).map_err(Fault::Error)
}

fn too_costly(expression: &Expression) -> String {
    let advice = if expression.source.contains("string(") {
        format!("{COST_ADVICE} (the result of string() counts as endless; format() does not)")
    } else {
        COST_ADVICE.to_owned()
    };
    format!("has an estimated cost over Kubernetes' budget of {MAX_EXPRESSION_COST}; {advice}")
}

/// Checks the fields that say how a broken rule is reported: `message`, `reason` and `fieldPath`.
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
    if let Some(reason) = rule.reason.as_deref()
        && !REASONS.contains(&reason)
    {
        let message = format!(
            "must be one of {}, not {}{}",
            REASONS.join(", "),
            quote(reason),
            suggestion(reason, REASONS)
        );
        report.constraint(&at.key("reason"), message);
    }
    if let Some(path) = &rule.field_path
        && let Err(problem) = field_path::pointer(path, node)
    {
        report.constraint(&at.key("fieldPath"), problem);
    }
}
