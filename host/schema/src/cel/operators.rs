//! Operators and the core functions on strings and optionals.

use chrono::TimeDelta;

use super::convert::in_range;
use super::{CostLimit, Fault, Outcome, Val};
use crate::node::ListType;

/// Evaluates a call, or returns `None` if this file has no such function for these arguments.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Result<Option<Val<'a>>, Fault> {
    use Val::{Bool, Bytes, Double, Int, List, Map, Object, Optional, Text};
    let size = |size: usize| Int(size as i64);
    Ok(Some(match (name, args) {
        ("_==_", [a, b]) => Bool(a.equals(b, cost_limit)?),
        ("_!=_", [a, b]) => Bool(!a.equals(b, cost_limit)?),
        ("_<_" | "_<=_" | "_>_" | "_>=_", [a, b]) => {
            cost_limit.spend_on(a)?;
            let order = a.compare(b).ok_or_else(|| Fault::no_overload(name, args))?;
            Bool(match name {
                "_<_" => order.is_lt(),
                "_<=_" => order.is_le(),
                "_>_" => order.is_gt(),
                _ => order.is_ge(),
            })
        }
        ("!_", [Bool(value)]) => Bool(!value),
        ("-_", [Int(value)]) => Int(value.checked_neg().ok_or_else(overflow)?),
        ("-_", [Double(value)]) => Double(-value),
        ("_+_", [Text(a), Text(b)]) => Text([&**a, &**b].concat().into()),
        ("_+_", [Bytes(a), Bytes(b)]) => Bytes([&**a, &**b].concat().into()),
        ("_+_", [List(a, list_type), List(b, _)]) => concatenate(a, b, list_type, cost_limit)?,
        ("_+_" | "_-_" | "_*_" | "_/_" | "_%_", [a, b]) => arithmetic(name, a, b)?,
        ("@in", [item, List(items, _)]) => Bool(item.position_in(items, cost_limit)?.is_some()),
        ("@in", [key, map @ (Map(_) | Object(..))]) => Bool(map.get(key, cost_limit)?.is_some()),

        ("size", [Text(text)]) => {
            cost_limit.spend_bytes(text.len() / 10)?;
            size(text.chars().count())
        }
        ("size", [Bytes(bytes)]) => size(bytes.len()),
        ("size", [List(items, _)]) => size(items.len()),
        ("size", [Map(entries)]) => size(entries.len()),
        ("size", [Object(_, fields)]) => size(fields.len()),
        ("contains", [Text(text), Text(part)]) => {
            cost_limit.spend_bytes(text.len())?;
            Bool(text.contains(&**part))
        }
        ("startsWith", [Text(text), Text(part)]) => {
            cost_limit.spend_bytes(part.len())?;
            Bool(text.starts_with(&**part))
        }
        ("endsWith", [Text(text), Text(part)]) => {
            cost_limit.spend_bytes(part.len())?;
            Bool(text.ends_with(&**part))
        }

        ("optional.none", []) => Optional(None),
        ("optional.ofNonZeroValue", [value]) if is_zero(value) => Optional(None),
        ("optional.of" | "optional.ofNonZeroValue", [value]) => Val::optional(Some(value.clone())),
        ("hasValue", [Optional(value)]) => Bool(value.is_some()),
        ("value", [Optional(value)]) => value
            .as_deref()
            .cloned()
            .ok_or_else(|| Fault::error("value() was called on an empty optional"))?,
        _ => return Ok(None),
    }))
}

fn overflow() -> Fault {
    Fault::error("a number or time overflows")
}

fn is_zero(value: &Val<'_>) -> bool {
    match value {
        Val::Null
        | Val::Bool(false)
        | Val::Int(0)
        | Val::Uint(0)
        | Val::Double(0.0)
        | Val::Duration(0) => true,
        Val::Text(text) => text.is_empty(),
        Val::Bytes(bytes) => bytes.is_empty(),
        Val::List(items, _) => items.is_empty(),
        Val::Map(entries) => entries.is_empty(),
        _ => false,
    }
}

pub(super) fn arithmetic<'a>(name: &str, a: &Val<'a>, b: &Val<'a>) -> Outcome<'a> {
    use Val::{Double, Duration, Int, Timestamp, Uint};
    let whole = |a: i128, b: i128| match name {
        "_+_" => Ok(a + b),
        "_-_" => Ok(a - b),
        "_*_" => a.checked_mul(b).ok_or_else(overflow),
        _ if b == 0 => Err(Fault::error("division by zero")),
        "_/_" => Ok(a / b),
        _ => Ok(a % b),
    };
    let result = match (name, a, b) {
        (_, Int(a), Int(b)) => whole((*a).into(), (*b).into())?.try_into().ok().map(Int),
        (_, Uint(a), Uint(b)) => whole((*a).into(), (*b).into())?.try_into().ok().map(Uint),
        // The sum of an empty list is an int here, and of the list's own type in Kubernetes.
        (_, Int(0), Double(_)) => return arithmetic(name, &Double(0.0), b),
        (_, Double(_), Int(0)) => return arithmetic(name, a, &Double(0.0)),
        ("_+_", Double(a), Double(b)) => Some(Double(a + b)),
        ("_-_", Double(a), Double(b)) => Some(Double(a - b)),
        ("_*_", Double(a), Double(b)) => Some(Double(a * b)),
        ("_/_", Double(a), Double(b)) => Some(Double(a / b)),
        ("_+_", Duration(a), Duration(b)) => a.checked_add(*b).map(Duration),
        ("_-_", Duration(a), Duration(b)) => a.checked_sub(*b).map(Duration),
        ("_+_", Timestamp(time), Duration(span)) | ("_+_", Duration(span), Timestamp(time)) => time
            .checked_add_signed(TimeDelta::nanoseconds(*span))
            .and_then(in_range),
        ("_-_", Timestamp(time), Duration(span)) => time
            .checked_sub_signed(TimeDelta::nanoseconds(*span))
            .and_then(in_range),
        ("_-_", Timestamp(a), Timestamp(b)) => {
            a.signed_duration_since(b).num_nanoseconds().map(Duration)
        }
        _ => return Err(Fault::no_overload(name, &[a.clone(), b.clone()])),
    };
    result.ok_or_else(overflow)
}

/// Adding to a list of type `set` is a union, and to one of type `map` a merge by key.
fn concatenate<'a>(
    a: &[Val<'a>],
    b: &[Val<'a>],
    list_type: &'a ListType,
    cost_limit: &mut CostLimit,
) -> Outcome<'a> {
    let mut items = a.to_vec();
    for item in b {
        let existing = match (list_type, item) {
            (ListType::Set, _) => item.position_in(&items, cost_limit)?,
            (ListType::Map(keys), Val::Object(_, new)) => {
                cost_limit.spend(a.len())?;
                a.iter().position(|old| match old {
                    Val::Object(_, old) => keys.iter().all(|key| old.get(key) == new.get(key)),
                    _ => false,
                })
            }
            _ => None,
        };
        match existing {
            Some(index) => items[index] = item.clone(),
            None => items.push(item.clone()),
        }
    }
    Ok(Val::List(items.into(), list_type))
}
