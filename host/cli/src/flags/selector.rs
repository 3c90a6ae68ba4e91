//! Label selectors, as kubectl's `-l` takes them.

use kube::core::{Expression, Selector};

pub(crate) fn label_selector(text: &str) -> Result<Selector, String> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    };
    let parse = |part| requirement(part).ok_or("write requirements such as env=prod,tier!=edge,zone in (a,b),!canary");
    Ok(text.split(is_separator).map(parse).collect::<Result<_, _>>()?)
}

fn requirement(text: &str) -> Option<Expression> {
    let word = |text: &str| {
        Some(text.trim().to_owned())
            .filter(|word| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)))
    };
    let key = |text: &str| word(text).filter(|key| !key.is_empty());
    if let Some((head, values)) = text.trim().strip_suffix(')').and_then(|text| text.split_once('(')) {
        let values = values.split(',').map(word).collect::<Option<_>>()?;
        return match head.trim().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    match (text.split_once("!="), text.split_once("==").or(text.split_once('=')), text.trim().strip_prefix('!')) {
        (Some((name, value)), ..) => Some(Expression::NotEqual(key(name)?, word(value)?)),
        (_, Some((name, value)), _) => Some(Expression::Equal(key(name)?, word(value)?)),
        (.., Some(name)) => Some(Expression::DoesNotExist(key(name)?)),
        _ => Some(Expression::Exists(key(text)?)),
    }
}
