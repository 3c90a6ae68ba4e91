//! Small operations on JSON values and RFC 6901 pointers.

use std::{borrow::Cow, collections::BTreeMap};

use capi_schema::push_key;
use jiff::Timestamp;
use serde_json::{Map, Value};

pub type Strings = BTreeMap<String, String>;

/// The string, or `""` for anything else, as Go's zero value would be.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The entries of a list, or none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a map, or none for anything else.
pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Copies a map of strings, such as labels. A value that is not a string becomes `""`.
pub(crate) fn strings(value: &Value) -> Strings {
    fields(value)
        .map(|(key, value)| (key.clone(), text(value).to_owned()))
        .collect()
}

pub(crate) fn timestamp(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub fn get<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    let mut found = value;
    for key in path {
        found = found.get(key)?;
    }
    Some(found)
}

/// Sets a field. A parent that is absent or is not a map becomes a map.
pub fn set(target: &mut Value, path: &[&str], value: impl Into<Value>) {
    let mut field = target;
    for key in path {
        if !field.is_object() {
            *field = Value::Object(Map::new());
        }
        field = &mut field[*key];
    }
    *field = value.into();
}

/// Sets the field at `pointer` only if it exists.
pub(crate) fn replace(target: &mut Value, pointer: &str, value: Value) {
    if let Some(field) = target.pointer_mut(pointer) {
        *field = value;
    }
}

pub fn remove(target: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    let mut parent = target;
    for key in parents {
        parent = parent.get_mut(key)?;
    }
    parent.as_object_mut()?.remove(*last)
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

/// The object's condition of that type, or null.
pub fn condition<'a>(object: &'a Value, of_type: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == of_type)
        .unwrap_or_default()
}

/// The pointer to `key` within the value at `pointer`.
pub fn child(pointer: &str, key: &str) -> String {
    let mut child = String::with_capacity(pointer.len() + key.len() + 1) + pointer;
    push_key(&mut child, key);
    child
}

pub(crate) fn pointer(path: &[&str]) -> String {
    let mut pointer = String::with_capacity(path.iter().map(|key| key.len() + 2).sum());
    for key in path {
        push_key(&mut pointer, key);
    }
    pointer
}

/// The keys and indexes that a pointer consists of.
pub(crate) fn tokens(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    pointer.split('/').skip(1).map(unescape)
}

fn unescape(token: &str) -> Cow<'_, str> {
    if token.contains('~') {
        Cow::Owned(token.replace("~1", "/").replace("~0", "~"))
    } else {
        Cow::Borrowed(token)
    }
}

/// The rest of `pointer` after `ancestor`. It is empty if they are the same, and `None` if `pointer` is elsewhere.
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
        } else if is_plain_key(&token) {
            if !path.is_empty() {
                path.push('.');
            }
            path += &token;
        } else {
            path += &format!("[{}]", Value::from(&*token));
        }
    }
    path
}

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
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
    let parent_length = pointer.len();
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, field) in fields {
                push_key(pointer, key);
                each_leaf(field, pointer, visit)?;
                pointer.truncate(parent_length);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                push_key(pointer, &index.to_string());
                each_leaf(item, pointer, visit)?;
                pointer.truncate(parent_length);
            }
        }
        _ => visit(pointer, value)?,
    }
    Ok(())
}

/// The pointers at which two values differ, each as deep as both sides go.
pub fn differences(before: &Value, after: &Value, pointer: &str) -> Vec<String> {
    let mut found = Vec::new();
    find_differences(before, after, &mut pointer.to_owned(), &mut found);
    found
}

fn find_differences(before: &Value, after: &Value, pointer: &mut String, found: &mut Vec<String>) {
    let parent_length = pointer.len();
    let mut compare_child = |key: &str, before: Option<&Value>, after: Option<&Value>| {
        push_key(pointer, key);
        match (before, after) {
            (Some(before), Some(after)) => find_differences(before, after, pointer, found),
            _ => found.push(pointer.clone()),
        }
        pointer.truncate(parent_length);
    };
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                if !new.contains_key(key) {
                    compare_child(key, Some(value), None);
                }
            }
            for (key, value) in new {
                compare_child(key, old.get(key), Some(value));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for index in 0..old.len().max(new.len()) {
                compare_child(&index.to_string(), old.get(index), new.get(index));
            }
        }
        _ if before == after => {}
        _ => found.push(pointer.clone()),
    }
}
