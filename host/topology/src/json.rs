//! Small operations on JSON values and RFC 6901 pointers.

use std::{borrow::Cow, collections::BTreeMap};

use capi_schema::push_key;
use serde_json::{Map, Value};

pub type Strings = BTreeMap<String, String>;

/// The string, or `""` for anything else, as Go's zero value would be.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn strings(value: &Value) -> Strings {
    let entries = value.as_object().into_iter().flatten();
    entries
        .map(|(key, value)| (key.clone(), text(value).to_owned()))
        .collect()
}

pub fn get<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key))
}

/// Sets a field, turning whatever stands in place of its parents into objects.
pub fn set(target: &mut Value, path: &[&str], value: impl Into<Value>) {
    let field = path.iter().fold(target, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Object(Map::new());
        }
        &mut parent[*key]
    });
    *field = value.into();
}

pub fn remove(target: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    parents
        .iter()
        .try_fold(target, |value, key| value.get_mut(key))?
        .as_object_mut()?
        .remove(*last)
}

/// Whether a value holds nothing: null, `{}` or `[]`.
pub fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// Drops hollow fields, as Go's `omitempty` and `omitzero` do for Cluster API's own kinds.
pub(crate) fn without_hollow_fields(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| {
            *field = without_hollow_fields(field.take());
            !is_hollow(field)
        });
    }
    value
}

/// Writes `2.0` as `2`, which is what a trip through Go does to it.
pub(crate) fn normalise_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            // Go prints a float's shortest digits, as Rust does, and then reads those as an integer.
            if let Some(whole) = number
                .as_f64()
                .and_then(|float| float.to_string().parse::<i64>().ok())
            {
                *value = whole.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(normalise_numbers),
        Value::Object(fields) => fields.values_mut().for_each(normalise_numbers),
        _ => {}
    }
}

pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// One line of JSON, cut to fit in a message.
pub fn excerpt(value: &Value) -> String {
    const LIMIT: usize = 60;
    let whole = value.to_string();
    match whole.char_indices().nth(LIMIT) {
        Some((end, _)) => format!("{}…", &whole[..end]),
        None => whole,
    }
}

/// Null if the object has none of that type.
pub fn condition<'a>(object: &'a Value, of_type: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == of_type)
        .unwrap_or_default()
}

pub fn child(pointer: &str, key: &str) -> String {
    let mut child = String::with_capacity(pointer.len() + key.len() + 1) + pointer;
    push_key(&mut child, key);
    child
}

pub(crate) fn pointer(path: &[&str]) -> String {
    let mut pointer = String::with_capacity(path.iter().map(|key| key.len() + 2).sum());
    path.iter().for_each(|key| push_key(&mut pointer, key));
    pointer
}

pub(crate) fn tokens(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let unescape = |token: &str| Cow::Owned(token.replace("~1", "/").replace("~0", "~"));
    pointer.split('/').skip(1).map(move |token| {
        if token.contains('~') {
            unescape(token)
        } else {
            token.into()
        }
    })
}

/// What is left of `pointer` below `ancestor`; empty if they are the same.
pub fn below<'a>(pointer: &'a str, ancestor: &str) -> Option<&'a str> {
    pointer
        .strip_prefix(ancestor)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A pointer as Kubernetes users read it: `spec.files[0].path`.
pub fn field_path(pointer: &str) -> String {
    let mut path = String::new();
    for token in tokens(pointer) {
        if token.parse::<usize>().is_ok() {
            path += &format!("[{token}]");
        } else if token.is_empty()
            || !token
                .chars()
                .all(|c| c.is_alphanumeric() || "-_".contains(c))
        {
            path += &format!("[{}]", Value::from(&*token));
        } else {
            path += if path.is_empty() { "" } else { "." };
            path += &token;
        }
    }
    path
}

/// Every scalar and every empty map or list, with its pointer.
pub fn leaves<'a>(value: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
    let mut found = Vec::new();
    let Ok(()) = each_leaf(value, &mut pointer.to_owned(), &mut |pointer, leaf| {
        found.push((pointer.to_owned(), leaf));
        Ok::<_, std::convert::Infallible>(())
    });
    found
}

/// Visits the [`leaves`] without keeping their pointers, until `visit` fails.
pub(crate) fn each_leaf<'a, E>(
    value: &'a Value,
    pointer: &mut String,
    visit: &mut impl FnMut(&str, &'a Value) -> Result<(), E>,
) -> Result<(), E> {
    let parent = pointer.len();
    let mut descend = |key: &str, child| {
        push_key(pointer, key);
        each_leaf(child, pointer, visit).map(|()| pointer.truncate(parent))
    };
    match value {
        Value::Object(fields) if !fields.is_empty() => fields
            .iter()
            .try_for_each(|(key, field)| descend(key, field)),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| descend(&index.to_string(), item)),
        _ => visit(pointer, value),
    }
}

/// The pointers at which two values differ, each as deep as both sides go.
pub fn differences(before: &Value, after: &Value, pointer: &str) -> Vec<String> {
    let mut found = Vec::new();
    find_differences(before, after, &mut pointer.to_owned(), &mut found);
    found
}

fn find_differences(before: &Value, after: &Value, pointer: &mut String, found: &mut Vec<String>) {
    let parent = pointer.len();
    let mut visit = |key: &str, before: Option<&Value>, after: Option<&Value>| {
        push_key(pointer, key);
        match before.zip(after) {
            Some((before, after)) => find_differences(before, after, pointer, found),
            None => found.push(pointer.clone()),
        }
        pointer.truncate(parent);
    };
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            old.keys()
                .filter(|key| !new.contains_key(*key))
                .for_each(|key| visit(key, None, None));
            new.iter()
                .for_each(|(key, value)| visit(key, old.get(key), Some(value)));
        }
        (Value::Array(old), Value::Array(new)) => (0..old.len().max(new.len()))
            .for_each(|index| visit(&index.to_string(), old.get(index), new.get(index))),
        _ if before == after => {}
        _ => found.push(pointer.clone()),
    }
}
