//! Sprig's functions for maps. `set`, `unset` and `merge` change the map that they are given.

use super::Parameter::{Any, Dict, Str};
use super::signature::{Call, Function, function, variadic};
use crate::context::Context;
use crate::error::{Fallible, excerpt};
use crate::value::{Entries, Map, MapType, Text, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["dict"], &[Any], dict),
    function(&["get"], &[Dict, Str], |call| {
        match call.dict(0).get(call.str(1)) {
            Some(value) => Ok(value),
            None => call.new_text(""),
        }
    }),
    function(&["hasKey"], &[Dict, Str], |call| {
        Ok(Value::Bool(call.dict(0).get(call.str(1)).is_some()))
    }),
    function(&["set"], &[Dict, Str, Any], |call| {
        call.context.insert(
            call.dict(0),
            call.show(call.argument(1))?,
            call.argument(2).clone(),
        )?;
        Ok(call.argument(0).clone())
    }),
    function(&["unset"], &[Dict, Str], |call| {
        call.dict(0).entries.borrow_mut().remove(call.str(1));
        Ok(call.argument(0).clone())
    }),
    variadic(&["pluck"], &[Str, Dict], |call| {
        call.context
            .read(call.str(0).len() * call.arguments_from(1).len())?;
        call.new_list(call.dicts_from(1).filter_map(|map| map.get(call.str(0))))
    }),
    variadic(&["keys"], &[Dict], keys),
    function(&["values"], &[Dict], |call| {
        call.new_list(call.dict(0).entries.borrow().values().cloned())
    }),
    variadic(&["pick"], &[Dict, Str], |call| select(call, true)),
    variadic(&["omit"], &[Dict, Str], |call| select(call, false)),
    variadic(&["dig"], &[Any], dig),
    variadic(&["merge", "mustMerge"], &[Dict, Dict], |call| {
        merge_all(call, false)
    }),
    variadic(
        &["mergeOverwrite", "mustMergeOverwrite"],
        &[Dict, Dict],
        |call| merge_all(call, true),
    ),
    function(&["deepCopy", "mustDeepCopy"], &[Any], |call| {
        match call.argument(0) {
            Value::Nil => Err("the value is missing or null; give it a `default`".into()),
            value => deep_copy(call.context, value, 0),
        }
    }),
];

fn dict(call: &Call) -> Fallible<Value> {
    let mut entries = Vec::new();
    for pair in call.arguments_from(0).chunks(2) {
        let key = call.show(&pair[0])?;
        // Sprig gives an empty string to a last key that has no value.
        let value = match pair.get(1) {
            Some(value) => value.clone(),
            None => call.new_text("")?,
        };
        entries.push((key, value));
    }
    call.new_dict(entries)
}

/// Go's order is random; here each map's keys are sorted.
fn keys(call: &Call) -> Fallible<Value> {
    let mut keys = Vec::new();
    for map in call.dicts_from(0) {
        keys.extend(map.snapshot(call.context)?.into_iter().map(|(key, _)| key));
    }
    call.context.texts(keys)
}

fn select(call: &Call, keeps_named: bool) -> Fallible<Value> {
    let named: std::collections::BTreeSet<&[u8]> =
        call.arguments_from(1).iter().map(Value::bytes).collect();
    let entries = call.dict(0).snapshot(call.context)?;
    call.new_dict(
        entries
            .into_iter()
            .filter(|(key, _)| named.contains(&**key) == keeps_named),
    )
}

fn dig(call: &Call) -> Fallible<Value> {
    let [keys @ .., fallback, start] = call.arguments else {
        return Err(DIG_USAGE.into());
    };
    if keys.is_empty() || !keys.iter().all(|key| matches!(key, Value::Text(_))) {
        return Err(DIG_USAGE.into());
    }
    let mut current = start.clone();
    for key in keys.iter().map(Value::bytes) {
        let map = match &current {
            Value::Map(map) if map.of == MapType::Any => map,
            other => {
                return Err(format!(
                    "cannot look for \"{}\" in a value of type {}",
                    excerpt(key),
                    other.type_name()
                ));
            }
        };
        match map.get(key) {
            Some(next) => current = next,
            None => return Ok(fallback.clone()),
        }
    }
    Ok(current)
}

const DIG_USAGE: &str = "dig needs one or more string keys, then a default, then a map";

fn merge_all(call: &Call, overwrites: bool) -> Fallible<Value> {
    let mut target = call.dict(0).clone();
    for source in call.dicts_from(1) {
        if target.is_nil && !source.is_nil {
            target = call.context.map(MapType::Any, Entries::new())?;
        }
        merge(call.context, &target, source, overwrites, 0)?;
    }
    Ok(Value::Map(target))
}

/// Maps merge key by key. Anything else fills a key that is absent or empty (`false`, `0`, `""`), or any key when
/// it `overwrites`. What is taken from the source is shared with it, not copied.
fn merge(
    context: &Context,
    target: &Map,
    source: &Map,
    overwrites: bool,
    depth: usize,
) -> Fallible<()> {
    context.descend(depth)?;
    if target.of == MapType::Text && source.of == MapType::Any {
        return Err("merging into a map made by `split` is not supported".into());
    }
    for (key, incoming) in source.snapshot(context)? {
        context.read(key.len())?;
        let present = target.get(&key).unwrap_or(Value::Missing);
        let is_version =
            |value: &Value| matches!(value, Value::Version(_) | Value::VersionPointer(_));
        if is_version(&present) || (is_version(&incoming) && !present.is_absent()) {
            return Err("merging versions is not supported".into());
        }
        let replaces = match (&present, &incoming) {
            (_, Value::Nil) => overwrites,
            (Value::Map(inner_target), Value::Map(inner_source)) => {
                if !inner_target.is_nil {
                    merge(context, inner_target, inner_source, overwrites, depth + 1)?;
                }
                !present.is_true()
            }
            _ => overwrites || !present.is_true(),
        };
        if replaces {
            context.insert(target, key, incoming)?;
        }
    }
    Ok(())
}

fn deep_copy(context: &Context, value: &Value, depth: usize) -> Fallible<Value> {
    context.descend(depth)?;
    let copy = |item: &Value| deep_copy(context, item, depth + 1);
    match value {
        Value::List(list) if !list.is_nil => context.list(
            list.of,
            list.items().iter().map(copy).collect::<Fallible<_>>()?,
        ),
        Value::Map(map) if !map.is_nil => {
            let entry = |(key, item): (&Text, &Value)| Ok((key.clone(), copy(item)?));
            let entries = map
                .entries
                .borrow()
                .iter()
                .map(entry)
                .collect::<Fallible<_>>()?;
            context.map(map.of, entries).map(Value::Map)
        }
        Value::Version(_) | Value::VersionPointer(_) => {
            Err("copying a version is not supported".into())
        }
        _ => Ok(value.clone()),
    }
}
