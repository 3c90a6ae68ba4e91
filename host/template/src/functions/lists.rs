//! Sprig's functions for lists, defaults and types. A `must` variant fails exactly when the plain one does.

use super::Parameter::{Any, Bool, Int, Str};
use super::numbers::to_int;
use super::signature::{Call, Function, function, variadic};
use super::text::strings;
use crate::context::check_list_size;
use crate::error::Fallible;
use crate::value::{List, ListType, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["default"], &[Any, Any], |c| {
        Ok(c.from(1)
            .first()
            .filter(|v| v.is_true())
            .unwrap_or(c.any(0))
            .clone())
    }),
    function(&["empty"], &[Any], |c| Ok(Value::Bool(!c.any(0).is_true()))),
    variadic(&["coalesce"], &[Any], |c| {
        Ok(or_nil(c.from(0).iter().find(|value| value.is_true())))
    }),
    variadic(&["all"], &[Any], |c| {
        Ok(Value::Bool(c.from(0).iter().all(Value::is_true)))
    }),
    variadic(&["any"], &[Any], |c| {
        Ok(Value::Bool(c.from(0).iter().any(Value::is_true)))
    }),
    function(&["ternary"], &[Any, Any, Bool], |c| {
        Ok(c.any(usize::from(!c.any(2).is_true())).clone())
    }),
    function(&["typeOf"], &[Any], |c| c.new_text(c.any(0).type_name())),
    function(&["kindOf"], &[Any], |c| c.new_text(c.any(0).kind_name())),
    function(&["typeIs"], &[Str, Any], |c| {
        Ok(Value::Bool(c.str(0) == c.any(1).type_name().as_bytes()))
    }),
    function(&["kindIs"], &[Str, Any], |c| {
        Ok(Value::Bool(c.str(0) == c.any(1).kind_name().as_bytes()))
    }),
    function(&["typeIsLike"], &[Str, Any], |c| {
        let name = c.any(1).type_name();
        Ok(Value::Bool(
            [name, name.trim_start_matches('*')]
                .map(str::as_bytes)
                .contains(&c.str(0)),
        ))
    }),
    function(&["deepEqual"], &[Any, Any], |c| {
        c.any(0).deep_equal(c.any(1), c.context, 0).map(Value::Bool)
    }),
    variadic(&["list", "tuple"], &[Any], |c| {
        c.new_list(c.from(0).to_vec())
    }),
    function(
        &["append", "push", "mustAppend", "mustPush"],
        &[Any, Any],
        |c| c.new_list([&c.list(0)?.items(), c.from(1)].concat()),
    ),
    function(&["prepend", "mustPrepend"], &[Any, Any], |c| {
        c.new_list([c.from(1), &c.list(0)?.items()].concat())
    }),
    function(&["first", "mustFirst"], &[Any], |c| {
        Ok(or_nil(c.list(0)?.items().first()))
    }),
    function(&["last", "mustLast"], &[Any], |c| {
        Ok(or_nil(c.list(0)?.items().last()))
    }),
    function(&["rest", "mustRest"], &[Any], |c| {
        remainder(c, c.list(0)?.items().split_first())
    }),
    function(&["initial", "mustInitial"], &[Any], |c| {
        remainder(c, c.list(0)?.items().split_last())
    }),
    function(&["reverse", "mustReverse"], &[Any], |c| {
        c.new_list(c.list(0)?.items().iter().rev().cloned())
    }),
    function(&["compact", "mustCompact"], &[Any], |c| {
        filter(c, |item, _| Ok(item.is_true()))
    }),
    function(&["uniq", "mustUniq"], &[Any], |c| {
        filter(c, |item, kept| Ok(!contains(c, kept, item)?))
    }),
    variadic(&["without", "mustWithout"], &[Any, Any], |c| {
        filter(c, |item, _| Ok(!contains(c, c.from(1), item)?))
    }),
    function(&["has", "mustHas"], &[Any, Any], |c| {
        Ok(Value::Bool(
            !c.any(1).is_absent() && contains(c, &c.list(1)?.items(), c.any(0))?,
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
    split.map_or_else(
        || Ok(List::nil(ListType::Any)),
        |(_, rest)| call.new_list(rest.to_vec()),
    )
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
    let Value::List(_) = call.any(0) else {
        return call.context.texts([call.show(call.any(0))?]);
    };
    let list = strings(call, call.any(0))?;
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
