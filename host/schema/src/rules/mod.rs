//! Runs the rules in `x-kubernetes-validations`.

mod admission;
mod field_path;

use std::sync::OnceLock;

use serde_json::Value;

pub(crate) use self::admission::check_definitions;
use crate::cel::{self, Budget, Expr, Fault, Val};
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

/// With `ratchets`, a false rule is forgiven while its value equals the old one.
pub(crate) fn check(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    ratchets: bool,
    at: &Path<'_>,
    report: &mut Report,
) {
    let mut run = Run {
        budget: Budget::new(&report.budget),
        ratchets,
        known: report.found.len(),
        report,
    };
    // Running out of budget is in the report; the error only ends the walk.
    let _ = run.walk(node, value, old, false, at);
}

struct Run<'r> {
    budget: Budget,
    ratchets: bool,
    /// How many violations the report held before any rule ran.
    known: usize,
    report: &'r mut Report,
}

struct OutOfBudget;

impl Run<'_> {
    fn walk(
        &mut self,
        node: &Node,
        value: &Value,
        old: Option<&Value>,
        forgiven: bool,
        at: &Path<'_>,
    ) -> Result<(), OutOfBudget> {
        if !node.has_rules || value.is_null() {
            return Ok(());
        }
        let old = old.filter(|old| !old.is_null());
        let forgiven = forgiven || (self.ratchets && old == Some(value));
        for rule in &node.rules {
            match self.broken(rule, node, value, old, forgiven) {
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
                            forgiven,
                            &at.key(name),
                        )?;
                    }
                }
            }
            (Value::Array(items), Some(schema)) => {
                let old_item = node.old_items(old);
                for (index, item) in items.iter().enumerate() {
                    self.walk(schema, item, old_item(item), forgiven, &at.index(index))?;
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
        forgiven: bool,
    ) -> Result<Option<String>, Fault> {
        let applies = if rule.condition.uses_old_self() {
            old.is_some() || rule.optional_old_self
        } else {
            !forgiven
        };
        if !applies {
            return Ok(None);
        }
        match self.evaluate(&rule.condition, node, value, old, rule.optional_old_self)? {
            Val::Bool(true) => return Ok(None),
            Val::Bool(false) => {}
            _ => return Err(Fault::Error("its result is not a bool".to_owned())),
        }
        // A message that cannot be computed falls back to the fixed one.
        if let Some(expression) = &rule.message_expression {
            match self.evaluate(expression, node, value, old, false) {
                Ok(Val::Text(text))
                    if (1..=MAX_MESSAGE_BYTES).contains(&text.trim().len())
                        && !text.trim().contains('\n') =>
                {
                    return Ok(Some(text.trim().to_owned()));
                }
                Err(Fault::OverBudget) => return Err(Fault::OverBudget),
                _ => {}
            }
        }
        Ok(Some(match (&rule.message, rule.reason.as_deref()) {
            (Some(message), _) => message.trim().to_owned(),
            (None, reason) => {
                let verdict = match reason {
                    Some("FieldValueRequired") => "is required by",
                    Some("FieldValueForbidden") => "is forbidden by",
                    Some("FieldValueDuplicate") => "is a duplicate under",
                    _ => "breaks",
                };
                format!("{verdict} the rule `{}`", rule.condition.on_one_line())
            }
        }))
    }

    fn evaluate<'a>(
        &mut self,
        expression: &'a Expression,
        node: &'a Node,
        value: &'a Value,
        old: Option<&'a Value>,
        optional_old: bool,
    ) -> Result<Val<'a>, Fault> {
        self.budget.start_expression()?;
        let mut variables = vec![("self", Val::from_json(node, value, &mut self.budget)?)];
        let old = old.filter(|_| expression.uses_old_self());
        let old = old
            .map(|old| Val::from_json(node, old, &mut self.budget))
            .transpose()?;
        variables.extend(
            if optional_old {
                Some(Val::optional(old))
            } else {
                old
            }
            .map(|old| ("oldSelf", old)),
        );
        cel::evaluate(expression.parsed()?, variables, &mut self.budget)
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

    fn report_fault(
        &mut self,
        rule: &Rule,
        fault: Fault,
        at: &Path<'_>,
    ) -> Result<(), OutOfBudget> {
        let source = rule.condition.on_one_line();
        match fault {
            Fault::Error(_) if self.has_wrong_shape(at) => {}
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
            Fault::OverBudget => {
                let (each, all) = (Budget::PER_EXPRESSION, Budget::PER_VALUE);
                let message = format!(
                    "the rule `{source}` passes the limit on CEL work ({each} steps for a rule, {all} for all rules \
                     on a value), so no further rules were run"
                );
                self.report.add(at, ViolationKind::Unsupported, message);
                return Err(OutOfBudget);
            }
        }
        Ok(())
    }

    /// A rule's error would only echo a violation that was already found in the same value.
    fn has_wrong_shape(&self, at: &Path<'_>) -> bool {
        const SEARCHED: usize = 100;
        let pointer = at.to_string();
        self.report.found[..self.known.min(SEARCHED)]
            .iter()
            .any(|found| {
                found
                    .pointer
                    .strip_prefix(&pointer)
                    .is_some_and(|below| below.is_empty() || below.starts_with('/'))
            })
    }
}
