//! Runs the rules in `x-kubernetes-validations`.

mod admission;
mod field_path;

use std::sync::OnceLock;

use serde_json::Value;

pub(crate) use self::admission::check_definitions;
use crate::cel::{self, CostLimit, Expr, Fault, Val};
use crate::node::Node;
use crate::violation::{Path, Report, ViolationKind};
use crate::wording::shorten;

const MAX_MESSAGE_BYTES: usize = 5 * 1024;

#[derive(Debug, Default)]
pub(crate) struct Rule {
    pub(crate) condition: Expression,
    pub(crate) message: Option<String>,
    pub(crate) message_expression: Option<Expression>,
    pub(crate) reason: Option<String>,
    pub(crate) field_path: Option<String>,
    pub(crate) optional_old_self: bool,
}

impl Rule {
    /// The rule's `message`, or else one that is made from its `reason` and its source.
    fn fixed_message(&self) -> String {
        if let Some(message) = &self.message {
            return message.trim().to_owned();
        }
        let verdict = match self.reason.as_deref() {
            Some("FieldValueRequired") => "is required by",
            Some("FieldValueForbidden") => "is forbidden by",
            Some("FieldValueDuplicate") => "is a duplicate under",
            _ => "breaks",
        };
        format!("{verdict} the rule `{}`", self.condition.on_one_line())
    }
}

fn is_usable_message(text: &str) -> bool {
    !text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n')
}

/// CEL source, parsed when first needed.
#[derive(Debug, Default)]
pub(crate) struct Expression {
    source: String,
    parsed: OnceLock<Result<Expr, Fault>>,
    uses_old_self: OnceLock<bool>,
}

impl Expression {
    pub(crate) fn new(source: String) -> Self {
        Self {
            source,
            ..Self::default()
        }
    }

    fn parsed(&self) -> Result<&Expr, Fault> {
        self.parsed
            .get_or_init(|| cel::parse(&self.source))
            .as_ref()
            .map_err(Fault::clone)
    }

    fn uses_old_self(&self) -> bool {
        *self
            .uses_old_self
            .get_or_init(|| self.parsed().is_ok_and(|expr| expr.uses("oldSelf")))
    }

    fn on_one_line(&self) -> String {
        shorten(
            &self.source.split_whitespace().collect::<Vec<_>>().join(" "),
            200,
        )
    }
}

/// With `ratchets`, a rule that does not use `oldSelf` is skipped while its value equals the old one.
pub(crate) fn check(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    ratchets: bool,
    at: &Path<'_>,
    report: &mut Report,
) {
    let mut run = Run {
        cost_limit: CostLimit::new(&report.budget),
        ratchets,
        earlier_violations: report.violations.len(),
        report,
    };
    // A limit that was passed is in the report already. The error only serves to end the walk.
    let _ = run.walk(node, value, old, false, at);
}

struct Run<'r> {
    cost_limit: CostLimit,
    ratchets: bool,
    /// How many violations the report held before any rule ran.
    earlier_violations: usize,
    report: &'r mut Report,
}

struct OverLimit;

