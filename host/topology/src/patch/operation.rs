//! JSON patches and merge patches as Cluster API's Go library applies them, reporting each edit.
//!
//! That library departs from RFC 6902: indexes may be negative or have leading zeros, an absent field equals null,
//! and a field with an empty name can be replaced before it exists.

use capi_hooks::PatchType;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Code, Diagnostic,
    diagnostic::suggestion,
    json::{self, type_name},
};

/// Well above any real object, and below what the JSON reader and the stack can take.
const MAX_DEPTH: usize = 120;
/// A run of `copy` operations doubles an object each time. An API server stores no object of this many values.
const MAX_COPIED_VALUES: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Operation {
    Add {
        path: String,
        value: Value,
    },
    Remove {
        path: String,
    },
    Replace {
        path: String,
        value: Value,
    },
    Move {
        from: String,
        path: String,
    },
    Copy {
        from: String,
        path: String,
    },
    Test {
        path: String,
        #[serde(default)]
        value: Value,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Set,
    /// Into a list, moving later entries up.
    Insert,
    RemoveField,
    /// From a list, moving later entries down.
    RemoveEntry,
}

#[derive(Clone, Debug)]
pub(super) struct Edit {
    /// With every index resolved to a plain number.
    pub(super) pointer: String,
    pub(super) effect: Effect,
    pub(super) previous: Option<Value>,
}

/// Applies one patch of a GeneratePatches response, and returns it as operations.
pub fn apply_patch(object: &mut Value, patch: &capi_hooks::Patch) -> Result<Vec<Operation>, Diagnostic> {
    let operations = Operation::decode(patch, object)?;
    let mut editor = Editor::default();
    operations.iter().try_for_each(|operation| editor.apply(object, operation.clone()).map(drop))?;
    Ok(operations)
}

impl Operation {
    /// A merge patch becomes the operations that it amounts to on `target`.
    pub(super) fn decode(patch: &capi_hooks::Patch, target: &Value) -> Result<Vec<Self>, Diagnostic> {
        let malformed = |error| failure(format!("its answer is not a valid patch: {error}"));
        match patch.patch_type {
            PatchType::Json => {
                Ok(serde_json::from_slice::<Option<_>>(&patch.patch).map_err(malformed)?.unwrap_or_default())
            }
            PatchType::Merge if patch.patch.is_empty() => Ok(Vec::new()),
            PatchType::Merge => {
                let fields = serde_json::from_slice(&patch.patch).map_err(malformed)?;
                Ok(merge_operations(Some(target), Value::Object(fields), String::new()))
            }
        }
    }

    pub fn path(&self) -> &str {
        let (Self::Add { path, .. }
        | Self::Remove { path }
        | Self::Replace { path, .. }
        | Self::Move { path, .. }
        | Self::Copy { path, .. }
        | Self::Test { path, .. }) = self;
        path
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Add { .. } => "add",
            Self::Remove { .. } => "remove",
            Self::Replace { .. } => "replace",
            Self::Move { .. } => "move",
            Self::Copy { .. } => "copy",
            Self::Test { .. } => "test",
        }
    }

    pub(super) fn stays_inside_spec(&self) -> bool {
        self.path().starts_with("/spec/") && !matches!(self, Self::Move { from, .. } if !from.starts_with("/spec/"))
    }
}

fn merge_operations(current: Option<&Value>, patch: Value, path: String) -> Vec<Operation> {
    match (current, patch) {
        (None, Value::Null) => Vec::new(),
        (Some(_), Value::Null) => vec![Operation::Remove { path }],
        (Some(Value::Object(current)), Value::Object(fields)) => {
            let merge =
                |(key, field): (String, Value)| merge_operations(current.get(&key), field, json::child(&path, &key));
            fields.into_iter().flat_map(merge).collect()
        }
        (Some(Value::Object(_)), value) => vec![Operation::Add { path, value }],
        (_, mut value) => {
            drop_null_fields(&mut value);
            vec![Operation::Add { path, value }]
        }
    }
}

fn drop_null_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_null_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_null_fields),
        _ => {}
    }
}

/// Applies operations to one object, and keeps count of what they copy.
#[derive(Default)]
pub(super) struct Editor {
    copied: usize,
}

impl Editor {
    pub(super) fn apply(&mut self, object: &mut Value, operation: Operation) -> Result<Vec<Edit>, Diagnostic> {
        let (verb, target) = (operation.verb(), operation.path().to_owned());
        self.edit(object, operation).map_err(|error| error.led_by(format_args!("cannot {verb} {target}: ")))
    }

    fn edit(&mut self, object: &mut Value, operation: Operation) -> Result<Vec<Edit>, Diagnostic> {
        Ok(match operation {
            Operation::Add { path, value } => vec![put(object, &path, value, false)?],
            Operation::Replace { path, value } => vec![put(object, &path, value, true)?],
            Operation::Remove { path } => vec![remove(object, &path)?],
            Operation::Move { from, path } => {
                let removal = remove(object, &from)?;
                let value = removal.previous.clone().unwrap_or_default();
                self.count_copy(&value)?;
                vec![removal, put(object, &path, value, false)?]
            }
            Operation::Copy { from, path } => {
                let value = read(object, &from)?.ok_or_else(|| failure(format!("{from} does not exist")))?.clone();
                self.count_copy(&value)?;
                vec![put(object, &path, value, false)?]
            }
            Operation::Test { path, value } if read(object, &path)?.unwrap_or_default() == &value => Vec::new(),
            Operation::Test { .. } => return Err(failure("the value there is a different one")),
        })
    }

