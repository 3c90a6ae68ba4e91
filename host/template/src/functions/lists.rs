//! Sprig's functions for lists, defaults and types. A `must` variant fails exactly when the plain one does.

use super::Parameter::{Any, Bool, Int, Str};
use super::numbers::to_int;
use super::signature::{Call, Function, function, variadic};
use super::text::strings;
use crate::context::check_list_size;
use crate::error::Fallible;
use crate::value::{List, ListType, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["default"], &[Any, Any], |call| {
        match call.arguments_from(1).first() {
            Some(given) if given.is_true() => Ok(given.clone()),
            _ => Ok(call.argument(0).clone()),
        }
    }),
    function(&["empty"], &[Any], |call| {
        Ok(Value::Bool(!call.argument(0).is_true()))
    }),
    variadic(&["coalesce"], &[Any], |call| {
        Ok(or_nil(
            call.arguments_from(0).iter().find(|value| value.is_true()),
        ))
    }),
    variadic(&["all"], &[Any], |call| {
        Ok(Value::Bool(
            call.arguments_from(0).iter().all(Value::is_true),
        ))
    }),
    variadic(&["any"], &[Any], |call| {
        Ok(Value::Bool(
            call.arguments_from(0).iter().any(Value::is_true),
        ))
    }),
    function(&["ternary"], &[Any, Any, Bool], |call| {
        let chosen = if call.argument(2).is_true() {
            call.argument(0)
        } else {
            call.argument(1)
        };
        Ok(chosen.clone())
    }),
    function(&["typeOf"], &[Any], |call| {
        call.new_text(call.argument(0).type_name())
    }),
    function(&["kindOf"], &[Any], |call| {
        call.new_text(call.argument(0).kind_name())
    }),
    function(&["typeIs"], &[Str, Any], |call| {
        Ok(Value::Bool(
            call.str(0) == call.argument(1).type_name().as_bytes(),
        ))
    }),
    function(&["kindIs"], &[Str, Any], |call| {
        Ok(Value::Bool(
            call.str(0) == call.argument(1).kind_name().as_bytes(),
        ))
    }),
    function(&["typeIsLike"], &[Str, Any], |call| {
        let wanted = call.str(0);
        let name = call.argument(1).type_name();
        let without_pointer = name.trim_start_matches('*');
        Ok(Value::Bool(
            wanted == name.as_bytes() || wanted == without_pointer.as_bytes(),
        ))
    }),
    function(&["deepEqual"], &[Any, Any], |call| {
        call.argument(0)
            .deep_equal(call.argument(1), call.context, 0)
            .map(Value::Bool)
    }),
    variadic(&["list", "tuple"], &[Any], |call| {
        call.new_list(call.arguments_from(0).to_vec())
    }),
    function(
        &["append", "push", "mustAppend", "mustPush"],
        &[Any, Any],
        |call| call.new_list([&call.list(0)?.items(), call.arguments_from(1)].concat()),
    ),
    function(&["prepend", "mustPrepend"], &[Any, Any], |call| {
        call.new_list([call.arguments_from(1), &call.list(0)?.items()].concat())
    }),
    function(&["first", "mustFirst"], &[Any], |call| {
        Ok(or_nil(call.list(0)?.items().first()))
    }),
    function(&["last", "mustLast"], &[Any], |call| {
        Ok(or_nil(call.list(0)?.items().last()))
    }),
    function(&["rest", "mustRest"], &[Any], |call| {
        remainder(call, call.list(0)?.items().split_first())
    }),
    function(&["initial", "mustInitial"], &[Any], |call| {
        remainder(call, call.list(0)?.items().split_last())
    }),
    function(&["reverse", "mustReverse"], &[Any], |call| {
        call.new_list(call.list(0)?.items().iter().rev().cloned())
    }),
    function(&["compact", "mustCompact"], &[Any], |call| {
        filter(call, |item, _| Ok(item.is_true()))
    }),
    function(&["uniq", "mustUniq"], &[Any], |call| {
        filter(call, |item, kept| Ok(!contains(call, kept, item)?))
    }),
    variadic(&["without", "mustWithout"], &[Any, Any], |call| {
        filter(call, |item, _| {
            Ok(!contains(call, call.arguments_from(1), item)?)
        })
    }),
    function(&["has", "mustHas"], &[Any, Any], |call| {
        Ok(Value::Bool(
            !call.argument(1).is_absent()
                && contains(call, &call.list(1)?.items(), call.argument(0))?,
        ))
    }),
    variadic(&["slice", "mustSlice"], &[Any, Any], slice),
    variadic(&["concat"], &[Any], concat),
    function(&["chunk", "mustChunk"], &[Int, Any], chunk),
    function(&["sortAlpha"], &[Any], sort),
];

fn or_nil(value: Option<&Value>) -> Value {
    value.cloned().unwrap_or(Value::Nil)
}

fn remainder(call: &Call, split: Option<(&Value, &[Value])>) -> Fallible<Value> {
    match split {
        Some((_, rest)) => call.new_list(rest.to_vec()),
        None => Ok(List::nil(ListType::Any)),
    }
}

fn contains(call: &Call, items: &[Value], wanted: &Value) -> Fallible<bool> {
    for item in items {
        if item.deep_equal(wanted, call.context, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `keep` sees an item and those kept before it.
fn filter(call: &Call, keep: impl Fn(&Value, &[Value]) -> Fallible<bool>) -> Fallible<Value> {
    let mut kept = Vec::new();
    for item in call.list(0)?.items().iter() {
        call.context.work(1)?;
        if keep(item, &kept)? {
            kept.push(item.clone());
        }
    }
    call.new_list(kept)
}

fn slice(call: &Call) -> Fallible<Value> {
    let list = call.list(0)?;
    let bound = |index: usize, otherwise: usize| {
        call.arguments
            .get(index)
            .map_or(Ok(otherwise as i64), to_int)
    };
    if list.len() == 0 {
        Ok(Value::Nil)
    } else {
        list.slice(bound(1, 0)?, bound(2, list.len())?)
    }
}

fn concat(call: &Call) -> Fallible<Value> {
    let mut items = Vec::new();
    for index in 0..call.arguments.len() {
        items.extend_from_slice(&call.list(index)?.items());
        check_list_size(items.len())?;
    }
    if items.is_empty() {
        Ok(List::nil(ListType::Any))
    } else {
        call.new_list(items)
    }
}

fn chunk(call: &Call) -> Fallible<Value> {
    let size = usize::try_from(call.int(0)).ok().filter(|size| *size > 0);
    let size = size.ok_or("a chunk size below 1 is not supported")?;
    let chunks = call
        .list(1)?
        .items()
        .chunks(size)
        .map(|chunk| call.new_list(chunk.to_vec()))
        .collect::<Fallible<_>>();
    call.context.list(ListType::List, chunks?)
}

/// Sorts a `[]string` in place, so that every variable holding it sees the new order.
fn sort(call: &Call) -> Fallible<Value> {
    let Value::List(_) = call.argument(0) else {
        return call.context.texts([call.show(call.argument(0))?]);
    };
    let list = strings(call, call.argument(0))?;
    let bytes: usize = list
        .items()
        .iter()
        .map(|item| item.bytes().len() + size_of::<Value>())
        .sum();
    call.context
        .read(bytes * (list.len().max(2).ilog2() as usize))?;
    list.items_mut().sort_by(|a, b| a.bytes().cmp(b.bytes()));
    Ok(Value::List(list))
}
