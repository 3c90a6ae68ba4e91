//! Calls into `kube-cel`, one function at a time, with arguments that are already evaluated.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use kube_cel::KubeCelExt;
use kube_cel::cel::common::ast::{CallExpr, Expr, IdedExpr};
use kube_cel::cel::objects::{self, OptionalValue};
use kube_cel::cel::{Context, ExecutionError, Value};

use super::syntax::spelling;
use super::value::Key;
use super::{Budget, Fault, Outcome, Val, convert};
use crate::wording::shorten;

static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| Context::empty().with_all());

/// A call converts its arguments twice, which costs about as much as this many steps.
const CALL_STEPS: usize = 4;

pub(super) fn apply<'a>(name: &str, is_method: bool, args: &[Val<'a>], budget: &mut Budget) -> Outcome<'a> {
    budget.spend(CALL_STEPS)?;
    args.iter().try_for_each(|arg| budget.weigh(arg))?;
    budget.spend_bytes(growth(name, args))?;
    let values = args.iter().map(export).collect::<Option<Vec<_>>>();
    let values = values.ok_or_else(|| Fault::no_overload(name, args))?;
    let result =
        call(name, is_method, values).map_err(|fault| fault.unwrap_or_else(|| Fault::no_overload(name, args)))?;
    import(&result).ok_or_else(|| Fault::Unsupported(format!("{} gave a value that is not supported", spelling(name))))
}

/// The bytes that a call may write or scan beyond its arguments, paid for before it runs.
fn growth(name: &str, args: &[Val<'_>]) -> usize {
    match (name, args) {
        ("replace", [Val::Text(text), Val::Text(old), Val::Text(new), ..]) => {
            text.matches(&**old).count().saturating_mul(new.len())
        }
        ("split", [Val::Text(text), Val::Text(separator), ..]) => text.matches(&**separator).count() * 10,
        ("join", [Val::List(items, _), Val::Text(separator)]) => items.len().saturating_mul(separator.len()),
        ("indexOf" | "lastIndexOf", [Val::Text(text), Val::Text(part), ..]) => {
            text.len().saturating_mul(part.len() / 16)
        }
        ("format", [Val::Text(text), _]) => {
            let precision = |after: &str| after.split(|c: char| !c.is_ascii_digit()).next()?.parse::<f64>().ok();
            text.split("%.").skip(1).filter_map(precision).map(|digits| digits * digits).sum::<f64>() as usize
        }
        _ => 0,
    }
}

/// Fails with nothing if the arguments have the wrong types.
fn call(name: &str, is_method: bool, values: Vec<Value>) -> Result<Value, Option<Fault>> {
    let mut scope = FUNCTIONS.new_inner_scope();
    let mut args = Vec::new();
    for (index, value) in values.into_iter().enumerate() {
        scope.add_variable_from_value(index.to_string(), value);
        args.push(IdedExpr { id: 0, expr: Expr::Ident(index.to_string()) });
    }
    let target = (is_method && !args.is_empty()).then(|| Box::new(args.remove(0)));
    let call = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target, args }) };
    match catch_unwind(AssertUnwindSafe(|| scope.resolve(&call))) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ExecutionError::FunctionError { message, .. })) => {
            Err(Some(Fault::Error(format!("{}: {}", spelling(name), shorten(&message, 160)))))
        }
        Ok(Err(_)) => Err(None),
        Err(_) => Err(Some(Fault::Unsupported(format!("{} failed on these arguments", spelling(name))))),
    }
}

pub(super) fn type_name(value: &Value) -> &'static str {
    const NAMES: [&str; 6] =
        ["kubernetes.Format", "kubernetes.Quantity", "kubernetes.Semver", "kubernetes.URL", "net.CIDR", "net.IP"];
    let Value::Opaque(opaque) = value else { return "unknown" };
    NAMES.into_iter().find(|name| *name == opaque.runtime_type_name()).unwrap_or("unknown")
}

pub(super) fn equal(a: &Value, b: &Value) -> bool {
    a == b
}

fn export(value: &Val<'_>) -> Option<Value> {
    Some(match value {
        Val::Null => Value::Null,
        Val::Bool(value) => Value::Bool(*value),
        Val::Int(value) => Value::Int(*value),
        Val::Uint(value) => Value::UInt(*value),
        Val::Double(value) => Value::Float(*value),
        Val::Bytes(bytes) => Value::Bytes(Arc::new(bytes.to_vec())),
        // Of the functions here only format() takes times, and it prints them as string() does.
        Val::Text(_) | Val::Duration(_) | Val::Timestamp(_) => Value::String(convert::to_text(value)?.into()),
        Val::Type(name) => Value::from(*name),
        Val::List(items, _) => Value::List(Arc::new(items.iter().map(export).collect::<Option<_>>()?)),
        Val::Map(entries) => {
            let entry = |(key, value): (&Key, _)| Some((export(&key.to_val())?.try_into().ok()?, export(value)?));
            let map = entries.iter().map(entry).collect::<Option<HashMap<objects::Key, _>>>()?;
            Value::Map(objects::Map { map: map.into() })
        }
        Val::Foreign(value) => value.clone(),
        Val::Object(..) | Val::Untyped(_) | Val::Optional(_) => return None,
    })
}

fn import<'a>(value: &Value) -> Option<Val<'a>> {
    Some(match value {
        Value::Null => Val::Null,
        Value::Bool(value) => Val::Bool(*value),
        Value::Int(value) => Val::Int(*value),
        Value::Float(value) => Val::Double(*value),
        Value::String(text) => Val::text(text),
        Value::List(items) => Val::list(items.iter().map(import).collect::<Option<Vec<_>>>()?),
        Value::Map(map) => {
            let entries = map.map.iter().map(|(key, value)| Some((import(&key.into())?.to_key()?, import(value)?)));
            Val::Map(entries.collect::<Option<std::collections::BTreeMap<_, _>>>()?.into())
        }
        Value::Opaque(opaque) => match opaque.downcast_ref::<OptionalValue>().map(OptionalValue::value) {
            Some(Some(inner)) => Val::optional(Some(import(inner)?)),
            Some(None) => Val::Optional(None),
            None => Val::Foreign(value.clone()),
        },
        _ => return None,
    })
}
