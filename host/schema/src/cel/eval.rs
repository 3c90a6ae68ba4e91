//! Walks an expression: variables, short circuits, fields and macros.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::syntax::{Access, Call, Expr, Item, Loop, LoopKind};
use super::types::type_constant;
use super::value::Key;
use super::{
    Budget, Fault, Outcome, Val, convert, library, lists, operators, quantity, signatures, strings,
    url,
};
use crate::pattern::Pattern;
use crate::wording::quote;

pub(crate) fn evaluate<'a>(
    expr: &'a Expr,
    variables: Vec<(&'a str, Val<'a>)>,
    budget: &mut Budget,
) -> Outcome<'a> {
    Evaluator {
        variables,
        budget,
        computed_patterns: HashMap::new(),
    }
    .eval(expr)
}

struct Evaluator<'a, 'b> {
    /// Innermost last.
    variables: Vec<(&'a str, Val<'a>)>,
    budget: &'b mut Budget,
    computed_patterns: HashMap<Rc<str>, Pattern>,
}

impl<'a> Evaluator<'a, '_> {
    fn eval(&mut self, expr: &'a Expr) -> Outcome<'a> {
        let text_bytes = match expr {
            Expr::Text(text) => text.source().len(),
            Expr::Name(name) | Expr::Select(_, name, _) => name.len(),
            _ => 0,
        };
        self.budget.spend(1 + text_bytes / 100)?;
        let built = match expr {
            Expr::Null => Val::Null,
            Expr::Bool(value) => Val::Bool(*value),
            Expr::Int(value) => Val::Int(*value),
            Expr::Uint(value) => Val::Uint(*value),
            Expr::Double(value) => Val::Double(*value),
            Expr::Text(text) => return Ok(Val::text(text.source())),
            Expr::Bytes(bytes) => Val::Bytes(bytes.as_slice().into()),
            Expr::Name(name) => return self.variable(name),
            Expr::Select(operand, field, access) => {
                let operand = self.eval(operand)?;
                return self.select(operand, &Val::text(field), *access);
            }
            Expr::Call(call) => return self.call(call),
            Expr::List(items) => self.list(items)?,
            Expr::Map(entries) => self.map(entries)?,
            Expr::Loop(each) => self.run_loop(each)?,
        };
        self.budget.weigh(&built)?;
        Ok(built)
    }

    fn variable(&self, name: &str) -> Outcome<'a> {
        let bound = self
            .variables
            .iter()
            .rfind(|(bound, _)| *bound == name)
            .map(|(_, value)| value.clone());
        bound
            .or_else(|| type_constant(name).map(Val::Type))
            .ok_or_else(|| Fault::Error(format!("{} is not defined", quote(name))))
    }

    fn condition(&mut self, expr: &'a Expr) -> Result<bool, Fault> {
        match self.eval(expr)? {
            Val::Bool(value) => Ok(value),
            other => Err(Fault::Error(format!(
                "a condition is {}, not bool",
                other.type_name()
            ))),
        }
    }

    fn select(&mut self, operand: Val<'a>, key: &Val<'a>, access: Access) -> Outcome<'a> {
        let (found, optional) = match operand {
            Val::Optional(None) => (None, true),
            Val::Optional(Some(inner)) => (inner.get(key, self.budget)?, true),
            plain => (plain.get(key, self.budget)?, access == Access::Optional),
        };
        match (found, key) {
            (found, _) if access == Access::Test => Ok(Val::Bool(found.is_some())),
            (found, _) if optional => Ok(Val::optional(found)),
            (Some(found), _) => Ok(found),
            (None, Val::Text(name)) => Err(Fault::Error(format!("no such key: {}", quote(name)))),
            (None, key) => Err(Fault::Error(format!(
                "no such key or index: {}",
                convert::to_text(key).unwrap_or_default()
            ))),
        }
    }

    fn item(&mut self, item: &'a Item) -> Result<Option<Val<'a>>, Fault> {
        match (self.eval(&item.value)?, item.optional) {
            (value, false) => Ok(Some(value)),
            (Val::Optional(value), true) => Ok(value.map(Rc::unwrap_or_clone)),
            (other, true) => Err(Fault::no_overload("?", &[other])),
        }
    }

    fn list(&mut self, items: &'a [Item]) -> Outcome<'a> {
        let mut values = Vec::new();
        for item in items {
            values.extend(self.item(item)?);
        }
        Ok(Val::list(values))
    }

    fn map(&mut self, entries: &'a [(Expr, Item)]) -> Outcome<'a> {
        let mut map = BTreeMap::new();
        for (key, item) in entries {
            let key = map_key(self.eval(key)?)?;
            map.extend(self.item(item)?.map(|value| (key, value)));
        }
        Ok(Val::Map(map.into()))
    }

    fn call(&mut self, call: &'a Call) -> Outcome<'a> {
        let name = call.name.as_str();
        match (name, call.args.as_slice()) {
            ("_&&_" | "_||_", operands) => {
                let mut verdict = Verdict::new(name == "_||_");
                for operand in operands {
                    if verdict.is_settled_by(self.condition(operand))? {
                        break;
                    }
                }
                verdict.outcome
            }
            ("_?_:_", [condition, then, otherwise]) => {
                let branch = if self.condition(condition)? {
                    then
                } else {
                    otherwise
                };
                self.eval(branch)
            }
            ("or" | "orValue", [optional, fallback]) => match self.eval(optional)? {
                Val::Optional(None) => self.eval(fallback),
                Val::Optional(Some(value)) if name == "orValue" => Ok(Rc::unwrap_or_clone(value)),
                present @ Val::Optional(_) => Ok(present),
                other => Err(Fault::no_overload(name, &[other])),
            },
            _ => {
                let mut args = Vec::with_capacity(call.args.len());
                for arg in &call.args {
                    args.push(self.eval(arg)?);
                }
                self.apply(call, &args)
            }
        }
    }

    fn apply(&mut self, call: &'a Call, args: &[Val<'a>]) -> Outcome<'a> {
        let name = call.name.as_str();
        let result = match (name, args) {
            ("_[_]", [operand, key]) => return self.select(operand.clone(), key, Access::Plain),
            ("_[?_]", [operand, key]) => {
                return self.select(operand.clone(), key, Access::Optional);
            }
            ("matches" | "find" | "findAll", [Val::Text(text), Val::Text(source), limit @ ..]) => {
                self.search(call, text, source, limit)?
            }
            _ if !signatures::is_declared(name) => {
                return Err(Fault::Unsupported(format!(
                    "the function {} is not supported",
                    quote(name)
                )));
            }
            _ => {
                let groups = [
                    operators::apply,
                    lists::apply,
                    convert::apply,
                    strings::apply,
                    quantity::apply,
                    url::apply,
                ];
                let own = groups
                    .iter()
                    .find_map(|apply| apply(name, args, self.budget).transpose());
                own.unwrap_or_else(|| library::apply(name, call.is_method, args, self.budget))?
            }
        };
        self.budget.weigh(&result)?;
        Ok(result)
    }

    fn search(
        &mut self,
        call: &'a Call,
        text: &str,
        source: &Rc<str>,
        limit: &[Val<'a>],
    ) -> Outcome<'a> {
        const COMPILE_STEPS: usize = 20_000;
        self.budget
            .spend((text.len() / 10 + 1).saturating_mul(source.len() / 4 + 1))?;
        let invalid = |error: &str| {
            Fault::Error(format!(
                "{} is not a valid regular expression: {error}",
                quote(source)
            ))
        };
        let pattern = match call.args.get(1) {
            Some(Expr::Text(literal)) => literal,
            _ => {
                if !self.computed_patterns.contains_key(source) {
                    self.budget.spend(COMPILE_STEPS)?;
                    let pattern = Pattern::new(source);
                    pattern
                        .pay_to_compile(&self.budget.whole)
                        .or(Err(Fault::OverBudget))?;
                    self.computed_patterns.insert(source.clone(), pattern);
                }
                &self.computed_patterns[source]
            }
        };
        let regex = pattern.regex().map_err(invalid)?;
        pattern
            .pay_to_search(text, &self.budget.whole)
            .or(Err(Fault::OverBudget))?;
        let mut found = regex.find_iter(text).map(|found| Val::text(found.as_str()));
        Ok(match (call.name.as_str(), limit) {
            ("matches", _) => Val::Bool(regex.is_match(text)),
            ("find", _) => found.next().unwrap_or_else(|| Val::text("")),
            (_, [Val::Int(limit @ 0..)]) => {
                Val::list(found.take(*limit as usize).collect::<Vec<_>>())
            }
            _ => Val::list(found.collect::<Vec<_>>()),
        })
    }

    /// Runs `work` with a loop's variables bound. A single variable takes `single`.
    fn with<T>(&mut self, each: &'a Loop, step: &Step<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.variables.len();
        let values = if each.variables.len() == 1 {
            [&step.single; 2]
        } else {
            [&step.key, &step.value]
        };
        self.variables.extend(
            each.variables
                .iter()
                .map(String::as_str)
                .zip(values.map(Val::clone)),
        );
        let result = work(self);
        self.variables.truncate(outer);
        result
    }

    fn run_loop(&mut self, each: &'a Loop) -> Outcome<'a> {
        let range = self.eval(&each.range)?;
        let steps = steps(&range, each.kind)?;
        if let LoopKind::All | LoopKind::Exists = each.kind {
            let mut verdict = Verdict::new(each.kind == LoopKind::Exists);
            for step in steps {
                if verdict
                    .is_settled_by(self.with(each, &step, |this| this.condition(&each.body)))?
                {
                    break;
                }
            }
            return verdict.outcome;
        }
        let mut results = Vec::new();
        for step in steps {
            let result = self.with(each, &step, |this| match &each.filter {
                Some(filter) if !this.condition(filter)? => Ok(None),
                _ if each.kind == LoopKind::ExistsOne => {
                    Ok(this.condition(&each.body)?.then_some(Val::Null))
                }
                _ => this.eval(&each.body).map(Some),
            })?;
            results.extend(result.map(|result| (step, result)));
        }
        gather(each.kind, results, self.budget)
    }
}

/// The running result of `&&`, `||`, `all` or `exists`. One deciding operand outweighs any errors.
struct Verdict<'a> {
    decider: bool,
    outcome: Outcome<'a>,
}

impl Verdict<'_> {
    fn new(decider: bool) -> Self {
        Self {
            decider,
            outcome: Ok(Val::Bool(!decider)),
        }
    }

    fn is_settled_by(&mut self, operand: Result<bool, Fault>) -> Result<bool, Fault> {
        match operand {
            Ok(value) if value == self.decider => {
                self.outcome = Ok(Val::Bool(value));
                return Ok(true);
            }
            Err(Fault::OverBudget) => return Err(Fault::OverBudget),
            // What we cannot compute might have decided, so it outweighs an ordinary error.
            Err(fault) if self.outcome.is_ok() || matches!(fault, Fault::Unsupported(_)) => {
                self.outcome = Err(fault)
            }
            _ => {}
        }
        Ok(false)
    }
}

