//! Walks an expression: variables, short circuits, fields and macros.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::rc::Rc;

use super::syntax::{Access, Call, Comprehension, ComprehensionKind, Expr, Item};
use super::types::type_constant;
use super::value::Key;
use super::{
    CostLimit, Fault, Outcome, Val, convert, library, lists, operators, quantity, signatures,
    strings, url,
};
use crate::pattern::Pattern;
use crate::wording::quote;

pub(crate) fn evaluate<'a>(
    expr: &'a Expr,
    variables: Vec<(&'a str, Val<'a>)>,
    cost_limit: &mut CostLimit,
) -> Outcome<'a> {
    Evaluator {
        variables,
        cost_limit,
        computed_patterns: HashMap::new(),
    }
    .eval(expr)
}

struct Evaluator<'a, 'b> {
    /// The variables in scope, with the innermost last.
    variables: Vec<(&'a str, Val<'a>)>,
    cost_limit: &'b mut CostLimit,
    computed_patterns: HashMap<Rc<str>, Pattern>,
}

impl<'a> Evaluator<'a, '_> {
    fn eval(&mut self, expr: &'a Expr) -> Outcome<'a> {
        let text_bytes = match expr {
            Expr::Text(text) => text.source().len(),
            Expr::Name(name) | Expr::Select(_, name, _) => name.len(),
            _ => 0,
        };
        self.cost_limit.spend(1 + text_bytes / 100)?;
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
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
        };
        self.cost_limit.spend_on(&built)?;
        Ok(built)
    }

    fn variable(&self, name: &str) -> Outcome<'a> {
        if let Some((_, value)) = self.variables.iter().rfind(|(bound, _)| *bound == name) {
            return Ok(value.clone());
        }
        match type_constant(name) {
            Some(type_name) => Ok(Val::Type(type_name)),
            None => Err(Fault::Error(format!("{} is not defined", quote(name)))),
        }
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
        let is_optional = access == Access::Optional || matches!(operand, Val::Optional(_));
        let found = match operand {
            Val::Optional(None) => None,
            Val::Optional(Some(inner)) => inner.get(key, self.cost_limit)?,
            plain => plain.get(key, self.cost_limit)?,
        };
        if access == Access::Test {
            return Ok(Val::Bool(found.is_some()));
        }
        if is_optional {
            return Ok(Val::optional(found));
        }
        match (found, key) {
            (Some(found), _) => Ok(found),
            (None, Val::Text(name)) => Err(Fault::Error(format!("no such key: {}", quote(name)))),
            (None, key) => Err(Fault::Error(format!(
                "no such key or index: {}",
                convert::to_text(key).unwrap_or_default()
            ))),
        }
    }

    /// The value of a literal's item, or `None` for an optional item that is left out.
    fn item(&mut self, item: &'a Item) -> Result<Option<Val<'a>>, Fault> {
        match self.eval(&item.value)? {
            value if !item.optional => Ok(Some(value)),
            Val::Optional(value) => Ok(value.map(Rc::unwrap_or_clone)),
            other => Err(Fault::no_overload("?", &[other])),
        }
    }

    fn list(&mut self, items: &'a [Item]) -> Outcome<'a> {
        let mut values = Vec::new();
        for item in items {
            if let Some(value) = self.item(item)? {
                values.push(value);
            }
        }
        Ok(Val::list(values))
    }

    fn map(&mut self, entries: &'a [(Expr, Item)]) -> Outcome<'a> {
        let mut map = BTreeMap::new();
        for (key, item) in entries {
            let key = map_key(self.eval(key)?)?;
            if let Some(value) = self.item(item)? {
                map.insert(key, value);
            }
        }
        Ok(Val::Map(map.into()))
    }

    fn call(&mut self, call: &'a Call) -> Outcome<'a> {
        let name = call.name.as_str();
        match (name, call.args.as_slice()) {
            ("_&&_" | "_||_", operands) => {
                let mut short_circuit = ShortCircuit::new(name == "_||_");
                for operand in operands {
                    if short_circuit.add(self.condition(operand))?.is_break() {
                        break;
                    }
                }
                short_circuit.outcome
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
            _ => self.call_function(call, args)?,
        };
        self.cost_limit.spend_on(&result)?;
        Ok(result)
    }

    /// Tries each file of our own functions in turn, and then those of `kube-cel`.
    fn call_function(&mut self, call: &Call, args: &[Val<'a>]) -> Outcome<'a> {
        for apply in [
            operators::apply,
            lists::apply,
            convert::apply,
            strings::apply,
            quantity::apply,
            url::apply,
        ] {
            if let Some(result) = apply(&call.name, args, self.cost_limit)? {
                return Ok(result);
            }
        }
        library::apply(&call.name, call.is_method, args, self.cost_limit)
    }

    /// Runs `matches`, `find` or `findAll`. Only the last takes a `limit`.
    fn search(
        &mut self,
        call: &'a Call,
        text: &str,
        source: &Rc<str>,
        limit: &[Val<'a>],
    ) -> Outcome<'a> {
        self.cost_limit
            .spend((text.len() / 10 + 1).saturating_mul(source.len() / 4 + 1))?;
        let pattern = match call.args.get(1) {
            Some(Expr::Text(literal)) => literal,
            _ => {
                self.compile_once(source)?;
                &self.computed_patterns[source]
            }
        };
        let regex = pattern.regex().map_err(|error| {
            Fault::Error(format!(
                "{} is not a valid regular expression: {error}",
                quote(source)
            ))
        })?;
        pattern.pay_to_search(text, &self.cost_limit.budget)?;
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

    /// Adds a pattern that the rule has computed to `computed_patterns`.
    fn compile_once(&mut self, source: &Rc<str>) -> Result<(), Fault> {
        const COMPILE_STEPS: usize = 20_000;
        if self.computed_patterns.contains_key(source) {
            return Ok(());
        }
        self.cost_limit.spend(COMPILE_STEPS)?;
        let pattern = Pattern::new(source);
        pattern.pay_to_compile(&self.cost_limit.budget)?;
        self.computed_patterns.insert(source.clone(), pattern);
        Ok(())
    }

    /// Runs `work` with the comprehension's variables bound for one iteration.
    fn with_variables<T>(
        &mut self,
        comprehension: &'a Comprehension,
        iteration: &Iteration<'a>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.variables.len();
        match comprehension.variables.as_slice() {
            [name] => self.variables.push((name, iteration.single.clone())),
            names => {
                self.variables.push((&names[0], iteration.key.clone()));
                self.variables.push((&names[1], iteration.value.clone()));
            }
        }
        let result = work(self);
        self.variables.truncate(outer);
        result
    }

    fn comprehension(&mut self, comprehension: &'a Comprehension) -> Outcome<'a> {
        let kind = comprehension.kind;
        let range = self.eval(&comprehension.range)?;
        let iterations = iterations(&range, kind)?;
        if matches!(kind, ComprehensionKind::All | ComprehensionKind::Exists) {
            let mut short_circuit = ShortCircuit::new(kind == ComprehensionKind::Exists);
            for iteration in iterations {
                let operand = self.with_variables(comprehension, &iteration, |this| {
                    this.condition(&comprehension.body)
                });
                if short_circuit.add(operand)?.is_break() {
                    break;
                }
            }
            return short_circuit.outcome;
        }
        let mut results = Vec::new();
        for iteration in iterations {
            let result =
                self.with_variables(comprehension, &iteration, |this| this.body(comprehension))?;
            if let Some(result) = result {
                results.push((iteration, result));
            }
        }
        gather(kind, results, self.cost_limit)
    }

    /// What one iteration adds to the results, if anything.
    fn body(&mut self, comprehension: &'a Comprehension) -> Result<Option<Val<'a>>, Fault> {
        if let Some(filter) = &comprehension.filter
            && !self.condition(filter)?
        {
            return Ok(None);
        }
        if comprehension.kind != ComprehensionKind::ExistsOne {
            return self.eval(&comprehension.body).map(Some);
        }
        // `exists_one` only counts its results, so any value will do.
        if self.condition(&comprehension.body)? {
            Ok(Some(Val::Null))
        } else {
            Ok(None)
        }
    }
}

/// The running result of `&&`, `||`, `all` or `exists`. One deciding operand outweighs any errors.
struct ShortCircuit<'a> {
    /// The operand that decides the result: true for `||` and `exists`, and false for `&&` and `all`.
    decider: bool,
    outcome: Outcome<'a>,
}

impl ShortCircuit<'_> {
    fn new(decider: bool) -> Self {
        Self {
            decider,
            outcome: Ok(Val::Bool(!decider)),
        }
    }

    /// Takes in the next operand, and says whether to go on to the one after it.
    fn add(&mut self, operand: Result<bool, Fault>) -> Result<ControlFlow<()>, Fault> {
        match operand {
            Ok(value) if value == self.decider => {
                self.outcome = Ok(Val::Bool(value));
                return Ok(ControlFlow::Break(()));
            }
            Err(Fault::OverLimit) => return Err(Fault::OverLimit),
            // What we cannot compute might have decided, so it outweighs an ordinary error.
            Err(fault) if self.outcome.is_ok() || matches!(fault, Fault::Unsupported(_)) => {
                self.outcome = Err(fault)
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// What a comprehension's variables are bound to for one item.
struct Iteration<'a> {
    key: Val<'a>,
    value: Val<'a>,
    /// What a comprehension with only one variable gets: a list's item, or a map's key.
    single: Val<'a>,
}

fn iterations<'r, 'a>(
    range: &'r Val<'a>,
    kind: ComprehensionKind,
) -> Result<Box<dyn Iterator<Item = Iteration<'a>> + 'r>, Fault> {
    let item = |(index, item): (i64, &Val<'a>)| Iteration {
        key: Val::Int(index),
        value: item.clone(),
        single: item.clone(),
    };
    let wants_optional = kind.is_over_optional();
    match range {
        Val::Optional(value) if wants_optional => {
            Ok(Box::new((0..).zip(value.as_deref()).map(item)))
        }
        Val::List(items, _) if !wants_optional => Ok(Box::new((0..).zip(items.iter()).map(item))),
        Val::Map(entries) if !wants_optional => {
            Ok(Box::new(entries.iter().map(|(key, value)| Iteration {
                key: key.to_val(),
                value: value.clone(),
                single: key.to_val(),
            })))
        }
        Val::Object(..) => Err(Fault::Unsupported(
            "a loop over an object's fields is not supported".to_owned(),
        )),
        _ => Err(Fault::Error(format!(
            "a macro cannot range over {}",
            range.type_name()
        ))),
    }
}

/// Combines the results of the iterations into the comprehension's value.
fn gather<'a>(
    kind: ComprehensionKind,
    mut results: Vec<(Iteration<'a>, Val<'a>)>,
    cost_limit: &mut CostLimit,
) -> Outcome<'a> {
    match kind {
        ComprehensionKind::ExistsOne => Ok(Val::Bool(results.len() == 1)),
        ComprehensionKind::OptMap => Ok(Val::optional(results.pop().map(|(_, result)| result))),
        ComprehensionKind::OptFlatMap => Ok(results
            .pop()
            .map_or(Val::Optional(None), |(_, result)| result)),
        ComprehensionKind::SortBy => {
            let keyed_items = results
                .into_iter()
                .map(|(iteration, key)| (key, iteration.value));
            lists::sorted(keyed_items.collect(), cost_limit)
        }
        ComprehensionKind::ToMap => {
            let entries = results
                .into_iter()
                .map(|(iteration, result)| Ok((map_key(iteration.key)?, result)));
            Ok(Val::Map(Rc::new(entries.collect::<Result<_, Fault>>()?)))
        }
        ComprehensionKind::ToEntries => {
            let mut map = BTreeMap::new();
            for (_, result) in results {
                let Val::Map(entries) = result else {
                    return Err(Fault::no_overload("transformMapEntry", &[result]));
                };
                for (key, value) in entries.iter() {
                    if map.insert(key.clone(), value.clone()).is_some() {
                        return Err(Fault::error("transformMapEntry() gave the same key twice"));
                    }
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
