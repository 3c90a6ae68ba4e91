//! Functions on lists and sets. Their items may be objects, which `kube-cel` cannot see.

use std::cmp::Ordering;

use super::operators::arithmetic;
use super::{Budget, Fault, Outcome, Val};

/// The result, or nothing if the call is not one of these.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    budget: &mut Budget,
) -> Result<Option<Val<'a>>, Fault> {
    use Val::{Bool, Int, List};
    if let ("lists.range", [Int(end)]) = (name, args) {
        budget.spend(usize::try_from(*end).unwrap_or(0))?;
        return Ok(Some(Val::list((0..*end).map(Int).collect::<Vec<_>>())));
    }
    let [list @ List(items, _), rest @ ..] = args else {
        return Ok(None);
    };
    if !matches!(name, "first" | "last") {
        budget.weigh(list)?;
    }
    let index = |position: Option<usize>| Int(position.map_or(-1, |position| position as i64));
    let reversed = || items.iter().rev().cloned().collect::<Vec<_>>();
    Ok(Some(match (name, rest) {
        ("first", []) => Val::optional(items.first().cloned()),
        ("last", []) => Val::optional(items.last().cloned()),
        ("indexOf", [item]) => index(item.position_in(items, budget)?),
        ("lastIndexOf", [item]) => index(
            item.position_in(&reversed(), budget)?
                .map(|back| items.len() - 1 - back),
        ),
        ("reverse", []) => Val::list(reversed()),
        ("isSorted", []) => {
            Bool(items.is_sorted_by(|a, b| a.compare(b) != Some(Ordering::Greater)))
        }
        ("sort", []) => sorted(
            items
                .iter()
                .map(|item| (item.clone(), item.clone()))
                .collect(),
            budget,
        )?,
        ("min" | "max", []) => {
            let better = Some(if name == "min" {
                Ordering::Less
            } else {
                Ordering::Greater
            });
            let best = items.iter().reduce(|best, item| {
                if item.compare(best) == better {
                    item
                } else {
                    best
                }
            });
            best.cloned()
                .ok_or_else(|| Fault::Error(format!("{name}() was called on an empty list")))?
        }
        ("sum", []) => match items.split_first() {
            Some((first, rest)) => rest
                .iter()
                .try_fold(first.clone(), |sum, item| match item {
                    Val::Text(_) | List(..) => Err(Fault::no_overload(name, args)),
                    _ => arithmetic("_+_", &sum, item),
                })?,
            None => Int(0),
        },
        ("slice", [Int(start), Int(end)]) => {
            let range = usize::try_from(*start).ok().zip(usize::try_from(*end).ok());
            let slice = range.and_then(|(start, end)| items.get(start..end));
            Val::list(
                slice.ok_or_else(|| {
                    Fault::Error(format!("slice({start}, {end}) is out of range"))
                })?,
            )
        }
        ("flatten", []) => Val::list(flatten(items, 1)),
        ("flatten", [Int(levels @ 0..)]) => Val::list(flatten(items, *levels)),
        ("flatten", [_]) => return Err(Fault::error("flatten() needs a depth of 0 or more")),
        ("distinct", []) => {
            let mut distinct = Vec::new();
            for item in items.iter() {
                if item.position_in(&distinct, budget)?.is_none() {
                    distinct.push(item.clone());
                }
            }
            Val::list(distinct)
        }
        ("optional.unwrap" | "unwrapOpt", []) => {
            let values = items.iter().filter_map(|item| match item {
                Val::Optional(value) => value.as_deref().cloned().map(Ok),
                _ => Some(Err(Fault::no_overload(name, args))),
            });
            Val::list(values.collect::<Result<Vec<_>, _>>()?)
        }
        ("sets.contains", [List(others, _)]) => {
            Bool(!any_with_membership(others, items, false, budget)?)
        }
        ("sets.intersects", [List(others, _)]) => {
            Bool(any_with_membership(others, items, true, budget)?)
        }
        ("sets.equivalent", [List(others, _)]) => Bool(
            !any_with_membership(others, items, false, budget)?
                && !any_with_membership(items, others, false, budget)?,
        ),
        _ => return Ok(None),
    }))
}

/// Whether any of `items` is (or, for `false`, is not) in `set`.
fn any_with_membership<'a>(
    items: &[Val<'a>],
    set: &[Val<'a>],
    member: bool,
    budget: &mut Budget,
) -> Result<bool, Fault> {
    for item in items {
        if item.position_in(set, budget)?.is_some() == member {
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

/// The second of each pair, in the order of the first.
pub(super) fn sorted<'a>(mut pairs: Vec<(Val<'a>, Val<'a>)>, budget: &mut Budget) -> Outcome<'a> {
    for (key, _) in &pairs {
        budget.weigh(key)?;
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