impl Run<'_> {
    fn walk(
        &mut self,
        node: &Node,
        value: &Value,
        old: Option<&Value>,
        is_ratcheted: bool,
        at: &Path<'_>,
    ) -> Result<(), OverLimit> {
        if !node.has_rules || value.is_null() {
            return Ok(());
        }
        let old = old.filter(|old| !old.is_null());
        let is_ratcheted = is_ratcheted || (self.ratchets && old == Some(value));
        for rule in &node.rules {
            match self.broken(rule, node, value, old, is_ratcheted) {
                Ok(None) => {}
                Ok(Some(message)) => self.report_broken(rule, node, message, at),
                Err(fault) => self.report_fault(rule, fault, at)?,
            }
        }
        match (value, &node.items) {
            (Value::Object(fields), _) => {
                for (name, field) in fields {
                    if let Some(schema) = node.field(name) {
                        self.walk(
                            schema,
                            field,
                            old.and_then(|old| old.get(name)),
                            is_ratcheted,
                            &at.key(name),
                        )?;
                    }
                }
            }
            (Value::Array(items), Some(schema)) => {
                let old_item = node.old_items(old);
                for (index, item) in items.iter().enumerate() {
                    self.walk(schema, item, old_item(item), is_ratcheted, &at.index(index))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The message, if the rule applies and is false.
    fn broken(
        &mut self,
        rule: &Rule,
        node: &Node,
        value: &Value,
        old: Option<&Value>,
        is_ratcheted: bool,
    ) -> Result<Option<String>, Fault> {
        let applies = if rule.condition.uses_old_self() {
            old.is_some() || rule.optional_old_self
        } else {
            !is_ratcheted
        };
        if !applies {
            return Ok(None);
        }
        match self.evaluate(&rule.condition, node, value, old, rule.optional_old_self)? {
            Val::Bool(true) => return Ok(None),
            Val::Bool(false) => {}
            _ => return Err(Fault::Error("its result is not a bool".to_owned())),
        }
        if let Some(expression) = &rule.message_expression {
            match self.evaluate(expression, node, value, old, false) {
                Ok(Val::Text(text)) if is_usable_message(text.trim()) => {
                    return Ok(Some(text.trim().to_owned()));
                }
                Err(Fault::OverLimit) => return Err(Fault::OverLimit),
                // A message that cannot be computed falls back to the fixed one.
                _ => {}
            }
        }
        Ok(Some(rule.fixed_message()))
    }

    fn evaluate<'a>(
        &mut self,
        expression: &'a Expression,
        node: &'a Node,
        value: &'a Value,
        old: Option<&'a Value>,
        optional_old: bool,
    ) -> Result<Val<'a>, Fault> {
        self.cost_limit.start_expression()?;
        let mut variables = vec![("self", Val::from_json(node, value, &mut self.cost_limit)?)];
        let old_self = match old {
            Some(old) if expression.uses_old_self() => {
                Some(Val::from_json(node, old, &mut self.cost_limit)?)
            }
            _ => None,
        };
        if optional_old {
            variables.push(("oldSelf", Val::optional(old_self)));
        } else if let Some(old_self) = old_self {
            variables.push(("oldSelf", old_self));
        }
        cel::evaluate(expression.parsed()?, variables, &mut self.cost_limit)
    }

    fn report_broken(&mut self, rule: &Rule, node: &Node, message: String, at: &Path<'_>) {
        let below = rule
            .field_path
            .as_deref()
            .and_then(|path| field_path::pointer(path, node).ok());
        let pointer = format!("{at}{}", below.unwrap_or_default());
        self.report.push(crate::Violation {
            pointer,
            kind: ViolationKind::Rule,
            message,
        });
    }

    fn report_fault(&mut self, rule: &Rule, fault: Fault, at: &Path<'_>) -> Result<(), OverLimit> {
        let source = rule.condition.on_one_line();
        match fault {
            Fault::Error(_) if self.has_earlier_violation(at) => {}
            Fault::Error(error) => {
                let purpose = rule
                    .message
                    .as_ref()
                    .map(|message| format!(" ({})", message.trim()))
                    .unwrap_or_default();
                self.report.add(
                    at,
                    ViolationKind::Rule,
                    format!("the rule `{source}`{purpose} fails: {error}"),
                );
            }
            Fault::Unsupported(why) => {
                self.report.add(
                    at,
                    ViolationKind::Unsupported,
                    format!("the rule `{source}` cannot be evaluated: {why}"),
                );
            }
            Fault::OverLimit => {
                let each = CostLimit::PER_EXPRESSION;
                let all = CostLimit::PER_VALUE;
                let message = format!(
                    "the rule `{source}` passes the limit on CEL work ({each} steps for a rule, {all} for all rules \
                     on a value), so no further rules were run"
                );
                self.report.add(at, ViolationKind::Unsupported, message);
                return Err(OverLimit);
            }
        }
        Ok(())
    }

    /// Whether the value at `at` already broke a keyword. A rule's error would then only report the same cause again.
    fn has_earlier_violation(&self, at: &Path<'_>) -> bool {
        // This runs for each rule that fails, so searching every violation would take quadratic time.
        const SEARCHED: usize = 100;
        let pointer = at.to_string();
        self.report.violations[..self.earlier_violations.min(SEARCHED)]
            .iter()
            .any(|found| {
                found
                    .pointer
                    .strip_prefix(&pointer)
                    .is_some_and(|below| below.is_empty() || below.starts_with('/'))
            })
    }
}
