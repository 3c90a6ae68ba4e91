//! Calls into `kube-cel`, one function at a time, with arguments that are already evaluated.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use kube_cel::KubeCelExt;
use kube_cel::cel::common::ast::{CallExpr, Expr, IdedExpr};
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::{Context, ExecutionError, Value};

use super::syntax::spelling;
use super::{CostLimit, Fault, Outcome, Val};
use crate::formats::{Format, is_dns_label, is_dns_subdomain};
use crate::wording::{quote, shorten};

static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| Context::empty().with_all());

/// A call converts its arguments twice, which costs about as much as this many steps.
const CALL_STEPS: usize = 4;

/// Calls a function, first correcting the inputs on which `kube-cel` and Kubernetes disagree.
pub(super) fn apply<'a>(
    name: &str,
    is_method: bool,
    args: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Outcome<'a> {
    match (name, args) {
        ("indexOf" | "lastIndexOf", [_, _, Val::Int(..0)]) => {
            Err(Fault::error("an index is negative"))
        }
        ("isCIDR", [Val::Text(text)]) if has_padded_prefix(text) => Ok(Val::Bool(false)),
        ("cidr" | "containsCIDR", [.., Val::Text(text)]) if has_padded_prefix(text) => {
            Err(Fault::Error(format!("{} is not a CIDR", quote(text))))
        }
        ("semver" | "isSemver", [Val::Text(text), Val::Bool(true)]) => apply(
            name,
            is_method,
            &[Val::text(&normalise_version(text))],
            cost_limit,
        ),
        // Build metadata must be valid, but takes no part in comparisons and cannot be read.
        ("semver", [Val::Text(text), ..]) if text.contains('+') => {
            invoke(name, is_method, args, cost_limit)?;
            invoke(
                name,
                is_method,
                &[Val::text(text.split('+').next().unwrap_or_default())],
                cost_limit,
            )
        }
        ("format.named", _) => Ok(match invoke(name, is_method, args, cost_limit)? {
            Val::Null => Val::Optional(None),
            format @ Val::Foreign(_) => Val::optional(Some(format)),
            optional => optional,
        }),
        ("validate", [Val::Foreign(format), Val::Text(text)])
            if let Some(name) = corrected_format(format) =>
        {
            if has_format(name, text) {
                return Ok(Val::Optional(None));
            }
            let problem = Val::text(&format!("must be a valid {name}"));
            Ok(Val::optional(Some(Val::list([problem]))))
        }
        _ => invoke(name, is_method, args, cost_limit),
    }
}

fn has_padded_prefix(cidr: &str) -> bool {
    cidr.split_once('/')
        .is_some_and(|(_, prefix)| prefix != "0" && prefix.starts_with(['0', '+']))
}

/// Drops a leading `v` and leading zeros, and adds a missing minor or patch number.
fn normalise_version(text: &str) -> String {
    let mut parts = ["0"; 3];
    let version = text.strip_prefix('v').unwrap_or(text);
    for (index, mut given) in version.splitn(3, '.').enumerate() {
        while matches!(given.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            given = &given[1..];
        }
        parts[index] = given;
    }
    parts.join(".")
}

/// The name of a format, if it is one that we check ourselves.
fn corrected_format(format: &Value) -> Option<&'static str> {
    const NAMES: &str = "byte date datetime uri uuid dns1035LabelPrefix dns1123LabelPrefix dns1123Subdomain dns1123SubdomainPrefix";
    static FORMATS: LazyLock<Vec<(Value, &str)>> = LazyLock::new(|| {
        let mut formats = Vec::new();
        for name in NAMES.split(' ') {
            if let Ok(format) = call(&format!("format.{name}"), false, Vec::new()) {
                formats.push((format, name));
            }
        }
        formats
    });
    FORMATS
        .iter()
        .find(|(known, _)| known == format)
        .map(|(_, name)| *name)
}

fn has_format(name: &str, text: &str) -> bool {
    // Kubernetes tests a prefix with its final dash, and the byte before it, replaced by a letter.
    let stem = text
        .strip_suffix('-')
        .and_then(|rest| rest.get(..rest.len().checked_sub(1)?));
    let completed = stem.map_or_else(|| text.to_owned(), |stem| format!("{stem}a"));
    match name {
        "dns1035LabelPrefix" => {
            is_dns_label(&completed) && completed.starts_with(char::is_alphabetic)
        }
        "dns1123LabelPrefix" => is_dns_label(&completed),
        "dns1123SubdomainPrefix" => is_dns_subdomain(&completed),
        "dns1123Subdomain" => is_dns_subdomain(text),
        _ => Format::named(name).is_some_and(|format| format.admits(text)),
    }
}