/// One turn of a loop.
struct Step<'a> {
    key: Val<'a>,
    value: Val<'a>,
    single: Val<'a>,
}

fn steps<'r, 'a>(
    range: &'r Val<'a>,
    kind: LoopKind,
) -> Result<Box<dyn Iterator<Item = Step<'a>> + 'r>, Fault> {
    let item = |(index, item): (i64, &Val<'a>)| Step {
        key: Val::Int(index),
        value: item.clone(),
        single: item.clone(),
    };
    match (
        range,
        matches!(kind, LoopKind::OptMap | LoopKind::OptFlatMap),
    ) {
        (Val::Optional(value), true) => Ok(Box::new((0..).zip(value.as_deref()).map(item))),
        (Val::List(items, _), false) => Ok(Box::new((0..).zip(items.iter()).map(item))),
        (Val::Map(entries), false) => Ok(Box::new(entries.iter().map(|(key, value)| Step {
            key: key.to_val(),
            value: value.clone(),
            single: key.to_val(),
        }))),
        (Val::Object(..), _) => Err(Fault::Unsupported(
            "a loop over an object's fields is not supported".to_owned(),
        )),
        _ => Err(Fault::Error(format!(
            "a macro cannot range over {}",
            range.type_name()
        ))),
    }
}

fn gather<'a>(
    kind: LoopKind,
    mut results: Vec<(Step<'a>, Val<'a>)>,
    budget: &mut Budget,
) -> Outcome<'a> {
    match kind {
        LoopKind::ExistsOne => Ok(Val::Bool(results.len() == 1)),
        LoopKind::OptMap => Ok(Val::optional(results.pop().map(|(_, result)| result))),
        LoopKind::OptFlatMap => Ok(results
            .pop()
            .map_or(Val::Optional(None), |(_, result)| result)),
        LoopKind::SortBy => lists::sorted(
            results
                .into_iter()
                .map(|(step, key)| (key, step.value))
                .collect(),
            budget,
        ),
        LoopKind::ToMap => {
            let entries = results
                .into_iter()
                .map(|(step, result)| Ok((map_key(step.key)?, result)));
            Ok(Val::Map(Rc::new(entries.collect::<Result<_, _>>()?)))
        }
        LoopKind::ToEntries => {
            let mut map = BTreeMap::new();
            for (_, result) in results {
                let Val::Map(entries) = result else {
                    return Err(Fault::no_overload("transformMapEntry", &[result]));
                };
                if entries
                    .iter()
                    .any(|(key, value)| map.insert(key.clone(), value.clone()).is_some())
                {
                    return Err(Fault::error("transformMapEntry() gave the same key twice"));
                }
            }
            Ok(Val::Map(map.into()))
        }
        _ => Ok(Val::list(
            results
                .into_iter()
                .map(|(_, result)| result)
                .collect::<Vec<_>>(),
        )),
    }
}

fn map_key(key: Val<'_>) -> Result<Key, Fault> {
    key.to_key()
        .ok_or_else(|| Fault::Error(format!("a map's key cannot be {}", key.type_name())))
}
