//! Finds the result type of a call, by the table in `signatures.txt`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::Type;

struct Overload {
    is_method: bool,
    /// The types that each argument may have.
    args: Vec<Vec<Type<'static>>>,
    result: Type<'static>,
}

type Overloads = BTreeMap<&'static str, Vec<Overload>>;

static OVERLOADS: LazyLock<Overloads> = LazyLock::new(|| {
    let mut overloads = Overloads::new();
    for line in include_str!("signatures.txt").lines() {
        if !line.is_empty() && !line.starts_with('#') {
            add_line(line, &mut overloads);
        }
    }
    overloads
});

/// A line is `NAMES : ARGUMENTS : RESULT`. It gives each name one overload for each type of the first argument.
fn add_line(line: &'static str, overloads: &mut Overloads) {
    let columns: Vec<_> = line.split(" :").map(str::trim).collect();
    let names = columns[0];
    let written_args: Vec<_> = columns[1].split_whitespace().collect();
    let result = columns[2];
    for first_type in written_args.first().unwrap_or(&"").split('|') {
        let resolve = |text| if text == "=" { first_type } else { text };
        let mut args = Vec::new();
        for (index, &written) in written_args.iter().enumerate() {
            let choices = if index == 0 {
                first_type
            } else {
                resolve(written)
            };
            args.push(choices.split('|').map(parse_type).collect());
        }
        for name in names.split(' ') {
            let overload = Overload {
                is_method: name.starts_with('.'),
                args: args.clone(),
                result: parse_type(resolve(result)),
            };
            overloads
                .entry(name.trim_start_matches('.'))
                .or_default()
                .push(overload);
        }
    }
}

fn parse_type(text: &'static str) -> Type<'static> {
    match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
        Some(("map", inside)) => {
            Type::Generic("map", inside.splitn(2, ',').map(parse_type).collect())
        }
        Some((name, inside)) => Type::Generic(name, vec![parse_type(inside)]),
        None if text == "dyn" => Type::Dyn,
        None => text.parse().map_or(Type::Named(text), Type::Variable),
    }
}

pub(super) fn is_declared(name: &str) -> bool {
    OVERLOADS.contains_key(name)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    OVERLOADS.keys().copied()
}

/// The type of a call's result: `None` if no overload fits, and `dyn` if several fit and they disagree.
pub(super) fn result<'a>(name: &str, is_method: bool, args: &[&Type<'a>]) -> Option<Type<'a>> {
    OVERLOADS
        .get(name)?
        .iter()
        .filter_map(|overload| result_of(overload, is_method, args))
        .reduce(|a, b| a.join(&b).unwrap_or(Type::Dyn))
}

fn result_of<'a>(overload: &Overload, is_method: bool, args: &[&Type<'a>]) -> Option<Type<'a>> {
    if overload.is_method != is_method || overload.args.len() != args.len() {
        return None;
    }
    let mut bound = BTreeMap::new();
    for (choices, actual) in overload.args.iter().zip(args) {
        if !choices
            .iter()
            .any(|wanted| unify(wanted, actual, &mut bound))
        {
            return None;
        }
    }
    Some(substitute(&overload.result, &bound))
}

/// Whether `actual` fits `wanted`. What the type variables in `wanted` then stand for is added to `bound`.
fn unify<'a>(wanted: &Type<'a>, actual: &Type<'a>, bound: &mut BTreeMap<char, Type<'a>>) -> bool {
    match (wanted, actual) {
        (Type::Variable(name), _) => {
            let Some(joined) = bound.get(name).unwrap_or(wanted).join(actual) else {
                return false;
            };
            bound.insert(*name, joined);
            true
        }
        (Type::Generic(_, wanted), Type::Dyn) => {
            wanted.iter().all(|wanted| unify(wanted, actual, bound))
        }
        (Type::Generic(a, wanted), Type::Generic(b, actual)) => {
            a == b
                && wanted
                    .iter()
                    .zip(actual)
                    .all(|(wanted, actual)| unify(wanted, actual, bound))
        }
        _ => wanted.join(actual).is_some(),
    }
}

fn substitute<'a>(result: &Type<'a>, bound: &BTreeMap<char, Type<'a>>) -> Type<'a> {
    match result {
        Type::Variable(name) => bound.get(name).cloned().unwrap_or(Type::UNDECIDED),
        Type::Generic(name, parameters) => Type::Generic(
            name,
            parameters.iter().map(|p| substitute(p, bound)).collect(),
        ),
        other => other.clone(),
    }
}
