//! The functions that every Go template has.

use std::cmp::Ordering;
use std::rc::Rc;

use capi_go::{unicode, url};

use super::Parameter::{Any, Str};
use super::signature::{Call, Function, function, refuse, short_circuit, variadic};
use crate::context::append;
use crate::error::Fallible;
use crate::go::{print, printf};
use crate::value::{MapType, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    short_circuit(&["and"], false),
    short_circuit(&["or"], true),
    function(&["not"], &[Any], |call| {
        Ok(Value::Bool(!call.argument(0).is_true()))
    }),
    variadic(&["eq"], &[Any, Any], equals_any),
    function(&["ne"], &[Any, Any], |call| {
        Ok(Value::Bool(!equal(call.argument(0), call.argument(1))?))
    }),
    function(&["lt"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_some_and(Ordering::is_lt)))
    }),
    function(&["le"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_some_and(Ordering::is_le)))
    }),
    // Go defines these two as the negations of the others, so they hold for NaN.
    function(&["gt"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_none_or(Ordering::is_gt)))
    }),
    function(&["ge"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_none_or(Ordering::is_ge)))
    }),
    function(&["len"], &[Any], |call| {
        length(call.argument(0)).map(|length| Value::Int(length as i64))
    }),
    variadic(&["index"], &[Any, Any], index),
    variadic(&["slice"], &[Any, Any], slice),
    variadic(&["print"], &[Any], |call| {
        call.new_text(print::sprint(call.context, call.arguments_from(0), false)?)
    }),
    variadic(&["println"], &[Any], |call| {
        call.new_text(
            [
                &print::sprint(call.context, call.arguments_from(0), true)?[..],
                b"\n",
            ]
            .concat(),
        )
    }),
    variadic(&["printf"], &[Str, Any], |call| {
        call.new_text(printf::sprintf(
            call.context,
            call.str(0),
            call.arguments_from(1),
        )?)
    }),
    variadic(&["html"], &[Any], |call| escape(call, html_escape)),
    variadic(&["js"], &[Any], |call| escape(call, js_escape)),
    variadic(&["urlquery"], &[Any], |call| {
        call.new_text(url::escape_query(&text_to_escape(call)?))
    }),
    refuse(
        &["call"],
        "`call` needs a function value, and a template's data holds none",
    ),
];

fn equals_any(call: &Call) -> Fallible<Value> {
    if call.arguments_from(1).is_empty() {
        return Err("missing argument for comparison".into());
    }
    for other in call.arguments_from(1) {
        if equal(call.argument(0), other)? {
            return Ok(Value::Bool(true));
        }
    }
    Ok(Value::Bool(false))
}

fn equal(a: &Value, b: &Value) -> Fallible<bool> {
    let is_nil = |value: &Value| value.is_absent() || value.is_nil_collection();
    match (a, b) {
        _ if a.is_absent() || b.is_absent() => Ok(is_nil(a) && is_nil(b)),
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        (Value::VersionPointer(a), Value::VersionPointer(b)) => Ok(Rc::ptr_eq(a, b)),
        (Value::Version(a), Value::Version(b)) => Ok(a == b),
        (Value::List(_), Value::List(_)) | (Value::Map(_), Value::Map(_)) => {
            if !is_nil(a) && !is_nil(b) {
                return Err(format!(
                    "non-comparable type {}; use `deepEqual`",
                    b.type_name()
                ));
            }
            Ok(is_nil(a) == is_nil(b))
        }
        _ => Ok(compare(a, b)? == Some(Ordering::Equal)),
    }
}

fn order(call: &Call) -> Fallible<Option<Ordering>> {
    let is_ordered = |value: &Value| {
        matches!(value, Value::Float(_) | Value::Text(_)) || value.integer().is_some()
    };
    match call
        .arguments_from(0)
        .iter()
        .find(|value| !is_ordered(value))
    {
        Some(Value::Nil) => Err(
            "invalid type for comparison: a value is missing or null; give it a `default`".into(),
        ),
        Some(other) => Err(format!(
            "invalid type for comparison: {}",
            other.type_name()
        )),
        None => compare(call.argument(0), call.argument(1)),
    }
}

fn compare(a: &Value, b: &Value) -> Fallible<Option<Ordering>> {
    let advice = match (a, b, a.integer(), b.integer()) {
        (Value::Float(a), Value::Float(b), ..) => return Ok(a.partial_cmp(b)),
        (Value::Text(a), Value::Text(b), ..) => return Ok(Some(a.cmp(b))),
        (.., Some(a), Some(b)) => return Ok(Some(a.cmp(&b))),
        (Value::Float(_), _, _, Some(number)) | (_, Value::Float(_), Some(number), _) => {
            format!(
                "; a variable's number is a float64, so write {number}.0 or convert the variable with `int`"
            )
        }
        _ => String::new(),
    };
    Err(format!(
        "incompatible types for comparison: {} and {}{advice}",
        a.type_name(),
        b.type_name()
    ))
}