fn invoke<'a>(
    name: &str,
    is_method: bool,
    args: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Outcome<'a> {
    cost_limit.spend(CALL_STEPS)?;
    for arg in args {
        cost_limit.spend_on(arg)?;
    }
    cost_limit.spend_bytes(growth(name, args))?;
    let values = args.iter().map(to_kube_cel).collect::<Option<Vec<_>>>();
    let values = values.ok_or_else(|| Fault::no_overload(name, args))?;
    let result = call(name, is_method, values)
        .map_err(|fault| fault.unwrap_or_else(|| Fault::no_overload(name, args)))?;
    from_kube_cel(&result).ok_or_else(|| {
        Fault::Unsupported(format!(
            "{} gave a value that is not supported",
            spelling(name)
        ))
    })
}

/// The bytes that a call may write or scan beyond its arguments, paid for before it runs.
fn growth(name: &str, args: &[Val<'_>]) -> usize {
    match (name, args) {
        ("join", [Val::List(items, _), Val::Text(separator)]) => {
            items.len().saturating_mul(separator.len())
        }
        ("indexOf" | "lastIndexOf", [Val::Text(text), Val::Text(part), ..]) => {
            text.len().saturating_mul(part.len() / 16)
        }
        _ => 0,
    }
}

/// Has `kube-cel` evaluate a call whose arguments are variables. The error is `None` if they have the wrong types.
fn call(name: &str, is_method: bool, values: Vec<Value>) -> Result<Value, Option<Fault>> {
    let mut scope = FUNCTIONS.new_inner_scope();
    let mut args = Vec::new();
    for (index, value) in values.into_iter().enumerate() {
        scope.add_variable_from_value(index.to_string(), value);
        args.push(IdedExpr {
            id: 0,
            expr: Expr::Ident(index.to_string()),
        });
    }
    let mut target = None;
    if is_method && !args.is_empty() {
        target = Some(Box::new(args.remove(0)));
    }
    let call = IdedExpr {
        id: 0,
        expr: Expr::Call(CallExpr {
            func_name: name.to_owned(),
            target,
            args,
        }),
    };
    match catch_unwind(AssertUnwindSafe(|| scope.resolve(&call))) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ExecutionError::FunctionError { message, .. })) => Err(Some(Fault::Error(format!(
            "{}: {}",
            spelling(name),
            shorten(&message, 160)
        )))),
        Ok(Err(_)) => Err(None),
        Err(_) => Err(Some(Fault::Unsupported(format!(
            "{} failed on these arguments",
            spelling(name)
        )))),
    }
}

pub(super) fn type_name(value: &Value) -> &'static str {
    const NAMES: [&str; 4] = [
        "kubernetes.Format",
        "kubernetes.Semver",
        "net.CIDR",
        "net.IP",
    ];
    let Value::Opaque(opaque) = value else {
        return "unknown";
    };
    NAMES
        .into_iter()
        .find(|name| *name == opaque.runtime_type_name())
        .unwrap_or("unknown")
}

fn to_kube_cel(value: &Val<'_>) -> Option<Value> {
    Some(match value {
        Val::Bool(value) => Value::Bool(*value),
        Val::Int(value) => Value::Int(*value),
        Val::Text(text) => Value::from(&**text),
        Val::List(items, _) => Value::List(Arc::new(
            items.iter().map(to_kube_cel).collect::<Option<_>>()?,
        )),
        Val::Foreign(value) => value.clone(),
        _ => return None,
    })
}

fn from_kube_cel<'a>(value: &Value) -> Option<Val<'a>> {
    Some(match value {
        Value::Null => Val::Null,
        Value::Bool(value) => Val::Bool(*value),
        Value::Int(value) => Val::Int(*value),
        Value::String(text) => Val::text(text),
        Value::List(items) => Val::list(
            items
                .iter()
                .map(from_kube_cel)
                .collect::<Option<Vec<_>>>()?,
        ),
        Value::Opaque(opaque) => match opaque
            .downcast_ref::<OptionalValue>()
            .map(OptionalValue::value)
        {
            Some(Some(inner)) => Val::optional(Some(from_kube_cel(inner)?)),
            Some(None) => Val::Optional(None),
            None => Val::Foreign(value.clone()),
        },
        _ => return None,
    })
}