    fn count_copy(&mut self, value: &Value) -> Result<(), Diagnostic> {
        self.copied += weight(value);
        match self.copied > MAX_COPIED_VALUES {
            true => Err(failure(format!("patches copy more than the limit of {MAX_COPIED_VALUES} values"))),
            false => Ok(()),
        }
    }
}

/// The number of values, with long text counting as several.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 16,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() / 16 + weight(field)).sum(),
        _ => 0,
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn put(object: &mut Value, path: &str, mut value: Value, must_exist: bool) -> Result<Edit, Diagnostic> {
    if path.matches('/').count() + depth(&value) > MAX_DEPTH {
        return Err(failure(format!("the result would nest deeper than the limit of {MAX_DEPTH} levels")));
    }
    json::normalise_numbers(&mut value);
    if path.is_empty() {
        return Ok(Edit {
            pointer: String::new(),
            effect: Effect::Set,
            previous: Some(std::mem::replace(object, value)),
        });
    }
    let (parent, at, key) = parent_of(object, path)?;
    let (pointer, effect, previous) = match parent {
        Value::Object(fields) if !must_exist || key.is_empty() || fields.contains_key(&key) => {
            (json::child(&at, &key), Effect::Set, fields.insert(key, value))
        }
        Value::Array(items) if must_exist => {
            let index = index(&key, items.len(), &at)?;
            (format!("{at}/{index}"), Effect::Set, Some(std::mem::replace(&mut items[index], value)))
        }
        Value::Array(items) => {
            let index = if key == "-" { items.len() } else { index(&key, items.len() + 1, &at)? };
            items.insert(index, value);
            (format!("{at}/{index}"), Effect::Insert, None)
        }
        _ => return Err(absent(parent, &at, &key, "use \"add\", which sets a field whether or not it exists")),
    };
    Ok(Edit { pointer, effect, previous })
}

fn remove(object: &mut Value, path: &str) -> Result<Edit, Diagnostic> {
    let (parent, at, key) = parent_of(object, path)?;
    match parent {
        Value::Object(fields) if fields.contains_key(&key) => {
            Ok(Edit { pointer: json::child(&at, &key), effect: Effect::RemoveField, previous: fields.remove(&key) })
        }
        Value::Array(items) => {
            let index = index(&key, items.len(), &at)?;
            Ok(Edit {
                pointer: format!("{at}/{index}"),
                effect: Effect::RemoveEntry,
                previous: Some(items.remove(index)),
            })
        }
        _ => Err(absent(parent, &at, &key, "a field must exist to be removed")),
    }
}

fn read<'a>(object: &'a mut Value, path: &str) -> Result<Option<&'a Value>, Diagnostic> {
    if path.is_empty() {
        return Ok(Some(object));
    }
    let (parent, at, key) = parent_of(object, path)?;
    Ok(match parent {
        Value::Array(items) => items.get(index(&key, items.len(), &at)?),
        _ => parent.get(key),
    })
}

/// The map or list that holds `path`, its resolved pointer, and the last token.
fn parent_of<'a>(object: &'a mut Value, path: &str) -> Result<(&'a mut Value, String, String), Diagnostic> {
    let mut tokens: Vec<_> = json::tokens(path).collect();
    let last = tokens.pop().ok_or_else(|| failure("a path must start with \"/\""))?;
    let (mut current, mut at) = (object, String::new());
    for (position, token) in tokens.iter().enumerate() {
        if let Value::Array(items) = current {
            let index = index(token, items.len(), &at)?;
            at = format!("{at}/{index}");
            current = &mut current[index];
        } else if current.get(&**token).is_some() {
            at = json::child(&at, token);
            current = &mut current[&**token];
        } else {
            let next = tokens.get(position + 1).unwrap_or(&last);
            let empty = if next == "-" || next == "0" { "[]" } else { "{}" };
            let advice = format!("put `{token}: {empty}` in the template, or add it in an earlier operation");
            return Err(absent(current, &at, token, &advice).led_by("its parent "));
        }
        if !current.is_object() && !current.is_array() {
            return Err(failure(format!("its parent {at} is {}, not a map or a list", type_name(current))));
        }
    }
    Ok((current, at, last.into_owned()))
}

fn failure(message: impl Into<String>) -> Diagnostic {
    Code::PatchFailed.error(message)
}

fn absent(parent: &Value, at: &str, key: &str, advice: &str) -> Diagnostic {
    let known = || parent.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let help = capi_schema::nearest(key, known()).and_then(|_| suggestion(key, known()));
    failure(format!("{} does not exist", json::child(at, key))).help(help.unwrap_or_else(|| advice.to_owned()))
}

/// One of `places` positions; a negative index counts from the end.
fn index(token: &str, places: usize, list: &str) -> Result<usize, Diagnostic> {
    let number: isize = token.parse().map_err(|_| failure(format!("{list} is a list, and {token:?} is no index")))?;
    let index = if number < 0 { places.checked_add_signed(number) } else { number.try_into().ok() };
    index.filter(|&index| index < places).ok_or_else(|| failure(format!("index {token} is outside the list {list}")))
}