fn length(value: &Value) -> Fallible<usize> {
    match value {
        Value::Text(text) => Ok(text.len()),
        Value::List(list) => Ok(list.len()),
        Value::Map(map) => Ok(map.len()),
        Value::Nil => Err("the value is missing or null; give it `| default list`".into()),
        other => Err(format!("len of type {}", other.type_name())),
    }
}

/// An index below `limit`.
fn position(index: &Value, limit: usize) -> Fallible<usize> {
    let number = index.integer().ok_or_else(|| {
        format!(
            "cannot index slice/array with type {}; convert the index with `int`",
            index.type_name()
        )
    })?;
    usize::try_from(number)
        .ok()
        .filter(|at| *at < limit)
        .ok_or_else(|| format!("index out of range: {number}"))
}

fn index(call: &Call) -> Fallible<Value> {
    const ABSENT: &str =
        "index of nil: the list or map is missing or null; guard it with `with`, or use `dig`";
    if call.argument(0).is_absent() {
        return Err(ABSENT.into());
    }
    let mut current = call.argument(0).clone();
    for key in call.arguments_from(1) {
        current = match (&current, key) {
            (Value::List(list), _) => list.items()[position(key, list.len())?].clone(),
            (Value::Text(text), _) => Value::Uint8(text[position(key, text.len())?]),
            // A key that is missing gives the zero value of the map's type.
            (Value::Map(map), Value::Text(key)) => match map.get(key) {
                Some(found) => found,
                None if map.of == MapType::Text => call.new_text("")?,
                None => Value::Nil,
            },
            (Value::Map(_), _) => {
                return Err(format!(
                    "the key has type {}; should be string",
                    key.type_name()
                ));
            }
            (Value::Nil, _) => return Err(ABSENT.into()),
            _ => return Err(format!("can't index item of type {}", current.type_name())),
        };
    }
    Ok(current)
}

fn slice(call: &Call) -> Fallible<Value> {
    let whole = call.argument(0);
    let indexes = call.arguments_from(1);
    let length = length(whole)?;
    let bounds = indexes
        .iter()
        .map(|index| position(index, length + 1))
        .collect::<Fallible<Vec<_>>>()?;
    if !bounds.is_sorted() {
        return Err(format!("invalid slice indexes {bounds:?}"));
    }
    let start = bounds.first().copied().unwrap_or(0);
    let end = bounds.get(1).copied().unwrap_or(length);
    match whole {
        Value::Text(text) if bounds.len() <= 2 => call.new_text(&text[start..end]),
        Value::List(list) if bounds.len() <= 3 => list.slice(start as i64, end as i64),
        _ => Err(format!(
            "can't slice item of type {} with {} indexes",
            whole.type_name(),
            bounds.len()
        )),
    }
}

fn text_to_escape(call: &Call) -> Fallible<Vec<u8>> {
    let mut shown = Vec::new();
    for value in call.arguments_from(0) {
        if value.is_absent() {
            shown.push(call.new_text("<no value>")?);
        } else {
            shown.push(value.clone());
        }
    }
    print::sprint(call.context, &shown, false)
}

fn escape(call: &Call, replacement: fn(char) -> Option<String>) -> Fallible<Value> {
    let mut escaped = Vec::new();
    for (character, bytes) in unicode::runes(&text_to_escape(call)?) {
        match replacement(character) {
            Some(replacement) => append(&mut escaped, replacement)?,
            None => append(&mut escaped, bytes)?,
        }
    }
    call.new_text(escaped)
}

fn html_escape(character: char) -> Option<String> {
    match character {
        '"' | '\'' => Some(format!("&#{};", u32::from(character))),
        '&' => Some("&amp;".into()),
        '<' => Some("&lt;".into()),
        '>' => Some("&gt;".into()),
        '\0' => Some(char::REPLACEMENT_CHARACTER.into()),
        _ => None,
    }
}

fn js_escape(character: char) -> Option<String> {
    let is_plain =
        character == '\x7f' || (unicode::is_printable(character) && !"<>&=".contains(character));
    match character {
        '\\' | '\'' | '"' => Some(format!("\\{character}")),
        _ if is_plain => None,
        _ => Some(format!("\\u{:04X}", u32::from(character))),
    }
}
