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

static OVERLOADS: LazyLock<BTreeMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let mut overloads = BTreeMap::<_, Vec<_>>::new();
    for line in include_str!("signatures.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let parts: Vec<_> = line.split(" :").map(str::trim).collect();
        let args: Vec<_> = parts[1].split_whitespace().collect();
        for first in args.first().unwrap_or(&"").split('|') {
            let chosen = |text| if text == "=" { first } else { text };
            for name in parts[0].split(' ') {
                let args = args
                    .iter()
                    .enumerate()
                    .map(|(index, arg)| if index == 0 { first } else { chosen(arg) });
                overloads
                    .entry(name.trim_start_matches('.'))
                    .or_default()
                    .push(Overload {
                        is_method: name.starts_with('.'),
                        args: args
                            .map(|choices| choices.split('|').map(parse_type).collect())
                            .collect(),
                        result: parse_type(chosen(parts[2])),
                    });
            }
        }
    }
    overloads
});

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

/// Nothing if no overload fits; `dyn` if several do and they disagree.
pub(super) fn result<'a>(name: &str, is_method: bool, args: &[&Type<'a>]) -> Option<Type<'a>> {
    let candidates = OVERLOADS
        .get(name)?
        .iter()
        .filter(|o| o.is_method == is_method && o.args.len() == args.len());
    let results = candidates.filter_map(|overload| {
        let mut bound = BTreeMap::new();
        let mut pairs = overload.args.iter().zip(args);
        let fits = pairs.all(|(choices, actual)| {
            choices
                .iter()
                .any(|wanted| unify(wanted, actual, &mut bound))
        });
        fits.then(|| substitute(&overload.result, &bound))
    });
    results.reduce(|a, b| a.join(&b).unwrap_or(Type::Dyn))
}

fn unify<'a>(wanted: &Type<'a>, actual: &Type<'a>, bound: &mut BTreeMap<char, Type<'a>>) -> bool {
    match (wanted, actual) {
        (Type::Variable(name), _) => {
            let joined = bound.get(name).unwrap_or(wanted).join(actual);
            joined.map(|joined| bound.insert(*name, joined)).is_some()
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
