//! Functions on lists and sets. Their items may be objects, which `kube-cel` cannot see.

use std::cmp::Ordering;

use super::operators::arithmetic;
use super::{CostLimit, Fault, Outcome, Val};

/// Evaluates a call, or returns `None` if this file has no such function for these arguments.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Result<Option<Val<'a>>, Fault> {
    use Val::{Bool, Int, List};
    if let ("lists.range", [Int(end)]) = (name, args) {
        cost_limit.spend(usize::try_from(*end).unwrap_or(0))?;
        return Ok(Some(Val::list((0..*end).map(Int).collect::<Vec<_>>())));
    }
    let [list @ List(items, _), rest @ ..] = args else {
        return Ok(None);
    };
    if !matches!(name, "first" | "last") {
        cost_limit.spend_on(list)?;
    }
    let index = |position: Option<usize>| Int(position.map_or(-1, |position| position as i64));
    let reversed = || items.iter().rev().cloned().collect::<Vec<_>>();
    Ok(Some(match (name, rest) {
        ("first", []) => Val::optional(items.first().cloned()),
        ("last", []) => Val::optional(items.last().cloned()),
        ("indexOf", [item]) => index(item.position_in(items, cost_limit)?),
        ("lastIndexOf", [item]) => {
            let from_end = item.position_in(&reversed(), cost_limit)?;
            index(from_end.map(|from_end| items.len() - 1 - from_end))
        }
        ("reverse", []) => Val::list(reversed()),
        ("isSorted", []) => {
            Bool(items.is_sorted_by(|a, b| a.compare(b) != Some(Ordering::Greater)))
        }
        ("sort", []) => {
            let keyed_items = items.iter().map(|item| (item.clone(), item.clone()));
            sorted(keyed_items.collect(), cost_limit)?
        }
        ("min", []) => extreme(name, items, Ordering::Less)?,
        ("max", []) => extreme(name, items, Ordering::Greater)?,
        ("sum", []) => sum(items, args)?,
        ("slice", [Int(start), Int(end)]) => slice(items, *start, *end)?,
        ("flatten", []) => Val::list(flatten(items, 1)),
        ("flatten", [Int(levels @ 0..)]) => Val::list(flatten(items, *levels)),
        ("flatten", [_]) => return Err(Fault::error("flatten() needs a depth of 0 or more")),
        ("distinct", []) => distinct(items, cost_limit)?,
        ("optional.unwrap" | "unwrapOpt", []) => {
            let mut values = Vec::new();
            for item in items.iter() {
                match item {
                    Val::Optional(Some(value)) => values.push(Val::clone(value)),
                    Val::Optional(None) => {}
                    _ => return Err(Fault::no_overload(name, args)),
                }
            }
            Val::list(values)
        }
        ("sets.contains", [List(others, _)]) => Bool(contains_all(items, others, cost_limit)?),
        ("sets.intersects", [List(others, _)]) => Bool(contains_any(items, others, cost_limit)?),
        ("sets.equivalent", [List(others, _)]) => Bool(
            contains_all(items, others, cost_limit)? && contains_all(others, items, cost_limit)?,
        ),
        _ => return Ok(None),
    }))
}

/// The first of the least items for `Ordering::Less`, or of the greatest for `Ordering::Greater`.
fn extreme<'a>(name: &str, items: &[Val<'a>], wanted: Ordering) -> Outcome<'a> {
    let Some((mut best, rest)) = items.split_first() else {
        return Err(Fault::Error(format!(
            "{name}() was called on an empty list"
        )));
    };
    for item in rest {
        if item.compare(best) == Some(wanted) {
            best = item;
        }
    }
    Ok(best.clone())
}

fn sum<'a>(items: &[Val<'a>], args: &[Val<'a>]) -> Outcome<'a> {
    let Some((first, rest)) = items.split_first() else {
        return Ok(Val::Int(0));
    };
    let mut total = first.clone();
    for item in rest {
        if matches!(item, Val::Text(_) | Val::List(..)) {
            return Err(Fault::no_overload("sum", args));
        }
        total = arithmetic("_+_", &total, item)?;
    }
    Ok(total)
}

fn slice<'a>(items: &[Val<'a>], start: i64, end: i64) -> Outcome<'a> {
    if let Ok(start) = usize::try_from(start)
        && let Ok(end) = usize::try_from(end)
        && let Some(slice) = items.get(start..end)
    {
        return Ok(Val::list(slice));
    }
    Err(Fault::Error(format!(
        "slice({start}, {end}) is out of range"
    )))
}

fn distinct<'a>(items: &[Val<'a>], cost_limit: &mut CostLimit) -> Outcome<'a> {
    let mut distinct = Vec::new();
    for item in items {
        if item.position_in(&distinct, cost_limit)?.is_none() {
            distinct.push(item.clone());
        }
    }
    Ok(Val::list(distinct))
}

fn contains_all<'a>(
    set: &[Val<'a>],
    items: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Result<bool, Fault> {
    for item in items {
        if item.position_in(set, cost_limit)?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn contains_any<'a>(
    set: &[Val<'a>],
    items: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Result<bool, Fault> {
    for item in items {
        if item.position_in(set, cost_limit)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn flatten<'a>(items: &[Val<'a>], levels: i64) -> Vec<Val<'a>> {
    let mut flat = Vec::new();
    for item in items {
        match item {
            Val::List(inner, _) if levels > 0 => flat.extend(flatten(inner, levels - 1)),
            _ => flat.push(item.clone()),
        }
    }
    flat
}

/// Takes pairs of a sort key and an item, and gives the items in the order of their keys.
pub(super) fn sorted<'a>(
    mut pairs: Vec<(Val<'a>, Val<'a>)>,
    cost_limit: &mut CostLimit,
) -> Outcome<'a> {
    for (key, _) in &pairs {
        cost_limit.spend_on(key)?;
        if key.type_name() != pairs[0].0.type_name() || key.compare(key).is_none() {
            return Err(Fault::error(
                "only comparable values of one type can be sorted",
            ));
        }
    }
    pairs.sort_by(|a, b| a.0.compare(&b.0).unwrap_or(Ordering::Equal));
    Ok(Val::list(
        pairs.into_iter().map(|(_, item)| item).collect::<Vec<_>>(),
    ))
}
