//! Walking a JSON pointer (RFC 6901), where null and absent are the same.

use std::borrow::Cow;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

/// The value at `path`, if any. A path that no object could satisfy is an error, so that a typo is not "absent".
pub(crate) fn find<'a>(mut value: &'a Value, path: &str) -> Result<Option<&'a Value>> {
    for key in keys(path) {
        value = match value {
            Value::Null => return Ok(None),
            Value::Object(map) => map.get(&*key).unwrap_or(&Value::Null),
            Value::Array(list) => list.get(index(&key)?).unwrap_or(&Value::Null),
            other => bail!(
                "found {} where an object should hold {key}",
                describe(other)
            ),
        };
    }
    Ok(Some(value).filter(|value| !value.is_null()))
}

/// Puts `new` at `path` and creates missing objects on the way. On an error nothing has changed.
pub(crate) fn put(value: &mut Value, path: &str, new: Value) -> Result<()> {
    put_below(value, &keys(path).collect::<Vec<_>>(), new)
}

fn put_below(value: &mut Value, keys: &[Cow<'_, str>], new: Value) -> Result<()> {
    let Some((key, rest)) = keys.split_first() else {
        *value = new;
        return Ok(());
    };
    match value {
        Value::Null => *value = nest(keys, new)?,
        Value::Object(map) => match map.get_mut(&**key) {
            Some(child) => put_below(child, rest, new)?,
            None => drop(map.insert(key.to_string(), nest(rest, new)?)),
        },
        Value::Array(list) => match list.get_mut(index(key)?) {
            Some(child) => put_below(child, rest, new)?,
            None => bail!("the list has no item {key}"),
        },
        other => bail!(
            "found {} where an object should hold {key}",
            describe(other)
        ),
    }
    Ok(())
}

fn nest(keys: &[Cow<'_, str>], value: Value) -> Result<Value> {
    keys.iter().rev().try_fold(value, |value, key| {
        // Whoever writes /files/0 means a list, never {"0": …}.
        if key == "-" || is_index(key) {
            bail!("there is no list to hold item {key}: use append or upsert");
        }
        Ok(Value::Object(Map::from_iter([(key.to_string(), value)])))
    })
}

/// Removes what is at `path`, if anything.
pub(crate) fn delete(value: &mut Value, path: &str) -> Result<()> {
    let Some((parent, key)) = path.rsplit_once('/') else {
        bail!("a template cannot be removed")
    };
    find(value, path)?;
    let key = unescape(key);
    match value.pointer_mut(parent) {
        Some(Value::Object(map)) => drop(map.remove(&*key)),
        Some(Value::Array(list)) if index(&key)? < list.len() => drop(list.remove(index(&key)?)),
        _ => {}
    }
    Ok(())
}

pub(crate) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

pub(crate) fn keys(path: &str) -> impl Iterator<Item = Cow<'_, str>> {
    // With a bare `char`, splitting sets up a search that only pays on long text.
    path.split(['/']).skip(1).map(unescape)
}

fn unescape(key: &str) -> Cow<'_, str> {
    if key.contains('~') {
        key.replace("~1", "/").replace("~0", "~").into()
    } else {
        key.into()
    }
}

fn is_index(key: &str) -> bool {
    key == "0"
        || (!key.is_empty()
            && !key.starts_with('0')
            && key.bytes().all(|byte| byte.is_ascii_digit()))
}

fn index(key: &str) -> Result<usize> {
    if !is_index(key) {
        bail!("found a list, and {key} is not an index: use append or upsert");
    }
    Ok(key.parse().unwrap_or(usize::MAX))
}

/// The longest pointer that is, or is above, both.
pub(crate) fn common_ancestor<'a>(a: &'a str, b: &str) -> &'a str {
    let shared = a
        .split('/')
        .zip(b.split('/'))
        .skip(1)
        .take_while(|(a, b)| a == b);
    &a[..shared.map(|(key, _)| key.len() + 1).sum()]
}
